package table

import (
	"sync"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// contents is the rows of a table. Only its Loader writes to it, and that Loader reads it without the lock.
type contents struct {
	lock sync.RWMutex

	packed slab.Arena
	// index leads from an encoded key to the Ref of a file's row, or to the root of a tree of a topic's versions.
	index   slab.Index
	history *history // nil for a file

	rows, unkeyed int
}

func newFileContents() *contents {
	c := &contents{}
	c.index = slab.NewIndex(func(ref uint32) string { return keyOf(c.packed.Get(slab.Ref(ref))) })
	return c
}

// addRow adds a packed row to a file's contents. If a row has its key already, it returns that row and false.
func (c *contents) addRow(keyHash uint32, packed string) (row slab.Ref, isNew bool) {
	entry := c.index.Find(keyHash, keyOf(packed))
	if entry.Slot != 0 {
		return slab.Ref(entry.Slot), false
	}
	row = c.packed.Put(packed)
	c.index.Add(entry, slab.Entry{Hash: keyHash, Slot: uint32(row)})
	c.rows++
	return row, true
}

// bytes returns the heap memory that the contents hold.
func (c *contents) bytes() int {
	size := c.packed.Bytes() + c.index.Bytes()
	if c.history != nil {
		size += c.history.bytes()
	}
	return size
}

func (c *contents) stats() Stats {
	c.lock.RLock()
	defer c.lock.RUnlock()

	stats := Stats{
		Loaded:   true,
		Rows:     c.rows,
		Versions: c.rows,
		Bytes:    c.bytes(),
		Unkeyed:  c.unkeyed,
		Newest:   record.NoTime,
	}
	if h := c.history; h != nil {
		stats.Versions = int(h.last)
		stats.Newest = h.newest
	}
	return stats
}

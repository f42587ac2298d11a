package dedup

import (
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// entry is one remembered event.
type entry struct {
	digest    Digest
	time      int64
	expiresAt int64 // the entry counts while the expiry is below this
	// group has the event's key, unless the entry is from release 6763c9c, which did not store that.
	group    groupkey.Group
	hasGroup bool
}

// cell is an element of an epoch's hash table.
type cell struct {
	hash  uint32
	entry uint32 // the entry's index plus one, or 0 if the cell is empty
}

// epoch holds the entries of one window of event time. It has at least one entry, and only grows.
type epoch struct {
	pages     [][]entry             // paged so that growth copies little, and a small epoch is small
	size      int                   // the number of entries
	table     []cell                // probed linearly; a power of two long, and at most three quarters full
	expiresAt int64                 // the highest of its entries
	cursor    slab.CheckpointCursor // knows which entries belong in the next checkpoint
}

const pageLen = 1024

func (e *epoch) at(index int) *entry { return &e.pages[index/pageLen][index%pageLen] }

func (e *epoch) add(added entry) {
	if e.size%pageLen == 0 {
		e.pages = append(e.pages, make([]entry, 0, min(e.size, pageLen)))
	}
	lastPage := &e.pages[len(e.pages)-1]
	*lastPage = append(*lastPage, added)
	e.size++
	e.expiresAt = max(e.expiresAt, added.expiresAt)

	if 4*e.size > 3*len(e.table) {
		e.growTable()
	}
	e.insert(cell{hash: added.digest.hash(), entry: uint32(e.size)})
}

func (e *epoch) growTable() {
	old := e.table
	e.table = make([]cell, max(2*len(old), 4))
	for _, c := range old {
		if c.entry != 0 {
			e.insert(c)
		}
	}
}

func (e *epoch) insert(c cell) {
	mask := uint32(len(e.table) - 1)
	i := c.hash & mask
	for e.table[i].entry != 0 {
		i = (i + 1) & mask
	}
	e.table[i] = c
}

// contains reports whether any entry with the given hash matches.
func (e *epoch) contains(hash uint32, matches func(*entry) bool) bool {
	mask := uint32(len(e.table) - 1)
	for i := hash & mask; e.table[i].entry != 0; i = (i + 1) & mask {
		if e.table[i].hash == hash && matches(e.at(int(e.table[i].entry-1))) {
			return true
		}
	}
	return false
}

package table

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// finder implements expr.Finder. It keeps nothing of the contents between batches, so replaced contents can be freed.
type finder struct {
	table *Table
	keys  keyBatch
	// These have an element for each row whose key is to be looked for.
	rows, hashes []uint32
}

// NewFinder implements expr.Table.
func (t *Table) NewFinder() expr.Finder { return &finder{table: t} }

// Find implements expr.Finder.
func (f *finder) Find(args []*column.Column, wanted []bool, maxText int, found *expr.Found) {
	if found.Columns == nil {
		found.Columns = column.New(len(f.table.Columns))
	}
	column.ResetAll(found.Columns)
	rows := f.keys.load(args[:len(f.table.Keys)], len(wanted))
	found.Matches = slices.Grow(found.Matches[:0], rows)[:rows]
	clear(found.Matches)

	if c := f.table.current.Load(); c != nil {
		f.listKeys(wanted[:rows], found.Matches)
		f.search(c, args[len(args)-1], maxText, found)
	} else {
		for row, isWanted := range wanted[:rows] {
			if isWanted {
				found.Matches[row] = expr.Unloaded
			}
		}
	}
	padTo(found.Columns, len(found.Matches))
}

// listKeys lists the wanted rows with their hashes, except those that can match nothing.
func (f *finder) listKeys(wanted []bool, matches []expr.Match) {
	f.rows = f.rows[:0]
	f.hashes = f.hashes[:0]
	for row, isWanted := range wanted {
		switch {
		case !isWanted:
		case f.keys.canMatch(row):
			f.rows = append(f.rows, uint32(row))
			f.hashes = append(f.hashes, slab.Hash(f.keys.EncodedKey(row)))
		default:
			matches[row] = expr.NullKey
		}
	}
}

// search looks for the listed keys. The columns that it leaves may lack the last rows, if those have no match.
func (f *finder) search(c *contents, times *column.Column, maxText int, found *expr.Found) {
	c.lock.RLock()
	defer c.lock.RUnlock()

	prefetcher := newPrefetcher(c, f.hashes)
	unpacked := 0 // the columns have so many rows
	for i, listed := range f.rows {
		if i%slab.GroupLen == 0 {
			prefetcher.before(i)
		}

		row := int(listed)
		ref, match := c.find(f.hashes[i], f.keys.EncodedKey(row), times, row)
		found.Matches[row] = match
		if match != expr.Matched {
			continue
		}

		if unpacked < row {
			padTo(found.Columns, row)
		}
		packed := c.packed.Get(ref)
		unpack(found.Columns, packed)
		unpacked = row + 1
		maxText -= len(packed)
		if maxText < 0 {
			found.Matches = found.Matches[:unpacked]
			return
		}
	}
}

// padTo appends NULL to each column until it has so many rows.
func padTo(columns []column.Column, rows int) {
	for i := range columns {
		for columns[i].Len() < rows {
			columns[i].Append(value.Null)
		}
	}
}

// find returns the packed row that one of a batch's events sees. Only a topic reads the events' times.
func (c *contents) find(keyHash uint32, key string, times *column.Column, row int) (slab.Ref, expr.Match) {
	slot := c.index.Find(keyHash, key).Slot
	switch {
	case c.history == nil && slot == 0:
		return 0, expr.Unmatched
	case c.history == nil:
		return slab.Ref(slot), expr.Matched
	case times.Kind(row) != value.KindTime:
		return 0, expr.Untimed
	}
	return c.history.find(slot, key, times.Bits(row))
}

package reorder

import (
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// Remove drops the rows that match, and calls removed with each. It looks at every row.
//
// No checkpoint of the Buffer says that the rows have gone, so the caller must store that. The other rows of their
// buckets are copied to new buckets, and go in the next checkpoint again.
func (b *Buffer) Remove(matches func(Row) bool, removed func(Row)) {
	var affected []*bucket
	b.starts.Items = slices.DeleteFunc(b.starts.Items, func(start slab.Timer) bool {
		each := b.buckets[start.Due]
		for row := range each.rows {
			if matches(row) {
				affected = append(affected, each)
				delete(b.buckets, start.Due)
				return true
			}
		}
		return false
	})
	if len(affected) == 0 {
		return
	}

	starts := b.starts.Items
	b.starts = slab.Heap{}
	for _, start := range starts {
		b.starts.Push(start)
	}
	b.first = b.buckets[b.starts.Earliest()]

	for _, old := range affected {
		b.heldBytes -= len(old.entries)*slab.SizeOf[entry]() + old.bytes
		for row := range old.rows {
			b.rows--
			if matches(row) {
				removed(row)
			} else {
				b.add(row.sortKey(), row.Columns, row.Index)
			}
		}
	}

	b.latest = math.MinInt64
	for row := range b.Rows {
		b.latest = max(b.latest, row.Time)
	}
}

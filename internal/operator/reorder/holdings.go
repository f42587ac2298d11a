package reorder

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// Bytes estimates the heap that the Buffer holds.
func (b *Buffer) Bytes() int {
	const slack = 5 // quarters: slices grow ahead of their rows
	perBucket := slab.SizeOf[bucket]() + b.columns*slab.SizeOf[column.Column]()
	return b.heldBytes*slack/4 + len(b.buckets)*perBucket + b.starts.Bytes() + b.draining.Bytes()
}

// Rows yields the waiting rows, in no order.
func (b *Buffer) Rows(yield func(Row) bool) {
	for _, start := range b.starts.Items {
		k := b.buckets[start.Due]
		for _, e := range k.entries {
			if e.compare(b.popped) > 0 && !yield(Row{Time: e.time, Position: e.position, Columns: k.batches[e.batch], Index: int(e.row)}) {
				return
			}
		}
	}
}

// Bytes returns what the row takes while it waits.
func (r Row) Bytes() int {
	bytes := slab.SizeOf[entry]()
	for i := range r.Columns {
		bytes += column.RowOverhead + len(r.Columns[i].Text(r.Index))
	}
	return bytes
}

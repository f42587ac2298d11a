package reorder

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// Bytes estimates the heap that the Buffer holds.
func (b *Buffer) Bytes() int {
	rowBytes := b.heldBytes * 5 / 4 // slices grow ahead of their rows
	bucketBytes := slab.SizeOf[bucket]() + b.columns*slab.SizeOf[column.Column]()
	bytes := rowBytes + len(b.buckets)*bucketBytes + b.starts.Bytes()
	if b.first != nil {
		bytes += b.first.draining.Bytes()
	}
	return bytes
}

// RowBytes returns the bytes of the waiting rows, and of some rows that have left.
func (b *Buffer) RowBytes() int { return b.heldBytes }

// Rows yields the waiting rows, in no particular order.
func (b *Buffer) Rows(yield func(Row) bool) {
	for _, start := range b.starts.Items {
		for row := range b.buckets[start.Due].rows {
			if !yield(row) {
				return
			}
		}
	}
}

// rows yields the bucket's waiting rows, in order of arrival.
func (b *bucket) rows(yield func(Row) bool) {
	for i := range b.entries {
		if e := &b.entries[i]; !e.hasLeft() && !yield(b.row(e)) {
			return
		}
	}
}

// Bytes estimates the heap that the row takes while it waits.
func (r Row) Bytes() int {
	bytes := slab.SizeOf[entry]()
	for i := range r.Columns {
		bytes += column.RowOverhead + len(r.Columns[i].Text(r.Index))
	}
	return bytes
}

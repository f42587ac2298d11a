package reorder

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A checkpoint has the sort key of the highest row that has left since the checkpoint before,
// and the rows that have come since then and still wait. docs/internals.md gives the layout.
// The caller follows the order of calls that operator.Checkpointer describes.

// ChangedBytes estimates the size of the next checkpoint.
func (b *Buffer) ChangedBytes() int { return b.changedBytes }

// BeginBase starts a base with the next checkpoint.
func (b *Buffer) BeginBase() {
	for _, each := range b.buckets {
		each.cursor.BeginBase()
	}
}

// SweepBase adds about the given number of bytes of the base in progress to the
// next checkpoint, and reports whether that completes the base.
func (b *Buffer) SweepBase(bytes int) (complete bool) {
	for _, start := range b.starts.Items {
		current := b.buckets[start.Due]
		rowBytes := current.meanRowBytes()
		rows, complete := current.cursor.Sweep((bytes + rowBytes - 1) / rowBytes)
		bytes -= rows * rowBytes
		b.changedBytes += rows * rowBytes
		if !complete {
			return false
		}
	}
	return true
}

func appendSortKey(dst []byte, key sortKey) []byte {
	dst = binary.AppendVarint(dst, key.time)
	dst = binary.AppendVarint(dst, key.position)
	return binary.AppendUvarint(dst, key.serial)
}

func readSortKey(r *wire.Reader) (key sortKey) {
	key.time = r.Varint()
	key.position = r.Varint()
	key.serial = r.Uvarint()
	return key
}

// AppendProgress writes, for a header, the last serial and the highest row that has left since the last call.
func (b *Buffer) AppendProgress(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, b.serial)
	dst = appendSortKey(dst, b.highestPopped)
	b.highestPopped = beforeAll
	return dst
}

// DrainChanges yields the rows that belong in a checkpoint, which then count as written.
func (b *Buffer) DrainChanges(yield func(Row) bool) {
	b.changedBytes = 0
	for _, start := range b.starts.Items {
		current := b.buckets[start.Due]
		for i := range current.cursor.Drain(len(current.entries)) {
			if e := &current.entries[i]; !e.hasLeft() && !yield(current.row(e)) {
				return
			}
		}
	}
}

// AppendRow writes a row's place, and the values of its first columns.
func AppendRow(dst []byte, row Row, columns int) []byte {
	dst = appendSortKey(dst, row.sortKey())
	for c := range columns {
		dst = wire.AppendMarked(dst, row.Columns[c].MarkedAt(row.Index))
	}
	return dst
}

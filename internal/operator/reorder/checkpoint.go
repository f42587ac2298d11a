package reorder

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A checkpoint has the sort key of the highest row that has left since the checkpoint before,
// and the rows that have come since then and still wait. docs/internals.md gives the layout.
// The caller follows the order of calls that operator.Checkpointer describes.

// ChangedBytes estimates the size of the next checkpoint.
func (b *Buffer) ChangedBytes() int { return b.changedBytes }

// Marked reports whether a checkpoint has had values with marks.
func (b *Buffer) Marked() bool { return b.marked }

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

// AppendChanges writes what has changed since the last call.
func (b *Buffer) AppendChanges(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, b.serial)
	dst = appendSortKey(dst, b.highestPopped)
	b.highestPopped = beforeAll

	for _, start := range b.starts.Items {
		current := b.buckets[start.Due]
		for i := range current.cursor.Drain(len(current.entries)) {
			e := &current.entries[i]
			if e.hasLeft() {
				continue
			}
			dst = appendSortKey(dst, e.sortKey)
			for c := range b.columns {
				v := current.batches[e.batch][c].MarkedAt(int(e.row))
				dst = wire.AppendMarked(dst, v)
				if v.Marks != 0 {
					b.marked = true
				}
			}
		}
	}
	b.changedBytes = 0
	return dst
}

// Stored is one checkpoint of a chain, and how to read it.
type Stored struct {
	Changes   []byte
	Migration *Migration // nil if the stored rows have the Buffer's columns
}

// Migration says how to read stored rows that have other columns than the Buffer's.
type Migration struct {
	Columns int   // the number of columns in a stored row
	From    []int // for each of the Buffer's columns, its index in a stored row, or -1 if it is new
}

// ValueOf returns the value of one of the Buffer's columns in a stored row. m may be nil.
func (m *Migration) ValueOf(stored []value.Marked, column int) value.Marked {
	switch {
	case m == nil:
		return stored[column]
	case m.From[column] < 0:
		return value.Marked{Marks: value.Lacking}
	default:
		return stored[m.From[column]]
	}
}

// storedRow is a row in a checkpoint, whose values are decoded only if the row still waits.
type storedRow struct {
	sortKey
	values    wire.Reader
	migration *Migration
}

// readValues appends a row's values as they were stored.
func (b *Buffer) readValues(dst []value.Marked, r *wire.Reader, migration *Migration) []value.Marked {
	columns := b.columns
	if migration != nil {
		columns = migration.Columns
	}
	for range columns {
		dst = append(dst, r.Marked())
	}
	return dst
}

// Restore fills a new Buffer from a chain of checkpoints, oldest first, that
// starts with a base or with a Buffer's first checkpoint.
func (b *Buffer) Restore(chain []Stored) error {
	rows, err := b.readChain(chain)
	if err != nil {
		return err
	}

	// A base in progress repeats some rows.
	slices.SortFunc(rows, func(x, y storedRow) int { return cmp.Compare(x.serial, y.serial) })
	rows = slices.CompactFunc(rows, func(x, y storedRow) bool { return x.serial == y.serial })

	var values []value.Marked
	oneRow := make([]column.Column, b.columns)
	for _, row := range rows {
		values = b.readValues(values[:0], &row.values, row.migration)
		column.ResetAll(oneRow)
		for c := range oneRow {
			oneRow[c].AppendMarked(row.migration.ValueOf(values, c))
		}
		b.add(row.sortKey, oneRow, 0)
	}

	for _, each := range b.buckets {
		each.cursor.MarkSaved(len(each.entries))
	}
	b.changedBytes = 0
	return nil
}

// readChain sets serial, and returns the rows of the chain that still wait.
func (b *Buffer) readChain(chain []Stored) ([]storedRow, error) {
	var rows []storedRow
	var skipped []value.Marked
	leftLater := beforeAll // the highest row that has left since the checkpoint in hand
	for _, checkpoint := range slices.Backward(chain) {
		r := wire.NewReader(checkpoint.Changes)
		serial := r.Uvarint()
		highestPopped := readSortKey(r)
		for r.Len() > 0 {
			key := readSortKey(r)
			if key.serial == 0 || key.serial > serial { // a later row would get the same serial
				r.Fail()
			}
			if key.compare(leftLater) > 0 {
				rows = append(rows, storedRow{
					sortKey:   key,
					values:    *r,
					migration: checkpoint.Migration,
				})
			}
			skipped = b.readValues(skipped[:0], r, checkpoint.Migration)
		}
		if err := r.Err(); err != nil {
			return nil, err
		}

		b.serial = max(b.serial, serial)
		if highestPopped.compare(leftLater) > 0 {
			leftLater = highestPopped
		}
	}
	return rows, nil
}

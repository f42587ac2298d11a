package reorder

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A checkpoint has the place of the last row popped, and the rows that have come
// since the one before and still wait. docs/internals.md gives the layout.

// ChangedBytes estimates the size of the next checkpoint.
func (b *Buffer) ChangedBytes() int { return b.changedBytes }

// BeginBase starts a base with the next checkpoint.
func (b *Buffer) BeginBase() {
	for _, k := range b.buckets {
		k.cursor.BeginBase()
	}
}

// SweepBase adds about so many bytes of the base in progress to the next
// checkpoint, and reports whether that completes it.
func (b *Buffer) SweepBase(bytes int) (complete bool) {
	for _, start := range b.starts.Items {
		k := b.buckets[start.Due]
		taken, complete := k.cursor.Sweep((bytes + k.rowBytes() - 1) / k.rowBytes())
		bytes = bytes - taken*k.rowBytes()
		b.changedBytes = b.changedBytes + taken*k.rowBytes()
		if !complete {
			return false
		}
	}
	return true
}

func appendPlace(dst []byte, p place) []byte {
	return binary.AppendUvarint(binary.AppendVarint(binary.AppendVarint(dst, p.time), p.position), p.serial)
}

func readPlace(r *wire.Reader) place {
	return place{time: r.Varint(), position: r.Varint(), serial: r.Uvarint()}
}

// AppendChanges writes what has changed since the last call.
func (b *Buffer) AppendChanges(dst []byte) []byte {
	dst = appendPlace(binary.AppendUvarint(dst, b.serial), b.popped)
	b.changedBytes = 0
	for _, start := range b.starts.Items {
		k := b.buckets[start.Due]
		for i := range k.cursor.Drain(len(k.entries)) {
			e := &k.entries[i]
			if e.compare(b.popped) <= 0 {
				continue
			}
			dst = appendPlace(dst, e.place)
			for c := range b.columns {
				v := k.batches[e.batch][c].MarkedAt(int(e.row))
				dst = wire.AppendMarked(dst, v)
				b.marked = b.marked || v.Marks != 0
			}
		}
	}
	return dst
}

// Marked reports whether a checkpoint has had marks.
func (b *Buffer) Marked() bool { return b.marked }

// Stored is a checkpoint, and how to read it.
type Stored struct {
	Changes []byte
	Carry   *Migration // nil if its rows have the Buffer's columns
}

// Migration reads rows that have other columns.
type Migration struct {
	Columns int   // that they have
	From    []int // for each of the Buffer's, its index among those, or -1 if they lack it
}

// readRow appends a row's values as they were stored.
func (b *Buffer) readRow(dst []value.Marked, r *wire.Reader, carry *Migration) []value.Marked {
	columns := b.columns
	if carry != nil {
		columns = carry.Columns
	}
	for range columns {
		dst = append(dst, r.Marked())
	}
	return dst
}

func (c *Migration) pick(stored []value.Marked, column int) value.Marked {
	switch {
	case c == nil:
		return stored[column]
	case c.From[column] < 0:
		return value.Marked{Marks: value.Lacking}
	}
	return stored[c.From[column]]
}

// Restore fills a new Buffer from a chain of checkpoints, oldest first, that
// starts with a base or with a Buffer's first.
func (b *Buffer) Restore(chain []Stored) error {
	type stored struct {
		place
		values wire.Reader
		carry  *Migration
	}
	var rows []stored
	var values []value.Marked
	for _, checkpoint := range chain {
		r := wire.NewReader(checkpoint.Changes)
		b.serial, b.popped = r.Uvarint(), readPlace(r)
		for r.Len() > 0 {
			at := readPlace(r)
			rows = append(rows, stored{place: at, values: *r, carry: checkpoint.Carry})
			values = b.readRow(values[:0], r, checkpoint.Carry)
		}
		if err := r.Err(); err != nil {
			return err
		}
	}
	rows = slices.DeleteFunc(rows, func(row stored) bool { return row.compare(b.popped) <= 0 })
	// A base in progress repeats some.
	slices.SortFunc(rows, func(x, y stored) int { return cmp.Compare(x.serial, y.serial) })
	one := make([]column.Column, b.columns)
	for _, row := range slices.CompactFunc(rows, func(x, y stored) bool { return x.serial == y.serial }) {
		column.ResetAll(one)
		values = b.readRow(values[:0], &row.values, row.carry)
		for c := range one {
			one[c].AppendMarked(row.carry.pick(values, c))
		}
		b.add(row.place, one, 0)
	}
	for _, k := range b.buckets {
		k.cursor.MarkSaved(len(k.entries))
	}
	b.changedBytes = 0
	return nil
}

// Package reorder holds rows in timestamp buckets until the watermark lets them
// out, in order of time, then of position in the input.
//
// A bucket keeps its rows as they came, in batches of Arrow columns. Only the
// bucket that is being drained is put in order. Like the operators, a Buffer is pure.
package reorder

import (
	"cmp"
	"math"
	"math/bits"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// place is where a row stands in the order.
type place struct {
	time, position int64
	serial         uint64 // counts arrivals, so no two rows have the same
}

func (p place) compare(other place) int {
	return cmp.Or(cmp.Compare(p.time, other.time), cmp.Compare(p.position, other.position), cmp.Compare(p.serial, other.serial))
}

type entry struct {
	place
	batch, row uint32
}

type bucket struct {
	start    int64
	earliest int64
	entries  []entry
	batches  [][]column.Column
	bytes    int // of all its rows
	lastSize int // the bytes of the last batch
	cursor   slab.Cursor
}

// A batch ends with the row that takes it to batchBytes.
const batchBytes = 256 << 10

// Buffer holds the waiting rows of one task.
type Buffer struct {
	columns int
	width   int64 // of a bucket, a power of two

	buckets  map[int64]*bucket // by their first instant
	starts   slab.Heap         // of every bucket; the first is the one to drain
	draining slab.Heap         // the first bucket's waiting entries, once Pop has come to it
	spare    *bucket           // a drained one of one batch

	rows         int
	latest       int64 // the highest time of any row
	serial       uint64
	popped       place // the last
	changedBytes int
	marked       bool // whether a checkpoint has had marks
	heldBytes    int  // of the entries and rows of all buckets
}

// New returns an empty Buffer for rows of so many columns, which will wait about so long.
func New(columns int, wait time.Duration) *Buffer {
	const bucketsPerWait = 64
	b := &Buffer{
		columns: columns, width: 1 << bits.Len64(uint64(max(wait/bucketsPerWait, time.Second).Microseconds())),
		buckets: map[int64]*bucket{}, latest: math.MinInt64, popped: place{time: math.MinInt64},
	}
	b.draining.TieBreak = func(x, y uint32) bool {
		entries := b.first().entries
		return entries[x].compare(entries[y].place) < 0
	}
	return b
}

// Len returns the number of waiting rows.
func (b *Buffer) Len() int { return b.rows }

// Latest returns the time of the last waiting row, if there is one.
func (b *Buffer) Latest() int64 { return b.latest }

// Earliest returns the time of the next row, or the highest number if there is none.
func (b *Buffer) Earliest() int64 {
	if b.rows == 0 || len(b.draining.Items) > 0 {
		return b.draining.Earliest()
	}
	return b.first().earliest
}

func (b *Buffer) first() *bucket { return b.buckets[b.starts.Earliest()] }

// Add keeps a copy of a row. Its time must be above that of every row popped so far.
func (b *Buffer) Add(t, position int64, columns []column.Column, row int) {
	b.serial++
	b.add(place{time: t, position: position, serial: b.serial}, columns, row)
}

func (b *Buffer) add(at place, columns []column.Column, row int) {
	k := b.bucketFor(at.time)
	if k.lastSize >= batchBytes {
		k.batches = append(k.batches, column.New(b.columns))
		k.lastSize = 0
	}
	last := len(k.batches) - 1
	k.entries = append(k.entries, entry{place: at, batch: uint32(last), row: uint32(k.batches[last][0].Len())})
	size := column.AppendRow(k.batches[last], columns, row)
	k.earliest = min(k.earliest, at.time)
	k.bytes = k.bytes + size
	k.lastSize = k.lastSize + size
	b.rows = b.rows + 1
	b.latest = max(b.latest, at.time)
	b.changedBytes = b.changedBytes + size
	b.heldBytes += slab.SizeOf[entry]() + size
	if len(b.draining.Items) > 0 && k.start == b.starts.Earliest() {
		b.draining.Push(slab.Timer{Due: at.time, Slot: uint32(len(k.entries) - 1)})
	}
}

func (b *Buffer) bucketFor(t int64) *bucket {
	start := t &^ (b.width - 1)
	k := b.buckets[start]
	if k != nil {
		return k
	}
	k = b.spare
	b.spare = nil
	if k == nil {
		k = &bucket{batches: [][]column.Column{make([]column.Column, b.columns)}}
	}
	column.ResetAll(k.batches[0])
	*k = bucket{start: start, earliest: t, entries: k.entries[:0], batches: k.batches}
	b.buckets[start] = k
	b.starts.Push(slab.Timer{Due: start})
	return k
}

// Row is a row that has left the Buffer. It is valid until the next Add or Pop.
type Row struct {
	Time, Position int64
	Columns        []column.Column
	Index          int
}

// Upcoming returns the first batch of the next bucket if Pop is about to begin
// on that, and otherwise nil. It serves prefetching. There must be a row.
func (b *Buffer) Upcoming() []column.Column {
	if len(b.draining.Items) > 0 {
		return nil
	}
	return b.first().batches[0]
}

// Pop removes the next row. There must be one.
func (b *Buffer) Pop() Row {
	k := b.first()
	if len(b.draining.Items) == 0 {
		for i := range k.entries {
			b.draining.Push(slab.Timer{Due: k.entries[i].time, Slot: uint32(i)})
		}
	}
	i := int(b.draining.Pop().Slot)
	e := k.entries[i]
	row := Row{Time: e.time, Position: e.position, Columns: k.batches[e.batch], Index: int(e.row)}
	b.rows = b.rows - 1
	b.popped = e.place
	if i >= k.cursor.Saved() {
		b.changedBytes = max(0, b.changedBytes-k.rowBytes())
	}
	if len(b.draining.Items) == 0 {
		delete(b.buckets, b.starts.Pop().Due)
		b.heldBytes -= len(k.entries)*slab.SizeOf[entry]() + k.bytes
		if k.bytes < batchBytes {
			b.spare = k
		}
	}
	return row
}

func (k *bucket) rowBytes() int { return k.bytes / len(k.entries) }

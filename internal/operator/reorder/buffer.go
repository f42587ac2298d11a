// Package reorder holds rows in timestamp buckets until the watermark lets them
// out. They come out in order of time, then of position in the input, then of arrival.
//
// A bucket keeps its rows as they came, in batches of columns. Only the bucket that
// is being drained is put in order. Like the operators, a Buffer is pure. The caller
// decides when a row may leave, and must never add a row behind one that has left.
package reorder

import (
	"cmp"
	"math"
	"math/bits"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// sortKey is what rows are ordered by.
type sortKey struct {
	time, position int64
	serial         uint64 // counts arrivals, so no two rows have the same sortKey
}

func (k sortKey) compare(other sortKey) int {
	return cmp.Or(
		cmp.Compare(k.time, other.time),
		cmp.Compare(k.position, other.position),
		cmp.Compare(k.serial, other.serial),
	)
}

// entry locates a row among the batches of its bucket.
type entry struct {
	sortKey
	batch, row uint32
}

// bucket holds the rows of one span of time. A popped row stays until its bucket is empty.
type bucket struct {
	start          int64
	earliest       int64   // the lowest time of its rows
	entries        []entry // in order of arrival
	batches        [][]column.Column
	bytes          int                   // of all its rows
	lastBatchBytes int                   // of the rows in its last batch
	cursor         slab.CheckpointCursor // knows which entries belong in the next checkpoint
}

func (b *bucket) meanRowBytes() int { return b.bytes / len(b.entries) }

func (b *bucket) row(e *entry) Row {
	return Row{
		Time:     e.time,
		Position: e.position,
		Columns:  b.batches[e.batch],
		Index:    int(e.row),
	}
}

// A batch ends with the row that takes it to batchBytes.
const batchBytes = 256 << 10

// Row is a view of one row. A Row from a Buffer is valid until the next Add or Pop.
type Row struct {
	Time, Position int64
	Columns        []column.Column
	Index          int // of the row in Columns
}

// Buffer holds the waiting rows of one task.
type Buffer struct {
	columns     int
	bucketWidth int64 // in microseconds, a power of two

	buckets map[int64]*bucket // by start
	starts  slab.Heap         // the keys of buckets; the lowest is the bucket to drain
	// draining has the indexes of the first bucket's waiting entries, once Pop has begun on that bucket.
	draining slab.Heap
	spare    *bucket // a drained bucket that has only one batch, or nil

	rows       int
	latest     int64   // the highest time that any row has had
	serial     uint64  // of the last row added
	lastPopped sortKey // every row up to this one has left

	changedBytes int
	marked       bool // whether a checkpoint has had values with marks
	heldBytes    int  // of the entries and rows of all buckets
}

// New returns an empty Buffer for rows with the given number of columns. wait is
// about how long the rows will stay, and only sizes the buckets.
func New(columns int, wait time.Duration) *Buffer {
	const bucketsPerWait = 64
	leastWidth := max(wait/bucketsPerWait, time.Second)
	b := &Buffer{
		columns:     columns,
		bucketWidth: 1 << bits.Len64(uint64(leastWidth.Microseconds())),
		buckets:     map[int64]*bucket{},
		latest:      math.MinInt64,
		lastPopped:  sortKey{time: math.MinInt64},
	}
	b.draining.TieBreak = func(x, y uint32) bool {
		entries := b.firstBucket().entries
		return entries[x].compare(entries[y].sortKey) < 0
	}
	return b
}

// Len returns the number of waiting rows.
func (b *Buffer) Len() int { return b.rows }

// Latest returns the highest time of any waiting row. There must be a row.
func (b *Buffer) Latest() int64 { return b.latest }

// Earliest returns the time of the next row, or math.MaxInt64 if there is none.
func (b *Buffer) Earliest() int64 {
	if b.rows == 0 || len(b.draining.Items) > 0 {
		return b.draining.Earliest()
	}
	return b.firstBucket().earliest
}

func (b *Buffer) firstBucket() *bucket { return b.buckets[b.starts.Earliest()] }

// Add keeps a copy of a row. Its time must be above the time of every row popped so far.
func (b *Buffer) Add(t, position int64, columns []column.Column, row int) {
	b.serial++
	key := sortKey{
		time:     t,
		position: position,
		serial:   b.serial,
	}
	b.add(key, columns, row)
}

func (b *Buffer) add(key sortKey, columns []column.Column, row int) {
	target := b.bucketFor(key.time)
	if target.lastBatchBytes >= batchBytes {
		target.batches = append(target.batches, column.New(b.columns))
		target.lastBatchBytes = 0
	}

	last := len(target.batches) - 1
	target.entries = append(target.entries, entry{
		sortKey: key,
		batch:   uint32(last),
		row:     uint32(target.batches[last][0].Len()),
	})
	bytes := column.AppendRow(target.batches[last], columns, row)
	target.earliest = min(target.earliest, key.time)
	target.bytes += bytes
	target.lastBatchBytes += bytes

	b.rows++
	b.latest = max(b.latest, key.time)
	b.changedBytes += bytes
	b.heldBytes += slab.SizeOf[entry]() + bytes

	if len(b.draining.Items) > 0 && target.start == b.starts.Earliest() {
		b.draining.Push(slab.Timer{Due: key.time, Slot: uint32(len(target.entries) - 1)})
	}
}

// bucketFor returns the bucket for a time, and adds the bucket if there is none.
func (b *Buffer) bucketFor(t int64) *bucket {
	start := t &^ (b.bucketWidth - 1)
	if found := b.buckets[start]; found != nil {
		return found
	}

	added := b.spare
	b.spare = nil
	if added == nil {
		added = &bucket{batches: [][]column.Column{make([]column.Column, b.columns)}}
	}
	column.ResetAll(added.batches[0])
	*added = bucket{
		start:    start,
		earliest: t,
		entries:  added.entries[:0],
		batches:  added.batches,
	}

	b.buckets[start] = added
	b.starts.Push(slab.Timer{Due: start})
	return added
}

// Upcoming returns the first batch of the next bucket if Pop is about to begin on
// that bucket, and otherwise nil. It serves prefetching. There must be a row.
func (b *Buffer) Upcoming() []column.Column {
	if len(b.draining.Items) > 0 {
		return nil
	}
	return b.firstBucket().batches[0]
}

// Pop removes the next row. There must be a row.
func (b *Buffer) Pop() Row {
	first := b.firstBucket()
	if len(b.draining.Items) == 0 {
		for i := range first.entries {
			b.draining.Push(slab.Timer{Due: first.entries[i].time, Slot: uint32(i)})
		}
	}

	index := int(b.draining.Pop().Slot)
	popped := &first.entries[index]
	b.rows--
	b.lastPopped = popped.sortKey
	if index >= first.cursor.Saved() { // the row will never be in a checkpoint
		b.changedBytes = max(0, b.changedBytes-first.meanRowBytes())
	}

	if len(b.draining.Items) == 0 {
		delete(b.buckets, b.starts.Pop().Due)
		b.heldBytes -= len(first.entries)*slab.SizeOf[entry]() + first.bytes
		if first.bytes < batchBytes {
			b.spare = first
		}
	}
	return first.row(popped)
}

// hasLeft reports whether a row has been popped.
func (b *Buffer) hasLeft(key sortKey) bool { return key.compare(b.lastPopped) <= 0 }

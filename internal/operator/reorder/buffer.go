// Package reorder holds rows in timestamp buckets until the watermark lets them
// out. They come out in order of time, then of position in the input, then of arrival.
//
// A bucket keeps its rows as they came, in batches of columns. A bucket is put in
// order only once its first row leaves. Like the operators, a Buffer is pure. The caller
// decides when a row may leave. A row may be added behind rows that have left.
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
	serial         uint64 // counts arrivals from 1, so no two rows have the same sortKey
}

// beforeAll is below the sortKey of every row.
var beforeAll = sortKey{time: math.MinInt64}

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

// hasLeft reports whether the row has been popped, which clears its serial.
func (e *entry) hasLeft() bool { return e.serial == 0 }

// bucket holds the rows of one span of time. A popped row stays until its bucket is empty.
type bucket struct {
	earliest       int64   // the lowest time of its waiting rows
	entries        []entry // in order of arrival
	batches        [][]column.Column
	bytes          int                   // of all its rows
	peakBytes      int                   // the most that bytes has been before the bucket was reused
	lastBatchBytes int                   // of the rows in its last batch
	cursor         slab.CheckpointCursor // knows which entries belong in the next checkpoint
	// draining has the indexes of the waiting entries, once Pop has begun on the bucket.
	draining slab.Heap
}

func newBucket(columns int) *bucket {
	b := &bucket{batches: [][]column.Column{make([]column.Column, columns)}}
	b.draining.TieBreak = func(x, y uint32) bool { return b.entries[x].compare(b.entries[y].sortKey) < 0 }
	return b
}

func (b *bucket) isDraining() bool { return len(b.draining.Items) > 0 }

func (b *bucket) meanRowBytes() int { return b.bytes / len(b.entries) }

func (b *bucket) row(e *entry) Row {
	return Row{
		Time:     e.time,
		Position: e.position,
		Serial:   e.serial,
		Columns:  b.batches[e.batch],
		Index:    int(e.row),
	}
}

// A batch ends with the row that takes it to batchBytes.
const batchBytes = 256 << 10

// Row is a view of one row. A Row from a Buffer is valid until the next Add or Pop.
type Row struct {
	Time, Position int64
	Serial         uint64 // the row's number in order of arrival, if the row is from a Buffer
	Columns        []column.Column
	Index          int // of the row in Columns
}

func (r Row) sortKey() sortKey { return sortKey{time: r.Time, position: r.Position, serial: r.Serial} }

// Buffer holds the waiting rows of one task.
type Buffer struct {
	columns     int
	bucketWidth int64 // in microseconds, a power of two

	buckets map[int64]*bucket // by start
	starts  slab.Heap         // the keys of buckets
	first   *bucket           // the bucket with the lowest start, or nil
	spares  []*bucket         // drained buckets that have only one batch

	rows   int
	latest int64  // the highest time of a waiting row, or of the last row to leave
	serial uint64 // of the last row added
	// highestPopped is the highest row that has left since the last checkpoint. Every row
	// up to it that was in that checkpoint has left too.
	highestPopped sortKey

	changedBytes int
	heldBytes    int // of the entries and rows of all buckets
}

// New returns an empty Buffer for rows with the given number of columns. wait is
// about how long the rows will stay, and only sizes the buckets.
func New(columns int, wait time.Duration) *Buffer {
	const bucketsPerWait = 64
	leastWidth := max(wait/bucketsPerWait, time.Second)
	return &Buffer{
		columns:       columns,
		bucketWidth:   1 << bits.Len64(uint64(leastWidth.Microseconds())),
		buckets:       map[int64]*bucket{},
		latest:        math.MinInt64,
		highestPopped: beforeAll,
	}
}

// Len returns the number of waiting rows.
func (b *Buffer) Len() int { return b.rows }

// Latest returns the highest time of any waiting row. There must be a row.
func (b *Buffer) Latest() int64 { return b.latest }

// Earliest returns the time of the next row, or math.MaxInt64 if there is none.
func (b *Buffer) Earliest() int64 {
	if b.first == nil {
		return math.MaxInt64
	}
	return b.first.earliest
}

// Add keeps a copy of a row.
func (b *Buffer) Add(t, position int64, columns []column.Column, row int) {
	b.serial++
	key := sortKey{
		time:     t,
		position: position,
		serial:   b.serial,
	}
	b.add(key, columns, row)
}

// PutBack keeps a copy of a row that Pop has returned, in the place that the row had.
func (b *Buffer) PutBack(row Row) {
	b.serial = max(b.serial, row.Serial)
	b.add(row.sortKey(), row.Columns, row.Index)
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

	if b.rows == 0 || key.time > b.latest {
		b.latest = key.time
	}
	b.rows++
	b.changedBytes += bytes
	b.heldBytes += slab.SizeOf[entry]() + bytes

	if target.isDraining() {
		target.draining.Push(slab.Timer{Due: key.time, Slot: uint32(len(target.entries) - 1)})
	}
}

// bucketFor returns the bucket for a time, and adds the bucket if there is none.
func (b *Buffer) bucketFor(t int64) *bucket {
	start := t &^ (b.bucketWidth - 1)
	if found := b.buckets[start]; found != nil {
		return found
	}

	var added *bucket
	if last := len(b.spares) - 1; last >= 0 {
		added = b.spares[last]
		b.spares[last] = nil
		b.spares = b.spares[:last]
	} else {
		added = newBucket(b.columns)
	}
	column.ResetAll(added.batches[0])
	*added = bucket{
		earliest:  t,
		entries:   added.entries[:0],
		batches:   added.batches,
		draining:  added.draining,
		peakBytes: added.peakBytes,
	}

	b.buckets[start] = added
	b.starts.Push(slab.Timer{Due: start})
	if start == b.starts.Earliest() {
		b.first = added
	}
	return added
}

// Upcoming returns the first batch of the next bucket if Pop is about to begin on
// that bucket, and otherwise nil. It serves prefetching. There must be a row.
func (b *Buffer) Upcoming() []column.Column {
	if b.first.isDraining() {
		return nil
	}
	return b.first.batches[0]
}

// beginDraining puts a bucket's rows in order, unless they are.
func (b *bucket) beginDraining() {
	if b.isDraining() {
		return
	}
	for i := range b.entries {
		b.draining.Push(slab.Timer{Due: b.entries[i].time, Slot: uint32(i)})
	}
}

// next returns the sort key of the row that Pop would return. There must be a row.
func (b *Buffer) next() sortKey {
	b.first.beginDraining()
	return b.first.entries[b.first.draining.Items[0].Slot].sortKey
}

// Pop removes the next row. There must be a row.
func (b *Buffer) Pop() Row {
	first := b.first
	first.beginDraining()

	index := int(first.draining.Pop().Slot)
	popped := &first.entries[index]
	row := first.row(popped)
	if popped.time > b.highestPopped.time || popped.compare(b.highestPopped) > 0 {
		b.highestPopped = popped.sortKey
	}
	popped.serial = 0
	first.earliest = first.draining.Earliest()
	b.rows--
	if index >= first.cursor.Saved() { // the row will never be in a checkpoint
		b.changedBytes = max(0, b.changedBytes-first.meanRowBytes())
	}

	if !first.isDraining() {
		b.dropFirstBucket()
	}
	return row
}

// One spare bucket may be as large as a batch. The others serve rows that are scattered over many buckets.
const (
	maxSpares       = 256
	smallSpareBytes = 1 << 10
)

// dropFirstBucket follows the last row of the first bucket.
func (b *Buffer) dropFirstBucket() {
	drained := b.first
	delete(b.buckets, b.starts.Pop().Due)
	b.first = b.buckets[b.starts.Earliest()]
	b.heldBytes -= len(drained.entries)*slab.SizeOf[entry]() + drained.bytes

	drained.peakBytes = max(drained.peakBytes, drained.bytes)
	isSmall := drained.peakBytes < smallSpareBytes && len(b.spares) < maxSpares
	if isSmall || (drained.bytes < batchBytes && len(b.spares) == 0) {
		b.spares = append(b.spares, drained)
	}
}

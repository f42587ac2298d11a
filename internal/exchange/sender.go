package exchange

import (
	"fmt"
	"sync"

	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/slab"
	"github.com/sessionizer/sessionizer/internal/value"
	"github.com/sessionizer/sessionizer/internal/wire"
)

// Parcel is what one source sends at one barrier.
type Parcel struct {
	Rows, Bytes int

	batches []*batch
	time    sourceTime
	moved   bool // whether the time is new
}

// batch holds rows as they came, whatever their partitions.
type batch struct {
	columns    []column.Column
	partitions []int32
	bytes      int
}

// A batch ends with the row that takes it to batchBytes. Batches are shared out
// from a pool, so that sources do not each keep room for their busiest barrier.
const batchBytes = 64 << 10

var batches = sync.Pool{New: func() any { return new(batch) }}

// Sender is the state of one source: its time, and the rows that wait for the
// next barrier. Only the time is in its checkpoint.
type Sender struct {
	shape      Shape
	source     int
	time, sent Time
	parcel     Parcel
	original   []byte

	lead    slab.Queue[stretch] // see Ahead
	routed  int64               // rows in all
	matched int64               // of those, how many every slower source has caught up with
	ahead   bool
}

// NewSender returns the Sender of a source of which nothing has been read.
func NewSender(shape Shape, source int) *Sender {
	return &Sender{shape: shape, source: source, time: NoTime, sent: NoTime}
}

// Time returns the source's time.
func (s *Sender) Time() Time { return s.time }

// Pending returns what waits for the next barrier.
func (s *Sender) Pending() (rows, bytes int) { return s.parcel.Rows, s.parcel.Bytes }

// Room returns the most text that a row's columns and its original may have together.
func (s *Sender) Room() int {
	return s.shape.RecordBytes - s.shape.overhead() - column.RowOverhead*(ownColumns+len(s.shape.Columns))
}

// Send routes in.Rows. They have the Shape's columns, fit the Room, and came from
// the records. in.Watermarks are as events alone have moved them.
func (s *Sender) Send(in *session.Events, columns []column.Column, records []format.Record) {
	for _, index := range in.Rows {
		row, b := int(index), s.lastBatch()
		if s.original = s.original[:0]; in.Times[row] < max(s.time.Watermark, in.Watermarks[row]) {
			s.original = appendOriginal(s.original, &records[row])
		}
		b.partitions = append(b.partitions, partitionOf(in.Keys.Identity(row), s.shape.Partitions))
		b.columns[timeColumn].Append(value.Value{Kind: value.KindTime, Bits: in.Times[row]})
		b.columns[originColumn].Append(value.Value{Kind: value.KindInt, Bits: position(s.source, in.Positions[row]), Text: value.Borrow(s.original)})
		size := ownColumns*column.RowOverhead + len(s.original) + column.AppendRow(b.columns[ownColumns:], columns, row)
		b.bytes, s.parcel.Bytes = b.bytes+size, s.parcel.Bytes+size
	}
	last := in.Watermarks[len(in.Times)]
	s.time, s.parcel.Rows = s.time.higher(Time{last, last}), s.parcel.Rows+len(in.Rows)
	s.noteLead(len(in.Rows))
}

func (s *Sender) lastBatch() *batch {
	if all := s.parcel.batches; len(all) > 0 && all[len(all)-1].bytes < batchBytes {
		return all[len(all)-1]
	}
	b := batches.Get().(*batch)
	if width := ownColumns + len(s.shape.Columns); len(b.columns) != width {
		rows := batchBytes/(width*column.RowOverhead) + 1
		b.columns, b.partitions = make([]column.Column, width), make([]int32, rows)
		for i := range b.columns {
			b.columns[i].Reserve(rows)
		}
	}
	column.ResetAll(b.columns)
	b.partitions, b.bytes, s.parcel.batches = b.partitions[:0], 0, append(s.parcel.batches, b)
	return b
}

// Take returns the Parcel for a barrier.
func (s *Sender) Take() Parcel {
	p := s.parcel
	p.time, p.moved = sourceTime{s.source, s.time}, s.time != s.sent
	s.parcel, s.sent = Parcel{}, s.time
	return p
}

// BeginBase does nothing, since every checkpoint is whole.
func (s *Sender) BeginBase() {}

// SweepBase reports true, since every checkpoint is whole.
func (s *Sender) SweepBase(int) (complete bool) { return true }

// AppendChanges writes a checkpoint. It belongs in the same barrier as Take's Parcel.
func (s *Sender) AppendChanges(dst []byte) []byte {
	return wire.AppendSection(dst, wire.ShuffleSender, s.time.append)
}

// Restore fills a new Sender from its last checkpoint.
func (s *Sender) Restore(checkpoint []byte) error {
	section := wire.NewReader(checkpoint).Section()
	if section.Kind != wire.ShuffleSender {
		return fmt.Errorf("it has a section of kind %d where a source of the shuffle belongs", section.Kind)
	}
	r := wire.NewReader(section.Content)
	if s.time = readTime(r); r.Len() > 0 {
		r.Fail()
	}
	s.sent = s.time
	return r.Err()
}

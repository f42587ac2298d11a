package exchange

import (
	"errors"
	"fmt"
	"sync"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Parcel is what one source sends at one barrier.
type Parcel struct {
	rows, bytes int

	batches []*batch
	time    sourceTime
	moved   bool // whether the time is new
}

// batch holds rows for any partitions.
type batch struct {
	columns []column.Column
	runs    []run
	bytes   int
}

// run is the rows [from, to) of a batch. They are for one partition, and fit one record.
type run struct {
	partition       int32
	from, to, bytes int
}

// add notes the batch's latest row. A run of several has at most so many bytes.
func (b *batch) add(partition int32, size, most int) {
	row := b.columns[timeColumn].Len() - 1
	last := len(b.runs) - 1
	if last < 0 || b.runs[last].partition != partition || b.runs[last].bytes+size > most {
		b.runs = append(b.runs, run{partition: partition, from: row})
		last = last + 1
	}
	b.runs[last].to, b.runs[last].bytes, b.bytes = row+1, b.runs[last].bytes+size, b.bytes+size
}

// A batch ends with the row that takes it to batchBytes. Batches are shared out
// from a pool, so that sources do not each keep room for their busiest barrier.
const batchBytes = 64 << 10

var batches = sync.Pool{New: func() any { return new(batch) }}

// Sender is the state of one source: its time, and the rows that wait for the
// next barrier. Those rows are not in its checkpoint.
type Sender struct {
	Cursor record.Cursor // if it reads an input partition, and runs no stage

	shape           Shape
	source          int
	room            int
	time, sent      Time
	parcel          Parcel
	original, place []byte
	routed, sorted  []routedRow // the rows in hand
	starts          []int
}

// NewSender returns the Sender of a source of which nothing has been read.
func NewSender(shape Shape, source int) *Sender {
	room := shape.RecordBytes - shape.overhead() - column.RowOverhead*(ownColumns+len(shape.Columns))
	return &Sender{shape: shape, source: source, room: room, time: NoTime, sent: NoTime}
}

// Time returns the source's time.
func (s *Sender) Time() Time { return s.time }

// Raise moves the source's time on, if that is later.
func (s *Sender) Raise(t Time) { s.time = s.time.Max(t) }

// Rewind is for reading that has got to the offset from, and goes on at another.
func (s *Sender) Rewind(from, to int64) { s.Cursor.Rewind(from, to) }

// Pending returns what waits for the next barrier.
func (s *Sender) Pending() (rows, bytes int) { return s.parcel.rows, s.parcel.bytes }

// Room returns the most text that a row's columns and its original may have together.
func (s *Sender) Room() int { return s.room }

// Send routes in.Rows. They have the Shape's columns, fit the Room, and came from
// the records. in.Watermarks are as events alone have moved them.
func (s *Sender) Send(in *operator.Events, columns []column.Column, records []record.Record) {
	for _, at := range s.byPartition(in) {
		s.original, s.place = s.original[:0], appendPlace(s.place[:0], &records[at.row], in.Positions[at.row])
		if in.Times[at.row] < max(s.time.Watermark, in.Watermarks[at.row]) {
			s.original = appendOriginal(s.original, &records[at.row])
		}
		s.add(at, in.Times[at.row], position(s.source, in.Positions[at.row]), columns)
	}
	last := in.Watermarks[len(in.Times)]
	s.Raise(Time{last, last})
}

// Forward is Send for the results of a stage. They keep their positions, and none can be late.
func (s *Sender) Forward(in *operator.Events, columns []column.Column) {
	for _, at := range s.byPartition(in) {
		s.add(at, in.Times[at.row], in.Positions[at.row], columns)
	}
}

func (s *Sender) add(at routedRow, t, position int64, columns []column.Column) {
	b := s.lastBatch()
	b.columns[timeColumn].Append(value.Value{Kind: value.KindTime, Bits: t, Text: value.Borrow(s.place)})
	b.columns[originColumn].Append(value.Value{Kind: value.KindInt, Bits: position, Text: value.Borrow(s.original)})
	size := ownColumns*column.RowOverhead + len(s.original) + len(s.place) + column.AppendRow(b.columns[ownColumns:], columns, int(at.row))
	b.add(at.partition, size, min(batchBytes, s.room))
	s.parcel.rows = s.parcel.rows + 1
	s.parcel.bytes = s.parcel.bytes + size
}

type routedRow struct {
	row       uint32
	partition int32
}

// byPartition is a counting sort. It makes long runs, which the Packer copies whole.
func (s *Sender) byPartition(in *operator.Events) []routedRow {
	s.routed = s.routed[:0]
	s.starts = append(s.starts[:0], make([]int, s.shape.Partitions+1)...)
	for _, row := range in.Rows {
		partition := partitionOf(in.Keys.Identity(int(row)), s.shape.Partitions)
		s.routed = append(s.routed, routedRow{row, partition})
		s.starts[partition+1]++
	}
	for i := range s.shape.Partitions {
		s.starts[i+1] += s.starts[i]
	}
	s.sorted = append(s.sorted[:0], s.routed...)
	for _, at := range s.routed {
		s.sorted[s.starts[at.partition]] = at
		s.starts[at.partition]++
	}
	return s.sorted
}

func (s *Sender) lastBatch() *batch {
	if all := s.parcel.batches; len(all) > 0 && all[len(all)-1].bytes < batchBytes {
		return all[len(all)-1]
	}
	b := batches.Get().(*batch)
	if width := ownColumns + len(s.shape.Columns); len(b.columns) != width {
		b.columns = make([]column.Column, width)
		for i := range b.columns {
			b.columns[i].Reserve(batchBytes/(width*column.RowOverhead) + 1)
		}
	}
	column.ResetAll(b.columns)
	s.parcel.batches = append(s.parcel.batches, b)
	b.runs = b.runs[:0]
	b.bytes = 0
	return b
}

// Take returns the Parcel for a barrier.
func (s *Sender) Take() Parcel {
	p := s.parcel
	p.moved = s.time != s.sent
	p.time = sourceTime{s.source, s.time}
	s.parcel = Parcel{}
	s.sent = s.time
	return p
}

// BeginBase does nothing, since every checkpoint is whole.
func (s *Sender) BeginBase() {}

// SweepBase reports true, since every checkpoint is whole.
func (s *Sender) SweepBase(int) (complete bool) { return true }

// AppendChanges writes a checkpoint. It belongs in the same barrier as Take's Parcel.
func (s *Sender) AppendChanges(dst []byte) []byte {
	return s.Cursor.AppendSection(wire.AppendSection(dst, wire.ShuffleSender, s.time.append))
}

// Restore fills a new Sender from its last checkpoint.
func (s *Sender) Restore(checkpoint []byte) error {
	sections := wire.NewReader(checkpoint)
	section := sections.Section()
	if section.Kind != wire.ShuffleSender {
		return fmt.Errorf("it has a section of kind %d where a source of the shuffle belongs", section.Kind)
	}
	r := wire.NewReader(section.Content)
	s.time = readTime(r)
	s.sent = s.time
	if sections.Len() == 0 {
		return r.End()
	}
	return errors.Join(r.End(), s.Cursor.Restore(sections.SectionOf(wire.EventCursor)), sections.End())
}

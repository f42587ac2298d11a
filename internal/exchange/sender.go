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

// maxBatchBytes keeps a record under 1 MB, unless it is of one larger row.
const maxBatchBytes = 768 << 10

// Record is for a partition of the shuffle topic.
type Record struct {
	Partition int32
	Value     []byte
}

// Sender is the state of one source: its time, and the rows that wait for the
// next barrier. Only the time is in its checkpoint.
type Sender struct {
	shape    Shape
	source   int
	rowBytes int // the most that fits a record

	time, sent Time
	batches    []*batch // by partition; nil where no row waits
	records    []Record
	rows       int // in batches and records
	bytes      int

	lead    slab.Queue[stretch] // see Ahead
	routed  int64               // rows in all
	matched int64               // of those, how many every slower source has caught up with
	ahead   bool

	builder  *column.Builder
	original []byte
}

type batch struct {
	columns []column.Column
	bytes   int
}

// Batches are shared out from a pool, so that each source does not keep room for
// its busiest barrier in every partition.
var batches = sync.Pool{New: func() any { return new(batch) }}

// NewSender returns the Sender of a source of which nothing has been read. Its
// records will have at most recordBytes.
func NewSender(shape Shape, source, recordBytes int) *Sender {
	return &Sender{
		shape: shape, source: source, rowBytes: recordBytes - shape.overhead(), time: NoTime, sent: NoTime,
		batches: make([]*batch, shape.Partitions), builder: column.NewBuilder(shape.names()),
	}
}

// Time returns the source's time.
func (s *Sender) Time() Time { return s.time }

// Pending returns what waits for the next barrier.
func (s *Sender) Pending() (rows, bytes int) { return s.rows, s.bytes }

// Room returns the most text that a row's columns and its original may have together.
func (s *Sender) Room() int { return s.rowBytes - column.RowOverhead*(ownColumns+len(s.shape.Columns)) }

// Send routes in.Rows. They have the Shape's columns, fit the Room, and came from
// the records. in.Watermarks are as events alone have moved them.
func (s *Sender) Send(in *session.Events, columns []column.Column, records []format.Record) {
	fixed, limit := s.rowBytes-s.Room(), min(maxBatchBytes, s.rowBytes)
	for _, index := range in.Rows {
		row := int(index)
		s.time = s.time.higher(Time{in.Watermarks[row], in.Watermarks[row]})
		if s.original = s.original[:0]; in.Times[row] < s.time.Watermark {
			s.original = appendOriginal(s.original, &records[row])
		}
		size := fixed + len(s.original)
		for i := range columns {
			size += len(columns[i].Text(row))
		}
		partition := PartitionOf(in.Keys.Identity(row), len(s.batches))
		if b := s.batches[partition]; b != nil && b.bytes+size > limit {
			s.seal(partition)
		}
		b := s.batchFor(partition)
		b.columns[timeColumn].Append(value.Value{Kind: value.KindTime, Bits: in.Times[row]})
		b.columns[originColumn].Append(value.Value{Kind: value.KindInt, Bits: position(s.source, in.Positions[row]), Text: value.Borrow(s.original)})
		column.AppendRow(b.columns[ownColumns:], columns, row)
		b.bytes, s.bytes = b.bytes+size, s.bytes+size
	}
	last := in.Watermarks[len(in.Times)]
	s.time, s.rows = s.time.higher(Time{last, last}), s.rows+len(in.Rows)
	s.noteLead(len(in.Rows))
}

func (s *Sender) batchFor(partition int) *batch {
	if s.batches[partition] == nil {
		b := batches.Get().(*batch)
		if width := ownColumns + len(s.shape.Columns); len(b.columns) != width {
			b.columns = make([]column.Column, width)
		}
		column.ResetAll(b.columns)
		b.bytes, s.batches[partition] = 0, b
	}
	return s.batches[partition]
}

// seal turns a partition's rows, if any, into a record with the present time.
func (s *Sender) seal(partition int) {
	record := Record{Partition: int32(partition)}
	if b := s.batches[partition]; b == nil {
		record.Value = encode(s.source, s.time, nil, 32)
	} else {
		s.builder.Columns = b.columns
		record.Value = encode(s.source, s.time, s.builder.Record(b.columns[timeColumn].Len()), b.bytes+s.shape.overhead())
		if s.batches[partition] = nil; b.bytes <= maxBatchBytes {
			batches.Put(b)
		}
	}
	s.records = append(s.records, record)
}

// Take returns the records for a barrier. If time has moved, every partition has one.
func (s *Sender) Take() (records []Record) {
	for partition, b := range s.batches {
		if b != nil || s.time != s.sent {
			s.seal(partition)
		}
	}
	records, s.records, s.sent, s.rows, s.bytes = s.records, nil, s.time, 0, 0
	return records
}

// BeginBase does nothing, since every checkpoint is whole.
func (s *Sender) BeginBase() {}

// SweepBase reports true, since every checkpoint is whole.
func (s *Sender) SweepBase(int) (complete bool) { return true }

// AppendChanges writes a checkpoint. It belongs in the same barrier as Take's records.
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
	s.time = readTime(r)
	s.sent = s.time
	return r.Err()
}

package record

import (
	"strconv"
)

// Limits on one record. Both are inclusive.
const (
	MaxBytes = 16 << 20
	MaxDepth = 256
)

// Record is one input record. Its slices are borrowed from the source.
type Record struct {
	Key     []byte // nil if there is none
	Value   []byte // nil for a tombstone
	Headers []Header
	Offset  int64
	Time    int64 // Kafka's timestamp in microseconds, or NoTime
	// Event, unless it is zero, means that Value is only that event of the record, counted from 1.
	Event int
}

// Origin says where in a partition the record is.
func (r *Record) Origin(p Partition) string {
	text := p.String() + ", offset " + strconv.FormatInt(r.Offset, 10)
	if r.Event > 0 {
		text += ", event " + strconv.Itoa(r.Event)
	}
	return text
}

// NoOffset is the Offset of a Record that stands for a row between two stages.
const NoOffset = -1

// NoTime is the Time of a record that has no timestamp.
const NoTime = -1

// Header is a Kafka record header.
type Header struct {
	Key   string
	Value []byte
}

// Partition says where records come from. Topic is empty for files.
type Partition struct {
	Topic  string
	Number int32
}

func (p Partition) String() string { return p.Topic + "/" + strconv.Itoa(int(p.Number)) }

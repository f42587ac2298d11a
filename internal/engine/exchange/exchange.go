// Package exchange routes rows by key from one tier of tasks, the sources, to the next tier, the receivers, and
// carries time along with the rows.
//
// A Sender collects one source's rows, and encodes them as blocks. At each barrier, a Packer turns the Parcels of
// several Senders into records for the shuffle topic, which must be committed together with those Senders'
// checkpoints. An Inbox reads one partition of that topic. All three are pure. docs/internals.md gives the protocol
// and the layouts.
//
// A receiver's watermark is never above a source's own. So only a row behind its own source's watermark can be late,
// and only such a row carries its original record. A restore can take a source's watermark back, and a source that
// is added starts without one. Sender.CarryBefore covers those cases.
package exchange

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Time is how far a source has got, in microseconds.
type Time struct {
	Watermark int64 `json:"watermark"`
	// EventWatermark is the watermark as it would be if the clock had never moved it.
	EventWatermark int64 `json:"earned"`
}

// NoTime is the Time before any event.
var NoTime = Time{Watermark: operator.NoWatermark, EventWatermark: operator.NoWatermark}

// Min returns the lower of each watermark.
func (t Time) Min(other Time) Time {
	return Time{
		Watermark:      min(t.Watermark, other.Watermark),
		EventWatermark: min(t.EventWatermark, other.EventWatermark),
	}
}

// Max returns the higher of each watermark.
func (t Time) Max(other Time) Time {
	return Time{
		Watermark:      max(t.Watermark, other.Watermark),
		EventWatermark: max(t.EventWatermark, other.EventWatermark),
	}
}

// Lowest returns the lowest of each watermark among one time or more.
func Lowest(times []Time) Time {
	lowest := times[0]
	for _, t := range times {
		lowest = lowest.Min(t)
	}
	return lowest
}

func (t Time) append(dst []byte) []byte {
	dst = binary.AppendVarint(dst, t.Watermark)
	return binary.AppendVarint(dst, t.EventWatermark)
}

func readTime(r *wire.Reader) (t Time) {
	t.Watermark = r.Varint()
	t.EventWatermark = r.Varint()
	return t
}

// Shape is what both ends of a shuffle agree on.
type Shape struct {
	Sources     int
	Partitions  int
	RecordBytes int // the most that the topic takes in one value; Fit must cut a larger record
	// Columns names the columns of a row. A receiver finds them by name.
	Columns []string
	// Optional has the columns that a record may lack, each with the marks of the NULLs that stand in for it.
	Optional map[string]value.Marks
}

// A row's position in a shuffle orders it by source, and then by its position within that source.
const (
	sourceShift = 48
	// MaxSources is the most input partitions that a shuffle takes.
	MaxSources = 1 << (63 - sourceShift)
)

func joinPosition(source int, local int64) int64 { return int64(source)<<sourceShift | local }

func splitPosition(position int64) (source int, local int64) {
	return int(uint64(position) >> sourceShift), position & (1<<sourceShift - 1)
}

// SourceOf returns the number of the source whose event has a position in a shuffle.
func SourceOf(position int64) int {
	source, _ := splitPosition(position)
	return source
}

// partitionOf returns the partition that a key's rows go to. Stored state depends on it.
func partitionOf(encodedKey string, partitions int) int32 {
	return int32(groupkey.HashOf(encodedKey).Partition(partitions))
}

// Package exchange routes rows by key from one tier of tasks, the sources, to
// the next, the receivers, and carries time along with them.
//
// A Sender collects one source's rows, a Packer turns those of several into
// records for the shuffle topic, and an Inbox reads one partition of that.
// All are pure. docs/internals.md gives
// the protocol, and docs/internals.md the layouts.
//
// A receiver's watermark is never above what any source has sent it. So only a
// row behind its own source's watermark can be late, and only that row carries
// its original record. The exception is a source that was added later, until it has caught up.
package exchange

import (
	"encoding/binary"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Time is how far a source has got.
type Time struct {
	Watermark int64 `json:"watermark"`
	// EventWatermark is the watermark as it would be if the clock had never moved it.
	EventWatermark int64 `json:"earned"`
}

// NoTime is the Time before any event.
var NoTime = Time{operator.NoWatermark, operator.NoWatermark}

func (t Time) Min(other Time) Time {
	return Time{min(t.Watermark, other.Watermark), min(t.EventWatermark, other.EventWatermark)}
}

func (t Time) Max(other Time) Time {
	return Time{max(t.Watermark, other.Watermark), max(t.EventWatermark, other.EventWatermark)}
}

func (t Time) append(dst []byte) []byte {
	return binary.AppendVarint(binary.AppendVarint(dst, t.Watermark), t.EventWatermark)
}

func readTime(r *wire.Reader) Time { return Time{r.Varint(), r.Varint()} }

// Shape is what both ends of a shuffle agree on.
type Shape struct {
	Sources, Partitions int
	RecordBytes         int // the most in a record
	// Columns names those of a row. A receiver finds them by name.
	Columns []string
	// Optional has those that a batch need not have, with the marks of the NULLs that it then gets.
	Optional map[string]value.Marks
}

// A row's position orders it by source, and then by offset.
const (
	offsetBits = 48
	// MaxSources is the most input partitions that a shuffle takes.
	MaxSources = 1 << (63 - offsetBits)
)

func position(source int, offset int64) int64 { return int64(source)<<offsetBits | offset }

func origin(position int64) (source int, offset int64) {
	return int(position >> offsetBits), position & (1<<offsetBits - 1)
}

// partitionOf returns where a key's rows go. Stored state depends on it.
func partitionOf(identity string, partitions int) int32 {
	partition, _ := bits.Mul64(xxhash.Sum64String(identity), uint64(partitions))
	return int32(partition)
}

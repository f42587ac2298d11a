package status

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
)

// HeldByKey is the reason of a Diagnosis in which no partition holds time back, and a key does.
const HeldByKey Condition = "key"

// maxHoldingKeyBytes bounds a HoldingKey's text, before its control characters are escaped.
const maxHoldingKeyBytes = 128

// HoldingKey is a key whose pending rows hold the next stage back, for all keys.
type HoldingKey struct {
	Key       string  `json:"key"`   // short, printable and valid UTF-8, so that it can be a metric's label
	Stage     int     `json:"stage"` // that has the rows, from 1
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	Since     Instant `json:"since"`   // the time of the key's earliest pending row
	Seconds   float64 `json:"seconds"` // how far that is behind the stage's watermark
}

// NewHoldingKey describes the key that holds a stage back in a partition's task.
func NewHoldingKey(partition record.Partition, hold engine.HoldingKey) *HoldingKey {
	return &HoldingKey{
		Key:       terminal.Printable(truncate(hold.Key, maxHoldingKeyBytes)),
		Stage:     hold.Stage,
		Topic:     partition.Topic,
		Partition: partition.Number,
		Since:     Instant(hold.Time),
		Seconds:   float64(hold.Watermark-hold.Time) / 1e6,
	}
}

// WithHoldingKey adds a key, which may be nil, to a diagnosis of the partitions. It leaves out a hold that is too
// short to mean anything. A partition that holds time back stays the reason, since the key may only wait for it.
func (t Timing) WithHoldingKey(diagnosis Diagnosis, key *HoldingKey) Diagnosis {
	if key == nil || key.Seconds <= t.tolerance().Seconds() {
		return diagnosis
	}

	const maxSeconds = 100 * 365 * 24 * 60 * 60 // within what a Duration holds
	held := time.Duration(min(key.Seconds, maxSeconds)) * time.Second
	explanation := fmt.Sprintf("The key \"%s\" has rows in stage %d that wait for its session to end, or for "+
		"its next row. That keeps stage %d %s behind, for every key. If the key never pauses, remove it in WHERE, "+
		"or give its sessions a max_duration.", key.Key, key.Stage, key.Stage+1, formatRounded(held))

	diagnosis.HoldingKey = key
	if diagnosis.HeldBy == nil {
		diagnosis.Reason = HeldByKey
		diagnosis.Explanation = explanation
	} else {
		diagnosis.Explanation += " " + explanation
	}
	return diagnosis
}

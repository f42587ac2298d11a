package status

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Partition describes one of the group's partitions, of the input or of a shuffle.
type Partition struct {
	Topic   string `json:"topic"`
	Number  int32  `json:"partition"`
	Shuffle bool   `json:"shuffle"`
	// Local means that this replica has the partition. Any other partition is as of its last commit.
	Local     bool      `json:"local"`
	Offset    Count     `json:"offset"` // the next offset to process
	Lag       Count     `json:"lag"`
	Watermark Instant   `json:"watermark"`
	Held      int       `json:"held"` // windows and waiting rows
	Condition Condition `json:"condition"`
	HoldsTime bool      `json:"holds_time"`

	// End is the offset after the last record, or Unknown if the partition's leader has not answered.
	End Count `json:"-"`
	// Known is the Condition where the service can tell it without a diagnosis, and is otherwise empty.
	Known Condition `json:"-"`
	// Cause, with NoMemory, gives the sizes and says what to do. With NeedsTable, it names the table and says why.
	Cause string `json:"-"`

	// Delay and IdleTimeout are an input partition's own. They count where they are above the Timing's.
	Delay       time.Duration `json:"-"`
	IdleTimeout time.Duration `json:"-"`
	// Silence is for how long no record has moved the partition's time, as far as its task has said.
	Silence time.Duration `json:"-"`
	// Unconfirmed means that some events wait for their neighbours before they move the watermark.
	Unconfirmed bool `json:"-"`
	// MayTrail means that an idle source may defer the commit of its watermark, although other sources are active.
	MayTrail bool `json:"-"`
	// Throttled means that the brokers are throttling this replica.
	Throttled bool `json:"-"`
}

// ID returns the partition's topic and number.
func (p *Partition) ID() record.Partition { return record.Partition{Topic: p.Topic, Number: p.Number} }

// Condition is what a partition is doing, and so why it may hold time back.
type Condition string

// The conditions that the service reports in Partition.Known.
const (
	Loading     Condition = "restoring"
	NoMemory    Condition = "no_memory"
	Unreachable Condition = "unreachable"
	CommitStuck Condition = "commit_stuck"
	Throttled   Condition = "throttled"
	NeedsSchema Condition = "schema_registry"
	NeedsTable  Condition = "table"
	Congested   Condition = "congested"
	Paused      Condition = "paused"
	Idle        Condition = "idle"
	Unseen      Condition = "unknown"
)

// The conditions that follow from a partition's progress. explain.go says what each one means.
const (
	Unclaimed   Condition = "unclaimed"
	Stalled     Condition = "stalled"
	Blocked     Condition = "blocked"
	Lagging     Condition = "lagging"
	Empty       Condition = "empty"
	Quiet       Condition = "quiet"
	NoEventTime Condition = "no_event_time"
	Confirming  Condition = "confirming"
	OldEvents   Condition = "old_events"
	Live        Condition = "live"
)

package status

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Partition is one of the group's, of the input or a shuffle.
type Partition struct {
	Topic   string `json:"topic"`
	Number  int32  `json:"partition"`
	Shuffle bool   `json:"shuffle"`
	// Local means that this replica has it. The others are as they last committed.
	Local     bool      `json:"local"`
	Offset    Count     `json:"offset"` // the next to process
	Lag       Count     `json:"lag"`
	Watermark Instant   `json:"watermark"`
	Held      int       `json:"held"` // windows and waiting rows
	Condition Condition `json:"condition"`
	HoldsTime bool      `json:"holds_time"`

	// End is Unknown if its leader has not answered.
	End Count `json:"-"`
	// Known is its Condition, where the service can tell that by itself.
	Known Condition `json:"-"`
}

// ID returns which partition it is.
func (p *Partition) ID() record.Partition { return record.Partition{Topic: p.Topic, Number: p.Number} }

// Condition is what a partition is doing, and so why it may hold time back.
type Condition string

// The conditions that the service knows of.
const (
	Loading     Condition = "restoring"
	Unreachable Condition = "unreachable"
	Committing  Condition = "commit_stuck"
	NeedsSchema Condition = "schema_registry"
	Congested   Condition = "congested"
	Paused      Condition = "paused"
	Idle        Condition = "idle"
	Unseen      Condition = "unknown"
)

// The conditions that follow from how a partition has moved.
const (
	Unclaimed Condition = "unclaimed"
	Stalled   Condition = "stalled"
	Blocked   Condition = "blocked"
	Lagging   Condition = "lagging"
	Empty     Condition = "empty"
	Quiet     Condition = "quiet"
	Timeless  Condition = "no_event_time"
	OldEvents Condition = "old_events"
	Live      Condition = "live"
)

// movement remembers since when things have been true of a partition. Each time is
// when that was first seen, so it is no earlier than the start of this process.
type movement struct {
	end   Count
	grown time.Time // when the end last moved
	fed   bool      // it has been seen to

	// Under steady traffic a partition is seldom at its end. So it is judged by how
	// long ago the end was where it has got to.
	goal              Count
	goalSet, caughtUp time.Time

	offset    Count
	watermark Instant
	owing     time.Time // since when it should have moved and has not, or zero
}

func newMovement(now time.Time, p *Partition) *movement {
	return &movement{end: p.End, grown: now, goal: Unknown}
}

func (m *movement) follow(now time.Time, p *Partition) {
	if p.End == Unknown {
		return
	}
	if p.End != m.end {
		m.grown = now
		m.fed = m.end != Unknown
		m.end = p.End
	}
	switch {
	case p.Offset >= p.End:
		m.caughtUp = now
	case p.Offset >= m.goal:
		m.caughtUp = m.goalSet
	default:
		return
	}
	m.goal = p.End
	m.goalSet = now
}

// owes notes whether the partition should be moving, and returns how long it has failed to.
func (m *movement) owes(now time.Time, p *Partition, due bool) time.Duration {
	if !due || m.owing.IsZero() || p.Offset != m.offset || p.Watermark != m.watermark {
		m.offset = p.Offset
		m.watermark = p.Watermark
		m.owing = now
	}
	return now.Sub(m.owing)
}

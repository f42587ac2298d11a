package status

import (
	"math"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Timing is the settings that say how time should move.
type Timing struct {
	WatermarkDelay, IdleTimeout, CommitInterval, FetchWait time.Duration
	// Eager means that no result waits for a watermark, as with running aggregates.
	Eager bool
}

// Verdict says which partition holds time back, and why.
type Verdict struct {
	// Watermark is the lowest among the input's partitions that are not idle, or else the highest.
	Watermark Instant `json:"watermark"`
	// HeldBy is nil if none does. Then the Reason is Live, Idle, Unseen or empty.
	HeldBy      *Partition `json:"held_by"`
	Reason      Condition  `json:"reason"`
	Explanation string     `json:"explanation"`
}

// Judge follows a group's partitions from one look to the next. It reads no clock.
type Judge struct {
	Timing
	movements map[record.Partition]*movement
}

// NewJudge returns a Judge that has seen nothing.
func NewJudge(timing Timing) *Judge { return &Judge{timing, map[record.Partition]*movement{}} }

// hearing is one look at all partitions.
type hearing struct {
	*Judge
	now      time.Time
	shuffled bool // so every key waits for the lowest input
	timed    bool // results wait for the watermark, or paused sources do
	lowest   Instant
}

// patience covers two commits, a fetch, and the age of what is known of other replicas.
func (j *Judge) patience() time.Duration { return 5*time.Second + 2*j.CommitInterval + j.FetchWait }

// Hear sets each partition's Lag, Condition and HoldsTime.
func (j *Judge) Hear(now time.Time, partitions []Partition) Verdict {
	h := hearing{Judge: j, now: now, shuffled: slices.ContainsFunc(partitions, func(p Partition) bool { return p.Shuffle })}
	h.timed = !j.Eager || slices.ContainsFunc(partitions, func(p Partition) bool { return p.Known == Paused })
	for i := range partitions {
		p := &partitions[i]
		if j.movements[p.ID()] == nil {
			j.movements[p.ID()] = newMovement(now, p)
		}
		j.movements[p.ID()].follow(now, p)
		p.Lag = Unknown
		if p.End != Unknown && p.Offset != Unknown {
			p.Lag = max(0, p.End-p.Offset)
		}
		if !h.shuffled && !p.Local && p.Known == "" && h.overdue(p, 0) {
			p.Known = Idle // only the sources of a shuffle say so in their commits
		}
	}
	h.lowest = h.watermark(partitions)
	var holder *Partition
	for i := range partitions {
		p := &partitions[i]
		p.Condition = h.condition(p)
		if h.holds(p) && (holder == nil || outranks(p, holder)) {
			holder = p
		}
	}
	if holder == nil {
		return h.unhindered(partitions)
	}
	holder.HoldsTime = true
	return Verdict{Watermark: h.lowest, HeldBy: holder, Reason: holder.Condition, Explanation: h.explain(holder, partitions)}
}

// outranks reports whether p is the better answer to what holds time back. A replica that cannot
// commit names itself: its peers' commits are likely to have stopped for the same cause.
func outranks(p, other *Partition) bool {
	if stuck := p.Condition == Committing; stuck != (other.Condition == Committing) {
		return stuck
	}
	return p.Watermark < other.Watermark
}

// counts reports whether results wait for an input partition's time. Without a shuffle,
// only those of its own keys do.
func (h hearing) counts(p *Partition) bool {
	return !p.Shuffle && p.Known != Idle && (h.shuffled || p.Watermark != Never)
}

func (h hearing) watermark(partitions []Partition) Instant {
	lowest := Instant(math.MaxInt64)
	highest := Never
	for i := range partitions {
		p := &partitions[i]
		if h.counts(p) {
			lowest = min(lowest, p.Watermark)
		}
		if !p.Shuffle {
			highest = max(highest, p.Watermark)
		}
	}
	return min(lowest, highest)
}

func (h hearing) silence(p *Partition) time.Duration { return h.now.Sub(h.movements[p.ID()].grown) }

// overdue reports whether a partition has been silent for so much more than the idle timeout.
func (h hearing) overdue(p *Partition, more time.Duration) bool {
	return p.Lag == 0 && h.IdleTimeout > 0 && h.silence(p) > h.IdleTimeout+more
}

func (h hearing) condition(p *Partition) Condition {
	m := h.movements[p.ID()]
	stuck := m.owes(h.now, p, h.due(p)) > h.patience()
	switch {
	case stuck && p.Local:
		return Blocked
	case stuck:
		return Stalled
	case p.Known != "":
		return p.Known
	case p.Offset == Unknown:
		return Unclaimed
	case p.Lag > 0 && h.now.Sub(m.caughtUp) > h.patience():
		return Lagging
	case p.Shuffle || p.Watermark >= At(h.now.Add(-h.WatermarkDelay-h.patience())):
		return Live
	case p.Watermark == Never && (p.Offset == 0 || !m.fed || h.silence(p) > h.patience()):
		return Empty
	case p.Watermark == Never:
		return Timeless
	case !m.fed || h.silence(p) > h.patience():
		return Quiet
	}
	return OldEvents
}

// due reports whether a partition's offset or watermark should move.
func (h hearing) due(p *Partition) bool {
	switch {
	case p.Local || p.Shuffle || !h.shuffled:
		return p.Lag > 0 && (p.Known == "" || p.Known == Congested)
	case p.Known == Idle: // its replica raises it to the others
		return p.Watermark < h.lowest
	}
	// One that is ahead may be paused, which commits do not tell.
	return p.Known == "" && p.Watermark <= h.lowest && (p.Lag > 0 || h.overdue(p, 0))
}

// holds reports whether results come later than they would if all were well with the partition.
func (h hearing) holds(p *Partition) bool {
	switch p.Condition {
	case Live, Idle, Paused, Unseen:
		return false
	case Empty:
		return h.shuffled && h.timed
	case Quiet, OldEvents:
		return (h.shuffled || p.Held > 0) && h.timed
	case Lagging: // a shuffle trails its sources in a backfill, and matters once they wait for it
		return !p.Shuffle || p.Watermark != Never && h.lowest >= At(h.now.Add(-h.WatermarkDelay-h.patience()))
	}
	return true
}

package status

import (
	"math"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/task"
)

// Timing is the settings that say how event time should move.
type Timing struct {
	// A delay or an idle timeout that adapts is given as its least value.
	WatermarkDelay, IdleTimeout, CommitInterval, FetchWait time.Duration
	// Eager means that no result waits for a watermark, as with running aggregates.
	Eager bool
	// Lookback is how long a STITCH holds anonymous events, and is 0 if the query has none.
	Lookback time.Duration
}

// tolerance is how long a partition may stand still before that means something. It
// covers two commits, a fetch, and the age of what is known of other replicas.
func (t Timing) tolerance() time.Duration { return 5*time.Second + 2*t.CommitInterval + t.FetchWait }

// Diagnosis says which partition holds event time back, and why.
type Diagnosis struct {
	// Watermark is the lowest watermark among the input's partitions that are not
	// idle. If all are idle, it is the highest.
	Watermark Instant `json:"watermark"`
	// HeldBy is nil if no partition holds time back. The Reason is then HeldByKey, Live, Idle, Unseen or empty.
	HeldBy *Partition `json:"held_by"`
	// HoldingKey is nil unless one of this replica's keys holds a later stage back.
	HoldingKey  *HoldingKey `json:"holding_key"`
	Reason      Condition   `json:"reason"`
	Explanation string      `json:"explanation"`
}

// Diagnoser follows a group's partitions over time, to tell which partition holds event
// time back. It reads no clock, and is not safe for concurrent use.
type Diagnoser struct {
	Timing
	progress map[record.Partition]*progress
}

// NewDiagnoser returns a Diagnoser that has seen nothing.
func NewDiagnoser(timing Timing) *Diagnoser {
	return &Diagnoser{Timing: timing, progress: map[record.Partition]*progress{}}
}

// survey is one look at all of a group's partitions.
type survey struct {
	Timing
	progress   map[record.Partition]*progress
	now        time.Time
	partitions []Partition

	shuffled     bool          // whether there is a shuffle, so that every key waits for the lowest input
	waitsForTime bool          // whether results wait for the watermark, or paused sources do
	allIdle      bool          // whether every partition of the input is idle
	watermark    Instant       // the group's
	delay        time.Duration // the longest of any partition
}

// Diagnose takes a look at all of the group's partitions, and sets each partition's Lag,
// Condition and HoldsTime. The caller repeats it at short intervals.
func (j *Diagnoser) Diagnose(now time.Time, partitions []Partition) Diagnosis {
	anyPaused := slices.ContainsFunc(partitions, func(p Partition) bool { return p.Known == Paused })
	o := &survey{
		Timing:       j.Timing,
		progress:     j.progress,
		now:          now,
		partitions:   partitions,
		shuffled:     slices.ContainsFunc(partitions, func(p Partition) bool { return p.Shuffle }),
		waitsForTime: !j.Eager || anyPaused,
	}
	for i := range partitions {
		o.observe(&partitions[i])
	}
	o.allIdle = !slices.ContainsFunc(partitions, func(p Partition) bool { return !p.Shuffle && p.Known != Idle })
	o.watermark = o.groupWatermark()
	o.delay = o.longestDelay()

	var holder *Partition
	for i := range partitions {
		p := &partitions[i]
		p.Condition = o.condition(p)
		if o.holdsTime(p) && (holder == nil || outranks(p, holder)) {
			holder = p
		}
	}

	if holder == nil {
		reason, explanation := o.explainNoHolder()
		return Diagnosis{
			Watermark:   o.watermark,
			Reason:      reason,
			Explanation: explanation,
		}
	}
	holder.HoldsTime = true
	return Diagnosis{
		Watermark:   o.watermark,
		HeldBy:      holder,
		Reason:      holder.Condition,
		Explanation: o.explain(holder),
	}
}

// observe updates a partition's progress, and sets its Lag.
func (o *survey) observe(p *Partition) {
	if o.progress[p.ID()] == nil {
		o.progress[p.ID()] = newProgress(o.now, p)
	}
	o.progress[p.ID()].observe(o.now, p)

	p.Lag = Unknown
	if p.End != Unknown && p.Offset != Unknown {
		p.Lag = max(0, p.End-p.Offset)
	}

	// Only the sources of a shuffle say in their commits that they are idle.
	if !o.shuffled && !p.Local && p.Known == "" && o.shouldBeIdle(p) {
		p.Known = Idle
	}
}

// outranks reports whether p is a better answer than other to what holds time back. A replica that
// cannot commit, or is throttled, names itself, because its peers are likely to be held up by the same cause.
// So does a replica that lacks the memory for a task or waits for a table, because no other replica can tell.
func outranks(p, other *Partition) bool {
	isHeldUp := func(p *Partition) bool {
		return p.Condition == CommitStuck || p.Condition == Throttled || p.Condition == NoMemory ||
			p.Condition == NeedsTable
	}
	if isHeldUp(p) != isHeldUp(other) {
		return isHeldUp(p)
	}
	return p.Watermark < other.Watermark
}

// groupWatermark returns the value for Diagnosis.Watermark.
func (o *survey) groupWatermark() Instant {
	lowest := Instant(math.MaxInt64)
	highest := Never
	for _, p := range o.partitions {
		if p.Shuffle {
			continue
		}
		highest = max(highest, p.Watermark)

		// Without a shuffle only a partition's own keys wait for it, and with no watermark it has no keys.
		isAwaited := o.shuffled || p.Watermark != Never
		if isAwaited && p.Known != Idle {
			lowest = min(lowest, p.Watermark)
		}
	}
	return min(lowest, highest)
}

// silence returns for how long no record has been written to a partition.
func (o *survey) silence(p *Partition) time.Duration {
	return o.now.Sub(o.progress[p.ID()].endMoved)
}

// shouldBeIdle reports whether a partition is read to its end, and has been silent for the idle timeout.
func (o *survey) shouldBeIdle(p *Partition) bool {
	return p.Lag == 0 && o.IdleTimeout > 0 && o.silence(p) > o.idleTimeout(p)
}

func (o *survey) idleTimeout(p *Partition) time.Duration { return max(o.IdleTimeout, p.IdleTimeout) }

// longestDelay returns the longest delay among the partitions.
func (o *survey) longestDelay() time.Duration {
	longest := o.WatermarkDelay
	for i := range o.partitions {
		longest = max(longest, o.partitions[i].Delay)
	}
	return longest
}

// isCurrent reports whether a watermark is about where live traffic would put it.
func (o *survey) isCurrent(watermark Instant) bool {
	return watermark >= At(o.now.Add(-o.delay-o.tolerance()))
}

// condition returns what a partition is doing. It must be called once in each observation.
func (o *survey) condition(p *Partition) Condition {
	progress := o.progress[p.ID()]
	stuckFor := progress.observeStuck(o.now, p, o.shouldMove(p))
	if p.Known == Idle && (o.allIdle || p.MayTrail) {
		stuckFor -= task.MaxDeferral // the commit of its watermark is deferred
	}
	isStuck := stuckFor > o.tolerance()
	getsRecords := progress.hasGrown && o.silence(p) <= o.tolerance()
	isLagging := p.Lag > 0 && o.now.Sub(progress.caughtUp) > o.tolerance()

	if p.Known == Idle || o.isCurrent(p.Watermark) {
		progress.keptUp = o.now
	}
	// The first events after any pause of a few seconds wait for a confirmation, which is routine in sparse traffic.
	// A partition that should be idle is about to be, or has read a record since its end was last asked for.
	isResuming := p.Unconfirmed && (getsRecords || o.shouldBeIdle(p)) &&
		o.now.Sub(progress.keptUp) <= task.MaxUnconfirmed+o.tolerance()

	switch {
	case p.Throttled && p.Local && (isStuck || isLagging && p.Known == ""):
		return Throttled
	case isStuck && p.Local:
		return Blocked
	case isStuck:
		return Stalled
	case p.Known != "":
		return p.Known
	case p.Offset == Unknown:
		return Unclaimed
	case isLagging:
		return Lagging
	case p.Shuffle || o.isCurrent(p.Watermark) || isResuming:
		return Live
	case p.Unconfirmed && (getsRecords || p.Watermark == Never):
		return Confirming
	case p.Watermark == Never && (p.Offset == 0 || !getsRecords):
		return Empty
	case p.Watermark == Never:
		return NoEventTime
	case !getsRecords:
		return Quiet
	default:
		return OldEvents
	}
}

// shouldMove reports whether a partition's offset or watermark should be moving.
func (o *survey) shouldMove(p *Partition) bool {
	isRemoteSource := o.shuffled && !p.Shuffle && !p.Local
	if !isRemoteSource {
		return p.Lag > 0 && (p.Known == "" || p.Known == Congested)
	}
	if p.Known == Idle { // its replica raises its watermark to the watermark of the other sources
		return p.Watermark < o.watermark
	}
	if p.Known != "" || p.Watermark > o.watermark { // a source that is ahead may be paused, which commits do not say
		return false
	}
	return p.Lag > 0 || o.shouldBeIdle(p)
}

// holdsTime reports whether a partition is known to delay results.
func (o *survey) holdsTime(p *Partition) bool { return o.delaysResults(p) && !o.isTooSoonToTell(p) }

// isTooSoonToTell reports whether a partition is in a condition that every start passes through, and has been watched
// for too short a time for that to mean anything.
func (o *survey) isTooSoonToTell(p *Partition) bool {
	isPartOfStart := p.Condition == Lagging || p.Condition == Quiet || p.Condition == Confirming ||
		p.Condition == OldEvents
	return isPartOfStart && o.now.Sub(o.progress[p.ID()].firstSeen) <= o.tolerance()
}

// delaysResults reports whether results come later than they would if all were well with the partition.
func (o *survey) delaysResults(p *Partition) bool {
	switch p.Condition {
	case Live, Idle, Paused, Unseen:
		return false
	case Empty:
		return o.waitsForTime && o.shuffled
	case Quiet, Confirming, OldEvents:
		return o.waitsForTime && (o.shuffled || p.Held > 0)
	case Lagging:
		if !p.Shuffle {
			return true
		}
		// A shuffle trails its sources in a backfill, and matters only once the sources have caught up.
		return p.Watermark != Never && o.isCurrent(o.watermark)
	default:
		return true
	}
}

package status

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

// explain says why a partition holds time back, what would end that, and whose results wait.
func (o *survey) explain(p *Partition) string {
	return p.ID().String() + " " + o.explainCause(p) + " " + o.explainWhoWaits(p)
}

// explainCause goes on from the partition's name.
func (o *survey) explainCause(p *Partition) string {
	lag := humanize.Comma(int64(p.Lag))
	stuckFor := formatRounded(o.now.Sub(o.progress[p.ID()].stuckSince))

	switch p.Condition {
	case Loading:
		return "is being restored by this replica."
	case NoMemory:
		return "is not being read, since " + p.Cause + "."
	case Unreachable:
		return "cannot be reached: its broker does not answer, or refuses the login, and the warnings say which. " +
			"It does not become idle meanwhile."
	case CommitStuck:
		return "cannot commit, so nothing comes out. Redis or Kafka is away or slow, and the warnings say which."
	case Throttled:
		return "waits because Kafka is throttling this replica, and moves as fast as the quota allows. " +
			"The warnings say which quota to raise."
	case NeedsSchema:
		return "waits for the schema registry to give the schema of its next record."
	case NeedsTable:
		return "waits for " + p.Cause + ". It does not become idle meanwhile."
	case Congested:
		return fmt.Sprintf("is %s offsets behind what was written to the shuffle, "+
			"so the input is paused until it catches up.", lag)
	case Unclaimed:
		return "has no committed offset: no replica has started on it yet."
	case Stalled:
		return fmt.Sprintf("belongs to another replica or to none, and has not moved for %s. "+
			"See whether that replica is dead, restoring, short of memory, throttled or stuck.", stuckFor)
	case Blocked:
		return fmt.Sprintf("has %s offsets left, of which none could be read for %s. "+
			"Usually a producer has left a transaction open there.", lag, stuckFor)
	case Lagging:
		return fmt.Sprintf("is %s offsets behind its end, and time moves as they are read.", lag)
	case Empty:
		return "has had no event, so it has no watermark. " + o.explainIdleness(p)
	case Quiet:
		silence := formatRounded(o.silence(p))
		return fmt.Sprintf("is read to its end, and no record has come for %s. %s", silence, o.explainIdleness(p))
	case Confirming:
		return "has events that are far ahead of any before them. They move its watermark once others confirm them, " +
			"which usually takes seconds, since one device's clock may be fast."
	case NoEventTime:
		return "gets records, but has accepted none, so it has no watermark. The rejects say why."
	default: // OldEvents
		delay := formatRounded(o.now.Sub(time.UnixMicro(int64(p.Watermark))))
		return fmt.Sprintf("is read as records come, but its watermark is %s behind the clock. "+
			"Its events or their Kafka timestamps are that old, or its newer records are bad.", delay)
	}
}

func (o *survey) explainIdleness(p *Partition) string {
	if o.IdleTimeout == 0 {
		return "SESSIONIZER_IDLE_TIMEOUT is 0, so only an event moves it on."
	}
	remaining := max(time.Second, o.idleTimeout(p)-max(o.silence(p), p.Silence))
	if p.IdleTimeout > o.IdleTimeout {
		return fmt.Sprintf("After so much live traffic this may be an outage upstream, so it becomes idle only in "+
			"about %s. SESSIONIZER_IDLE_TIMEOUT would set a fixed time.", formatRounded(remaining))
	}
	return fmt.Sprintf("It becomes idle in about %s, by SESSIONIZER_IDLE_TIMEOUT.", formatRounded(remaining))
}

func (o *survey) explainWhoWaits(p *Partition) string {
	pausesInput := p.Shuffle && p.Condition == Congested
	isAwaitedSource := o.shuffled && !p.Shuffle && o.waitsForTime
	if pausesInput || isAwaitedSource {
		return "Every key waits for it."
	}

	alike := 0
	for i := range o.partitions {
		if other := &o.partitions[i]; other.Condition == p.Condition && o.holdsTime(other) {
			alike++
		}
	}
	if alike > 1 {
		return fmt.Sprintf("%d of the %d partitions are in this condition, and their keys wait.",
			alike, len(o.partitions))
	}
	return "Only its own keys wait for it."
}

// explainNoHolder describes a group in which no partition holds time back.
func (o *survey) explainNoHolder() (reason Condition, explanation string) {
	anyInputIs := func(condition Condition) bool {
		return slices.ContainsFunc(o.partitions, func(p Partition) bool {
			return !p.Shuffle && p.Condition == condition
		})
	}
	isUndecided := func(p Partition) bool { return o.delaysResults(&p) }

	switch {
	case slices.ContainsFunc(o.partitions, isUndecided):
		return Unseen, "This replica has just started. It takes a few seconds to tell how time moves."
	case anyInputIs(Unseen):
		return Unseen, "None of this replica's partitions holds time back. " +
			"The group's offsets, which tell of the others, could not be read yet."
	case o.Eager && !anyInputIs(Live) && anyInputIs(Idle):
		return Idle, "The input is idle. This query's results wait for no watermark."
	case o.Eager:
		return Live, "The input is read as it comes. " +
			"This query's results come out at each commit, and wait for no watermark."
	case anyInputIs(Live):
		return Live, fmt.Sprintf("The input is read as it comes, and time follows its events by %s. "+
			"That delay adapts to their disorder, unless SESSIONIZER_WATERMARK_DELAY is set.%s",
			formatRounded(o.delay), o.explainLookback())
	case anyInputIs(Idle):
		return Idle, "The input is idle. The clock moves time on until the last window has closed, and then it stops."
	default:
		return "", "No window is waiting."
	}
}

// explainLookback returns a further sentence, or "" if the query has no STITCH.
func (o *survey) explainLookback() string {
	if o.Lookback == 0 {
		return ""
	}
	return fmt.Sprintf(" Results wait up to %s longer, which is how long STITCH holds an anonymous event for a login.",
		timetext.FormatDuration(o.Lookback))
}

func formatRounded(d time.Duration) string {
	switch {
	case d >= time.Hour:
		d = d.Round(time.Minute)
	case d >= time.Second:
		d = d.Round(time.Second)
	}
	return timetext.FormatDuration(d)
}

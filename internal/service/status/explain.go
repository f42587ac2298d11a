package status

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

// explain says why a partition holds time back, and what would end that.
func (h hearing) explain(p *Partition, all []Partition) string {
	return p.ID().String() + " " + h.cause(p) + " " + h.scope(p, all)
}

// scope says whose results wait.
func (h hearing) scope(p *Partition, all []Partition) string {
	alike := 0
	for i := range all {
		if all[i].Condition == p.Condition && h.holds(&all[i]) {
			alike++
		}
	}
	switch {
	case p.Shuffle && p.Condition == Congested || h.shuffled && !p.Shuffle && h.timed:
		return "Every key waits for it."
	case alike > 1:
		return fmt.Sprintf("%d of the %d partitions are in this condition, and their keys wait.", alike, len(all))
	}
	return "Only its own keys wait for it."
}

func (h hearing) cause(p *Partition) string {
	lag := humanize.Comma(int64(p.Lag))
	stuck := rounded(h.now.Sub(h.movements[p.ID()].owing))
	switch p.Condition {
	case Loading:
		return "is being restored by this replica."
	case Unreachable:
		return "cannot be reached: its broker does not answer, or refuses the login, and the warnings say which. It does not become idle meanwhile."
	case Committing:
		return "cannot commit, so nothing comes out. Redis or Kafka is away or slow, and the warnings say which."
	case NeedsSchema:
		return "waits for the schema registry to give the schema of its next record."
	case Congested:
		return fmt.Sprintf("is %s offsets behind what was written to the shuffle, so the input is paused until it catches up.", lag)
	case Unclaimed:
		return "has no committed offset: no replica has started on it yet."
	case Stalled:
		return fmt.Sprintf("belongs to another replica or to none, and has not moved for %s. See whether that replica is dead, restoring or stuck.", stuck)
	case Blocked:
		return fmt.Sprintf("has %s offsets left, of which none could be read for %s. Usually a producer has left a transaction open there.", lag, stuck)
	case Lagging:
		return fmt.Sprintf("is %s offsets behind its end, and time moves as they are read.", lag)
	case Empty:
		return "has had no event, so it has no watermark. " + h.idleness(p)
	case Quiet:
		return fmt.Sprintf("is read to its end, and no record has come for %s. %s", rounded(h.silence(p)), h.idleness(p))
	case Timeless:
		return "gets records, but none has had a usable event time. See the rejects, and SESSIONIZER_TIME."
	default:
		return fmt.Sprintf("is read as records come, but its watermark is %s behind the clock. "+
			"Its events or their Kafka timestamps are that old, or its newer records are bad.", rounded(h.now.Sub(time.UnixMicro(int64(p.Watermark)))))
	}
}

func (h hearing) idleness(p *Partition) string {
	if h.IdleTimeout == 0 {
		return "SESSIONIZER_IDLE_TIMEOUT is 0, so only an event moves it on."
	}
	return fmt.Sprintf("It becomes idle in about %s, by SESSIONIZER_IDLE_TIMEOUT.", rounded(max(time.Second, h.IdleTimeout-h.silence(p))))
}

// unhindered is the Verdict where no partition holds time back.
func (h hearing) unhindered(partitions []Partition) Verdict {
	some := func(c Condition) bool {
		return slices.ContainsFunc(partitions, func(p Partition) bool { return !p.Shuffle && p.Condition == c })
	}
	switch {
	case some(Unseen):
		return Verdict{Watermark: h.lowest, HeldBy: nil, Reason: Unseen, Explanation: "None of this replica's partitions holds time back. The group's offsets, which tell of the others, could not be read yet."}
	case h.Eager && !some(Live) && some(Idle):
		return Verdict{Watermark: h.lowest, HeldBy: nil, Reason: Idle, Explanation: "The input is idle. This query's results wait for no watermark."}
	case h.Eager:
		return Verdict{Watermark: h.lowest, HeldBy: nil, Reason: Live, Explanation: "The input is read as it comes. This query's results come out at each commit, and wait for no watermark."}
	case some(Live):
		return Verdict{Watermark: h.lowest, HeldBy: nil, Reason: Live, Explanation: fmt.Sprintf(
			"The input is read as it comes, and time follows its events by SESSIONIZER_WATERMARK_DELAY, which is %s.", rounded(h.WatermarkDelay))}
	case some(Idle):
		return Verdict{Watermark: h.lowest, HeldBy: nil, Reason: Idle, Explanation: "The input is idle. The clock moves time on until the last window has closed, and then it stops."}
	}
	return Verdict{Watermark: h.lowest, HeldBy: nil, Reason: "", Explanation: "No window is waiting."}
}

func rounded(d time.Duration) string {
	switch {
	case d >= time.Hour:
		d = d.Round(time.Minute)
	case d >= time.Second:
		d = d.Round(time.Second)
	}
	return timetext.FormatDuration(d)
}

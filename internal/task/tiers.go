package task

import (
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// A receiver's time is the lowest that the tasks of the tier before have told. It arrives in two ways:
//
//   - With rows, in the shuffle's records. That keeps the state of a receiver small while it reads a backlog.
//   - From the group's commits. The rows of those commits lie before the end that the receiver's partition had
//     afterwards, so the time holds once the receiver has read to that end. That way takes no write.

// endOfTime is above every other time.
var endOfTime = exchange.Time{Watermark: math.MaxInt64, EventWatermark: math.MaxInt64}

// tierView is what the group's commits say of one tier.
type tierView struct {
	told []exchange.Time // to the next tier, by the tasks' numbers; nil in the last tier
	due  int64           // the lowest among the tasks' commits
}

func viewTiers(layout *Layout, commits Commits) []tierView {
	tiers := make([]tierView, 1+len(layout.Shuffles))
	for tier := range tiers {
		view := &tiers[tier]
		view.due = operator.NotDue
		for _, partition := range layout.Tier(tier) {
			commit := commits[partition]
			view.due = min(view.due, commit.due())
			if tier < len(layout.Shuffles) {
				view.told = append(view.told, commit.told(layout.onlyRoutes(tier)))
			}
		}
	}
	raiseToFloors(tiers[0].told, layout, commits)
	return tiers
}

// told returns the time that a task which feeds a shuffle has committed for the next tier.
func (c Commit) told(onlyRoutes bool) exchange.Time {
	switch {
	case c.HasStatus && onlyRoutes:
		return c.Time
	case c.Sent == exchange.Time{}:
		return exchange.NoTime
	}
	return c.Sent
}

func (c Commit) due() int64 {
	if c.Due == 0 {
		return operator.NotDue
	}
	return c.Due
}

// ShuffleTimes returns the time to send with the rows of each shuffle. Call it once a commit's tasks are frozen.
// It also speaks for the other replicas' tasks, since the rows of their commits are in the shuffle already.
func (s *Set) ShuffleTimes() []exchange.Time {
	times := make([]exchange.Time, len(s.config.Layout.Shuffles))
	for tier := range times {
		told := slices.Clone(s.group.tiers[tier].told)
		for _, t := range s.tasks {
			if t.tier == tier {
				told[t.number] = told[t.number].Max(t.told)
			}
		}
		times[tier] = exchange.Lowest(told)
	}
	return times
}

// awaitedTime is a time that holds for a receiver once the receiver has read to an offset.
type awaitedTime struct {
	time  exchange.Time
	from  int64
	isSet bool
}

// followTiers gives the tasks the times that the group's commits have told. The ends were read after the commits.
func (s *Set) followTiers(ends map[record.Partition]int64) {
	var times []exchange.Time
	for tier := range s.config.Layout.Shuffles {
		times = append(times, exchange.Lowest(s.group.tiers[tier].told))
	}

	for _, t := range s.tasks {
		if t.onlyRoutes() {
			t.drift(s.group.tiers[0].told[t.number]) // a Floor may have been ahead of the source's own commit
		}
		end, answered := ends[t.partition]
		if t.role != Receiver || !answered {
			continue
		}
		// A receiver that is behind also keeps to an earlier end, or it might never reach one.
		t.awaited[1] = awaitedTime{time: times[t.tier-1], from: end, isSet: true}
		if !t.awaited[0].isSet {
			t.awaited[0] = t.awaited[1]
		}
		t.takeAwaitedTime()
	}
}

func (t *Task) takeAwaitedTime() {
	for i, awaited := range t.awaited {
		if awaited.isSet && t.Position() >= awaited.from {
			t.drift(awaited.time)
			t.awaited[i] = awaitedTime{}
		}
	}
}

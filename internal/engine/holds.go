package engine

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// HoldingKey is a key whose pending rows keep a later stage's watermark back, and so delay other keys' results.
type HoldingKey struct {
	Stage int    // that has the rows, from 1, as check counts them
	Key   string // as a result's Kafka key
	// Time is that of the key's earliest pending row, and Watermark is that of the key's stage, which is later.
	// Both are in microseconds.
	Time, Watermark int64
}

// HoldingKey returns the key that holds a later stage furthest back, if any does. It visits no other key.
//
// It leaves out the holds that delay only their own keys. It also leaves out those of fixed windows and of stages
// with no key, for which no one key is to blame.
func (s *State) HoldingKey() (holding HoldingKey, found bool) {
	for i, op := range s.operators {
		number := s.From + i
		holds := op.Holds()
		if holds == nil || holds.IsFollowed() || !s.job.oneKeyCanDelayOthers(number) {
			continue
		}
		if holds.Earliest() >= op.Expiry() || (found && holds.Earliest() >= holding.Time) {
			continue
		}

		layout := groupkey.Layout(len(s.job.stage(number).Keys))
		holding = HoldingKey{
			Stage:     number + 1,
			Key:       groupkey.Shown(layout.AppendText(nil, holds.EarliestKey())),
			Time:      holds.Earliest(),
			Watermark: op.Expiry(),
		}
		found = true
	}
	return holding, found
}

// oneKeyCanDelayOthers reports whether the results wait for a stage's earliest hold, which one key can keep for long.
func (j *Job) oneKeyCanDelayOthers(number int) bool {
	stage := j.stage(number)
	waits := func(later plan.Stage) bool { return !later.IsRunning() }
	return len(stage.Keys) > 0 && stage.Fixed.Width == 0 && slices.ContainsFunc(j.Plan.Stages[number+1:], waits)
}

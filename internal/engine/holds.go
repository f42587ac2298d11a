package engine

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// A stage of window functions may keep a key's rows long after the watermark has passed them. If every later stage
// has that key among its own, those stages follow the holds key by key, so that no other key waits. No shuffle
// stands between such stages. A running aggregate at the end needs no such key, since it waits for no time.
// Otherwise some stage must wait for the earliest hold anyway, and so the next one does.

// keyedStage is a stage that follows the holds of earlier stages key by key. It is zero for any other stage.
type keyedStage struct {
	operator.Parker
	parking *operator.Parking
}

// followHolds connects the state's stages to the holds that they can follow. No stage may hold a row.
func (s *State) followHolds() {
	s.keyed = make([]keyedStage, len(s.operators))
	for i, holder := range s.operators {
		holds := holder.Holds()
		if holds == nil {
			continue
		}
		holds.Unfollow()
		last := s.lastFollower(s.From + i)

		var lag int64
		if s.job.windowsMayEndAtRows(s.From + i) {
			lag++
		}
		for later := s.From + i + 1; later <= last; later++ {
			if s.job.stage(later - 1).Session.HasRules() {
				lag++ // a rule can end a session at its last row
			}
			parts, _ := s.job.stage(later).KeyPartsOf(s.job.stage(s.From + i))
			s.parkingOf(later).Follow(holds, parts, lag)
		}
	}
}

// windowsMayEndAtRows reports whether the rows that a stage takes may bring sessions that a rule has ended at the
// rows' own times.
func (j *Job) windowsMayEndAtRows(number int) bool {
	cutsRows := func(stage plan.Stage) bool { return stage.Kind == plan.Analyzing && stage.Session.HasRules() }
	return slices.ContainsFunc(j.Plan.Stages[:number], cutsRows)
}

// lastFollower returns the last of the stages that follow a stage's holds key by key, or that stage if none can.
func (s *State) lastFollower(number int) int {
	holder := s.job.stage(number)
	if len(holder.Keys) == 0 {
		return number
	}

	last := number
	for last+1 < s.To {
		_, sharesKey := s.job.stage(last + 1).KeyPartsOf(holder)
		_, canPark := s.operators[last+1-s.From].(operator.Parker)
		if !sharesKey || !canPark {
			break
		}
		last++
	}

	if last < s.job.lastStage() && !s.job.stage(last+1).IsRunning() {
		return number
	}
	return last
}

// parkingOf returns a stage's Parking, and gives the stage one if it has none.
func (s *State) parkingOf(number int) *operator.Parking {
	stage := &s.keyed[number-s.From]
	if stage.parking == nil {
		stage.Parker, _ = s.operators[number-s.From].(operator.Parker)
		stage.parking = operator.NewParking(groupkey.Layout(len(s.job.stage(number).Keys)))
		stage.SetParking(stage.parking)
	}
	return stage.parking
}

// rewindFor takes a keyed stage's watermark back before a batch's rows, since a hold may have kept them until now.
// It also goes back to the holds that have just moved, so that no timer fires before all their rows are in.
func (s *State) rewindFor(number int, batch *operator.Events) {
	stage := s.keyed[number-s.From]
	if stage.parking != nil && len(batch.Times) > 0 {
		stage.Rewind(slices.Min(batch.Times) - 1) // a window that a row inherits may end at the row's time
		stage.Rewind(stage.parking.MovedFrom())
	}
}

// passWatermark gives the operator with an index the watermark of the operator before.
//
// A keyed stage also gets back the timers whose keys are no longer held. They lower its own output watermark until
// they have fired, and so the next stage goes back with it.
func (s *State) passWatermark(index int) {
	watermark := s.operators[index-1].OutputWatermark()
	if stage := s.keyed[index]; stage.parking != nil {
		stage.parking.Release(stage.Parker)
		stage.Rewind(watermark)
	}
	s.operators[index].Raise(watermark)
}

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

		holding = HoldingKey{
			Stage:     number + 1,
			Key:       s.job.KeyText(number, holds.EarliestKey()),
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

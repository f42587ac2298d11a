package engine

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/engine/watermark"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// listEvents lists which of the batch's first events to apply, and the event watermark before each and after
// the last. It starts from the given watermark. A request, or an event that WHERE removed, moves it too.
//
// Under an adaptive delay, the generator observes all those events.
func (w *Worker) listEvents(generator *watermark.Generator, eventWatermark int64, events int) {
	batch := &w.first.batch
	batch.Times = w.inputs[plan.EventTime].AllBits()[:events]
	batch.Positions = w.splitter.positions[:events]
	batch.Rows = w.first.outcomes.listApplied(batch.Rows, events)
	batch.Watermarks = slices.Grow(batch.Watermarks[:0], events+1)[:events+1]
	batch.Watermarks[0] = eventWatermark

	if w.job.AdaptiveDelay {
		w.listAdaptiveWatermarks(generator)
		return
	}
	delay := w.job.WatermarkDelay.Microseconds()
	outcomes := w.first.outcomes.byRow[:events]
	after := batch.Watermarks[1:]
	for row, reach := range w.times.reach[:events] {
		if movesTime(outcomes[row], reach) {
			eventWatermark = max(eventWatermark, reach-delay)
		}
		after[row] = eventWatermark
	}
}

// timeMovers has a bit for each Outcome whose event moves the watermark.
var timeMovers = func() (bits uint32) {
	for outcome := range outcomeCount {
		if outcome == Applied || outcome.onlyMovesTime() {
			bits |= 1 << outcome
		}
	}
	return bits
}()

// movesTime has no branch that depends on WHERE, which is hard to predict.
func movesTime(outcome Outcome, reach int64) bool {
	return timeMovers>>(outcome%32)&1 != 0 && reach != noReach
}

// listAdaptiveWatermarks fills the batch's watermarks after the first. It gives the generator whole runs of events
// whose times nothing contradicts.
func (w *Worker) listAdaptiveWatermarks(generator *watermark.Generator) {
	watermarks := w.first.batch.Watermarks
	events := len(watermarks) - 1
	runEnd := 0
	for row := 0; row < events; row++ {
		if row >= runEnd {
			runEnd = w.endOfCredibleRun(row, events)
		}
		row += generator.ObserveRun(w.times.reach[row:runEnd], watermarks[row:])
		if row == events {
			return
		}

		watermarks[row+1] = watermarks[row]
		if movesTime(w.first.outcomes.byRow[row], w.times.reach[row]) {
			w.observe(generator, row)
			watermarks[row+1] = max(watermarks[row], generator.Watermark())
		}
	}
}

// endOfCredibleRun returns the first row from a given one on that moves no time, or that observe may doubt.
func (w *Worker) endOfCredibleRun(from, events int) int {
	credibleLead := min(watermark.MinDelay, w.job.MaxFuture.Microseconds())
	outcomes := w.first.outcomes.byRow[:events]
	times := w.first.batch.Times[:events]
	reach := w.times.reach[:events]
	for row := from; row < events; row++ {
		if !movesTime(outcomes[row], reach[row]) || times[row]-reach[row] > credibleLead {
			return row
		}
	}
	return events
}

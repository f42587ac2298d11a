package engine

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// OrderGauge measures how far the events of one partition are out of order. The zero OrderGauge has seen no event.
type OrderGauge struct {
	started  bool
	highest  int64 // of the times that move the watermark
	wentBack bool  // one of those times has been below highest
	disorder int64 // the furthest that an event which the first stage was offered has been behind highest
}

// InOrder reports whether sorting the events by time would move none of them.
func (g *OrderGauge) InOrder() bool { return !g.wentBack }

// Measure adds the events of the last Advance to a gauge. Call it before Report, in the order of the input.
func (w *Worker) Measure(g *OrderGauge) {
	times := w.inputs[plan.EventTime].AllBits()
	offered := w.first.batch.Rows
	for row, outcome := range w.first.outcomes.byRow[:w.unreportedEvents] {
		isOffered := len(offered) > 0 && int(offered[0]) == row
		if !isOffered && (!outcome.onlyMovesTime() || !w.isTimed(row)) {
			continue
		}

		t := times[row]
		if !g.started || t > g.highest {
			g.started = true
			g.highest = t
		}
		if t < g.highest {
			g.wentBack = true
		}
		if isOffered {
			offered = offered[1:]
			g.disorder = max(g.disorder, g.highest-t)
		}
	}
}

// Delay returns a fixed delay under which no event would have been late, given the allowed lateness. It is rounded up
// to a second, or to a millisecond if it is less. It is 0 if no setting can be that long.
//
// The delay covers every event, and not only the late ones. A longer delay lets in events that change the windows,
// and an event that was accepted before may then fall behind one of those windows. Only an event that is not behind
// the expiry is accepted whatever the windows are.
func (g *OrderGauge) Delay(lateness time.Duration) time.Duration {
	micros := max(0, g.disorder-lateness.Microseconds())
	if micros > timetext.LongestDuration.Microseconds() {
		return 0
	}

	delay := time.Duration(micros) * time.Microsecond
	unit := time.Second
	if delay < time.Second {
		unit = time.Millisecond
	}
	return (delay + unit - 1).Truncate(unit)
}

package task

import (
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Reached returns how far the task's time had got. Only a source states its event watermark.
func (s Status) Reached() exchange.Time {
	switch {
	case s.Time != exchange.Time{}:
		return s.Time
	case s.Watermark == 0:
		return exchange.NoTime
	}
	return exchange.Time{Watermark: s.Watermark, EventWatermark: s.Watermark}
}

// Told returns the highest watermark that a source's commit has told the receivers, for itself or for other sources.
func (s Status) Told() int64 {
	if s.Floor == (Floor{}) {
		return s.Reached().Watermark
	}
	return max(s.Reached().Watermark, s.Floor.Watermark)
}

// GoOnFrom gives a new task what an earlier task has left. Call it before Begin.
func (t *Task) GoOnFrom(remnant *engine.Remnant) {
	if t.state != nil {
		t.state.GoOnFrom(remnant)
		return
	}
	t.sender.Cursor = remnant.Cursor
	*t.sender.Generator() = remnant.Generator
	t.sender.Raise(remnant.Time)
}

// CarryBefore has a new source send the record with each row before a watermark, which receivers may have been told.
func (t *Task) CarryBefore(watermark int64) {
	if watermark != operator.NoWatermark {
		t.InheritLease(watermark)
	}
}

// RunsFirstStage reports whether the task runs the plan's first stage, and so has the event ids.
func (t *Task) RunsFirstStage() bool { return t.state != nil && t.state.From == 0 }

// Inherit adds the event ids and the erasures in a checkpoint of another query, which has the same key, to a new task
// that RunsFirstStage. The task's chain must start with a base.
func (t *Task) Inherit(stored plan.Identity, checkpoint []byte) error {
	return t.state.Inherit(stored, checkpoint, t.number)
}

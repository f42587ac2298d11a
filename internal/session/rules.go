package session

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Rules decides where the sessions of a window start and end. Aggregates and window
// functions both cut by it, so they see the same sessions.
//
// Rules has no state. For each of a key's events in order, a window function asks
// CutsBefore if a session is open, then End, then CutsAfter. Aggregates use a cutter.
type Rules struct {
	window windowspec.Session
	// These are the window's durations in microseconds.
	gap, maxDuration int64
}

// NewRules returns the Rules of a window.
func NewRules(window windowspec.Session) Rules {
	return Rules{
		window:      window,
		gap:         window.Gap.Microseconds(),
		maxDuration: window.MaxDuration.Microseconds(),
	}
}

// valueOf returns a row's value for one of the window's expressions, each of which is an input.
func valueOf(input *expr.Expr, row reorder.Row) value.Value {
	return row.Columns[input.Input].At(row.Index)
}

// AppendSplitValues encodes an event's values of split_on. A session keeps the
// values of its first event, and checkpoints store them.
func (r *Rules) AppendSplitValues(dst []byte, row reorder.Row) []byte {
	for _, input := range r.window.SplitOn {
		dst = wire.AppendValue(dst, valueOf(input, row))
	}
	return dst
}

// CutsBefore returns the rule by which an event starts a new session, or "" if the
// event joins the open session. splitValues is what that session has kept.
func (r *Rules) CutsBefore(splitValues string, row reorder.Row) windowspec.CloseReason {
	if r.window.StartWhen != nil && valueOf(r.window.StartWhen, row).IsTrue() {
		return windowspec.StartWhen
	}

	kept := wire.NewStringReader(splitValues)
	for _, input := range r.window.SplitOn {
		if isNewValue(kept.Value(), valueOf(input, row)) {
			return windowspec.SplitOn
		}
	}
	return ""
}

// isNewValue reports whether a value of split_on cuts a session whose first event had another. NULL cuts nothing.
func isNewValue(first, current value.Value) bool {
	return !current.IsNull() && (first.IsNull() || !value.Equal(first, current))
}

// CutsAfter returns the rule by which an event is its session's last, or "" if the
// session stays open. events counts the session's events, including this event.
func (r *Rules) CutsAfter(events int64, row reorder.Row) windowspec.CloseReason {
	if r.isFull(events) {
		return windowspec.MaxEvents
	}
	if r.window.EndWhen != nil && valueOf(r.window.EndWhen, row).IsTrue() {
		return windowspec.EndWhen
	}
	return ""
}

func (r *Rules) isFull(events int64) bool {
	return r.window.MaxEvents > 0 && events >= r.window.MaxEvents
}

// End returns where a session with the given start ends if no event follows this event, and why.
func (r *Rules) End(start int64, row reorder.Row) (int64, windowspec.CloseReason) {
	end := r.endByGap(row)
	if r.maxDuration > 0 && end > start+r.maxDuration {
		return start + r.maxDuration, windowspec.MaxDuration
	}
	return end, windowspec.ByGap
}

// endByGap returns an event's time plus its gap.
func (r *Rules) endByGap(row reorder.Row) int64 {
	if r.window.ComputedGap == nil {
		return row.Time + r.gap
	}
	// The engine has refused every event whose gap cannot be read.
	gap, _ := windowspec.ReadGap(valueOf(r.window.ComputedGap, row))
	return row.Time + gap
}

// CanTake reports false for a restored row whose gap the engine would have refused.
func (r *Rules) CanTake(row reorder.Row) bool {
	if r.window.ComputedGap == nil {
		return true
	}
	_, ok := windowspec.ReadGap(valueOf(r.window.ComputedGap, row))
	return ok
}

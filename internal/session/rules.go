package session

import (
	"cmp"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Rules decides where the sessions of a window start and end. Aggregates and window
// functions both cut by it, so they see the same sessions.
//
// Rules keeps nothing for a key. For each of a key's events in order, a window function asks
// CutsBefore if a session is open, then End, then CutsAfter. Aggregates use a cutter.
type Rules struct {
	window windowspec.Session
	// These are the window's durations in microseconds.
	gap, maxDuration int64
	carryover
}

// NewRules returns the Rules of a window.
func NewRules(window windowspec.Session) Rules {
	return Rules{
		window:      window,
		gap:         window.Gap.Microseconds(),
		maxDuration: window.MaxDuration.Microseconds(),
		carryover:   noCarryover,
	}
}

// HasRules reports whether anything but a fixed gap cuts sessions.
func (r *Rules) HasRules() bool { return r.window.HasRules() }

// valueOf returns a row's value for one of the window's expressions, each of which is an input.
func valueOf(input *expr.Expr, row reorder.Row) value.Value {
	return row.Columns[input.Input].At(row.Index)
}

// CutsBefore returns the rule by which an event starts a new session, or "" if the
// event joins the open session. splitValues is what that session has kept.
func (r *Rules) CutsBefore(splitValues string, row reorder.Row) windowspec.CloseReason {
	if r.window.StartWhen != nil && valueOf(r.window.StartWhen, row).IsTrue() {
		return windowspec.StartWhen
	}

	kept := wire.NewStringReader(splitValues)
	for _, input := range r.window.SplitOn {
		if isNewValue(kept.Marked(), valueOf(input, row)) {
			return windowspec.SplitOn
		}
	}
	return ""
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

// End returns where a session with the given start ends if no event follows its last, and why. A session that is
// too long already, since the rules have changed, ends with that event.
func (r *Rules) End(start, lastTime, lastGap int64) (int64, windowspec.CloseReason) {
	end := lastTime + lastGap
	if r.maxDuration > 0 && end > start+r.maxDuration {
		return max(start+r.maxDuration, lastTime+1), windowspec.MaxDuration
	}
	return end, windowspec.ByGap
}

// EndAfter is End for a session that has come from other rules with so many events, which may be too many.
func (r *Rules) EndAfter(start, events, lastTime, lastGap int64) (int64, windowspec.CloseReason) {
	if r.isFull(events) {
		return lastTime + 1, windowspec.MaxEvents
	}
	return r.End(start, lastTime, lastGap)
}

// Gap returns an event's gap.
func (r *Rules) Gap(row reorder.Row) int64 {
	if r.window.ComputedGap == nil {
		return r.gap
	}
	if gap, ok := windowspec.ReadGap(valueOf(r.window.ComputedGap, row)); ok {
		return gap
	}
	// The engine refuses an event whose gap cannot be read, so this row was made under another gap.
	return cmp.Or(r.formerGap, r.window.Reach().Microseconds())
}

// GapInPlaceOf returns the gap of an event that has had another. An event keeps that if its gap would be computed.
func (r *Rules) GapInPlaceOf(former int64) int64 { return cmp.Or(r.gap, former) }

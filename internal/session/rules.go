package session

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// The rules, as they apply to a key's events in order. Aggregates and window
// functions both cut by these, so they see the same sessions.

func read(input *expr.Expr, row reorder.Row) value.Value {
	return row.Columns[input.Input].At(row.Index)
}

// Rules applies a session window's rules to events.
type Rules struct{ windowspec.Session }

// AppendWatched writes what a session must remember of its first event for split_on.
func (w *Rules) AppendWatched(dst []byte, row reorder.Row) []byte {
	for _, input := range w.SplitOn {
		dst = wire.AppendValue(dst, read(input, row))
	}
	return dst
}

// CutsBefore returns the rule, if any, by which an event starts a new session.
func (w *Rules) CutsBefore(watched string, row reorder.Row) windowspec.CloseReason {
	if w.StartWhen != nil && read(w.StartWhen, row).IsTrue() {
		return windowspec.StartWhen
	}
	first := wire.NewStringReader(watched)
	for _, input := range w.SplitOn {
		if was, is := first.Value(), read(input, row); !is.IsNull() && (was.IsNull() || !value.Equal(was, is)) {
			return windowspec.SplitOn
		}
	}
	return ""
}

// CutsAfter returns the rule, if any, by which a session ends with an event,
// which takes it to so many.
func (w *Rules) CutsAfter(events int64, row reorder.Row) windowspec.CloseReason {
	switch {
	case w.full(events):
		return windowspec.MaxEvents
	case w.EndWhen != nil && read(w.EndWhen, row).IsTrue():
		return windowspec.EndWhen
	}
	return ""
}

func (w *Rules) full(events int64) bool { return w.MaxEvents > 0 && events >= w.MaxEvents }

// End returns where a session ends if this event is its last, and why.
func (w *Rules) End(start int64, row reorder.Row) (int64, windowspec.CloseReason) {
	end := w.reach(row)
	if longest := w.MaxDuration.Microseconds(); longest > 0 && end > start+longest {
		return start + longest, windowspec.MaxDuration
	}
	return end, windowspec.ByGap
}

func (w *Rules) reach(row reorder.Row) int64 {
	if w.ComputedGap == nil {
		return row.Time + w.Gap.Microseconds()
	}
	gap, _ := windowspec.ReadGap(read(w.ComputedGap, row)) // an event with none is a bad record
	return row.Time + gap
}

package windowspec

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// CloseReason says why a session ended: by its gap, or by the rule of that name.
type CloseReason string

// The reasons. Where two rules end a session at the same event, the rule that is listed first here is named.
const (
	ByGap       CloseReason = "gap"
	MaxDuration CloseReason = "max_duration"
	MaxEvents   CloseReason = "max_events"
	EndWhen     CloseReason = "end_when"
	StartWhen   CloseReason = "start_when"
	SplitOn     CloseReason = "split_on"
)

// Session is a session's gap and its rules. A rule that is not given is zero, and the zero Session is no window.
type Session struct {
	Gap         time.Duration // 0 if there is a ComputedGap
	ComputedGap *expr.Expr
	LongestGap  time.Duration // only with a ComputedGap; see LongestGapOf
	MaxDuration time.Duration
	MaxEvents   int64
	EndWhen     *expr.Expr
	StartWhen   *expr.Expr
	SplitOn     []*expr.Expr
}

// IsSet reports whether w is a window at all.
func (w Session) IsSet() bool { return w.Gap > 0 || w.ComputedGap != nil }

// HasRules reports whether the session has anything but a constant gap, so that the order of its events matters.
func (w Session) HasRules() bool {
	hasLimit := w.MaxDuration > 0 || w.MaxEvents > 0
	readsEvents := w.ComputedGap != nil || w.EndWhen != nil || w.StartWhen != nil || len(w.SplitOn) > 0
	return hasLimit || readsEvents
}

// CutsAtEvents reports whether a rule can cut a session next to any of its events, and not only after a length of time.
func (w Session) CutsAtEvents() bool {
	return w.MaxEvents > 0 || w.EndWhen != nil || w.StartWhen != nil || len(w.SplitOn) > 0
}

// Reach returns the longest gap by which an event is judged for lateness. It bounds how long events are held.
func (w Session) Reach() time.Duration { return max(w.Gap, w.LongestGap) }

// dataGapReach is the Reach of a gap that the query takes from the data, and so does not bound.
const dataGapReach = time.Hour

// LongestGapOf returns the longest gap that an expression can give. Any choice but a constant counts as an hour.
func LongestGapOf(gap *expr.Expr) (longest time.Duration) {
	if constant, isConstant := gap.Value(); isConstant {
		if micros, ok := ReadGap(constant); ok {
			return time.Duration(micros) * time.Microsecond
		}
		return 0
	}

	choices := gap.Choices()
	if len(choices) == 0 {
		return dataGapReach
	}
	for _, choice := range choices {
		longest = max(longest, LongestGapOf(choice))
	}
	return longest
}

// ReadGap returns a computed gap in microseconds, and whether the value is a gap: an interval, a number of seconds
// or text such as '5m', above zero and up to 100 years.
func ReadGap(v value.Value) (int64, bool) {
	if v.IsNull() || v.Kind == value.KindBool {
		return 0, false
	}
	gap, ok := v.Duration()
	return gap, ok && gap > 0 && gap <= timetext.LongestDuration.Microseconds()
}

package windowspec

import (
	"strconv"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// CloseReason says why a session ended: by its gap, or by the rule of that name.
type CloseReason string

// The reasons. Where two rules cut at the same event, the earlier here is named.
const (
	ByGap       CloseReason = "gap"
	MaxDuration CloseReason = "max_duration"
	MaxEvents   CloseReason = "max_events"
	EndWhen     CloseReason = "end_when"
	StartWhen   CloseReason = "start_when"
	SplitOn     CloseReason = "split_on"
)

// Session is a gap and the rules beside it. A rule that is not given is zero.
// Each expression is an input among the values of Events.
type Session struct {
	Gap         time.Duration // 0 if it is computed
	ComputedGap *expr.Expr
	MaxDuration time.Duration
	MaxEvents   int64
	EndWhen     *expr.Expr
	StartWhen   *expr.Expr
	SplitOn     []*expr.Expr
}

// IsSet reports whether w is a window at all.
func (w Session) IsSet() bool { return w.Gap > 0 || w.ComputedGap != nil }

// HasRules reports whether events must be put in order.
func (w Session) HasRules() bool {
	return w.ComputedGap != nil || w.MaxDuration > 0 || w.MaxEvents > 0 || w.EndWhen != nil || w.StartWhen != nil || len(w.SplitOn) > 0
}

// String spells the window in one canonical way. Checkpoints store it.
func (w Session) String() string {
	if w.ComputedGap != nil {
		return "SessionWindow(" + w.ComputedGap.String() + w.rules() + ")"
	}
	return "SessionWindow(" + timetext.FormatDuration(w.Gap) + w.rules() + ")"
}

func (w Session) rules() (text string) {
	add := func(rule CloseReason, setting string) { text += ", " + string(rule) + " => " + setting }
	if w.MaxDuration > 0 {
		add(MaxDuration, timetext.FormatDuration(w.MaxDuration))
	}
	if w.MaxEvents > 0 {
		add(MaxEvents, strconv.FormatInt(w.MaxEvents, 10))
	}
	if w.EndWhen != nil {
		add(EndWhen, w.EndWhen.String())
	}
	if w.StartWhen != nil {
		add(StartWhen, w.StartWhen.String())
	}
	if len(w.SplitOn) > 0 {
		var watched []string
		for _, e := range w.SplitOn {
			watched = append(watched, e.String())
		}
		add(SplitOn, "("+strings.Join(watched, ", ")+")")
	}
	return text
}

// ReadGap reads a computed gap, in microseconds: an interval, a number of
// seconds or text such as '5m', above zero and up to 100 years.
func ReadGap(v value.Value) (int64, bool) {
	if v.IsNull() || v.Kind == value.KindBool {
		return 0, false
	}
	gap, ok := v.Duration()
	return gap, ok && gap > 0 && gap <= timetext.LongestDuration.Microseconds()
}

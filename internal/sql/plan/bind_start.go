package plan

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// bindByStart makes the stage put each row in windows by the start of the window that the row comes in.
func (b *windowBinder) bindByStart(call, argument *parse.Node, rows *relation) {
	switch {
	case b.stage.Session.IsSet():
		parse.Fail(argument.At, "only TUMBLE and HOP can go by a window's start; "+
			"leave this argument out, and SESSION goes by each row's _timestamp")
	case rows.window.longest == 0:
		parse.Fail(argument.At, "%s could never close, since one session that goes on would hold back every key; "+
			"give the sessions a max_duration, as in SESSION('30m', max_duration => '24h')", call.At)
	case rows.isEvents && b.stage.Kind == Analyzing:
		parse.Fail(argument.At, "a window function takes each event at its own time; "+
			"go by window_start in GROUP BY, or over a subquery that aggregates")
	}

	b.stage.ByStart = true
	b.stage.StartLag = rows.window.longest - time.Microsecond // how far a row's time can be after its start
	if b.stage.Kind == Analyzing {
		b.stage.Time = rows.window.start // a row holds later stages back to this time until its window closes
		return
	}

	b.stage.Fixed.At = rows.window.start // first, last and funnel still go by the row's own time
	if rows.window.fixed.IsSet() {
		b.stage.StartLag = min(b.stage.StartLag, overhang(rows.window.fixed, b.stage.Fixed))
	}
}

// overhang returns how long an inner window can go on after the end of an outer window in which it starts. An
// aggregate need wait no longer, since it takes a row from behind the watermark while the row's windows are open.
func overhang(inner, outer windowspec.Fixed) time.Duration {
	if inner.Zone == nil && outer.Zone == nil {
		// An outer end is always a multiple of this after an inner start.
		step := gcd(gcd(inner.Slide, outer.Slide), outer.Offset+outer.Width-inner.Offset)
		return max(inner.Width-step, 0)
	}
	if nestsInCalendar(inner, outer) {
		return 0
	}
	return inner.Longest()
}

// nestsInCalendar reports whether every outer window ends where an inner window starts, in a calendar that both share,
// and the inner windows do not overlap.
func nestsInCalendar(inner, outer windowspec.Fixed) bool {
	sharesClock := inner.FollowsWallClock() && outer.FollowsWallClock() && inner.Zone.String() == outer.Zone.String()
	if !sharesClock || inner.Width > inner.Slide {
		return false
	}

	shift := outer.Offset - inner.Offset
	step := gcd(outer.Slide, outer.Width)
	switch {
	case inner.Months:
		return outer.Months && shift == 0 && gcd(step, outer.MonthOffset-inner.MonthOffset)%inner.Slide == 0
	case outer.Months:
		step = 24 * time.Hour
	}
	return gcd(step, shift)%inner.Slide == 0
}

// gcd returns the greatest common divisor, whatever the signs.
func gcd(a, b time.Duration) time.Duration {
	if b == 0 {
		return a.Abs()
	}
	return gcd(b, a%b)
}

// driftOf returns how much further apart the times of two rows can be than their sort keys. That is more than 0 only
// for the starts of windows that a calendar makes uneven. w may be nil.
func (w *rowWindow) driftOf(key *expr.Expr) time.Duration {
	if w == nil || !equal(key, w.start) {
		return 0
	}
	return w.fixed.Unevenness()
}

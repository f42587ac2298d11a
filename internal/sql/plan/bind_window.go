package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

var windowFunctions = []string{"session", "tumble", "hop", "instant"}

func isWindow(n *node) bool { return n.kind == nodeCall && slices.Contains(windowFunctions, n.name) }

func isWindowName(name string) bool { return slices.Contains(windowNames, strings.ToLower(name)) }

// windowBinder binds one call of SESSION, TUMBLE, HOP or INSTANT.
type windowBinder struct {
	*scope
	stage *draft
	bind  func(*node, place) *expr.Expr
}

var fixedForms = map[string]struct {
	durations int
	usage     string
}{
	"instant": {0, "INSTANT takes nothing, or the time field"},
	"tumble":  {1, "TUMBLE takes a width, perhaps after the time field: TUMBLE('1h') or TUMBLE(ts, '1h')"},
	"hop":     {2, "HOP takes a slide and a width, perhaps after the time field: HOP('1m', '1h') or HOP(ts, '1m', '1h')"},
}

// bindWindow gives a stage the window of a call. The stage reads the given rows.
func (s *scope) bindWindow(n *node, stage *draft, rows *relation, bind func(*node, place) *expr.Expr) {
	b := &windowBinder{scope: s, stage: stage, bind: bind}
	var timeField []*node
	switch {
	case n.over != nil:
		parse.Fail(n.at, "a window takes no OVER; it goes inside, as in OVER (PARTITION BY %s(...))", n.nameAt)
	case n.name == "session":
		timeField = b.session(n)
	default:
		timeField = b.fixed(n)
	}
	if len(timeField) > 0 {
		b.nameTime(n, timeField[0], rows)
	}
	if gap := stage.Session.ComputedGap; gap != nil && s.isTime(gap, rows) {
		parse.Fail(n.at, "the gap would be the event time; it comes after the time field, as in SESSION(ts, '30m')")
	}
}

// fixed returns the arguments before the durations.
func (b *windowBinder) fixed(n *node) []*node {
	form := fixedForms[n.name]
	first := len(n.args) - form.durations
	if first < 0 || first > 1 || n.distinct || n.filter != nil || slices.ContainsFunc(n.args, func(arg *node) bool { return arg.kind == nodeNamed }) ||
		first == 1 && n.args[0].kind == nodeLiteral || first == 0 && form.durations > 0 && n.args[0].kind == nodeName && !n.args[0].quoted {
		parse.Fail(n.at, "%s", form.usage)
	}
	w := windowspec.Instant
	if form.durations > 0 {
		w.Width = b.duration(n.args[len(n.args)-1], "the width")
		w.Slide = b.duration(n.args[first], "the slide")
	}
	most := maxSlides
	if b.stage.Kind == Analyzing {
		most = maxSlidesOver
	}
	if w.Width/w.Slide > time.Duration(most) {
		parse.Fail(n.at, "each row would be in %d windows, and the limit here is %d; take a longer slide", int64(w.Width/w.Slide), most)
	}
	if w.Slide > w.Width {
		b.warn("%s slides by more than its width, so rows between the windows are left out; the slide comes first, as in HOP('1m', '1h')", n.at)
	}
	b.stage.Fixed = w
	return n.args[:first]
}

// nameTime takes the time field that a window has as its first argument.
func (b *windowBinder) nameTime(window, n *node, rows *relation) {
	if name := b.builtin(n); name == "_time" || name == "_timestamp" && !rows.isInput {
		return
	}
	e := b.bind(n, inWindow)
	switch {
	case equal(e, rows.time):
	case !rows.events || b.origin(e) > 0:
		parse.Fail(n.at, "the event time of a subquery's row is its _timestamp, which for a window is the end less a microsecond; leave this argument out")
	case b.plan.Time == nil:
		b.setEventTime(n, e)
		if b.setting != nil && !b.alike(n, b.setting) {
			b.warn("%s() names the event time, %s, so %s is not used", strings.ToUpper(window.name), n.at, b.setting.at.Text.Origin)
		}
	case !b.namesTime(e, rows):
		parse.Fail(n.at, "a query has one event time, and this one has %s already", b.plan.Time)
	}
}

func isDuration(quoted string) bool {
	_, err := timetext.ParseDuration(strings.Trim(quoted, `"`))
	return err == nil
}

func (b *windowBinder) duration(n *node, what string) time.Duration {
	if n.kind == nodeName && n.quoted && isDuration(n.path.String()) {
		parse.Fail(n.at, "a duration takes single quotes; double ones make it a field's name")
	}
	v, _ := b.bind(n, inWindow).Value()
	if v.Kind == value.KindInterval {
		v = value.String(v.String() + "s")
	}
	d, err := timetext.ParseDuration(v.String())
	d = d.Truncate(time.Microsecond)
	if err != nil || d <= 0 {
		parse.Fail(n.at, "%s must be a duration above zero and up to 100 years, such as '30m' or INTERVAL '5' MINUTE", what)
	}
	return d
}

// inherit gives the stage the window that its rows are in already.
func (d *draft) inherit(w *rowWindow) {
	d.Fixed = windowspec.Fixed{Start: w.start, End: w.end, Width: w.width, Varies: w.width == 0 && (w.ruled || !w.apart || !hasAll(d.Keys, w.keys))}
}

// rowWindow returns the window of the stage's results, or nil.
func (d *draft) rowWindow() *rowWindow {
	w := &rowWindow{start: d.start, end: d.end, width: d.Fixed.Width, keys: slices.Clone(d.Keys), apart: d.Fixed.Start == nil && d.Fixed.Slide >= d.Fixed.Width}
	w.step, w.ruled = max(d.Fixed.Slide, d.Session.Gap), d.Session.HasRules()
	switch {
	case d.Session.IsSet():
		w.reason, w.id = d.reason, call("WINDOW_ID", d.identity, d.start)
	case !d.Fixed.IsSet():
		return nil
	}
	return w
}

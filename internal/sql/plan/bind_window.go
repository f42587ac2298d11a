package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// windowBinder binds one call of SESSION, TUMBLE, HOP or INSTANT.
type windowBinder struct {
	*scope
	stage   *stageBuilder
	bindArg bindFunc
}

// bindWindow gives a stage the window of a call. The stage reads the given rows.
func (s *scope) bindWindow(call *parse.Node, stage *stageBuilder, rows *relation, bindArg bindFunc) {
	if hasOver(call) {
		parse.Fail(call.At, "a window takes no OVER; it goes inside, as in OVER (PARTITION BY %s(...))", call.NameAt)
	}

	b := &windowBinder{scope: s, stage: stage, bindArg: bindArg}
	var timeArgument *parse.Node
	if call.Name == "session" {
		timeArgument = b.bindSession(call)
	} else {
		timeArgument = b.bindFixed(call)
	}
	if timeArgument != nil {
		b.bindTimeArgument(call, timeArgument, rows)
	}

	if gap := stage.Session.ComputedGap; gap != nil && s.isTime(gap, rows) {
		parse.Fail(call.At, "the gap would be the event time; it comes after the time field, as in SESSION(ts, '30m')")
	}
}

// fixedSignature describes the arguments of a fixed window: perhaps the time field, and then some durations.
type fixedSignature struct {
	durations int
	usage     string
}

var fixedSignatures = map[string]fixedSignature{
	"instant": {
		durations: 0,
		usage:     "INSTANT takes nothing, or the time field",
	},
	"tumble": {
		durations: 1,
		usage:     "TUMBLE takes a width, perhaps after the time field: TUMBLE('1h') or TUMBLE(ts, '1h')",
	},
	"hop": {
		durations: 2,
		usage: "HOP takes a slide and a width, perhaps after the time field: " +
			"HOP('1m', '1h') or HOP(ts, '1m', '1h')",
	},
}

func (f fixedSignature) accepts(call *parse.Node) bool {
	if hasAggregateModifiers(call) || slices.ContainsFunc(call.Args, isNamedArgument) {
		return false
	}
	if len(call.Args) == 0 {
		return f.durations == 0
	}

	first := call.Args[0]
	switch len(call.Args) {
	case f.durations:
		return first.Kind != parse.KindName || first.Quoted // a bare name is the time field, so a duration is missing
	case f.durations + 1:
		return first.Kind != parse.KindLiteral
	}
	return false
}

// bindFixed binds TUMBLE, HOP or INSTANT. It returns the argument that names the time, or nil.
func (b *windowBinder) bindFixed(call *parse.Node) (timeArgument *parse.Node) {
	signature := fixedSignatures[call.Name]
	if !signature.accepts(call) {
		parse.Fail(call.At, "%s", signature.usage)
	}
	durations := call.Args
	if len(call.Args) > signature.durations {
		timeArgument = call.Args[0]
		durations = call.Args[1:]
	}

	window := windowspec.Instant
	if len(durations) > 0 { // the one duration of TUMBLE is both its width and its slide
		window.Width = b.bindDuration(durations[len(durations)-1], "the width")
		window.Slide = b.bindDuration(durations[0], "the slide")
	}

	limit := int64(maxSlides)
	if b.stage.Kind == Analyzing {
		limit = maxSlidesOver
	}
	if slides := int64(window.Width / window.Slide); slides > limit {
		parse.Fail(call.At, "each row would be in %d windows, and the limit here is %d; take a longer slide",
			slides, limit)
	}
	if window.Slide > window.Width {
		b.warn("%s slides by more than its width, so rows between the windows are left out; "+
			"the slide comes first, as in HOP('1m', '1h')", call.At)
	}

	b.stage.Fixed = window
	return timeArgument
}

// bindTimeArgument binds the argument of a window that names the time. It sets the plan's event time if that is not
// settled yet, and otherwise must agree with it.
func (b *windowBinder) bindTimeArgument(call, argument *parse.Node, rows *relation) {
	name := b.bareWord(argument)
	namesSubqueryTime := name == "_timestamp" && !rows.isInput
	if name == "_time" || namesSubqueryTime {
		return
	}
	e := b.asEventField(b.bindArg(argument))
	if equal(e, rows.time) {
		return
	}

	switch {
	case !rows.isEvents || b.lastStageRead(e) > 0:
		parse.Fail(argument.At, "the event time of a subquery's row is its _timestamp, "+
			"which for a window is the end less a microsecond; leave this argument out")
	case b.plan.Time == nil:
		b.setEventTime(argument, e)
		if setting := b.syntax.timeSetting; setting != nil && !b.sameUnqualified(argument, setting) {
			b.warn("%s() names the event time, %s, so %s is not used",
				strings.ToUpper(call.Name), argument.At, setting.At.Text.Origin)
		}
	case !b.namesTime(e, rows):
		parse.Fail(argument.At, "a query has one event time, and this one has %s already", b.plan.Time)
	}
}

// bindDuration binds an argument that must be a constant duration. what names the argument in a message.
func (b *windowBinder) bindDuration(n *parse.Node, what string) time.Duration {
	return bindDuration(n, what, b.bindArg)
}

func bindDuration(n *parse.Node, what string, bindArg bindFunc) time.Duration {
	duration, ok := constantDuration(n, bindArg)
	if !ok || duration == 0 {
		parse.Fail(n.At, "%s must be a duration above zero and up to 100 years, such as '30m' or INTERVAL '5' MINUTE",
			what)
	}
	return duration
}

// constantDuration binds an argument, and reports whether it is a constant duration. The duration may be zero.
func constantDuration(n *parse.Node, bindArg bindFunc) (duration time.Duration, ok bool) {
	if isDoubleQuotedDuration(n) {
		parse.Fail(n.At, "a duration takes single quotes; double ones make it a field's name")
	}

	v, _ := bindArg(n).Value()
	text := v.String()
	if v.Kind == value.KindInterval {
		text += "s"
	}
	duration, err := timetext.ParseDuration(text)
	return duration.Truncate(time.Microsecond), err == nil
}

// isDoubleQuotedDuration reports whether a node is a name such as "30m", which was surely meant as a duration.
func isDoubleQuotedDuration(n *parse.Node) bool {
	return n.Kind == parse.KindName && n.Quoted && spellsDuration(n.Path.String())
}

func spellsDuration(text string) bool {
	_, err := timetext.ParseDuration(strings.Trim(text, `"`))
	return err == nil
}

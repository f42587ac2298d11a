package plan

import (
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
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
	case rows.window != nil && equal(e, rows.window.start):
		b.bindByStart(call, argument, rows)
	case !rows.isEvents || b.lastStageRead(e) > 0:
		parse.Fail(argument.At, "the event time of a subquery's row is its _timestamp, "+
			"which for a window is the end less a microsecond; leave this argument out, "+
			"or write window_start to go by the start")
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
	duration, err := timetext.ParseDuration(durationText(n, bindArg))
	return duration.Truncate(time.Microsecond), err == nil
}

// durationText binds an argument that should be a constant duration, and returns its value as text.
func durationText(n *parse.Node, bindArg bindFunc) string {
	if isDoubleQuotedDuration(n) {
		parse.Fail(n.At, "a duration takes single quotes; double ones make it a field's name")
	}

	v, _ := bindArg(n).Value()
	if v.Kind == value.KindInterval {
		return v.String() + "s"
	}
	return v.String()
}

// isDoubleQuotedDuration reports whether a node is a name such as "30m", which was surely meant as a duration.
func isDoubleQuotedDuration(n *parse.Node) bool {
	return n.Kind == parse.KindName && n.Quoted && spellsDuration(n.Path.String())
}

func spellsDuration(text string) bool {
	_, err := timetext.ParseDuration(strings.Trim(text, `"`))
	return err == nil
}

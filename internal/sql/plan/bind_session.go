package plan

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

var (
	ruleNames = []string{
		string(windowspec.MaxDuration),
		string(windowspec.MaxEvents),
		string(windowspec.EndWhen),
		string(windowspec.StartWhen),
		string(windowspec.SplitOn),
	}
	// closeReasons are the values of close_reason().
	closeReasons = append([]string{string(windowspec.ByGap)}, ruleNames...)
)

// bindSession binds SESSION([time,] gap [, rule => value]...). It returns the argument that names the time, or nil.
func (b *windowBinder) bindSession(call *parse.Node) (timeArgument *parse.Node) {
	positional := slices.IndexFunc(call.Args, isNamedArgument)
	if positional < 0 {
		positional = len(call.Args)
	}
	if positional < 1 || positional > 2 || hasAggregateModifiers(call) {
		parse.Fail(call.At, "SESSION takes a gap, perhaps after the time field, and then any rules: "+
			"SESSION('30m'), SESSION(ts, '30m') or SESSION('30m', max_events => 100)")
	}
	if positional == 2 {
		timeArgument = call.Args[0]
	}
	b.bindGap(call.Args[positional-1], timeArgument)

	given := map[string]bool{}
	for _, rule := range call.Args[positional:] {
		if !isNamedArgument(rule) {
			parse.Fail(rule.At, "a rule has the form name => value, and the rules come last")
		}
		if given[rule.Name] {
			parse.Fail(rule.NameAt, "%s is given twice; join conditions with OR, and watch several values with (a, b)",
				rule.Name)
		}
		given[rule.Name] = true
		b.bindRule(rule)
	}
	return timeArgument
}

// bindGap sets the session's gap, which is a constant or is computed for each event. timeArgument may be nil.
func (b *windowBinder) bindGap(gap, timeArgument *parse.Node) {
	isFixed := isConstant(b.bindArg(gap))

	// A literal in the place of the time is probably the gap, followed by something that was meant as a rule.
	if timeArgument != nil && timeArgument.Kind == parse.KindLiteral {
		switch {
		case isFixed && spellsDuration(timeArgument.Literal.Text):
			parse.Fail(gap.At, "SESSION takes one gap; a rule needs its name, as in max_duration => '24h'")
		case !isFixed && gap.Name == "=":
			parse.Fail(gap.At, "a rule has the form name => value")
		case !isFixed:
			parse.Fail(gap.At, "the gap comes after the time field, as in SESSION(ts, '30m'), "+
				"and a rule needs its name, as in end_when => type = 'logout'")
		}
	}

	if isFixed || isDoubleQuotedDuration(gap) {
		b.stage.Session.Gap = b.bindDuration(gap, "the gap")
	} else {
		b.stage.Session.ComputedGap = b.bindComputedGap(gap)
		b.stage.Session.LongestGap = windowspec.LongestGapOf(b.stage.Session.ComputedGap)
	}
}

// bindComputedGap binds a gap that depends on the event. Each constant that CASE, if or coalesce can choose is checked,
// and is turned into an interval now rather than for each event.
func (b *windowBinder) bindComputedGap(n *parse.Node) *expr.Expr {
	e := b.bindArg(n)
	if v, constant := e.Value(); constant {
		return expr.Constant(value.Interval(b.constantGapMicros(n, v)))
	}

	hasConditions := n.Name == "CASE" || n.Name == "if"
	if !hasConditions && n.Name != "coalesce" {
		return e
	}

	args := make([]*expr.Expr, len(n.Args))
	for i, arg := range n.Args {
		isCondition := hasConditions && i%2 == 0 && i+1 < len(n.Args)
		if isCondition {
			args[i] = b.bindArg(arg)
		} else {
			args[i] = b.bindComputedGap(arg)
		}
	}
	e, err := expr.CallIn(b.timeFormat.Zone(), n.Name, args...)
	checkCall(n, err)
	return e
}

func (b *windowBinder) constantGapMicros(n *parse.Node, v value.Value) int64 {
	micros, ok := windowspec.ReadGap(v)
	if !ok {
		return b.bindDuration(n, "the gap").Microseconds()
	}
	if isPlainNumber(v) {
		b.warn("the gap %s is read as seconds; a duration such as '5m' names its unit", n.At)
	}
	return micros
}

func isPlainNumber(v value.Value) bool { return v.Kind == value.KindInt || v.Kind == value.KindFloat }

func (b *windowBinder) bindRule(rule *parse.Node) {
	n := rule.Args[0]
	session := &b.stage.Session
	switch windowspec.CloseReason(rule.Name) {
	case windowspec.MaxDuration:
		session.MaxDuration = b.bindDuration(n, rule.Name)
	case windowspec.MaxEvents:
		v, _ := b.bindArg(n).Value()
		count := v.Number()
		if count.Kind != value.KindInt || count.Bits < 1 {
			parse.Fail(n.At, "max_events must be a whole number, from 1")
		}
		session.MaxEvents = count.Bits
	case windowspec.EndWhen:
		session.EndWhen = b.bindPerEvent(n, "end_when takes a condition on the event, such as type = 'logout'")
	case windowspec.StartWhen:
		session.StartWhen = b.bindPerEvent(n, "start_when takes a condition on the event, such as type = 'login'")
	case windowspec.SplitOn:
		parts := []*parse.Node{n}
		if n.Kind == parse.KindTuple {
			parts = n.Args
		}
		for _, part := range parts {
			watched := b.bindPerEvent(part, "a constant never changes; a field's name takes double quotes or none")
			session.SplitOn = append(session.SplitOn, watched)
		}
	default:
		parse.Fail(rule.NameAt, "SESSION has no rule %s; it has %s%s",
			rule.NameAt, strings.Join(ruleNames, ", "), suggest.Hint(rule.Name, ruleNames))
	}
}

// bindPerEvent binds the value of a rule that should depend on the event. It fails with the message for any constant
// but TRUE or FALSE.
func (b *windowBinder) bindPerEvent(n *parse.Node, message string) *expr.Expr {
	e := b.bindArg(n)
	if v, constant := e.Value(); constant && v.Kind != value.KindBool {
		parse.Fail(n.At, "%s", message)
	}
	return e
}

// bindSessionFunction binds close_reason() or session_id() for rows in a window, which may be nil.
func bindSessionFunction(n *parse.Node, window *rowWindow) *expr.Expr {
	if len(n.Args) > 0 || n.Filter != nil {
		parse.Fail(n.At, "%s() takes no arguments and no FILTER", n.Name)
	}
	if window == nil || window.id == nil {
		parse.Fail(n.At, "%s() needs a session: SESSION(gap) in GROUP BY, or OVER (PARTITION BY user, SESSION(gap))",
			n.Name)
	}

	if n.Name == closeReason {
		return window.reason
	}
	return window.id
}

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

// splitArguments returns a call's arguments up to the first with a name, and the others.
func splitArguments(n *node) (plain, named []*node) {
	first := slices.IndexFunc(n.args, func(arg *node) bool { return arg.kind == nodeNamed })
	if first < 0 {
		return n.args, nil
	}
	return n.args[:first], n.args[first:]
}

// session returns the arguments before the gap.
func (b *windowBinder) session(n *node) []*node {
	plain, rules := splitArguments(n)
	if len(plain) < 1 || len(plain) > 2 || n.distinct || n.filter != nil {
		parse.Fail(n.at, "SESSION takes a gap, perhaps after the time field, and then any rules: "+
			"SESSION('30m'), SESSION(ts, '30m') or SESSION('30m', max_events => 100)")
	}
	b.setGap(plain)
	for i, rule := range rules {
		if rule.kind != nodeNamed {
			parse.Fail(rule.at, "a rule has the form name => value, and the rules come last")
		}
		if slices.ContainsFunc(rules[:i], func(other *node) bool { return other.name == rule.name }) {
			parse.Fail(rule.nameAt, "%s is given twice; join conditions with OR, and watch several values with (a, b)", rule.name)
		}
		b.setRule(rule)
	}
	return plain[:len(plain)-1]
}

func (b *windowBinder) setGap(plain []*node) {
	n := plain[len(plain)-1]
	w := &b.stage.Session
	_, constant := b.bind(n, inWindow).Value()
	switch {
	case constant && len(plain) == 2 && plain[0].kind == nodeLiteral && isDuration(plain[0].literal.Text):
		parse.Fail(n.at, "SESSION takes one gap; a rule needs its name, as in max_duration => '24h'")
	case constant:
		w.Gap = b.duration(n, "the gap")
	case len(plain) == 2 && plain[0].kind == nodeLiteral && n.name == "=":
		parse.Fail(n.at, "a rule has the form name => value")
	case len(plain) == 2 && plain[0].kind == nodeLiteral:
		parse.Fail(n.at, "the gap comes after the time field, as in SESSION(ts, '30m'), and a rule needs its name, as in end_when => type = 'logout'")
	case n.kind == nodeName && n.quoted && isDuration(n.path.String()):
		w.Gap = b.duration(n, "the gap")
	default:
		w.ComputedGap = b.computedGap(n)
	}
}

// computedGap checks each constant that the gap can be, and reads it once for all events.
func (b *windowBinder) computedGap(n *node) *expr.Expr {
	e := b.bind(n, inWindow)
	if v, constant := e.Value(); constant {
		if gap, ok := windowspec.ReadGap(v); ok {
			if v.Kind == value.KindInt || v.Kind == value.KindFloat {
				b.warn("the gap %s is read as seconds; a duration such as '5m' names its unit", n.at)
			}
			return expr.Constant(value.Interval(gap))
		}
		return expr.Constant(value.Interval(b.duration(n, "the gap").Microseconds()))
	}
	isChoice := n.kind != nodeName && (n.name == "CASE" || n.name == "if")
	if !isChoice && n.name != "coalesce" {
		return e
	}
	args := make([]*expr.Expr, len(n.args))
	for i, arg := range n.args {
		if isCondition := isChoice && i%2 == 0 && i+1 < len(n.args); isCondition {
			args[i] = b.bind(arg, inWindow)
		} else {
			args[i] = b.computedGap(arg)
		}
	}
	e, err := expr.CallIn(b.times.Zone(), n.name, args...)
	failCall(n, err)
	return e
}

var ruleNames = []string{
	string(windowspec.MaxDuration), string(windowspec.MaxEvents), string(windowspec.EndWhen), string(windowspec.StartWhen), string(windowspec.SplitOn),
}

func (b *windowBinder) setRule(rule *node) {
	n := rule.args[0]
	w := &b.stage.Session
	switch windowspec.CloseReason(rule.name) {
	case windowspec.MaxDuration:
		w.MaxDuration = b.duration(n, rule.name)
	case windowspec.MaxEvents:
		v, _ := b.bind(n, inWindow).Value()
		v = v.Number()
		if v.Kind != value.KindInt || v.Bits < 1 {
			parse.Fail(n.at, "max_events must be a whole number, from 1")
		}
		w.MaxEvents = v.Bits
	case windowspec.EndWhen:
		w.EndWhen = b.overEachRow(n, "end_when takes a condition on the event, such as type = 'logout'")
	case windowspec.StartWhen:
		w.StartWhen = b.overEachRow(n, "start_when takes a condition on the event, such as type = 'login'")
	case windowspec.SplitOn:
		watched := []*node{n}
		if n.kind == nodeTuple {
			watched = n.args
		}
		for _, each := range watched {
			w.SplitOn = append(w.SplitOn, b.overEachRow(each, "a constant never changes; a field's name takes double quotes or none"))
		}
	default:
		parse.Fail(rule.nameAt, "SESSION has no rule %s; it has %s%s", rule.nameAt, strings.Join(ruleNames, ", "), suggest.Hint(rule.name, ruleNames))
	}
}

// checkReasonComparison refuses a comparison of close_reason() that could never hold.
func checkReasonComparison(n *node, args []*expr.Expr) {
	reasons := append([]string{string(windowspec.ByGap)}, ruleNames...)
	for i, arg := range args {
		if v, _ := arg.Value(); v.Kind == value.KindString && bareName(args[1-min(i, 1)]) == closeReason+"()" && !slices.Contains(reasons, v.Text) {
			parse.Fail(n.args[i].at, "close_reason() is one of %s", strings.Join(reasons, ", "))
		}
	}
}

// overEachRow refuses a constant, unless it is TRUE or FALSE.
func (b *windowBinder) overEachRow(n *node, otherwise string) *expr.Expr {
	e := b.bind(n, inWindow)
	if v, constant := e.Value(); constant && v.Kind != value.KindBool {
		parse.Fail(n.at, "%s", otherwise)
	}
	return e
}

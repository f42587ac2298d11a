package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// bindFunnelArguments binds the arguments of funnel(step, step, ... [, within => duration]).
func bindFunnelArguments(call *parse.Node, bindArg bindFunc) []*expr.Expr {
	var steps []*expr.Expr
	var within time.Duration
	for i, n := range call.Args {
		switch {
		case !isNamedArgument(n):
			steps = append(steps, bindFunnelStep(n, bindArg))
		case n.Name != "within":
			parse.Fail(n.NameAt, "funnel has no option %s; it has only within, as in within => '1h'", n.NameAt)
		case i < len(call.Args)-1:
			parse.Fail(n.At, "within comes once, after the last step")
		default:
			within = bindDuration(n.Args[0], n.Name, bindArg)
		}
	}
	if len(steps) < 2 || len(steps) > expr.MaxSteps {
		parse.Fail(call.At, "funnel takes 2 to %d conditions, not %d", expr.MaxSteps, len(steps))
	}

	args, err := aggregate.FunnelArguments(steps, within)
	checkCall(call, err)
	return args
}

func bindFunnelStep(n *parse.Node, bindArg bindFunc) *expr.Expr {
	if isMistypedLimit(n, bindArg) {
		parse.Fail(n.At, "a funnel's time limit is written with =>, as in within => '1h'")
	}

	step := bindArg(n)
	v, isConstant := step.Value()
	switch {
	case !isConstant || v.Kind == value.KindBool:
	case v.Kind == value.KindInterval || spellsDuration(v.Text):
		parse.Fail(n.At, "a funnel's time limit needs its name, as in within => '1h'")
	default:
		parse.Fail(n.At, "a step is a condition on the event, such as type = 'cart'")
	}
	return step
}

// isMistypedLimit reports whether a node compares the word within with a duration, as within = '1h' does. As a step,
// that would never be met, and would leave the funnel with no limit.
func isMistypedLimit(n *parse.Node, bindArg bindFunc) bool {
	isComparison := n.Kind == parse.KindOperator && slices.Contains([]string{"=", ">=", "<=", ">", "<"}, n.Name)
	if !isComparison || n.Args[0].Quoted || !strings.EqualFold(n.Args[0].Path.String(), "within") {
		return false
	}
	_, isDuration := constantDuration(n.Args[1], bindArg)
	return isDuration
}

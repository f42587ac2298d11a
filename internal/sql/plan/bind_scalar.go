package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/web"
)

// bindScalar binds the nodes that mean the same in every clause: literals, operators and scalar functions.
// bindArg binds their operands.
func (b *binder) bindScalar(n *parse.Node, bindArg bindFunc) *expr.Expr {
	switch n.Kind {
	case parse.KindLiteral:
		return expr.Constant(n.Literal)
	case parse.KindStar:
		parse.Fail(n.At, "* stands only in count(*), and by itself in a SELECT that does not aggregate; "+
			"name the columns")
	case parse.KindNamedArgument:
		parse.Fail(n.At, "name => value stands only in SESSION(), TUMBLE(), HOP(), STITCH() and funnel()")
	case parse.KindTuple:
		parse.Fail(n.At, "a list in parentheses stands only after IN, or split_on =>")
	case parse.KindPath:
		return b.followPath(n, bindArg(n.Args[0]), n.Path)
	case parse.KindFind:
		// The spelling of the result quotes the spelling of the condition, so nesting makes it grow quickly.
		return b.countSize(n, b.bindFind(n, bindArg))
	case parse.KindLambda:
		parse.Fail(n.At, parse.MisplacedArrow)
	case parse.KindParameter: // only a window function's clauses are bound apart from the lambda around them
		parse.Fail(n.At, notForEachElement, "a window function")
	case parse.KindOperator:
		if n.Name == parse.Months {
			parse.Fail(n.At, parse.MonthsOnlyInWindows)
		}
	case parse.KindCall:
		b.checkScalarCall(n)
		if expr.TakesLambda(n.Name) && !n.IsUserCall {
			return b.bindLambdaCall(n, bindArg)
		}
	}

	args := bindAll(n.Args, bindArg)
	if function := b.functions[n.Name]; function != nil {
		e, err := function.Apply(args...)
		checkCall(n, err)
		return b.applyTimeFormat(e)
	}
	return b.bindBuiltInCall(n, args)
}

func bindAll(nodes []*parse.Node, bind bindFunc) []*expr.Expr {
	bound := make([]*expr.Expr, len(nodes))
	for i, n := range nodes {
		bound[i] = bind(n)
	}
	return bound
}

// bindBuiltInCall applies an operator or a built-in scalar function to its bound arguments.
func (b *binder) bindBuiltInCall(n *parse.Node, args []*expr.Expr) *expr.Expr {
	b.warnOfLikelyMistakes(n, args)
	checkTimeComparison(n, args)
	checkReasonComparison(n, args)

	if takesPattern(n) && len(args) > 1 {
		pattern, _ := args[1].Value()
		b.countTerms(n.At, expr.PatternSteps(pattern.Text)/stepsPerTerm)
	}
	for _, arg := range args {
		if zone := arg.Times.Zone; zone != nil {
			b.countSize(n, zone)
		}
	}

	e, err := expr.CallIn(b.timeFormat.Zone(), n.Name, args...)
	checkCall(n, err)
	if n.IsTryCast {
		e = e.WithoutLoss()
	}
	if n.Name == expr.GeoIP {
		b.plan.GeoIP = cmp.Or(b.plan.GeoIP, &web.GeoIP{})
		e = e.WithGeoIP(b.plan.GeoIP)
	}
	if e.Lost != "" {
		b.warn("%s is always NULL: %s", n.At, e.Lost.Cause())
	}

	if isConstant(e) {
		return b.countSize(n, e)
	}
	return b.applyTimeFormat(e)
}

func takesPattern(n *parse.Node) bool { return strings.HasPrefix(n.Name, "regexp_") }

func (b *binder) warnOfLikelyMistakes(n *parse.Node, args []*expr.Expr) {
	for _, arg := range n.Args {
		text := arg.Literal.Text
		looksEscaped := text == `\t` || text == `\n`
		if looksEscaped && !takesPattern(n) {
			b.warn("'%s' is a backslash and a letter; for the one character, write E'%[1]s'", text)
		}
	}

	castsToNumber := n.Name == "BIGINT" || n.Name == "DOUBLE"
	if castsToNumber && len(args) == 1 && args[0].Type.Is(value.KindTime) {
		b.warn("%s is always NULL, since a time is no number; epoch and epoch_ms give one", n.At)
	}

	if expr.IgnoresZone(n.Name, args) {
		b.warn("%s is in UTC, although date_trunc had a zone; give it that zone too, as its last argument", n.At)
	}
}

var (
	comparisonOperators = []string{"=", "<>", "<", "<=", ">", ">=", "IN"}
	equalityOperators   = []string{"=", "<>", "IN"}

	// timeLeafNames are the leaves that always hold a time.
	timeLeafNames = []string{"_time", "_kafka_time", "window_start", "window_end", "min(_time)", "max(_time)"}
)

// comparedWith returns the operand that an argument of a comparison is compared with.
func comparedWith(args []*expr.Expr, index int) *expr.Expr {
	if index == 0 {
		return args[1]
	}
	return args[0]
}

// checkTimeComparison refuses a comparison of a time with text that is not a time, which could never hold.
func checkTimeComparison(n *parse.Node, args []*expr.Expr) {
	if !slices.Contains(comparisonOperators, n.Name) {
		return
	}
	for i, arg := range args {
		v, _ := arg.Value()
		if _, isTime := v.Timestamp(); isTime || v.Kind != value.KindString {
			continue
		}
		if slices.Contains(timeLeafNames, leafName(comparedWith(args, i))) {
			parse.Fail(n.Args[i].At, parse.NotATime)
		}
	}
}

// checkReasonComparison refuses a comparison of close_reason() with text that is not a reason.
func checkReasonComparison(n *parse.Node, args []*expr.Expr) {
	if !slices.Contains(equalityOperators, n.Name) {
		return
	}
	for i, arg := range args {
		v, _ := arg.Value()
		if v.Kind != value.KindString || slices.Contains(closeReasons, v.Text) {
			continue
		}
		if leafName(comparedWith(args, i)) == closeReason+"()" {
			parse.Fail(n.Args[i].At, "close_reason() is one of %s", strings.Join(closeReasons, ", "))
		}
	}
}

package plan

import (
	"maps"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// analytic describes a function that needs OVER.
type analytic struct {
	function  windowspec.Function
	signature analyticSignature
	// amongPeers is the function's value when all rows tie. It is NULL if that value is not a constant.
	amongPeers value.Value
}

type analyticSignature struct {
	minArgs, maxArgs int
	usage            string // describes the arguments in a message
}

var (
	takesNothing = analyticSignature{usage: "no arguments"}
	takesValue   = analyticSignature{minArgs: 1, maxArgs: 1, usage: "a value"}
	takesBuckets = analyticSignature{minArgs: 1, maxArgs: 1, usage: "the number of buckets"}
	takesOffset  = analyticSignature{minArgs: 1, maxArgs: 3, usage: "a value, and perhaps an offset and a default"}
	takesNth     = analyticSignature{minArgs: 2, maxArgs: 2, usage: "a value, and which row's"}
)

var analytics = map[string]analytic{
	"row_number":   {function: windowspec.RowNumber, signature: takesNothing},
	"rank":         {function: windowspec.Rank, signature: takesNothing, amongPeers: value.Int(1)},
	"dense_rank":   {function: windowspec.DenseRank, signature: takesNothing, amongPeers: value.Int(1)},
	"percent_rank": {function: windowspec.PercentRank, signature: takesNothing, amongPeers: value.Float(0)},
	"cume_dist":    {function: windowspec.CumeDist, signature: takesNothing, amongPeers: value.Float(1)},
	"ntile":        {function: windowspec.Ntile, signature: takesBuckets},
	"lag":          {function: windowspec.Lag, signature: takesOffset},
	"lead":         {function: windowspec.Lead, signature: takesOffset},
	"first_value":  {function: windowspec.NthValue, signature: takesValue},
	"last_value":   {function: windowspec.LastValue, signature: takesValue},
	"nth_value":    {function: windowspec.NthValue, signature: takesNth},
}

// AnalyticNames returns the names of the functions that need OVER, sorted.
func AnalyticNames() []string { return slices.Sorted(maps.Keys(analytics)) }

// bindWindowFunction binds the function, arguments and frame of a call with OVER. It returns either the call or, if
// the function has the same value for every row, that constant.
func (s *scope) bindWindowFunction(
	n *parse.Node, spec *parse.Window, order *sortOrder, bindArg bindFunc,
) (call *windowspec.Call, constant *expr.Expr) {
	if slices.Contains(aggregateNames, n.Name) {
		return s.bindOverAggregate(n, s.bindFrame(spec, order), bindArg), nil
	}
	described := s.lookUpAnalytic(n)
	if !order.isExplicit && !described.amongPeers.IsNull() {
		return nil, expr.Constant(described.amongPeers)
	}

	call = &windowspec.Call{Function: described.function}
	args := bindAll(n.Args, bindArg)
	switch call.Function {
	case windowspec.Ntile:
		call.N = wholeNumber(n.Args[0], args[0], 1, "the number of buckets")
	case windowspec.Lag, windowspec.Lead:
		setOffsetArguments(call, n, args)
	case windowspec.NthValue:
		call.Args = args[:1]
		call.Frame = s.bindFrame(spec, order)
		call.N = 1
		if len(args) > 1 {
			call.N = wholeNumber(n.Args[1], args[1], 1, "the row's number")
		}
	case windowspec.LastValue:
		call.Args = args
		call.Frame = s.bindFrame(spec, order)
	}

	if n.Nulls == parse.IgnoreNulls {
		return rewriteIgnoringNulls(n, call), nil
	}
	isFirstValue := call.Function == windowspec.NthValue && call.N == 1
	if isFirstValue && call.Frame.Start.Unbounded && call.Frame.End.Rows >= 0 {
		// The partition's first row is known at once, so the call need not wait for the end of its frame.
		call.Frame = windowspec.Frame{Start: call.Frame.Start}
	}
	return call, nil
}

// lookUpAnalytic returns the function of a call with OVER that is not an aggregate, and checks the call's form.
func (s *scope) lookUpAnalytic(n *parse.Node) analytic {
	described, known := analytics[n.Name]
	if !known {
		s.checkScalarCall(n)
		parse.Fail(n.NameAt, "%s is neither an aggregate nor a window function, so it takes no OVER", n.Name)
	}
	if signature := described.signature; len(n.Args) < signature.minArgs || len(n.Args) > signature.maxArgs {
		parse.Fail(n.At, "%s takes %s", n.Name, signature.usage)
	}
	checkNoAggregateModifiers(n)
	return described
}

// setOffsetArguments gives lag or lead its value, offset and default. A negative offset turns one into the other.
func setOffsetArguments(call *windowspec.Call, n *parse.Node, args []*expr.Expr) {
	call.N = 1
	if len(args) > 1 {
		call.N = wholeNumber(n.Args[1], args[1], -maxRows, "the offset")
	}
	fallback := expr.Constant(value.Null)
	if len(args) > 2 {
		fallback = args[2]
	}
	call.Args = []*expr.Expr{args[0], fallback}

	if call.N >= 0 {
		return
	}
	call.N = -call.N
	if call.Function == windowspec.Lag {
		call.Function = windowspec.Lead
	} else {
		call.Function = windowspec.Lag
	}
}

// bindOverAggregate binds an aggregate with OVER. It folds FILTER into the first argument, since aggregates skip NULLs.
func (b *binder) bindOverAggregate(n *parse.Node, frame windowspec.Frame, bindArg bindFunc) *windowspec.Call {
	spec := b.bindAggregateSpec(n, bindArg, func(*expr.Expr) bool { return false })
	args := slices.Clone(spec.Args)
	if spec.Filter != nil {
		if len(args) == 0 {
			args = append(args, expr.Constant(value.Int(1)))
		}
		args[0] = mustCall("CASE", spec.Filter, args[0])
	}

	return &windowspec.Call{
		Function: windowspec.Aggregate,
		Name:     spec.Name,
		Distinct: spec.Distinct,
		OrderBy:  spec.OrderBy,
		Cap:      spec.Cap,
		Times:    spec.Times,
		Args:     args,
		Frame:    frame,
	}
}

// rewriteIgnoringNulls turns a call with IGNORE NULLS into the aggregate first or last, which skip NULLs.
func rewriteIgnoringNulls(n *parse.Node, call *windowspec.Call) *windowspec.Call {
	rewritten := &windowspec.Call{Function: windowspec.Aggregate, Frame: call.Frame}
	unbounded := windowspec.Bound{Unbounded: true}
	isOneRowWithoutDefault := call.N == 1 && len(n.Args) < 3

	switch {
	case call.Function == windowspec.LastValue:
		rewritten.Name = "last"
	case call.Function == windowspec.NthValue && call.N == 1:
		rewritten.Name = "first"
	case call.Function == windowspec.Lag && isOneRowWithoutDefault:
		rewritten.Name = "last"
		rewritten.Frame = windowspec.Frame{Start: unbounded, End: windowspec.Bound{Rows: -1}}
	case call.Function == windowspec.Lead && isOneRowWithoutDefault:
		rewritten.Name = "first"
		rewritten.Frame = windowspec.Frame{Start: windowspec.Bound{Rows: 1}, End: unbounded}
	default:
		parse.Fail(n.At, "IGNORE NULLS works in first_value and last_value, "+
			"and in lag and lead by one row with no default")
	}

	rewritten.Args = call.Args[:1]
	return rewritten
}

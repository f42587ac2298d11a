package plan

import (
	"cmp"
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

type boundAggregate struct {
	spec   aggregate.Spec
	result *expr.Expr // lowering numbers this leaf, once all the stage's aggregates are known
}

// selectingAggregates give one of the values that they were given.
var selectingAggregates = []string{"min", "max", "first", "last"}

// countingAggregates only tell values apart, so they take a list in parentheses as one value.
var countingAggregates = []string{"count", "approx_distinct", "approx_count_distinct"}

// bindAggregate adds an aggregate to the SELECT's stage, unless the stage has it already, and returns its result.
func (s *scope) bindAggregate(n *parse.Node) *expr.Expr {
	bindArg := func(arg *parse.Node) *expr.Expr { return s.bindRow(arg, inAggregate) }
	spec := s.bindAggregateSpec(n, bindArg, func(key *expr.Expr) bool {
		return s.from.isEvents && s.namesTime(key, s.from)
	})
	spelling := spec.String()
	if known, ok := s.groupStage.aggregates[spelling]; ok {
		return known.result
	}

	s.countCall(n)
	result := s.computedColumn(s.groupStage, 0, spelling, spec.Type())
	result.Times = spec.ResultTimes()
	s.groupStage.aggregates[spelling] = boundAggregate{spec: spec, result: result}

	selectsValue := spec.Filter == nil && slices.Contains(selectingAggregates, spec.Name)
	holdsItsRows := s.rows.window != nil && !s.groupStage.ByStart
	if holdsItsRows && selectsValue && s.namesTime(spec.Args[0], s.from) {
		s.rows.window.timesInside = append(s.rows.window.timesInside, result)
	}
	return result
}

// bindAggregateSpec binds the arguments and modifiers of an aggregate, with or without OVER. isRowOrder reports
// whether the aggregate takes its rows in the ascending order of a sort key anyway.
func (b *binder) bindAggregateSpec(n *parse.Node, bindArg bindFunc, isRowOrder func(*expr.Expr) bool) aggregate.Spec {
	var filter *expr.Expr
	if n.Filter != nil {
		filter = bindArg(n.Filter)
	}

	args := bindAggregateArguments(n, bindArg)
	keys, keyValues := b.bindAggregateOrder(n, bindArg)
	isByOwnValue := len(keys) == 1 && len(args) > 0 && equal(keyValues[0], args[0])
	isByRowOrder := len(keys) == 1 && !keys[0].Descending && isRowOrder(keyValues[0])

	guardUserCalls(args, filter)
	guardUserCalls(keyValues, filter)
	if n.Nulls == parse.RespectNulls && len(args) > 0 {
		args[0] = mustCall(expr.KeepNull, args[0])
	}

	spec, err := aggregate.NewSpec(n.Name, n.Distinct, args, filter)
	checkCall(n, err)
	if len(args) > 0 {
		spec.Times = b.timeFormatOf(cmp.Or(spec.OrdersBy(), args[0]))
	}
	if len(keys) > 0 && !isByRowOrder {
		spec, err = spec.OrderedBy(keys, keyValues, isByOwnValue)
		checkCall(n, err)
	}
	return spec
}

// guardUserCalls keeps a user's function in some expressions from being called for the rows that a FILTER leaves out.
func guardUserCalls(exprs []*expr.Expr, filter *expr.Expr) {
	for i, e := range exprs {
		if filter != nil && e.CallsExternal() {
			exprs[i] = mustCall("CASE", filter, e)
		}
	}
}

// bindAggregateOrder binds the ORDER BY of an aggregate. It leaves out the keys that turn out to be constant.
func (b *binder) bindAggregateOrder(n *parse.Node, bindArg bindFunc) (keys []aggregate.SortKey, values []*expr.Expr) {
	for _, key := range n.OrderBy {
		if key.Node.Kind == parse.KindLiteral && !key.Node.Literal.IsNull() {
			parse.Fail(key.Node.At, "a constant gives no order; a field's name takes double quotes or none, "+
				"and an aggregate takes no positions")
		}
		e := bindArg(key.Node)
		if isConstant(e) {
			continue
		}
		values = append(values, e)
		keys = append(keys, aggregate.SortKey{
			Descending: key.Descending,
			NullsFirst: key.NullsFirst,
			Times:      b.timeFormatOf(e),
		})
	}
	return keys, values
}

func bindAggregateArguments(n *parse.Node, bindArg bindFunc) []*expr.Expr {
	isCount := n.Name == "count"
	switch {
	case n.Name == aggregate.Funnel:
		return bindFunnelArguments(n, bindArg)
	case isCount && len(n.Args) == 1 && n.Args[0].Kind == parse.KindStar:
		return nil
	case isCount && n.Distinct && len(n.Args) > 1:
		parse.Fail(n.At, "to count combinations, put them in parentheses, as in count(DISTINCT (a, b)); "+
			"that also counts those with a NULL")
	case len(n.Args) == 1 && n.Args[0].Kind == parse.KindTuple && slices.Contains(countingAggregates, n.Name):
		return []*expr.Expr{bindArg(tupleAsRow(n.Args[0]))}
	}
	return bindAll(n.Args, bindArg)
}

// tupleAsRow turns (a, b) into one value, which is not NULL whatever its parts are.
func tupleAsRow(tuple *parse.Node) *parse.Node {
	return parse.NewNode(parse.Node{
		Kind:   parse.KindOperator,
		At:     tuple.At,
		Name:   expr.Row,
		NameAt: tuple.At,
		Args:   tuple.Args,
	})
}

// restoreNulls undoes expr.KeepNull on the result of an aggregate that has RESPECT NULLS. An array has its NULLs
// already.
func restoreNulls(n *parse.Node, result *expr.Expr) *expr.Expr {
	if n.Nulls == parse.RespectNulls && aggregate.Picks(n.Name) {
		return mustCall(expr.RestoreNull, result)
	}
	return result
}

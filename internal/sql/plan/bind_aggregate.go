package plan

import (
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

// bindAggregate adds an aggregate to the SELECT's stage, unless the stage has it already, and returns its result.
func (s *scope) bindAggregate(n *parse.Node) *expr.Expr {
	spec := s.bindAggregateSpec(n, func(arg *parse.Node) *expr.Expr { return s.bindRow(arg, inAggregate) })
	spelling := spec.String()
	if known, ok := s.groupStage.aggregates[spelling]; ok {
		return known.result
	}

	s.countCall(n)
	result := s.computedColumn(s.groupStage, 0, spelling, spec.Type())
	result.Times = spec.ResultTimes()
	s.groupStage.aggregates[spelling] = boundAggregate{spec: spec, result: result}

	selectsValue := spec.Filter == nil && slices.Contains(selectingAggregates, spec.Name)
	if window := s.rows.window; window != nil && selectsValue && s.namesTime(spec.Args[0], s.from) {
		window.timesInside = append(window.timesInside, result)
	}
	return result
}

// bindAggregateSpec binds the arguments and modifiers of an aggregate, with or without OVER.
func (b *binder) bindAggregateSpec(n *parse.Node, bindArg bindFunc) aggregate.Spec {
	var filter *expr.Expr
	if n.Filter != nil {
		filter = bindArg(n.Filter)
	}

	args := bindAggregateArguments(n, bindArg)
	for i, arg := range args {
		if filter != nil && arg.CallsExternal() {
			args[i] = mustCall("CASE", filter, arg) // so that the user's function is not called for the other rows
		}
	}
	if n.Nulls == parse.RespectNulls && len(args) > 0 {
		args[0] = mustCall(expr.KeepNull, args[0])
	}

	spec, err := aggregate.NewSpec(n.Name, n.Distinct, args, filter)
	checkCall(n, err)
	if len(args) > 0 {
		spec.Times = b.timeFormatOf(args[len(args)-1])
	}
	return spec
}

func bindAggregateArguments(n *parse.Node, bindArg bindFunc) []*expr.Expr {
	switch {
	case n.Name == aggregate.Funnel:
		return bindFunnelArguments(n, bindArg)
	case n.Name == "count" && len(n.Args) == 1 && n.Args[0].Kind == parse.KindStar:
		return nil
	}
	return bindAll(n.Args, bindArg)
}

// restoreNulls undoes expr.KeepNull on the result of an aggregate that has RESPECT NULLS. The result of array_agg
// has its NULLs already.
func restoreNulls(n *parse.Node, result *expr.Expr) *expr.Expr {
	if n.Nulls == parse.RespectNulls && aggregate.CanKeepNulls(n.Name) && n.Name != "array_agg" {
		return mustCall(expr.RestoreNull, result)
	}
	return result
}

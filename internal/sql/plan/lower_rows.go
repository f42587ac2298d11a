package plan

import (
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// rowLowering lowers a stage that does not aggregate. Such a stage passes its rows on, and carries in its Values what
// later stages need from earlier ones.
type rowLowering struct {
	*binder
	stage  *stageBuilder
	values *valueList
	// carried has, by spelling, the leaf through which later stages read each value that the stage passes on.
	carried map[string]*expr.Expr
	// readsWindowEnd is set if a later stage reads the end of the stage's window, or the reason why it closed.
	readsWindowEnd bool
}

// lowerRowStage lowers a stage that passes its rows on, given the expressions that read its results.
func (b *binder) lowerRowStage(stage *stageBuilder, readers []exprRef) {
	l := &rowLowering{
		binder:  b,
		stage:   stage,
		values:  newValueList(),
		carried: map[string]*expr.Expr{},
	}
	for _, reader := range readers {
		if *reader != nil {
			*reader = l.carry(*reader)
		}
	}

	var calls []boundCall
	if stage.Kind == Analyzing {
		calls = l.lowerWindowFunctions()
	}
	l.values.addWindow(&stage.Stage)

	// Rows of values are stored, so their order must not depend on the order of the SELECT list.
	stage.Values = inStoredOrder(slices.Values(l.values.expressions), (*expr.Expr).String)
	firstListed := 0
	if stage.Kind == Stitching {
		stage.lowerStitching()
		firstListed = FirstCarriedValue
	}
	for i := firstListed; i < len(stage.Values); i++ {
		spelling := stage.Values[i].String()
		l.values.inputs[spelling].Input = i
		if carried := l.carried[spelling]; carried != nil {
			carried.Input = FirstValueColumn + i
			stage.Over.Carried = append(stage.Over.Carried, i)
		}
	}
	for i, call := range calls {
		call.result.Input = FirstValueColumn + len(stage.Values) + i
	}
}

// carry rewrites an expression to read only the stage's results. Its largest parts that can be computed before the
// stage become Values.
func (l *rowLowering) carry(e *expr.Expr) *expr.Expr {
	function, args := e.Parts()
	switch {
	case isConstant(e):
		return e
	case function == "WINDOW_ID":
		// The hash is longer than its arguments, and few rows may need it.
		return e.WithArgs(l.carry)
	case l.stage.Kind != Passing && e.CallsExternal():
		// The user's function may be meant for only some of the stage's results.
		return e.WithArgs(l.carry)
	case l.lastStageRead(e) < l.stage.number:
		return l.carryWhole(e)
	case len(args) > 0:
		return e.WithArgs(l.carry)
	}

	if e == l.stage.end || e == l.stage.reason {
		l.readsWindowEnd = true
	}
	return e
}

// carryWhole returns the column of the stage's results that holds an expression over its rows.
func (l *rowLowering) carryWhole(e *expr.Expr) *expr.Expr {
	if equal(e, l.stage.Time) {
		return expr.Input(TimeColumn, e.String())
	}
	spelling := l.values.add(e).String()
	if l.carried[spelling] == nil {
		l.carried[spelling] = expr.Input(0, spelling)
	}
	return l.carried[spelling]
}

// lowerWindowFunctions fills the stage's Over, and returns the calls in the order of their columns.
func (l *rowLowering) lowerWindowFunctions() []boundCall {
	stage := l.stage
	groups := stage.orderGroups()
	over := &stage.Over
	over.TiesByTime = stage.analysis.tiesByTime

	var calls []boundCall
	for _, group := range groups {
		order := &windowspec.Order{Keys: slices.Clone(group.keys)}
		for i, key := range order.Keys {
			order.Keys[i].Value = l.values.addUnlessConstant(key.Value)
		}
		for _, spelling := range keysInStoredOrder(group.calls) {
			call := group.calls[spelling]
			call.Args = l.values.addArguments(call.Args)
			call.Frame.Start.Edge = l.values.add(call.Frame.Start.Edge)
			call.Frame.End.Edge = l.values.add(call.Frame.End.Edge)
			order.Calls = append(order.Calls, call.Call)
			calls = append(calls, call)
		}
		over.Orders = append(over.Orders, order)
	}

	over.Whole = l.needsWholePartitions(groups, calls)
	if over.Whole && len(groups) == 1 {
		over.Top = findTopN(stage.Having, calls)
	}
	return calls
}

// orderGroups returns the stage's groups of calls, at least one. Rows come out in the order of the first group, and a
// ranking says more than the time does, so the groups that are not in arrival order come first.
func (s *stageBuilder) orderGroups() []*orderGroup {
	orders := s.analysis.orders
	if len(orders) == 0 {
		return []*orderGroup{{keys: []windowspec.SortKey{{Value: s.Time}}, isArrivalOrder: true}}
	}

	var sorting, arriving []*orderGroup
	for _, spelling := range keysInStoredOrder(orders) {
		if group := orders[spelling]; group.isArrivalOrder {
			arriving = append(arriving, group)
		} else {
			sorting = append(sorting, group)
		}
	}
	return append(sorting, arriving...)
}

// needsWholePartitions reports whether the operator must hold every row until its window closes.
func (l *rowLowering) needsWholePartitions(groups []*orderGroup, calls []boundCall) bool {
	readsSessionEnd := l.readsWindowEnd && l.stage.Session.IsSet()
	inheritsWindow := l.stage.Fixed.Start != nil
	mustSort := len(groups) > 1 || !groups[0].isArrivalOrder || l.stage.ByStart
	if readsSessionEnd || inheritsWindow || mustSort {
		return true
	}
	return slices.ContainsFunc(calls, boundCall.NeedsAll)
}

// findTopN recognises a top-N query, in which every call ranks and the filter bounds one of the ranks. The operator can
// then drop the rows that cannot reach the top. It returns the zero Top for any other query.
func findTopN(filter *expr.Expr, calls []boundCall) windowspec.Top {
	const maxUsefulLimit = 1 << 24

	for _, call := range calls {
		if !call.Function.Ranks() {
			return windowspec.Top{}
		}
	}
	for _, call := range calls {
		if limit := max(upperLimit(filter, call.result), 1); limit < maxUsefulLimit {
			return windowspec.Top{By: call.Function, Limit: int64(limit)}
		}
	}
	return windowspec.Top{}
}

// mirroredComparisons turns "limit > column" into "column < limit", and likewise for the others.
var mirroredComparisons = map[string]string{"=": "=", ">": "<", ">=": "<="}

// upperLimit returns the highest whole number that a column can be where a condition holds, or +Inf if there is no
// limit or no condition.
func upperLimit(condition, column *expr.Expr) float64 {
	if condition == nil {
		return math.Inf(1)
	}

	function, args := condition.Parts()
	switch function {
	case "AND":
		return min(upperLimit(args[0], column), upperLimit(args[1], column))
	case "OR":
		return max(upperLimit(args[0], column), upperLimit(args[1], column))
	}

	if mirrored, ok := mirroredComparisons[function]; ok && args[1] == column {
		function = mirrored
		args = []*expr.Expr{args[1], args[0]}
	}
	if len(args) < 2 || args[0] != column {
		return math.Inf(1)
	}

	switch function {
	case "<":
		return math.Ceil(numberOrInfinity(args[1])) - 1
	case "<=", "=", "IN":
		highest := math.Inf(-1)
		for _, arg := range args[1:] {
			highest = max(highest, numberOrInfinity(arg))
		}
		return math.Floor(highest)
	}
	return math.Inf(1)
}

func numberOrInfinity(e *expr.Expr) float64 {
	v, _ := e.Value()
	if number := v.Number(); !number.IsNull() {
		return number.Float64()
	}
	return math.Inf(1)
}

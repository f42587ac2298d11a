package expr

import (
	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/value"
)

// Evaluator computes one expression for batch after batch, in the same buffers.
type Evaluator struct {
	expr    *Expr
	varying []varyingArgument
	args    []value.Value // one row's arguments; the constant ones are set once
	scratch []byte
	out     column.Column

	scope   *Scope
	shared  *sharedCall // if the function takes batches
	columns []*column.Column
	guard   *guard // if an argument that calls one is not always needed
}

type varyingArgument struct {
	index     int
	evaluator *Evaluator
	values    *column.Column
}

// NewEvaluator returns an Evaluator of e, or nil if e is nil.
func (s *Scope) NewEvaluator(e *Expr) *Evaluator {
	if e == nil {
		return nil
	}
	ev := &Evaluator{expr: e}
	if e.call == nil {
		return ev
	}
	if e.call.newBatch != nil {
		ev.scope, ev.shared = s, s.share(e)
	}
	ev.args = make([]value.Value, len(e.call.args))
	for i, arg := range e.call.args {
		var constant bool
		if ev.args[i], constant = arg.Value(); constant && ev.shared == nil {
			continue
		}
		inner := s.NewEvaluator(arg)
		if ev.varying = append(ev.varying, varyingArgument{index: i, evaluator: inner}); inner.scope != nil {
			ev.scope, ev.guard = s, newGuard(e)
		}
	}
	return ev
}

// Eval returns the expression's value for each of the first rows of the inputs.
// The result is valid until the next call, or until the inputs change. A nil
// Evaluator returns nil.
func (ev *Evaluator) Eval(inputs []column.Column, rows int) *column.Column {
	if ev == nil {
		return nil
	}
	return ev.eval(inputs, rows, nil)
}

// eval may give anything for a row that is not wanted. nil wants all.
func (ev *Evaluator) eval(inputs []column.Column, rows int, wanted []bool) *column.Column {
	e := ev.expr
	if e.call == nil && e.constant == nil {
		return &inputs[e.Input]
	}
	ev.out.Reset()
	if e.constant != nil {
		for range rows {
			ev.out.Append(*e.constant)
		}
		return &ev.out
	}
	ev.evalArguments(inputs, rows, wanted)
	if ev.shared != nil {
		return ev.marked(ev.scope.eval(ev.shared, ev.columns, wanted, &ev.out))
	}
	for row := range rows {
		for _, arg := range ev.varying {
			ev.args[arg.index] = arg.values.At(row)
		}
		ev.out.Append(e.call.apply(&ev.scratch, ev.args))
	}
	return ev.marked(&ev.out)
}

// marked gives results the marks of their arguments.
func (ev *Evaluator) marked(results *column.Column) *column.Column {
	for _, arg := range ev.columns {
		results.MarkLike(0, arg)
	}
	return results
}

func (ev *Evaluator) evalArguments(inputs []column.Column, rows int, wanted []bool) {
	ev.columns = ev.columns[:0]
	if ev.guard != nil {
		wanted = ev.guard.begin(rows, wanted)
	}
	next := 0 // the first argument that the guard has not seen
	for i := range ev.varying {
		arg := &ev.varying[i]
		for ; ev.guard != nil && next < arg.index; next++ {
			ev.guard.pass(next, func(int) value.Value { return ev.args[next] })
		}
		arg.values = arg.evaluator.eval(inputs, rows, wanted)
		if ev.columns, next = append(ev.columns, arg.values), next+1; ev.guard != nil {
			ev.guard.pass(arg.index, arg.values.At)
		}
	}
}

// List evaluates several expressions over the same inputs.
type List struct {
	evaluators []*Evaluator
	results    []*column.Column
}

// NewList returns a List of the expressions.
func (s *Scope) NewList(exprs []*Expr) *List {
	l := &List{results: make([]*column.Column, len(exprs))}
	for _, e := range exprs {
		l.evaluators = append(l.evaluators, s.NewEvaluator(e))
	}
	return l
}

// Eval is Evaluator.Eval for each expression.
func (l *List) Eval(inputs []column.Column, rows int) []*column.Column {
	for i, ev := range l.evaluators {
		l.results[i] = ev.Eval(inputs, rows)
	}
	return l.results
}

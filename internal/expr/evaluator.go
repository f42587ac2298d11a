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
}

type varyingArgument struct {
	index     int
	evaluator *Evaluator
	values    *column.Column
}

// NewEvaluator returns an Evaluator of e, or nil if e is nil.
func NewEvaluator(e *Expr) *Evaluator {
	if e == nil {
		return nil
	}
	ev := &Evaluator{expr: e}
	if e.call == nil {
		return ev
	}
	ev.args = make([]value.Value, len(e.call.args))
	for i, arg := range e.call.args {
		var constant bool
		if ev.args[i], constant = arg.Value(); !constant {
			ev.varying = append(ev.varying, varyingArgument{index: i, evaluator: NewEvaluator(arg)})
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
	for i := range ev.varying {
		arg := &ev.varying[i]
		arg.values = arg.evaluator.Eval(inputs, rows)
	}
	for row := range rows {
		for _, arg := range ev.varying {
			ev.args[arg.index] = arg.values.At(row)
		}
		ev.out.Append(e.call.apply(&ev.scratch, ev.args))
	}
	return &ev.out
}

// List evaluates several expressions over the same inputs.
type List struct {
	evaluators []*Evaluator
	results    []*column.Column
}

// NewList returns a List of the expressions.
func NewList(exprs []*Expr) *List {
	l := &List{results: make([]*column.Column, len(exprs))}
	for _, e := range exprs {
		l.evaluators = append(l.evaluators, NewEvaluator(e))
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

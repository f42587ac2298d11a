package expr

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Evaluator computes one expression for batch after batch, in the same buffers.
type Evaluator struct {
	expr    *Expr
	varying []varyingArgument
	args    []value.Value // one row's arguments; the constant ones are set once
	scratch []byte
	out     column.Column

	losses  []Loss // of the last batch, its arguments' included
	subject string // the spelling for those, once there is one
	// isCondition means that a value is lost unless it reads as true or false.
	isCondition bool

	scope   *Scope
	batched bool        // whether it or an argument takes batches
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
	ev := &Evaluator{expr: e, scope: s}
	if e.call == nil {
		return ev
	}
	if e.call.newBatch != nil {
		ev.batched, ev.shared = true, s.share(e)
	}
	ev.args = make([]value.Value, len(e.call.args))
	for i, arg := range e.call.args {
		var constant bool
		ev.args[i], constant = arg.Value()
		if constant && ev.shared == nil {
			continue
		}
		inner := s.NewEvaluator(arg)
		inner.isCondition = isCondition(e.text, i, len(e.call.args))
		ev.varying = append(ev.varying, varyingArgument{index: i, evaluator: inner})
		if inner.batched {
			ev.batched, ev.guard = true, newGuard(e)
		}
	}
	return ev
}

// NewCondition is NewEvaluator for WHERE and its like.
func (s *Scope) NewCondition(e *Expr) *Evaluator {
	ev := s.NewEvaluator(e)
	if ev != nil {
		ev.isCondition = true
	}
	return ev
}

// Eval returns the expression's value for each of the first rows of the inputs.
// The result is valid until the next call, or until the inputs change. Beyond the Scope's
// Rows it may be NULL. A nil Evaluator returns nil.
func (ev *Evaluator) Eval(inputs []column.Column, rows int) *column.Column {
	if ev == nil {
		return nil
	}
	results := ev.eval(inputs, rows, nil)
	for _, loss := range ev.losses {
		loss.Of = ev.expr
		ev.scope.losses = append(ev.scope.losses, loss)
	}
	return results
}

// eval may give anything for a row that is not wanted. nil wants all.
func (ev *Evaluator) eval(inputs []column.Column, rows int, wanted []bool) *column.Column {
	ev.losses = ev.losses[:0]
	results := ev.compute(inputs, rows, wanted)
	if !ev.isCondition || ev.expr.Type.Is(value.KindBool) {
		return results
	}
	for row := range min(rows, ev.scope.rows) {
		if v := results.At(row); !v.IsNull() && v.Truth().IsNull() {
			ev.noteLoss(row, record.NotABoolean, v)
		}
	}
	return results
}

func (ev *Evaluator) compute(inputs []column.Column, rows int, wanted []bool) *column.Column {
	e := ev.expr
	if e.call == nil && e.constant == nil {
		return &inputs[e.Input]
	}
	ev.out.Reset()
	if e.constant != nil {
		for row := 0; row < rows && ev.reaches(row); row++ {
			ev.out.Append(*e.constant)
		}
		return ev.padded(rows)
	}
	ev.evalArguments(inputs, rows, wanted)
	if ev.shared != nil {
		return ev.evalShared(wanted)
	}
	for row := 0; row < rows && ev.reaches(row); row++ {
		ev.loadArguments(row)
		result := e.call.apply(&ev.scratch, ev.args)
		if result.IsNull() {
			concern, blamed := e.call.loss(ev.args)
			ev.noteLoss(row, concern, blamed)
		}
		ev.out.Append(result)
	}
	ev.adoptLosses(ev.padded(rows))
	return ev.marked(&ev.out)
}

// reaches reports whether a row is still in the batch. It cuts the batch there if the rows before have given much text.
func (ev *Evaluator) reaches(row int) bool {
	if ev.out.TextSize() > maxTextBytes {
		ev.scope.Cut(row)
	}
	return row < ev.scope.rows
}

// padded gives NULL to the rows beyond a cut.
func (ev *Evaluator) padded(rows int) *column.Column {
	for ev.out.Len() < rows {
		ev.out.Append(value.Null)
	}
	return &ev.out
}

func (ev *Evaluator) loadArguments(row int) {
	for i := range ev.varying {
		ev.args[ev.varying[i].index] = ev.varying[i].values.At(row)
	}
}

func (ev *Evaluator) evalShared(wanted []bool) *column.Column {
	results := ev.scope.eval(ev.shared, ev.columns, wanted, &ev.out)
	for _, arg := range ev.columns {
		results.RepairLike(arg)
	}
	ev.adoptLosses(results)
	return ev.marked(results)
}

// noteLoss does nothing without a Concern.
func (ev *Evaluator) noteLoss(row int, concern record.Concern, v value.Value) {
	if concern == "" {
		return
	}
	if ev.subject == "" {
		ev.subject = ev.expr.Subject()
	}
	ev.losses = append(ev.losses, Loss{Row: row, Warning: record.Warning{Concern: concern, Subject: ev.subject, Value: v}})
}

// adoptLosses takes those of the arguments that bear on the results.
func (ev *Evaluator) adoptLosses(results *column.Column) {
	for _, arg := range ev.varying {
		for _, loss := range arg.evaluator.losses {
			ev.loadArguments(loss.Row)
			if matters(ev.expr.text, loss.Concern, arg.index, ev.args, results.At(loss.Row)) {
				ev.losses = append(ev.losses, loss)
			}
		}
	}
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
		ev.columns = append(ev.columns, arg.values)
		next = next + 1
		if ev.guard != nil {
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

package expr

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Evaluator computes one expression for batch after batch, in the same buffers.
type Evaluator struct {
	expr  *Expr
	scope *Scope

	varying []varyingArgument // the arguments that are evaluated for each batch
	columns []*column.Column  // their values in the current batch
	args    []value.Value     // one row's arguments; the constant arguments are set once
	scratch []byte
	out     column.Column

	constantBytes int // the text of the constant arguments, which counts as work in a lambda

	byColumn columnKernel // nil unless the call has one

	losses  []Loss // the last batch's losses, with those of the arguments
	subject string // the expression's Subject, which is built at the first loss
	// isCondition means that a value is a loss unless it reads as true or false.
	isCondition bool

	batched bool        // whether the call, or any call beneath it, has a batchKernel
	shared  *sharedCall // nil unless this call has a batchKernel
	guard   *guard      // nil unless an argument is batched, and the call may not need it

	lookup   *sharedLookup // nil unless the expression is a Lookup
	unpacker *unpacker     // nil unless the expression is a call that packs, or one member of such a call
}

// varyingArgument is an argument of a call that has an Evaluator of its own.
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
	if e.IsLookup() {
		return &Evaluator{expr: e, scope: s, batched: true, lookup: s.shareLookup(e)}
	}
	if u := s.newUnpacker(e); u != nil {
		return &Evaluator{expr: e, scope: s, batched: true, unpacker: u}
	}
	return s.newKernelEvaluator(s.indexCaptured(e))
}

// newKernelEvaluator returns an Evaluator that gives a call's results as its kernel does, even if those are packed.
func (s *Scope) newKernelEvaluator(e *Expr) *Evaluator {
	ev := &Evaluator{expr: e, scope: s}
	if e.call == nil {
		return ev
	}

	if e.call.newBatch != nil || e.call.iteration != nil {
		ev.batched = true
		ev.shared = s.share(e)
	}

	ev.byColumn = newColumnKernel(e)
	ev.args = make([]value.Value, len(e.call.args))
	for i, arg := range e.call.args {
		ev.args[i], _ = arg.Value()
		if arg.isConstant() && ev.shared == nil { // a batchKernel needs even a constant as a column
			ev.constantBytes += len(ev.args[i].Text)
			continue
		}

		inner := s.NewEvaluator(arg)
		inner.isCondition = isCondition(e.text, i, len(e.call.args))
		ev.varying = append(ev.varying, varyingArgument{index: i, evaluator: inner})
		if inner.batched {
			ev.batched = true
			ev.guard = newGuard(e)
		}
	}
	return ev
}

// NewCondition is like NewEvaluator, for a condition such as WHERE. A value that is neither true, false nor NULL is
// then a Loss.
func (s *Scope) NewCondition(e *Expr) *Evaluator {
	ev := s.NewEvaluator(e)
	if ev != nil {
		ev.isCondition = true
	}
	return ev
}

// Eval returns the expression's value for each of the first rows of the inputs. The result is valid until the next
// call, or until the inputs change. Rows beyond the Scope's Rows may be NULL. A nil Evaluator returns nil.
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

// eval computes the wanted rows, or all rows if wanted is nil, and collects their losses. The other rows may have
// any value.
func (ev *Evaluator) eval(inputs []column.Column, rows int, wanted []bool) *column.Column {
	ev.losses = ev.losses[:0]
	results := ev.compute(inputs, rows, wanted)
	if ev.scope.work != nil {
		*ev.scope.work += ev.workFor(rows, results)
	}
	if !ev.isCondition || ev.expr.Type.Is(value.KindBool) || results.HasOnly(value.KindBool) {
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
	switch {
	case e.constant != nil:
		return ev.repeat(*e.constant, rows)
	case e.isCaptured:
		return ev.repeat(ev.scope.captured[e.Input].value, rows)
	case e.call == nil:
		return &inputs[e.Input]
	}

	ev.out.Reset()
	if ev.lookup != nil {
		return ev.lookup.evalFor(ev, inputs, rows, wanted)
	}
	if ev.unpacker != nil {
		return ev.evalUnpacked(inputs, rows, wanted)
	}

	ev.evalArguments(inputs, rows, wanted)
	if ev.shared != nil {
		return ev.evalShared(wanted)
	}

	if ev.byColumn == nil || !ev.byColumn(ev.columns, min(rows, ev.scope.rows), &ev.out) {
		ev.computeByRow(rows)
	}
	ev.adoptLosses(ev.padded(rows))
	return ev.withMarks(&ev.out)
}

// repeat gives every row the same value.
func (ev *Evaluator) repeat(v value.Value, rows int) *column.Column {
	ev.out.Reset()
	if v.Text == "" {
		ev.out.AppendRepeated(v, rows)
		return &ev.out
	}
	for row := 0; row < rows && ev.admits(row); row++ {
		ev.out.Append(v)
	}
	return ev.padded(rows)
}

func (ev *Evaluator) computeByRow(rows int) {
	call := ev.expr.call
	for row := 0; row < rows && ev.admits(row); row++ {
		ev.loadArguments(row)
		result := call.apply(&ev.scratch, ev.args)
		if result.IsNull() {
			concern, blamed := call.loss(ev.args)
			ev.noteLoss(row, concern, blamed)
		}
		ev.out.Append(result)
	}
}

// admits reports whether a row is still in the batch. It first cuts the batch at that row if the rows before it have
// given too much text.
func (ev *Evaluator) admits(row int) bool {
	if ev.out.TextSize() > maxTextBytes {
		ev.scope.Cut(row)
	}
	return row < ev.scope.rows
}

// padded fills the output with NULL for the rows beyond a cut, and returns it.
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
	if ev.expr.call.explain != nil {
		ev.explainNulls(results)
	}
	if ev.shared.iterator != nil {
		ev.noteIteratorLosses()
	}
	ev.adoptLosses(results)
	return ev.withMarks(results)
}

// explainNulls records the losses among the results of a batchKernel.
func (ev *Evaluator) explainNulls(results *column.Column) {
	for row := range ev.scope.rows {
		if results.Kind(row) == value.KindNull {
			ev.loadArguments(row)
			concern, blamed := ev.expr.call.loss(ev.args)
			ev.noteLoss(row, concern, blamed)
		}
	}
}

// noteLoss records a loss in a row, unless the concern is empty.
func (ev *Evaluator) noteLoss(row int, concern record.Concern, v value.Value) {
	if concern == "" {
		return
	}
	if ev.subject == "" {
		ev.subject = ev.expr.Subject()
	}
	warning := record.Warning{
		Concern: concern,
		Subject: ev.subject,
		Value:   v,
	}
	ev.losses = append(ev.losses, Loss{Row: row, Warning: warning})
}

// adoptLosses takes over the arguments' losses that bear on the results.
func (ev *Evaluator) adoptLosses(results *column.Column) {
	for _, arg := range ev.varying {
		for _, loss := range arg.evaluator.losses {
			ev.loadArguments(loss.Row)
			if affectsResult(ev.expr.text, loss.Concern, arg.index, ev.args, results.At(loss.Row)) {
				ev.losses = append(ev.losses, loss)
			}
		}
	}
}

// withMarks gives the results the marks of their arguments, and returns the results.
func (ev *Evaluator) withMarks(results *column.Column) *column.Column {
	for _, arg := range ev.columns {
		results.MarkLike(0, arg)
	}
	return results
}

// evalArguments evaluates the varying arguments in order. With a guard, each is wanted only in the rows that the
// arguments before it have not settled.
func (ev *Evaluator) evalArguments(inputs []column.Column, rows int, wanted []bool) {
	ev.columns = ev.columns[:0]
	if ev.guard != nil {
		wanted = ev.guard.begin(rows, wanted)
	}

	next := 0 // the first argument that the guard has not observed
	for i := range ev.varying {
		arg := &ev.varying[i]
		if ev.guard != nil {
			for ; next < arg.index; next++ { // these arguments are constants
				ev.guard.observe(next, func(int) value.Value { return ev.args[next] })
			}
		}

		arg.values = arg.evaluator.eval(inputs, rows, wanted)
		ev.columns = append(ev.columns, arg.values)
		next++
		if ev.guard != nil {
			ev.guard.observe(arg.index, arg.values.At)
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

// Eval evaluates each expression as Evaluator.Eval does, and returns a column for each.
func (l *List) Eval(inputs []column.Column, rows int) []*column.Column {
	for i, ev := range l.evaluators {
		l.results[i] = ev.Eval(inputs, rows)
	}
	return l.results
}

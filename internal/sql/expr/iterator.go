package expr

import (
	"errors"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

const (
	// maxWork bounds what one call does for one row, with all the lambdas inside it. Work is counted from the values
	// alone, so the same row always passes or fails. Each value that a body reads or computes costs workPerValue, and
	// the bytes of its text.
	maxWork      = 256 << 20
	workPerValue = 16
	// workPerSortedByte is the further cost of an array that a function sorts.
	workPerSortedByte = 16

	// maxRound is the most elements that a body is computed for at once.
	maxRound = 256
)

// iteration is what a call that a Lambda has built does with each element.
type iteration struct {
	function string
	body     *Expr
	element  *format.Type
}

// iterator computes an iteration. The elements of one array are the rows of a Scope of its own.
type iterator struct {
	*iteration
	scope       Scope
	evaluator   *Evaluator
	isOutermost bool // whether the call is in no other lambda, and so owns the count of work

	elements []string        // the JSON text of each element
	inputs   []column.Column // the elements of the current round, and their indexes

	// The current row's result so far.
	text       []byte
	isRepaired bool
	loss       record.Warning // only the first

	// losses has the loss of each result in the batch that has one, by the index of the result.
	losses map[int]record.Warning
}

// capturedValue is what a body reads through a leaf from Capture, in the current row.
type capturedValue struct {
	value    value.Value
	elements []string // of an array, once the body has indexed it
}

func newIterator(of *iteration, outer *Scope) *iterator {
	it := &iterator{
		iteration:   of,
		isOutermost: outer.work == nil,
		inputs:      column.New(lambdaInputs),
		losses:      map[int]record.Warning{},
	}
	it.scope.work = outer.work
	if it.isOutermost {
		it.scope.work = new(int)
	}

	it.evaluator = it.scope.NewEvaluator(of.body)
	it.evaluator.isCondition = of.function == ListFilter
	return it
}

// computeRow is a batchKernel that computes one row at a time, so that the Scope can cut the batch after any row.
func (it *iterator) computeRow(args []*column.Column, row, _ int, out *column.Column) error {
	it.scope.captured = it.scope.captured[:0]
	for _, arg := range args[firstCaptured:] {
		it.scope.captured = append(it.scope.captured, capturedValue{value: arg.At(row)})
	}
	if it.isOutermost {
		*it.scope.work = 0
	}
	it.loss = record.Warning{}

	result, err := it.iterate(args[0].At(row))
	if err != nil {
		return err
	}
	if it.loss.Concern != "" {
		it.losses[out.Len()] = it.loss
	}
	out.Append(result)
	return nil
}

func (it *iterator) iterate(array value.Value) (value.Value, error) {
	if !format.IsArray(array) {
		if !array.IsNull() {
			it.noteLoss(record.NoArray, array)
		}
		return value.Null, nil
	}
	if *it.scope.work > maxWork { // the call is inside a lambda that is about to give up
		return value.Null, nil
	}

	it.elements = appendElements(it.elements[:0], array)
	it.text = append(it.text[:0], '[')
	it.isRepaired = false
	round := maxRound
	for done := 0; done < len(it.elements); done += it.scope.rows {
		results := it.evalRound(array, done, min(done+round, len(it.elements)))
		if failures := it.scope.Failures(); len(failures) > 0 {
			return value.Null, errors.New(failures[0].Message)
		}
		if *it.scope.work > maxWork {
			return it.giveUp(record.TooMuchWork, array), nil
		}

		for i, element := range it.elements[done:][:it.scope.rows] {
			if it.function == Find && results.At(i).IsTrue() {
				return restoreKind(format.ValueOf(element), it.element), nil
			}
			it.collect(element, results.At(i))
		}
		if len(it.text) >= maxTextBytes {
			return it.giveUp(record.TooLong, array), nil
		}
		round = min(2*it.scope.rows, maxRound) // the rows beyond a cut are computed in vain
	}

	if it.function == Find {
		return value.Null, nil
	}
	return builtJSON(&it.text, it.text, ']').RepairedIf(it.isRepaired), nil
}

// evalRound computes the body for the elements [from, to). The Scope may cut the round short.
func (it *iterator) evalRound(array value.Value, from, to int) *column.Column {
	column.ResetAll(it.inputs)
	for i := from; i < to; i++ {
		it.inputs[elementInput].Append(it.read(it.elements[i], array))
		it.inputs[indexInput].Append(value.Int(int64(i)))
	}

	it.scope.Begin(to - from)
	results := it.evaluator.Eval(it.inputs, to-from)
	for _, loss := range it.scope.Losses() {
		if loss.Row < it.scope.rows {
			it.noteLoss(loss.Concern, loss.Value)
		}
	}
	return results
}

// read returns an element of an array as the body sees it.
func (it *iterator) read(element string, array value.Value) value.Value {
	if it.function == Find {
		return format.AsObject(element)
	}
	v := restoreKind(format.ValueOf(element), it.element)
	if array.IsRepaired() && v.HasText() {
		return v.FromRepaired()
	}
	return v
}

// collect adds to the result what follows from the body's value for an element.
func (it *iterator) collect(element string, result value.Value) {
	switch {
	case len(it.text) >= maxTextBytes:
	case it.function == ListTransform:
		it.text = appendPart(format.Separate(it.text), result)
		it.isRepaired = it.isRepaired || result.IsRepaired()
	case it.function == ListFilter && result.IsTrue():
		it.text = append(format.Separate(it.text), element...)
	}
}

// noteLoss keeps a row's first loss. Find passes over the elements that its condition cannot use, without a loss.
func (it *iterator) noteLoss(concern record.Concern, v value.Value) {
	if it.loss.Concern == "" && it.function != Find {
		it.loss = record.Warning{Concern: concern, Value: v.Clone()}
	}
}

// giveUp returns NULL for a row that has passed a limit, and makes that the row's loss.
func (it *iterator) giveUp(concern record.Concern, array value.Value) value.Value {
	it.loss = record.Warning{Concern: concern, Value: array.Clone()}
	return value.Null
}

// workFor returns the work that an Evaluator in a lambda's body has just done, apart from that of its arguments.
func (ev *Evaluator) workFor(rows int, results *column.Column) int {
	work := rows*(workPerValue+ev.constantBytes) + results.TextSize()
	if call := ev.expr.call; call != nil && call.sorts {
		work += workPerSortedByte * ev.columns[0].TextSize()
	}
	return work
}

// noteIteratorLosses records the losses of a call that has an iterator.
func (ev *Evaluator) noteIteratorLosses() {
	losses := ev.shared.iterator.losses
	if len(losses) == 0 {
		return
	}
	for row, at := range ev.shared.at[:ev.scope.rows] {
		loss := losses[int(at)-1]
		ev.noteLoss(row, loss.Concern, loss.Value)
	}
}

// indexCaptured returns a call of Element on a captured value, as a call that neither copies nor scans the array for
// each element. So (x, i) -> x - a[i - 1] takes linear time. It returns any other expression as it is.
func (s *Scope) indexCaptured(e *Expr) *Expr {
	function, args := e.Parts()
	if function != Element || !args[0].isCaptured {
		return e
	}

	c := *e.call
	c.args = []*Expr{Constant(value.Null), args[1]}
	c.takesNulls = true
	c.kernel = func(scratch *[]byte, values []value.Value) value.Value {
		captured := &s.captured[args[0].Input]
		values[0] = captured.value // for the explainer
		if values[1].IsNull() {
			return value.Null
		}
		if !format.IsArray(captured.value) {
			*s.work += len(captured.value.Text)
			if *s.work > maxWork {
				return value.Null
			}
			return e.call.kernel(scratch, values)
		}
		return restoreKind(captured.element(values[1]), e.Type)
	}
	return c.toExpr(function, e.Type)
}

// element is like elementOf, for a captured array.
func (c *capturedValue) element(subscript value.Value) value.Value {
	if c.elements == nil {
		c.elements = appendElements(nil, c.value)
	}
	index, ok := readIndex(subscript)
	if index < 0 {
		index += len(c.elements)
	}
	if !ok || index < 0 || index >= len(c.elements) {
		return value.Null
	}
	return format.ValueOf(c.elements[index])
}

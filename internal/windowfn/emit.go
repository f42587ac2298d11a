package windowfn

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// emitReady emits the final rows of the first partition in the ready queue, until
// out is full. Once all those rows are out, the partition leaves the queue.
func (o *Operator) emitReady(slot uint32, out *operator.Output) {
	p := o.partitions.At(slot)
	o.markChanged(slot)

	var done bool
	if o.over.Whole {
		done = o.emitWhole(p, out)
	} else {
		done = o.emitStreamed(slot, out)
	}
	if !done {
		return
	}

	o.ready.Pop()
	p.queueOrder = 0
	o.moveHold(slot)

	if p.closed {
		o.remove(slot)
		out.Weight += operator.SlotOverhead
		return
	}
	if p.hasPending() {
		if due := o.due(p); due < p.end || !o.hasWindow { // a window's timer is set for its end already
			o.setTimer(slot, due)
		}
	}
}

// emitStreamed emits the final rows of a partition that is in order of time. It
// reports false if out filled up first.
func (o *Operator) emitStreamed(slot uint32, out *operator.Output) bool {
	p := o.partitions.At(slot)
	e := o.evaluators[0]

	// The unsorted rows all have one time, so the later sort keys order them.
	if len(e.keys) > 1 && p.rows.end-p.sortedEnd > 1 {
		asText := kindsOf(e.keys, &p.rows, p.sortedEnd).AsText()
		o.chosen = o.sorter.sort(o.chosen[:0], e.keys, &p.rows, p.sortedEnd, asText)
		p.rows.replace(p.sortedEnd, o.chosen, &o.scratch)
		p.savedEnd = min(p.savedEnd, p.sortedEnd)
	}
	p.sortedEnd = p.rows.end

	rows := &o.closing.sorted // borrowed, because a local variable would escape to the heap
	*rows = sortedRows{rowLog: &p.rows}
	for ; p.hasPending(); p.emitted++ {
		if !p.closed && !e.isFinal(rows, p.emitted, o.frontier) && !o.hasGivenUp(p) {
			break
		}
		if out.Full() {
			return false
		}
		column := o.appendRow(p, &p.rows, out)
		appendResults(column, e.evaluate(slot, rows, p.emitted), out)
	}

	p.rows.dropBefore(e.firstNeeded(slot, p.emitted))
	o.measure(slot)
	return true
}

// closingSlot is the evaluators' slot for the closingPartition.
const closingSlot = 0

// closingPartition is the partition whose rows are coming out, where the plan is
// Whole. It is not in checkpoints, because it follows from the partition's rows.
type closingPartition struct {
	rows        rowLog     // a copy of the partition's rows, in the Order that is being evaluated
	numbers     []int      // for each of those rows, its number in the partition
	sorted      sortedRows // a view of rows
	laterOrders []orderResults
	begun       bool
}

// orderResults holds the results of an Order after the first.
type orderResults struct {
	results   rowLog // in that Order
	positions []int  // for each row of the partition, its number in results
}

// sortFor copies a partition's rows in an evaluator's order, so that frames read them in sequence.
func (o *Operator) sortFor(e *evaluator, p *partition) {
	asText := p.top.kinds.AsText()
	if o.over.Top.Limit == 0 && !e.hasRangeOffsets {
		asText = kindsOf(e.keys, &p.rows, 0).AsText()
	}

	c := &o.closing
	c.sorted = sortedRows{rowLog: &c.rows, asText: asText}
	c.numbers = o.sorter.sort(c.numbers[:0], e.keys, &p.rows, 0, asText)
	c.rows.clear()
	c.rows.gather(&p.rows, c.numbers)
}

// beginClosing evaluates every Order but the first, and sorts the rows for the first.
func (o *Operator) beginClosing(p *partition) {
	c := &o.closing
	for _, e := range o.evaluators[1:] {
		later := orderResults{
			results:   rowLog{width: len(e.functions)},
			positions: make([]int, p.rows.end),
		}
		o.sortFor(e, p)
		for position, number := range c.numbers {
			for _, result := range e.evaluate(closingSlot, &c.sorted, position) {
				later.results.pushMarked(result)
			}
			later.positions[number] = position
		}
		e.clear(closingSlot)
		c.laterOrders = append(c.laterOrders, later)
	}

	o.sortFor(o.evaluators[0], p)
	c.begun = true

	// After a restore, the evaluator must catch up with the rows that came out before it.
	for position := range p.emitted {
		o.evaluators[0].evaluate(closingSlot, &c.sorted, position)
	}
}

// emitWhole emits a closed partition that has all its rows. It reports false if out filled up first.
func (o *Operator) emitWhole(p *partition, out *operator.Output) bool {
	c := &o.closing
	if !c.begun {
		o.beginClosing(p)
	}

	for ; p.hasPending(); p.emitted++ {
		if out.Full() {
			return false
		}
		column := o.appendRow(p, &c.rows, out)
		column = appendResults(column, o.evaluators[0].evaluate(closingSlot, &c.sorted, p.emitted), out)

		number := c.numbers[p.emitted]
		for i := range c.laterOrders {
			later := &c.laterOrders[i]
			results := o.evaluators[i+1].results
			for j := range results {
				results[j] = later.results.markedAt(later.positions[number], j)
			}
			column = appendResults(column, results, out)
		}
	}

	o.evaluators[0].clear(closingSlot)
	c.rows.clear()
	if len(c.numbers) > radixRun { // a large buffer is not worth keeping
		c.numbers = nil
	}
	c.laterOrders = nil
	c.begun = false
	return true
}

// appendRow begins the result of a partition's next row, and returns the column of the first call.
func (o *Operator) appendRow(p *partition, rows *rowLog, out *operator.Output) int {
	encodedKey := o.layout.EncodedKey(o.keys.Get(p.key))[o.prefixBytes():]
	window := operator.Result{
		Start:  p.start,
		End:    p.end,
		Number: p.number,
		Reason: string(p.reason),
	}
	out.AppendWindow(&window, encodedKey)

	row := p.emitted
	out.AppendTimeAndPosition(rows.time(row), rows.position(row))
	for _, i := range o.over.Carried {
		out.Results[plan.FirstValueColumn+i].AppendMarked(rows.markedAt(row, firstValueCell+i))
	}

	o.pending--
	out.Weight += operator.ResultOverhead + len(encodedKey) + rows.bytes(row, row+1)
	return plan.FirstValueColumn + o.values
}

// appendResults appends one result to each column from the given column on, and returns the next column.
func appendResults(column int, results []value.Marked, out *operator.Output) int {
	for i, result := range results {
		out.Results[column+i].AppendMarked(result)
		out.Weight += len(result.Text)
	}
	return column + len(results)
}

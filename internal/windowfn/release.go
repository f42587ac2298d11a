package windowfn

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// release yields the final rows of the first partition in the queue, until out is
// full. If that is all of them, the partition leaves the queue.
func (o *Operator) release(slot uint32, out *operator.Output) {
	p := o.partitions.At(slot)
	o.touch(slot)
	if o.plan.Whole && !o.releaseWhole(p, out) || !o.plan.Whole && !o.releaseFinal(slot, out) {
		return
	}
	o.queue.Pop()
	o.letGo(slot)
	p.turn = 0
	if p.closed {
		o.index.Remove(slot)
		o.empty(slot)
		o.slots.Give(slot)
		out.Weight += operator.SlotOverhead
	} else if p.next < p.rows.end {
		o.hold(slot, p.rows.time(p.next))
		if due := o.due(p); due < p.end {
			o.timers.Hasten(slab.Timer{Due: due, Slot: slot})
		}
	}
}

// releaseFinal serves a partition that is in order of time. It reports false if it stopped early.
func (o *Operator) releaseFinal(slot uint32, out *operator.Output) bool {
	p := o.partitions.At(slot)
	w := o.walkers[0]
	if len(w.keys) > 1 && p.rows.end-p.sorted > 1 { // these have one time, so the other keys decide
		o.chosen = o.sorter.sort(o.chosen[:0], w.keys, &p.rows, p.sorted, kindsOf(w.keys, &p.rows, p.sorted).asText())
		p.rows.replace(p.sorted, o.chosen, &o.spare)
		p.saved = min(p.saved, p.sorted)
	}
	p.sorted = p.rows.end
	v := &o.closing.view
	*v = (view{log: &p.rows})
	for ; p.next < p.rows.end && (p.closed || w.final(v, p.next, o.frontier)); p.next++ {
		if out.Full() {
			return false
		}
		o.appendResults(o.appendRow(p, &p.rows, out), w.step(slot, v, p.next), out)
	}
	p.rows.dropBefore(w.needed(slot, p.next))
	o.weigh(slot)
	return true
}

func kindsOf(keys []windowspec.SortKey, rows *log, from int) (k kinds) {
	for row := from; row < rows.end; row++ {
		k.note(keys, rows, row)
	}
	return k
}

// closing is the partition whose rows are coming out, where the plan is Whole. Its
// walkers use slot 0. None of this is in checkpoints, since it follows from the rows.
type closing struct {
	rows   log   // a copy, in the Order in hand
	sorted []int // their numbers in the partition
	view   view
	others []otherOrder
	begun  bool
}

// otherOrder holds the results of an Order after the first.
type otherOrder struct {
	results log   // by place
	places  []int // by row
}

// arrangeFor copies a partition's rows in a walker's order, so that frames read them in sequence.
func (o *Operator) arrangeFor(w *walker, p *partition) {
	c := &o.closing
	c.view = (view{log: &c.rows, asText: p.top.kinds.asText()})
	if o.plan.Top.Limit == 0 && !w.hasEdges {
		c.view.asText = kindsOf(w.keys, &p.rows, 0).asText()
	}
	c.sorted = o.sorter.sort(c.sorted[:0], w.keys, &p.rows, 0, c.view.asText)
	c.rows.clear()
	c.rows.gather(&p.rows, c.sorted)
}

func (o *Operator) beginClosing(p *partition) {
	c := &o.closing
	for _, w := range o.walkers[1:] {
		other := otherOrder{log{width: len(w.functions)}, make([]int, p.rows.end)}
		o.arrangeFor(w, p)
		for place, row := range c.sorted {
			for _, result := range w.step(0, &c.view, place) {
				other.results.pushMarked(result)
			}
			other.places[row] = place
		}
		w.clear(0)
		c.others = append(c.others, other)
	}
	o.arrangeFor(o.walkers[0], p)
	c.begun = true
	for place := range p.next { // those came out before a restore
		o.walkers[0].step(0, &c.view, place)
	}
}

// releaseWhole serves a closed partition that has all its rows. It reports false if it stopped early.
func (o *Operator) releaseWhole(p *partition, out *operator.Output) bool {
	c := &o.closing
	if !c.begun {
		o.beginClosing(p)
	}
	for ; p.next < p.rows.end; p.next++ {
		if out.Full() {
			return false
		}
		row := c.sorted[p.next]
		column := o.appendResults(o.appendRow(p, &c.rows, out), o.walkers[0].step(0, &c.view, p.next), out)
		for i := range c.others {
			other := &c.others[i]
			results := o.walkers[i+1].results
			for j := range results {
				results[j] = other.results.markedAt(other.places[row], j)
			}
			column = o.appendResults(column, results, out)
		}
	}
	o.walkers[0].clear(0)
	c.rows.clear()
	if len(c.sorted) > radixRun {
		c.sorted = nil
	}
	c.others = nil
	c.begun = false
	return true
}

// appendRow begins the result of a partition's next row, and returns the column of its first call.
func (o *Operator) appendRow(p *partition, rows *log, out *operator.Output) int {
	identity := o.layout.Identity(o.keys.Get(p.key))[o.prefixBytes():]
	out.AppendWindow(&operator.Result{Start: p.start, End: p.end, Number: p.number, Reason: string(p.reason)}, identity)
	out.AppendPlace(rows.time(p.next), rows.position(p.next))
	for _, i := range o.plan.Carried {
		out.Results[plan.FirstValueColumn+i].AppendMarked(rows.markedAt(p.next, firstValueCell+i))
	}
	o.pending, out.Weight = o.pending-1, out.Weight+operator.ResultOverhead+len(identity)+rows.bytes(p.next, p.next+1)
	return plan.FirstValueColumn + o.values
}

// appendResults fills the columns from one on, and returns the next.
func (o *Operator) appendResults(column int, results []value.Marked, out *operator.Output) int {
	for i, result := range results {
		out.Results[column+i].AppendMarked(result)
		out.Weight += len(result.Text)
	}
	return column + len(results)
}

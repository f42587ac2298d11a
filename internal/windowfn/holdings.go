package windowfn

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

func (l *log) heap() int { return slab.SliceBytes(l.cells) + slab.SliceBytes(l.text) }

// weigh follows each change to a partition's rows or sliders.
func (o *Operator) weigh(slot uint32) {
	p := o.partitions.At(slot)
	heap := p.rows.heap()
	if !o.plan.Whole {
		for _, f := range o.walkers[0].functions {
			if f.Function == windowspec.Aggregate && f.cursors.At(slot).slider != nil {
				heap += f.cursors.At(slot).slider.heap()
			}
		}
	}
	o.partitionHeap = o.partitionHeap + heap - p.heap
	p.heap = heap
}

// Bytes implements operator.Operator.
func (o *Operator) Bytes() int {
	bytes := o.partitionHeap + o.waiting.Bytes() + o.partitions.Bytes() + o.slots.Bytes() + o.keys.Bytes() + o.index.Bytes() +
		o.timers.Bytes() + o.queue.Bytes() + o.closing.rows.heap() + slab.SliceBytes(o.closing.sorted)
	if o.holds != nil {
		bytes += o.holds.Bytes()
	}
	for _, w := range o.walkers {
		bytes += w.peers.Bytes()
		for _, f := range w.functions {
			bytes += f.cursors.Bytes() + f.groups.all.Bytes() + f.groups.identities.Bytes()
			if f.sums != nil {
				bytes += f.sums.Bytes()
			}
		}
	}
	return bytes
}

// Holdings implements operator.Operator.
func (o *Operator) Holdings(yield func(operator.Holding)) {
	for slot := uint32(1); slot < o.slots.End(); slot++ {
		p := o.partitions.At(slot)
		if p.events == 0 {
			continue
		}
		bytes := slab.SizeOf[partition]() + len(o.keys.Get(p.key)) + p.rows.bytes(p.rows.first, p.rows.end)
		for _, f := range o.walkers[0].functions {
			if !o.plan.Whole && f.accumulates() {
				bytes += f.sums.SlotBytes(slot)
			}
		}
		yield(operator.Holding{Identity: o.identity(slot)[o.prefixBytes():], Bytes: bytes, Windows: 1})
	}
	for row := range o.waiting.Rows {
		yield(operator.Holding{Identity: o.layout.Identity(row.Columns[o.values].Text(row.Index)), Bytes: row.Bytes(), Waiting: 1})
	}
}

// Show implements operator.Operator.
func (o *Operator) Show(identity string, out *operator.Output) (shown []operator.Shown) {
	var found []operator.Result
	for slot := uint32(1); slot < o.slots.End(); slot++ {
		if p := o.partitions.At(slot); p.events > 0 && o.identity(slot)[o.prefixBytes():] == identity {
			found = append(found, operator.Result{Slot: slot, Start: p.start, End: p.end, Number: p.number})
		}
	}
	slices.SortFunc(found, operator.Result.Compare)
	for _, r := range found {
		p := o.partitions.At(r.Slot)
		out.AppendWindow(&r, identity)
		shown = append(shown, operator.Shown{Closed: p.closed, Rows: p.events})
	}
	return shown
}

package windowfn

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// partition is one key's rows in one window, [start, end).
type partition struct {
	key        slab.Ref // a fixed window's prefix, then the stored key
	watched    slab.Ref // see session.Window.AppendWatched
	start, end int64
	events     int64  // that it has had; 0 if the slot is unused
	number     uint64 // of the key's earlier sessions with this start
	turn       uint64 // its place in the queue, or 0
	closed     bool   // it takes no more rows

	next   int // how many rows have come out
	sorted int // unless the plan is Whole: the rows before this are in order
	saved  int // the rows before this are in a checkpoint as they are now
	rows   log
	reason windowspec.CloseReason // why the session ends, unless it gets another row
	top    candidates
	heap   int // of its rows and sliders, when they were last weighed
}

func (o *Operator) identity(slot uint32) string {
	return o.layout.Identity(o.keys.Get(o.partitions.At(slot).key))
}

func (o *Operator) prefixBytes() int {
	if o.fixed.IsSet() {
		return windowspec.PrefixBytes
	}
	return 0
}

// take adds a row to its partitions.
func (o *Operator) take(row reorder.Row, out *operator.Output) {
	stored := row.Columns[o.values].Text(row.Index)
	if !o.fixed.IsSet() {
		o.takeInSession(stored, row, out)
		return
	}
	for span, more := o.fixed.First(row.Time, row.Columns, row.Index), true; more; span, more = o.fixed.Next(span, row.Time) {
		o.text = append(span.AppendPrefix(o.text[:0]), stored...)
		slot := o.find(value.Borrow(o.text))
		if slot == 0 {
			slot = o.begin(value.Borrow(o.text), span.Start, span.End)
		}
		o.join(slot, row, out)
	}
}

// takeInSession takes the next row in order. Its key's session, if one is open, ends after it.
func (o *Operator) takeInSession(stored string, row reorder.Row, out *operator.Output) {
	slot := o.find(stored)
	w := &o.session
	p := o.partitions.At(slot)
	if slot != 0 && !p.closed {
		if reason := w.CutsBefore(o.keys.Get(p.watched), row); reason != "" {
			o.cut(slot, row.Time, reason)
		}
	}
	if before := p; slot == 0 || p.closed {
		end, _ := w.End(row.Time, row)
		slot = o.begin(stored, row.Time, end)
		p = o.partitions.At(slot)
		if before.closed && before.start == row.Time {
			p.number = before.number + 1
		}
		o.text = w.AppendWatched(o.text[:0], row)
		p.watched = o.keys.Put(value.Borrow(o.text))
	}
	endBefore := p.end
	p.end, p.reason = w.End(p.start, row)
	if p.end < endBefore {
		o.timers.Hasten(slab.Timer{Due: p.end, Slot: slot})
	}
	o.join(slot, row, out)
	o.touch(slot)
	if reason := w.CutsAfter(p.events, row); reason != "" {
		o.cut(slot, row.Time+1, reason)
	}
}

// cut closes a session by a rule. It stays in the index while it is in the queue,
// which is as long as another can have the same start.
func (o *Operator) cut(slot uint32, end int64, reason windowspec.CloseReason) {
	p := o.partitions.At(slot)
	p.end = end
	p.reason = reason
	p.closed = true
	o.timers.Cancel(slot)
	o.enqueue(slot)
}

func (o *Operator) find(key string) uint32 {
	identity := o.layout.Identity(key)
	return o.index.Find(slab.Hash(identity), identity).Slot
}

func (o *Operator) begin(key string, start, end int64) (slot uint32) {
	slot = o.slots.Take()
	o.growTo(slot + 1)
	p := o.partitions.At(slot)
	p.key = o.keys.Put(key)
	p.start = start
	p.end = end
	p.rows.width = firstValueCell + o.values
	o.index.Put(o.identity(slot), slot)
	o.timers.Push(slab.Timer{Due: end, Slot: slot})
	return slot
}

func (o *Operator) join(slot uint32, row reorder.Row, out *operator.Output) {
	p := o.partitions.At(slot)
	before := p.rows.end
	bytes := p.rows.add(row)
	p.events++
	if o.plan.Whole { // otherwise it is about to be released
		o.weigh(slot)
	}
	out.Weight += operator.SlotOverhead
	if o.plan.Top.Limit > 0 && !o.admit(p) {
		return
	}
	o.pending = o.pending + p.rows.end - before
	o.unsaved = o.unsaved + bytes
	out.Weight = out.Weight + bytes
	if !o.plan.Whole {
		o.enqueue(slot)
		return
	}
	o.touch(slot)
	o.hold(slot, row.Time)
}

// hold keeps the next stage's watermark from passing a row of a partition.
func (o *Operator) hold(slot uint32, t int64) {
	switch timer := (slab.Timer{Due: t, Slot: slot}); {
	case o.holds == nil:
	case o.holds.Has(slot):
		o.holds.Hasten(timer)
	default:
		o.holds.Push(timer)
	}
}

func (o *Operator) letGo(slot uint32) {
	if o.holds != nil {
		o.holds.Cancel(slot)
	}
}

// empty clears a slot's own content.
func (o *Operator) empty(slot uint32) {
	p := o.partitions.At(slot)
	o.keys.Free(p.key)
	o.keys.Free(p.watched)
	p.rows.clear()
	*p = (partition{rows: p.rows, heap: p.heap})
	if !o.plan.Whole {
		o.walkers[0].clear(slot)
	}
	o.weigh(slot)
}

func (o *Operator) growTo(slots uint32) {
	o.slots.Cover(slots)
	o.partitions.Grow(slots)
	o.changed.Grow(slots)
	o.timers.Places.Grow(slots)
	if o.holds != nil {
		o.holds.Places.Grow(slots)
	}
	if !o.plan.Whole {
		o.walkers[0].grow(slots)
	}
}

package session

import (
	"iter"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

func (o *plain) Bytes() int {
	const bucketBytes = 64 // with its entry in the map
	t := &o.timers
	return o.Table.Bytes() + o.nodes.Bytes() + o.traces.Bytes() + o.traces.index.Bytes() +
		(len(t.buckets)+len(t.spares))*bucketBytes + t.starts.Bytes() + t.near.Bytes()
}

func (o *plain) windows() iter.Seq[operator.Result] {
	return o.Windows(operator.Closed, func(slot uint32) operator.Result {
		n := o.nodes.At(slot)
		r := operator.Result{Slot: slot, Key: o.Keys.Get(n.key), Start: n.start, End: n.end}
		if *o.Phases.At(slot) == operator.Closed {
			r.Reason = string(windowspec.ByGap)
		}
		return r
	})
}

func (o *plain) Holdings(yield func(operator.Holding)) { o.HoldingsOf(o.windows(), yield) }

func (o *plain) Show(identity string, out *operator.Output) []operator.Shown {
	return o.ShowOf(o.windows(), identity, out)
}

func (o *ruled) Bytes() int {
	return o.Table.Bytes() + o.visits.Bytes() + o.timers.Bytes() + o.waiting.Bytes() + slab.SliceBytes(o.text)
}

// windows leaves out the closed sessions, which are out for good.
func (o *ruled) windows() iter.Seq[operator.Result] {
	return o.Windows(operator.Open, func(slot uint32) operator.Result {
		v := o.visits.At(slot)
		return operator.Result{Slot: slot, Key: o.Keys.Get(v.key), Start: v.start, End: v.end, Number: v.number}
	})
}

func (o *ruled) Holdings(yield func(operator.Holding)) {
	o.HoldingsOf(o.windows(), yield)
	for row := range o.waiting.Rows {
		yield(operator.Holding{Identity: o.Layout.Identity(storedKey(row)), Bytes: row.Bytes(), Waiting: 1})
	}
}

func (o *ruled) Show(identity string, out *operator.Output) []operator.Shown {
	return o.ShowOf(o.windows(), identity, out)
}

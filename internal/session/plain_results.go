package session

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Where no window emits twice, a session closes and expires at once, and its
// result waits for the end of the batch, so that rows are accumulated in bulk.
// Otherwise each pane is written when it arises.

// revise follows each event that a session takes, where panes are kept.
func (o *plain) revise(slot uint32, out *operator.Output) {
	if *o.Phases.At(slot) == operator.Closed {
		o.emitPane(slot, operator.LatePane, out)
	} else {
		o.Panes.MarkStale(slot)
	}
}

func (o *plain) emitPane(slot uint32, timing operator.Timing, out *operator.Output) {
	n := o.nodes.At(slot)
	r := operator.Result{Slot: slot, Key: o.Keys.Get(n.key), Start: n.start, End: n.end}
	if timing != operator.EarlyPane {
		r.Reason = string(windowspec.ByGap)
	}
	o.Accumulate(out)
	o.AppendPane(&r, slot, timing, out)
	o.Touch(slot, n.key)
}

// advance acts on a session whose time has come.
func (o *plain) advance(slot uint32, out *operator.Output) {
	switch {
	case !o.Panes.Kept:
		r := o.expire(slot)
		out.Expired = append(out.Expired, r)
		out.Weight += operator.ResultOverhead + len(r.Key) + o.Sums.Size(slot)
	case *o.Phases.At(slot) == operator.Open:
		o.emitPane(slot, operator.OnTimePane, out)
		o.SetPhase(slot, operator.Closed)
		o.schedule(slot)
	default:
		o.expire(slot)
		o.Panes.Clear(slot)
		o.Sums.Clear(slot)
		o.release(slot)
		out.Weight += operator.SlotOverhead
	}
}

// expire turns a session into a trace, whose key the result has. Its
// accumulators and its slot are for the caller to free.
func (o *plain) expire(slot uint32) operator.Result {
	n := o.nodes.At(slot)
	identity := o.identity(slot)
	at := o.Index.Probe(slab.Hash(identity), identity)
	key := n.key
	if root := o.remove(o.Index.At(at).Slot, slot); root == 0 {
		o.Index.Delete(at)
	} else {
		o.Index.At(at).Slot, key = root, o.Keys.Put(o.Keys.Get(key))
	}
	o.traces.Push(trace{start: n.start, end: n.end, key: key})
	o.Unsaved += operator.SlotOverhead + len(identity)
	o.SetPhase(slot, operator.Free)
	o.Changed.Add(slot)
	return operator.Result{Slot: slot, Key: o.Keys.Get(key), Start: n.start, End: n.end, Reason: string(windowspec.ByGap)}
}

func (o *plain) emitExpired(out *operator.Output) {
	for _, r := range out.Expired {
		o.AppendResult(&r, out)
		o.Sums.Clear(r.Slot)
		o.release(r.Slot)
	}
	out.Expired = out.Expired[:0]
}

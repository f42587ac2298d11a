package session

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Where no window emits twice, a session closes and expires at once. Its result
// waits for the end of the batch, so that rows are accumulated in bulk. Otherwise
// each pane is written when it arises.

// revise follows each event that a session takes, where panes are kept.
func (o *plain) revise(slot uint32, out *operator.Output) {
	if o.Phase(slot) == operator.Closed {
		o.emitPane(slot, operator.LatePane, out)
	} else {
		o.Panes.MarkStale(slot)
	}
}

func (o *plain) emitPane(slot uint32, timing operator.Timing, out *operator.Output) {
	result := o.result(slot)
	if timing != operator.EarlyPane {
		result.Reason = string(windowspec.ByGap)
	}
	o.Accumulate(out)
	o.AppendPane(&result, slot, timing, out)
	o.MarkChanged(slot, o.nodes.At(slot).key)
}

// result describes a session that has a slot, and gives no reason for its end.
func (o *plain) result(slot uint32) operator.Result {
	n := o.nodes.At(slot)
	return operator.Result{
		Slot:   slot,
		Key:    o.Keys.Get(n.key),
		Start:  n.start,
		End:    n.end,
		Number: o.Panes.NumberOf(slot, n.start, 0),
	}
}

// closeOrExpire acts on a session that is due.
func (o *plain) closeOrExpire(slot uint32, out *operator.Output) {
	switch {
	case !o.Panes.Kept:
		result := o.expire(slot)
		out.Expired = append(out.Expired, result)
		out.Weight += operator.ResultOverhead + len(result.Key) + o.Accumulators.ResultSize(slot)
	case o.Phase(slot) == operator.Open:
		o.emitPane(slot, operator.OnTimePane, out)
		o.SetPhase(slot, operator.Closed)
		o.schedule(slot)
	default:
		o.expire(slot)
		o.release(slot)
		out.Weight += operator.SlotOverhead
	}
}

// expire moves a session to the expired sessions, and returns a Result that borrows the
// expired session's key. The caller releases the session's slot.
func (o *plain) expire(slot uint32) operator.Result {
	n := o.nodes.At(slot)
	encodedKey := o.encodedKey(slot)
	at := o.Index.Probe(slab.Hash(encodedKey), encodedKey)

	// The expired session takes over the key, or a copy if other sessions share the key.
	key := n.key
	if root := o.remove(o.Index.At(at).Slot, slot); root == 0 {
		o.Index.Delete(at)
		if !o.nextTimerHasKey(encodedKey) {
			key = o.DetachKey(key)
		}
	} else {
		o.Index.At(at).Slot = root
		key = o.Keys.Put(o.Keys.Get(key))
	}
	o.rememberExpired(keyedSpan{
		start:   n.start,
		end:     n.end,
		key:     key,
		isSaved: o.Saved.Has(slot),
	})

	o.UnsavedBytes += operator.SlotOverhead + len(encodedKey)
	o.SetPhase(slot, operator.Free)
	return operator.Result{
		Slot:   slot,
		Key:    o.Keys.Get(key),
		Start:  n.start,
		End:    n.end,
		Reason: string(windowspec.ByGap),
	}
}

// nextTimerHasKey reports whether a merged session may still refer to the key of a session whose timer has just
// fired. The merged session's timer is due no later, so if it has not fired, a timer with that key is the next.
func (o *plain) nextTimerHasKey(encodedKey string) bool {
	near := o.timers.near.Items
	return o.Count(operator.Merged) > 0 && len(near) > 0 && o.encodedKey(near[0].Slot) == encodedKey
}

// emitExpired writes the results that waited for the end of the batch, and frees their slots.
func (o *plain) emitExpired(out *operator.Output) {
	if len(out.Expired) == 0 {
		return
	}
	out.Slots = out.Slots[:0]
	for i := range out.Expired {
		out.Slots = append(out.Slots, out.Expired[i].Slot)
	}
	o.AppendAllResults(out.Expired, out.Slots, out)

	for _, slot := range out.Slots {
		*o.nodes.At(slot) = node{}
	}
	o.ReleaseAll(out.Slots)
	clear(out.Expired) // their keys would keep the tuples alive after the operator has gone
	out.Expired = out.Expired[:0]
}

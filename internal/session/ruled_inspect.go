package session

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

func (o *ruled) Size() operator.Size {
	return operator.Size{
		Open:    o.Count(operator.Open),
		Closed:  o.Count(operator.Closed),
		Waiting: o.events.count,
	}
}

func (o *ruled) Bytes() int {
	sessions := o.sessions.Bytes() + o.timers.bytes() + o.panes.bySlot.Bytes() + o.panes.heapBytes + o.names.Bytes()
	keys := o.keys.Bytes() + o.keyPool.Bytes() + o.changedKeys.Bytes()
	buffers := slab.SliceBytes(o.splitBuffer) + slab.SliceBytes(o.valueBuffer)
	return o.Table.Bytes() + sessions + keys + o.events.bytes() + buffers
}

func (o *ruled) SpareBytes() int {
	sessions := o.SpareWith(o.sessions.Bytes() + o.timers.bytes() + o.panes.bySlot.Bytes() + o.names.Bytes())
	keys := slab.Spare(o.keys.Bytes(), o.keyPool.InUse(), o.keyPool.End())
	return sessions + keys + slab.Spare(o.events.bytes(), o.events.pool.InUse(), o.events.pool.End())
}

func (o *ruled) Waiting(encodedKey string) int {
	return int(o.keys.At(o.slotOfKey(encodedKey)).events.count)
}

func (o *ruled) Usage(yield func(operator.KeyUsage)) {
	o.MeasureWindows(o.Windows(operator.Closed, o.result), yield)
	for slot := uint32(1); slot < o.keyPool.End(); slot++ {
		key := o.keys.At(slot)
		if key.events.count == 0 {
			continue
		}
		usage := operator.KeyUsage{
			EncodedKey: o.encodedKey(slot),
			Bytes:      int(key.events.bytes),
		}
		if key.foldedSlot != 0 {
			usage.Bytes += o.SlotBytes(key.foldedSlot)
		}
		yield(usage)
	}
}

// Show gives the sessions as they will be once they are settled, but settles none.
func (o *ruled) Show(encodedKey string, out *operator.Output) (states []operator.WindowState) {
	key := o.keys.At(o.slotOfKey(encodedKey))
	scratch := o.Allocate()
	defer o.Release(scratch)

	var previous operator.WindowID
	slot := o.tree.earliest(key.sessions)
	first := o.sessions.At(slot).first // of the next session to show
	for slot != 0 {
		s := o.sessions.At(slot)
		result := o.result(slot)
		shown := o.extentFrom(slot, first)
		if first != s.first || shown.last != s.last || s.needsRebuild {
			o.accumulateShown(slot, first, shown.last, scratch)
			result.Slot = scratch
		}
		result.Start = first.time
		result.End = shown.end
		if s.storage == allHeld && len(states) > 0 {
			result.Number = previous.NextNumber(first.time)
		}

		isClosed := o.Phase(slot) == operator.Closed
		if isClosed {
			result.Reason = string(closeReasons[shown.reason])
		}
		o.AppendResult(&result, out)
		states = append(states, operator.WindowState{Closed: isClosed})

		previous = operator.WindowID{Start: result.Start, Number: result.Number}
		slot, first = o.sessionAfter(key, shown.last)
	}
	return states
}

// extentFrom returns the extent of the session that starts with one of a slot's events.
func (o *ruled) extentFrom(slot uint32, first order) extent {
	s := o.sessions.At(slot)
	switch {
	case first != s.first:
		return o.cutFrom(o.keyOf(s), first).extent
	case s.isUnsettled:
		return o.cut(slot).extent
	default:
		return s.extent
	}
}

// accumulateShown fills a slot with events that start in the given session.
func (o *ruled) accumulateShown(slot uint32, first, last order, into uint32) {
	s := o.sessions.At(slot)
	if s.storage != allFolded {
		o.accumulateAnew(o.keyOf(s), first, last, into)
		return
	}
	o.Accumulators.Clear(into)
	o.Accumulators.Include(into, slot)
	o.events.accumulate(&o.keyOf(s).events, first, last, into)
}

// sessionAfter returns the event that follows an order, and the slot that has it. The slot is 0 if there is none.
func (o *ruled) sessionAfter(key *ruledKey, last order) (slot uint32, first order) {
	slot, next := o.tree.around(key.sessions, last)
	if last.before(o.sessions.At(slot).last) {
		return slot, o.events.after(&key.events, last)
	}
	return next, o.sessions.At(next).first
}

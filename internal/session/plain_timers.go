package session

import (
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// timers holds one timer for each slot in use. An event that extends a session does
// not touch the session's timer. A timer that fires too early is set again.
//
// Timers wait in coarse buckets. Only the timers of the bucket that the watermark
// has reached are put in exact order.
type timers struct {
	next      int64 // no timer is due before this time
	lastFired int64 // no timer that has fired was due later

	nearEnd int64 // the timers due before this time are in near, and the others are in far
	near    slab.Heap
	far     slab.Wheel
}

// newTimers takes the order of the slots whose timers are due together.
func newTimers(gap int64, before func(a, b uint32) bool) timers {
	const bucketsPerGap = 512
	return timers{
		next:      math.MaxInt64,
		lastFired: math.MinInt64,
		nearEnd:   math.MinInt64,
		near:      slab.Heap{TieBreak: before},
		far:       slab.NewWheel(gap / bucketsPerGap),
	}
}

// earliest computes the value for next.
func (t *timers) earliest() int64 {
	if len(t.near.Items) > 0 {
		return t.near.Earliest()
	}
	return t.far.Earliest()
}

func (t *timers) bytes() int { return t.near.Bytes() + t.far.Bytes() }

func (o *plain) keyBefore(a, b uint32) bool { return o.encodedKey(a) < o.encodedKey(b) }

func (o *plain) timerDue() bool { return o.timers.next <= o.Watermark() }

// mergedTimerMayTie reports whether the timer of a merged session may still compare a key that an expired session
// owns. That timer is due no later than the one with which the key's last session expired.
func (o *plain) mergedTimerMayTie() bool {
	return o.timerDue() && o.timers.next <= o.timers.lastFired && o.Count(operator.Merged) > 0
}

// due returns the watermark at which an open session closes, or a closed session expires.
func (o *plain) due(slot uint32) int64 {
	end := o.nodes.At(slot).end
	if o.Lateness == 0 {
		return end
	}
	if phase := o.Phase(slot); phase == operator.Closed || phase == operator.Erased {
		return o.ExpiresAt(end)
	}
	return end
}

// schedule sets the timer of a slot that has no timer.
func (o *plain) schedule(slot uint32) {
	t := &o.timers
	due := o.due(slot)
	if due < t.nearEnd {
		t.near.Push(slab.Timer{Due: due, Slot: slot})
		t.next = min(t.next, due)
		return
	}

	t.far.Add(due, slot)
	t.next = min(t.next, t.far.Earliest())
}

// fireTimers acts on the timers that the watermark has reached. It reports false if
// out filled up with some timers still due.
func (o *plain) fireTimers(out *operator.Output) bool {
	t := &o.timers
	for o.timerDue() {
		if out.Full() {
			return false
		}
		if len(t.near.Items) == 0 {
			o.openNextBucket(out)
		} else {
			o.onTimer(t.near.Pop(), out)
		}
		t.next = t.earliest()
	}
	return true
}

// openNextBucket moves the timers of the earliest bucket to near. The timer of a
// session that has been extended meanwhile may go to a later bucket instead.
func (o *plain) openNextBucket(out *operator.Output) {
	t := &o.timers
	out.Slots, t.nearEnd = t.far.Take(out.Slots[:0])

	near := out.Slots[:0]
	for i, slot := range out.Slots {
		o.PrefetchTuplesAfter(out.Slots, i)
		if due := o.due(slot); due < t.nearEnd {
			near = append(near, slot)
		} else {
			t.far.Add(due, slot)
		}
	}

	for group := range slices.Chunk(near, slab.GroupLen) {
		o.PrefetchKeys(group)
		for _, slot := range group {
			o.PrefetchOutsideTuple(slot)
			o.Index.Prefetch(slab.Hash(o.encodedKey(slot)))
			t.near.Push(slab.Timer{Due: o.due(slot), Slot: slot})
		}
	}
}

func (o *plain) onTimer(timer slab.Timer, out *operator.Output) {
	o.timers.lastFired = max(o.timers.lastFired, timer.Due)
	slot := timer.Slot
	switch {
	case o.Phase(slot) == operator.Merged:
		o.release(slot)
	case o.due(slot) > timer.Due:
		o.schedule(slot)
	case o.Parking != nil && o.Parking.Park(o.encodedKey(slot), timer):
		// The timer comes back through Unpark.
	case o.Phase(slot) == operator.Erased:
		o.expiredSessions.unusedKeys = append(o.expiredSessions.unusedKeys, o.nodes.At(slot).key)
		o.release(slot)
	default:
		o.closeOrExpire(slot, out)
	}
}

// Unpark implements operator.Parker. A slot is not freed while its one timer is parked.
func (o *plain) Unpark(timer slab.Timer) {
	o.timers.near.Push(timer)
	o.timers.next = min(o.timers.next, timer.Due)
}

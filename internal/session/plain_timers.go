package session

import (
	"math"
	"math/bits"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// timers holds one timer for each slot in use. An event that extends a session does
// not touch the session's timer. A timer that fires too early is set again.
//
// Timers wait in coarse buckets, as linked lists through their nodes. Only the
// timers of the bucket that the watermark has reached are put in exact order.
type timers struct {
	next int64 // no timer is due before this time

	bucketWidth int64             // in microseconds, a power of two
	buckets     map[int64]*bucket // by start
	spares      []*bucket         // empty buckets to reuse
	starts      slab.Heap         // the keys of buckets

	nearEnd int64 // the timers due before this time are in near, and the others are in buckets
	near    slab.Heap
}

// bucket holds the heads of several lists, so that walking them waits for several nodes at once.
type bucket [8]uint32

// newTimers takes the order of the slots whose timers are due together.
func newTimers(gap int64, before func(a, b uint32) bool) timers {
	const bucketsPerGap = 2048
	return timers{
		next:        math.MaxInt64,
		bucketWidth: 1 << bits.Len64(uint64(gap/bucketsPerGap)),
		buckets:     map[int64]*bucket{},
		nearEnd:     math.MinInt64,
		near:        slab.Heap{TieBreak: before},
	}
}

// earliest computes the value for next.
func (t *timers) earliest() int64 {
	if len(t.near.Items) > 0 {
		return t.near.Earliest()
	}
	return t.starts.Earliest()
}

// addBucket adds an empty bucket.
func (t *timers) addBucket(start int64) *bucket {
	var added *bucket
	if last := len(t.spares) - 1; last >= 0 {
		added = t.spares[last]
		t.spares = t.spares[:last]
	} else {
		added = new(bucket)
	}
	t.buckets[start] = added
	t.starts.Push(slab.Timer{Due: start})
	t.next = min(t.next, start)
	return added
}

func (o *plain) keyBefore(a, b uint32) bool { return o.encodedKey(a) < o.encodedKey(b) }

func (o *plain) timerDue() bool { return o.timers.next <= o.Watermark() }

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

	start := due &^ (t.bucketWidth - 1)
	b := t.buckets[start]
	if b == nil {
		b = t.addBucket(start)
	}
	head := &b[slot%uint32(len(b))]
	o.nodes.At(slot).link = *head
	*head = slot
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
			o.openNextBucket()
		} else {
			o.onTimer(t.near.Pop(), out)
		}
		t.next = t.earliest()
	}
	return true
}

// openNextBucket moves the timers of the earliest bucket to near. The timer of a
// session that has been extended meanwhile may go to a later bucket instead.
func (o *plain) openNextBucket() {
	t := &o.timers
	start := t.starts.Pop().Due
	b := t.buckets[start]
	delete(t.buckets, start)
	t.nearEnd = start + t.bucketWidth

	for *b != (bucket{}) {
		for i, slot := range b {
			if slot != 0 {
				b[i] = o.nodes.At(slot).link
				slab.PrefetchBoth(o.nodes.At(b[i]))
				o.schedule(slot)
			}
		}
	}
	t.spares = append(t.spares, b)

	// Hashing reads the keys, so the keys are prefetched in a pass of their own.
	for _, timer := range t.near.Items {
		o.Keys.Prefetch(o.nodes.At(timer.Slot).key)
		o.Accumulators.Prefetch(timer.Slot)
	}
	for _, timer := range t.near.Items {
		o.Index.Prefetch(slab.Hash(o.encodedKey(timer.Slot)))
	}
}

func (o *plain) onTimer(timer slab.Timer, out *operator.Output) {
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

package session

import (
	"math"
	"math/bits"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// timers holds one timer for each slot in use. An event that extends a session
// does not touch its timer; one that fires too early is set again.
//
// Timers wait in coarse buckets, as lists through their nodes. Only those of
// the bucket that the watermark has reached are put in exact order.
type timers struct {
	next int64 // nothing is due before this

	width   int64             // of a bucket, a power of two
	buckets map[int64]*bucket // by their first instant
	spares  []*bucket
	starts  slab.Heap // the keys of buckets
	reached int64     // timers before this are in near; the others are in buckets
	near    slab.Heap
}

// bucket has several lists, so that walking them waits for several nodes at once.
type bucket [8]uint32

func newTimers(gap int64, before func(a, b uint32) bool) timers {
	const bucketsPerGap = 2048
	return timers{
		next: math.MaxInt64, reached: math.MinInt64, width: 1 << bits.Len64(uint64(gap/bucketsPerGap)),
		buckets: map[int64]*bucket{}, near: slab.Heap{TieBreak: before},
	}
}

func (o *plain) keyOrder(a, b uint32) bool { return o.identity(a) < o.identity(b) }

// due returns the watermark at which a session closes or, if it has, expires.
func (o *plain) due(slot uint32) int64 {
	end := o.nodes.At(slot).end
	if o.Lateness > 0 && *o.Phases.At(slot) == operator.Closed {
		return o.Expires(end)
	}
	return end
}

func (o *plain) schedule(slot uint32) {
	t := &o.timers
	due := o.due(slot)
	if due < t.reached {
		t.near.Push(slab.Timer{Due: due, Slot: slot})
		t.next = min(t.next, due)
		return
	}
	start := due &^ (t.width - 1)
	b := t.buckets[start]
	if b == nil {
		if last := len(t.spares) - 1; last >= 0 {
			b = t.spares[last]
			t.spares = t.spares[:last]
		} else {
			b = new(bucket)
		}
		t.buckets[start] = b
		t.starts.Push(slab.Timer{Due: start})
		t.next = min(t.next, start)
	}
	first := &b[slot%uint32(len(b))]
	o.nodes.At(slot).link, *first = *first, slot
}

// fire acts on the timers that W has reached. It reports false if it stopped
// at out.Limit with some left.
func (o *plain) fire(out *operator.Output) bool {
	for t := &o.timers; o.timerDue(); t.next = t.earliest() {
		switch {
		case out.Full():
			return false
		case len(t.near.Items) == 0:
			o.openBucket()
		default:
			o.ring(t.near.Pop(), out)
		}
	}
	return true
}

func (t *timers) earliest() int64 {
	if len(t.near.Items) > 0 {
		return t.near.Earliest()
	}
	return t.starts.Earliest()
}

func (o *plain) openBucket() {
	t := &o.timers
	start := t.starts.Pop().Due
	b := t.buckets[start]
	delete(t.buckets, start)
	t.reached = start + t.width
	for *b != (bucket{}) {
		for i, slot := range b {
			if slot != 0 {
				b[i] = o.nodes.At(slot).link
				slab.Prefetch(o.nodes.At(b[i]))
				o.schedule(slot)
			}
		}
	}
	t.spares = append(t.spares, b)
	for _, soon := range t.near.Items {
		o.Keys.Prefetch(o.nodes.At(soon.Slot).key)
		o.Sums.Prefetch(soon.Slot)
	}
	for _, soon := range t.near.Items {
		o.Index.Prefetch(slab.Hash(o.identity(soon.Slot)))
	}
}

func (o *plain) ring(fired slab.Timer, out *operator.Output) {
	switch slot := fired.Slot; {
	case *o.Phases.At(slot) == operator.Merged:
		o.SetPhase(slot, operator.Free)
		o.release(slot)
	case o.due(slot) > fired.Due:
		o.schedule(slot)
	default:
		o.advance(slot, out)
	}
}

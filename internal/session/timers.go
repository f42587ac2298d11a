package session

import (
	"math"
	"math/bits"

	"github.com/sessionizer/sessionizer/internal/slab"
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
	spare   *bucket
	starts  heap  // the keys of buckets
	reached int64 // timers before this are in near; the others are in buckets
	near    heap
}

// bucket has several lists, so that walking them waits for several nodes at once.
type bucket [8]uint32

func newTimers(gap int64, before func(a, b uint32) bool) timers {
	const bucketsPerGap = 2048
	return timers{
		next: math.MaxInt64, reached: math.MinInt64, width: 1 << bits.Len64(uint64(gap/bucketsPerGap)),
		buckets: map[int64]*bucket{}, near: heap{tieBreak: before},
	}
}

func (o *Operator) keyOrder(a, b uint32) bool { return o.identity(a) < o.identity(b) }

func (o *Operator) schedule(slot uint32) {
	t, due := &o.timers, o.nodes.At(slot).end
	if due < t.reached {
		t.near.push(timer{due, slot})
		t.next = min(t.next, due)
		return
	}
	start := due &^ (t.width - 1)
	b := t.buckets[start]
	if b == nil {
		if b, t.spare = t.spare, nil; b == nil {
			b = new(bucket)
		}
		t.buckets[start] = b
		t.starts.push(timer{due: start})
		t.next = min(t.next, start)
	}
	first := &b[slot%uint32(len(b))]
	o.nodes.At(slot).link, *first = *first, slot
}

// fire acts on the timers that W has reached. It reports false if it stopped
// at out.Limit with some left.
func (o *Operator) fire(out *Output) bool {
	for t := &o.timers; o.Backlog(); t.next = t.earliest() {
		switch {
		case out.weight >= out.Limit:
			return false
		case len(t.near.items) == 0:
			o.openBucket()
		default:
			o.ring(t.near.pop(), out)
		}
	}
	return true
}

func (t *timers) earliest() int64 {
	switch {
	case len(t.near.items) > 0:
		return t.near.items[0].due
	case len(t.starts.items) > 0:
		return t.starts.items[0].due
	}
	return math.MaxInt64
}

func (o *Operator) openBucket() {
	t := &o.timers
	start := t.starts.pop().due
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
	t.spare = b
	for _, soon := range t.near.items {
		o.keys.Prefetch(o.nodes.At(soon.slot).key)
		o.sums.Prefetch(soon.slot)
	}
	for _, soon := range t.near.items {
		o.index.prefetch(hash(o.identity(soon.slot)))
	}
}

func (o *Operator) ring(fired timer, out *Output) {
	switch slot := fired.slot; {
	case *o.phases.At(slot) == merged:
		*o.phases.At(slot) = free
		o.release(slot)
	case o.nodes.At(slot).end > fired.due:
		o.schedule(slot)
	default:
		o.close(slot, out)
	}
}

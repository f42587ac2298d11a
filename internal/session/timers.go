package session

import (
	"math"
	"math/bits"
)

// timers holds one timer for each slot in use. An event that extends a session
// does not touch its timer; one that fires too early is set again.
//
// Timers wait in coarse buckets, as lists through their nodes. Only those of
// the bucket that the watermark has reached are put in exact order.
type timers struct {
	next int64 // nothing is due before this

	width   int64            // of a bucket, a power of two
	buckets map[int64]uint32 // from a bucket's first instant to its list
	starts  heap             // the keys of buckets
	reached int64            // timers before this are in near; the others are in buckets
	near    heap
}

func newTimers(gap int64, before func(a, b uint32) bool) timers {
	const bucketsPerGap = 2048
	return timers{
		next: math.MaxInt64, reached: math.MinInt64, width: 1 << bits.Len64(uint64(gap/bucketsPerGap)),
		buckets: map[int64]uint32{}, near: heap{tieBreak: before},
	}
}

// due returns when a slot next needs attention.
func (o *Operator) due(slot uint32) int64 {
	if *o.phases.At(slot) == expired {
		return o.nodes.At(slot).end + o.gap
	}
	return o.nodes.At(slot).end
}

func (o *Operator) keyOrder(a, b uint32) bool { return o.identity(a) < o.identity(b) }

func (o *Operator) schedule(slot uint32) {
	t, due := &o.timers, o.due(slot)
	if due < t.reached {
		t.near.push(timer{due, slot})
		t.next = min(t.next, due)
		return
	}
	start := due &^ (t.width - 1)
	first, exists := t.buckets[start]
	if !exists {
		t.starts.push(timer{due: start})
		t.next = min(t.next, start)
	}
	o.nodes.At(slot).link, t.buckets[start] = first, slot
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
	slot := t.buckets[start]
	delete(t.buckets, start)
	t.reached = start + t.width
	for slot != 0 {
		following := o.nodes.At(slot).link
		o.schedule(slot)
		slot = following
	}
}

// resultOverhead is about what a result takes besides its key and aggregates.
const resultOverhead = 160

func (o *Operator) ring(fired timer, out *Output) {
	slot := fired.slot
	switch state := o.phases.At(slot); {
	case *state == merged:
		*state = free
		out.retired = append(out.retired, slot)
	case o.due(slot) > fired.due:
		o.schedule(slot)
	case *state == open:
		out.closed = append(out.closed, slot)
		out.weight += resultOverhead + len(o.identity(slot)) + o.sums.Size(slot)
		*state = expired
		o.open--
		o.touch(slot)
		o.schedule(slot)
	default:
		o.forget(slot, out)
		out.weight++
		*state = free
		out.retired = append(out.retired, slot)
		o.touch(slot)
	}
}

// forget removes an expired session, and its key if that was the last.
func (o *Operator) forget(slot uint32, out *Output) {
	identity := o.identity(slot)
	at := o.probe(hash(identity), identity)
	if root := o.remove(o.index.entries[at].root, slot); root != 0 {
		o.index.entries[at].root = root
		return
	}
	o.index.delete(at)
	out.dropped = append(out.dropped, o.nodes.At(slot).key)
}

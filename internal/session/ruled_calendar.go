package session

import (
	"math"
	"math/bits"

	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// timerID names the timer of a session or of a key: twice the slot, plus 1 for a key.
type timerID uint32

func sessionTimer(slot uint32) timerID { return timerID(2 * slot) }

func keyTimer(slot uint32) timerID { return timerID(2*slot + 1) }

func (id timerID) slot() uint32 { return uint32(id) / 2 }

func (id timerID) isOfKey() bool { return id%2 == 1 }

// calendar holds timers that can be brought forward and cancelled. They wait in coarse buckets,
// and only those of the bucket that the watermark has reached are put in exact order.
//
// A timer that leaves a bucket early leaves its entry behind. The owner knows when each timer
// is due, and so tells such entries apart when it opens the bucket.
type calendar struct {
	next int64 // no timer is due before this time

	bucketWidth int64                   // in microseconds, a power of two
	buckets     map[int64]*[]slab.Timer // by start
	starts      slab.Heap               // the keys of buckets
	entries     int                     // in all buckets

	nearEnd int64 // the timers due before this time are in near, and the others are in buckets
	near    slab.Heap
}

func (o *ruled) newCalendar() calendar {
	const bucketsPerGap = 4096
	gap := o.rules.window.Reach().Microseconds()
	return calendar{
		next:        math.MaxInt64,
		bucketWidth: 1 << bits.Len64(uint64(gap/bucketsPerGap)),
		buckets:     map[int64]*[]slab.Timer{},
		nearEnd:     math.MinInt64,
		near: slab.Heap{
			TieBreak:  func(a, b uint32) bool { return o.timerBefore(timerID(a), timerID(b)) },
			Positions: new(slab.Array[uint32]),
		},
	}
}

func (c *calendar) bytes() int {
	const bucketBytes = 64 // with its entry in the map
	entryBytes := c.entries * slab.SizeOf[slab.Timer]() * 3 / 2
	return len(c.buckets)*bucketBytes + entryBytes + c.starts.Bytes() + c.near.Bytes()
}

// set sets a timer, unless the timer is due in time already. current is the owner's record of when that is.
func (c *calendar) set(id timerID, due int64, current *int64) {
	if due >= *current {
		return
	}
	c.cancel(id, current)
	*current = due
	timer := slab.Timer{Due: due, Slot: uint32(id)}
	if due < c.nearEnd {
		c.near.Positions.Grow(uint32(id) + 1)
		c.near.Push(timer)
		c.next = min(c.next, due)
		return
	}

	start := due &^ (c.bucketWidth - 1)
	bucket := c.buckets[start]
	if bucket == nil {
		bucket = c.addBucket(start)
	}
	*bucket = append(*bucket, timer)
	c.entries++
}

func (c *calendar) addBucket(start int64) *[]slab.Timer {
	bucket := new([]slab.Timer)
	c.buckets[start] = bucket
	c.starts.Push(slab.Timer{Due: start})
	c.next = min(c.next, start)
	return bucket
}

// cancel removes a timer, if it is set.
func (c *calendar) cancel(id timerID, current *int64) {
	if *current < c.nearEnd && c.near.Positions.Covers(uint32(id)) {
		c.near.Cancel(uint32(id))
	}
	*current = noTimer
}

// openBucket removes the earliest bucket, and returns its entries. near must be empty. The owner
// sets those entries again that are still timers.
func (c *calendar) openBucket() []slab.Timer {
	start := c.starts.Pop().Due
	entries := *c.buckets[start]
	delete(c.buckets, start)
	c.entries -= len(entries)
	c.nearEnd = start + c.bucketWidth
	return entries
}

// findNext raises next as far as it can go.
func (c *calendar) findNext() { c.next = min(c.near.Earliest(), c.starts.Earliest()) }

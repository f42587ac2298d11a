package session

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// The operator mostly waits for memory. The index leads to a key, the key to its text, its session and its
// block, and the block to its events. Each step is prefetched well before the next step needs it.

// maxPrefetchedTimers bounds a pass, since more would push the first timers' data out of the cache.
const maxPrefetchedTimers = 2048

// prefetchAfter prefetches for the rows that follow in.Rows[i]. To cover a batch's first rows, start at -4*Stride.
func (o *ruled) prefetchAfter(i int, out *operator.Output) {
	coming := func(row int) *uint32 { return &o.comingKeys[uint(row)%uint(len(o.comingKeys))] }

	if row := i + 4*slab.Stride; row < len(out.Hashes) {
		o.Index.Prefetch(out.Hashes[row])
	}
	if row := i + 3*slab.Stride; row >= 0 && row < len(out.Hashes) {
		*coming(row) = o.Index.Guess(out.Hashes[row])
		slab.PrefetchBoth(o.keys.At(*coming(row)))
	}

	key := o.keys.At(*coming(i + 2*slab.Stride))
	o.Keys.Prefetch(key.stored)
	slab.PrefetchBoth(o.sessions.At(key.sessions))
	if key.events.root != 0 {
		slab.PrefetchBoth(o.events.blocks.At(key.events.root))
	}

	key = o.keys.At(*coming(i + slab.Stride))
	o.Keys.Prefetch(o.sessions.At(key.sessions).splitValues)
	if records := o.events.blocks.At(key.events.root).records; len(records) < cap(records) {
		slab.Prefetch(&records[:cap(records)][len(records)])
	}
}

// prefetchOwners prefetches the sessions and the keys that some timers belong to.
func (o *ruled) prefetchOwners(timers []slab.Timer) {
	for _, timer := range timers[:min(len(timers), maxPrefetchedTimers)] {
		if id := timerID(timer.Slot); id.isOfKey() {
			slab.PrefetchBoth(o.keys.At(id.slot()))
		} else {
			slab.PrefetchBoth(o.sessions.At(id.slot()))
		}
	}
}

// prefetchNear prefetches for the timers of a bucket that has just been opened, in one pass for each step.
func (o *ruled) prefetchNear() {
	timers := o.timers.near.Items
	timers = timers[:min(len(timers), maxPrefetchedTimers)]

	for _, timer := range timers {
		if id := timerID(timer.Slot); !id.isOfKey() {
			slab.PrefetchBoth(o.keyOfTimer(id))
			o.Accumulators.Prefetch(id.slot())
		}
	}
	for _, timer := range timers {
		key := o.keyOfTimer(timerID(timer.Slot))
		o.Keys.Prefetch(key.stored)
		slab.PrefetchBoth(o.sessions.At(key.sessions))
		slab.PrefetchBoth(o.events.blocks.At(key.events.root))
	}
	for _, timer := range timers {
		o.prefetchForKey(timerID(timer.Slot))
	}
}

// prefetchForKey prefetches what freeing a session or a key, or folding events, will read.
func (o *ruled) prefetchForKey(id timerID) {
	const lineBytes, maxBytes = 64, 512
	key := o.keyOfTimer(id)
	if key.sessions == 0 {
		o.Index.Prefetch(slab.Hash(o.encodedKey(id.slot())))
		return
	}
	if !id.isOfKey() {
		o.Keys.Prefetch(o.sessions.At(id.slot()).splitValues)
	}
	if key.foldedSlot != 0 {
		o.Accumulators.Prefetch(key.foldedSlot)
	}
	if id.isOfKey() || key.sessionCount > 1 {
		records := o.events.blocks.At(key.events.root).records
		for offset := 0; offset < min(len(records), maxBytes); offset += lineBytes {
			slab.Prefetch(&records[offset])
		}
	}
}

func (o *ruled) keyOfTimer(id timerID) *ruledKey {
	if id.isOfKey() {
		return o.keys.At(id.slot())
	}
	return o.keyOf(o.sessions.At(id.slot()))
}

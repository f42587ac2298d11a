package window

import (
	"cmp"

	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// prefetchSeries prefetches a series, with the bins that it has room for.
func (o *sliding) prefetchSeries(id uint32) {
	s := o.series.At(id)
	slab.Prefetch(s)
	slab.Prefetch(&s.binRoom)
	if o.keepsPartials {
		slab.Prefetch(&s.partial)
	}
}

// prefetchFromSeries reads a series, and prefetches its key, and any bins that have outgrown it.
func (o *sliding) prefetchFromSeries(s *series) {
	o.Keys.Prefetch(s.key)
	if cap(s.bins) > ownBins && len(s.bins) > 0 {
		slab.Prefetch(&s.bins[0])
		slab.Prefetch(&s.bins[len(s.bins)-1])
	}
}

// prefetchTimers prefetches for the timers that fire soon: first a timer's series,
// then the series' key, then the bins' accumulators and any entry that leaves the Index.
func (o *sliding) prefetchTimers() {
	o.prefetchSeries(o.timers.peek(3 * slab.Stride))
	o.prefetchFromSeries(o.series.At(o.timers.peek(2 * slab.Stride)))

	s := o.series.At(o.timers.peek(slab.Stride))
	for _, bin := range s.bins[:min(len(s.bins), manySlides)] {
		o.Accumulators.Prefetch(cmp.Or(bin.suffix, bin.slot))
	}
	if o.keepsPartials {
		o.Accumulators.Prefetch(s.partial.prefix)
	}
	if len(s.bins) == 1 && s.bins[0].start == s.nextWindow { // the series ends with its next window
		o.Index.Prefetch(slab.Hash(o.Layout.EncodedKey(o.Keys.Get(s.key))))
	}
}

// prefetchOwners prefetches what the entries of some slots need besides the slots.
func (o *sliding) prefetchOwners(slots []uint32) {
	for _, slot := range slots {
		owner := o.owners.At(slot)
		slab.Prefetch(o.series.At(owner.seriesID))
		o.Keys.Prefetch(owner.key)
	}
}

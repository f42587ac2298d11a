package window

import (
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Merging every bin of every window would cost width ÷ slide merges for each result.
// So time is cut into blocks of about one width, and each window spans one cut. Its
// result is a suffix and a prefix. The suffix of its first bin is the merge of the
// bins from there up to the cut. The prefix is the merge of the bins from the cut up
// to the window's end. A block's suffixes are computed once, and the prefix grows
// from one window to the next.
//
// These partial merges are not in checkpoints. The cuts depend only on time, so
// computing the merges again gives the same floats.

// manySlides is the least width ÷ slide for which partial merges pay. They are not
// kept for aggregates that collect, because each suffix would copy the values.
const manySlides = 8

// mergedSlot receives a window's result. It is the slot that stands for no window.
const mergedSlot = 0

// partialMerges says which partial merges a series has.
type partialMerges struct {
	end    int64  // the prefix has the bins that start in [cut, end)
	cut    int64  // the bins that start before the cut have their suffixes
	prefix uint32 // the slot of the prefix, or 0 while the prefix is empty
}

var noPartials = partialMerges{cut: operator.NoWatermark, end: operator.NoWatermark}

// mergeWindow merges the bins of a window into mergedSlot. The window must hold a
// bin. Calls with inOrder must have ascending starts, and may use partial merges.
func (o *sliding) mergeWindow(s *series, start int64, inOrder bool) {
	first, _ := s.bins.search(start)
	end := o.grid.EndOf(start)
	if !o.keepsPartials || !inOrder {
		o.mergeBins(mergedSlot, s.bins[first:], end)
		return
	}
	cut := windowspec.Floor(start+o.block-1, o.block)
	if cut > end { // a calendar has made the window shorter than a block
		o.mergeBins(mergedSlot, s.bins[first:], end)
		return
	}

	partial := &s.partial
	if cut != partial.cut {
		o.forgetPartials(s)
		partial.end = cut
		partial.cut = cut
		afterCut, _ := s.bins.search(cut)
		o.computeSuffixes(s.bins[first:afterCut])
	}

	if next, _ := s.bins.search(partial.end); next < len(s.bins) && s.bins[next].start < end {
		if partial.prefix == 0 {
			partial.prefix = o.Allocate()
		}
		o.mergeBins(partial.prefix, s.bins[next:], end)
	}
	partial.end = end

	if s.bins[first].start < partial.cut {
		o.Accumulators.Include(mergedSlot, s.bins[first].suffix)
	}
	if partial.prefix != 0 {
		o.Accumulators.Include(mergedSlot, partial.prefix)
	}
}

// mergeBins merges the bins that start before end into a slot.
func (o *sliding) mergeBins(into uint32, bins timeline, end int64) {
	for i := 0; i < len(bins) && bins[i].start < end; i++ {
		o.Accumulators.Include(into, bins[i].slot)
	}
}

func (o *sliding) computeSuffixes(bins timeline) {
	for i := len(bins) - 1; i >= 0; i-- {
		o.dropSuffix(&bins[i])
		bins[i].suffix = o.Allocate()
		o.Accumulators.Include(bins[i].suffix, bins[i].slot)
		if i+1 < len(bins) {
			o.Accumulators.Include(bins[i].suffix, bins[i+1].suffix)
		}
	}
}

func (o *sliding) dropSuffix(bin *timedSlot) {
	if bin.suffix != 0 {
		o.Release(bin.suffix)
		bin.suffix = 0
	}
}

// forgetPartials makes the next window compute its partial merges afresh. The
// suffixes stay until they are replaced, or their bins expire.
func (o *sliding) forgetPartials(s *series) {
	if !o.keepsPartials {
		return
	}
	if s.partial.prefix != 0 {
		o.Release(s.partial.prefix)
	}
	s.partial = noPartials
}

package window

import (
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Merging every bin of every window would cost width ÷ slide for each result. So
// time is cut into blocks of about one width, and each window spans one cut. Its
// result is the tail of its first bin, which is the merge of the bins from there
// to the cut, and the head, which is the merge of those from the cut to its end.
// A block's tails are computed once, and its head grows from window to window.
//
// These partial merges are not in checkpoints. The cuts depend only on time, so
// computing them again gives the same floats.

// manySlides is the least width ÷ slide for which partial merges pay. They are not
// kept for aggregates that collect, since each tail would copy the values.
const manySlides = 8

// mergedSlot takes a window's result. It is the slot that stands for no window.
const mergedSlot = 0

// partial says which partial merges a series has.
type partial struct {
	end  int64  // the head has the bins from the cut up to this
	cut  int64  // the bins before this have their tails
	head uint32 // its slot, or 0 while it is empty
}

var noPartial = partial{cut: operator.NoWatermark, end: operator.NoWatermark}

// merge fills mergedSlot. inTurn means that each such call has a later window.
func (o *sliding) merge(s *series, start int64, inTurn bool) {
	first, _ := s.bins.from(start)
	end := start + o.width
	if !o.reuses || !inTurn {
		o.include(mergedSlot, s.bins[first:], end)
		return
	}
	p := &s.partial
	block := windowspec.Floor(o.width, o.slide)
	if cut := windowspec.Floor(start+block-1, block); cut != p.cut {
		o.forgetPartial(s)
		p.end = cut
		p.cut = cut
		beyond, _ := s.bins.from(cut)
		o.computeTails(s.bins[first:beyond])
	}
	if added, _ := s.bins.from(p.end); added < len(s.bins) && s.bins[added].start < end {
		if p.head == 0 {
			p.head = o.Allocate()
		}
		o.include(p.head, s.bins[added:], end)
	}
	p.end = end
	if s.bins[first].start < p.cut {
		o.Sums.Include(mergedSlot, s.bins[first].tail)
	}
	if p.head != 0 {
		o.Sums.Include(mergedSlot, p.head)
	}
}

// include merges the bins that start before an end into a slot.
func (o *sliding) include(into uint32, bins marks, end int64) {
	for i := 0; i < len(bins) && bins[i].start < end; i++ {
		o.Sums.Include(into, bins[i].slot)
	}
}

func (o *sliding) computeTails(bins marks) {
	for i := len(bins) - 1; i >= 0; i-- {
		o.dropTail(&bins[i])
		bins[i].tail = o.Allocate()
		o.Sums.Include(bins[i].tail, bins[i].slot)
		if i+1 < len(bins) {
			o.Sums.Include(bins[i].tail, bins[i+1].tail)
		}
	}
}

func (o *sliding) dropTail(bin *mark) {
	if bin.tail != 0 {
		o.Release(bin.tail)
		bin.tail = 0
	}
}

// forgetPartial leaves the tails, which are replaced or go with their bins.
func (o *sliding) forgetPartial(s *series) {
	if s.partial.head != 0 {
		o.Release(s.partial.head)
	}
	s.partial = noPartial
}

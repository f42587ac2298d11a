package windowfn

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// twoStacks is the slider for aggregates of a fixed size, which merge but cannot
// subtract. The frame has a cut. Each row before the cut has a suffix, which is the
// aggregate from that row up to the cut. The prefix is the aggregate of the rows
// from the cut on. When the frame's start reaches the cut, the cut moves to the
// frame's end. So a row is accumulated twice at most.
//
// The cut is in checkpoints, so a restore changes no float.
type twoStacks struct {
	cut       int
	suffixes  []uint32 // accumulators, from the cut backward
	prefix    uint32   // an accumulator, or 0 before the first slide
	prefixEnd int      // the prefix has the rows [cut, prefixEnd)
}

func (s *twoStacks) slide(f *function, rows *sortedRows, frame *frameState) value.Marked {
	if frame.from >= frame.cut {
		frame.cut = frame.to
	}
	if s.cut != frame.cut {
		s.rebuild(f, rows, frame)
	}

	s.keepSuffixes(f, frame.cut-frame.from)
	f.accumulate(s.prefix, rows, s.prefixEnd, frame.to)
	s.prefixEnd = frame.to

	f.accumulators.Clear(resultSlot)
	f.accumulators.Include(resultSlot, s.suffixes[len(s.suffixes)-1])
	f.accumulators.Include(resultSlot, s.prefix)
	return f.accumulators.Result(resultSlot)
}

// rebuild computes the suffixes for the frame's cut, and empties the prefix.
func (s *twoStacks) rebuild(f *function, rows *sortedRows, frame *frameState) {
	s.release(f)
	s.cut = frame.cut
	s.prefix = f.allocateAccumulator()
	s.prefixEnd = frame.cut

	for row := frame.cut - 1; row >= frame.from; row-- {
		suffix := f.allocateAccumulator()
		f.accumulate(suffix, rows, row, row+1)
		if len(s.suffixes) > 0 {
			f.accumulators.Include(suffix, s.suffixes[len(s.suffixes)-1])
		}
		s.suffixes = append(s.suffixes, suffix)
	}
}

// keepSuffixes frees all but the given number of suffixes, which are the nearest to the cut.
func (s *twoStacks) keepSuffixes(f *function, count int) {
	for _, suffix := range s.suffixes[count:] {
		f.freeAccumulator(suffix)
	}
	s.suffixes = s.suffixes[:count]
}

func (s *twoStacks) release(f *function) {
	s.keepSuffixes(f, 0)
	if s.prefix != 0 {
		f.freeAccumulator(s.prefix)
	}
}

func (s *twoStacks) heapBytes() int { return slab.SizeOf[twoStacks]() + slab.SliceBytes(s.suffixes) }

// allocateAccumulator returns an empty accumulator.
func (f *function) allocateAccumulator() uint32 {
	accumulator := f.pool.Take()
	f.accumulators.Grow(accumulator + 1)
	return accumulator
}

func (f *function) freeAccumulator(accumulator uint32) {
	f.accumulators.Clear(accumulator)
	f.pool.Recycle(accumulator)
}

package windowfn

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// resultSlot is the accumulator in which a frame's result is put together.
const resultSlot = 0

// allocate returns an empty accumulator.
func (f *function) allocate() uint32 {
	slot := f.pool.Take()
	f.sums.Grow(slot + 1)
	return slot
}

func (f *function) release(slot uint32) {
	f.sums.Clear(slot)
	f.pool.Give(slot)
}

// stacks is the slider for aggregates of a fixed size, which merge but cannot
// subtract. The frame has a cut. Each row before it has a tail, the aggregate from
// there to the cut, and the head has the rows after it. When the frame's start
// reaches the cut, that moves to the frame's end. So a row is added twice at most.
//
// The cut is in checkpoints, so a restore changes no float.
type stacks struct {
	cut     int
	tails   []uint32 // from the cut backward
	head    uint32
	headEnd int
}

func (s *stacks) slide(f *function, v *view, c *cursor) value.Marked {
	if c.from >= c.cut {
		c.cut = c.to
	}
	if s.cut != c.cut {
		s.empty(f)
		s.cut, s.head, s.headEnd = c.cut, f.allocate(), c.cut
		for place := c.cut - 1; place >= c.from; place-- {
			tail := f.allocate()
			f.add(tail, v, place, place+1)
			if len(s.tails) > 0 {
				f.sums.Include(tail, s.tails[len(s.tails)-1])
			}
			s.tails = append(s.tails, tail)
		}
	}
	s.keepTails(f, c.cut-c.from)
	f.add(s.head, v, s.headEnd, c.to)
	s.headEnd = c.to
	f.sums.Clear(resultSlot)
	f.sums.Include(resultSlot, s.tails[len(s.tails)-1])
	f.sums.Include(resultSlot, s.head)
	return f.sums.Result(resultSlot)
}

func (s *stacks) keepTails(f *function, count int) {
	for _, tail := range s.tails[count:] {
		f.release(tail)
	}
	s.tails = s.tails[:count]
}

func (s *stacks) empty(f *function) {
	s.keepTails(f, 0)
	if s.head != 0 {
		f.release(s.head)
	}
}

func (s *stacks) heap() int { return slab.SizeOf[stacks]() + slab.SliceBytes(s.tails) }

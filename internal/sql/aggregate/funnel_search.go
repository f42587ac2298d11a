package aggregate

import (
	"math"
	"math/bits"
	"sort"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Funnel is the name of the aggregate whose arguments FunnelArguments makes.
const Funnel = "funnel"

// FunnelArguments returns the arguments of a funnel: the steps that an event meets, the number of steps and, unless
// within is zero, the longest time that a chain may take. There must be from 2 to expr.MaxSteps conditions.
func FunnelArguments(conditions []*expr.Expr, within time.Duration) ([]*expr.Expr, error) {
	steps, err := expr.Call(expr.Steps, conditions...)
	args := []*expr.Expr{steps, expr.Constant(value.Int(int64(len(conditions))))}
	if within != 0 {
		args = append(args, expr.Constant(value.Interval(within.Microseconds())))
	}
	return args, err
}

func funnelType(Spec) *format.Type {
	return format.ObjectOf(
		format.Member{Name: "level", Type: format.TypeOf(value.KindInt)},
		format.Member{Name: "times", Type: format.ArrayOf(format.TypeOf(value.KindTime))},
	)
}

// funnelResult builds the result for the times of a chain in scratch.
func funnelResult(times []int64, scratch *[]byte) value.Value {
	text := append((*scratch)[:0], `{"level":`...)
	text = value.Int(int64(len(times))).AppendText(text)
	text = append(text, `,"times":[`...)
	for i, t := range times {
		if i > 0 {
			text = append(text, ',')
		}
		text = value.Value{Kind: value.KindTime, Bits: t}.AppendJSON(text)
	}
	*scratch = append(text, "]}"...)
	return value.JSON(value.Borrow(*scratch))
}

// stepSet has bit i for step i. Steps count from 0, so step i takes a chain from level i to level i+1.
type stepSet uint32

func stepsBelow(step int) stepSet { return 1<<step - 1 }

func (s stepSet) has(step int) bool { return s>>step&1 != 0 }

// descending yields the steps from the last to the first. In that order an event cannot follow itself in a chain.
func (s stepSet) descending(yield func(step int) bool) {
	for s != 0 {
		step := bits.Len32(uint32(s)) - 1
		s &^= 1 << step
		if !yield(step) {
			return
		}
	}
}

// stepEvent is an event that meets some steps.
type stepEvent struct {
	order
	steps stepSet
}

func compareStepEvents(a, b stepEvent) int { return a.compare(b.order) }

// funnelRules is what a call of funnel says about its chains.
type funnelRules struct {
	steps   int
	within  uint64 // in microseconds, and inclusive; or anyTime
	perStep int32  // the most events that count for one step
}

const anyTime = math.MaxUint64

// newFunnelRules gives a Migration's skipper, whose constants are NULL, as many steps as any stored funnel can have.
func newFunnelRules(s Spec) funnelRules {
	rules := funnelRules{steps: expr.MaxSteps, within: anyTime}
	if steps, _ := s.Args[1].Value(); !steps.IsNull() {
		rules.steps = int(steps.Bits)
	}
	if len(s.Args) > 2 {
		within, _ := s.Args[2].Value()
		rules.within = uint64(within.Bits)
	}
	rules.perStep = int32(s.Cap.Values / rules.steps)
	return rules
}

// spans reports whether a chain may run from one time to another, which must not be earlier.
func (f *funnelRules) spans(start, end int64) bool { return uint64(end-start) <= f.within }

// chainSearch is the state of a pass over events in their order. The pass finds the longest chain, and drops what the
// result cannot need, whichever events come later and wherever they fall.
//
// More events can only move the earliest chain of each length earlier. So nothing after a whole chain is needed, and
// with no time limit neither is any event for a step that a chain has passed. Of the rest, each step keeps its first
// perStep events. Both rules cut off the end of a step's events. The result is therefore the longest of the earliest
// chains that lies among each step's first perStep events, whenever the passes were made.
type chainSearch struct {
	level int // the length of the longest chain
	end   int // the index of the first event at which a chain has that length
	// overflowed has the steps that have had more than perStep events.
	overflowed stepSet
	// starts has, for each step below level, the latest time at which a chain through that step starts.
	starts [expr.MaxSteps]int64
	counts [expr.MaxSteps]int32 // the kept events of each step
}

// take appends an event to the kept events, with the steps that it is needed for, if there are any. The search must
// have taken exactly the kept events, and the event must not be before them.
func (f *funnelRules) take(s *chainSearch, kept []stepEvent, e stepEvent) []stepEvent {
	if f.within == anyTime || s.level == f.steps {
		e.steps &^= stepsBelow(s.level)
	}
	for step := range e.steps.descending {
		if s.counts[step] == f.perStep {
			s.overflowed |= 1 << step
			e.steps &^= 1 << step
			continue
		}
		s.counts[step]++

		switch {
		case step == 0:
			s.starts[0] = e.time
		case step <= s.level && f.spans(s.starts[step-1], e.time):
			s.starts[step] = s.starts[step-1]
		default:
			continue
		}
		if step == s.level {
			s.level++
			s.end = len(kept)
		}
	}

	if e.steps == 0 {
		return kept
	}
	return append(kept, e)
}

// appendChain appends the times of the earliest longest chain among the events that a search has kept. That chain
// starts as early as the time of its end allows, and takes the next event that meets each step.
func (f *funnelRules) appendChain(times []int64, s *chainSearch, kept []stepEvent) []int64 {
	if s.level == 0 {
		return times
	}
	end := kept[s.end].time
	first := sort.Search(s.end, func(i int) bool { return f.spans(kept[i].time, end) })

	step := 0
	for _, e := range kept[first : s.end+1] {
		if e.steps.has(step) {
			times = append(times, e.time)
			step++
		}
	}
	return times
}

// mayBeShort reports whether the events that the cap has left out could have made a longer chain.
func (f *funnelRules) mayBeShort(s *chainSearch, overflowed stepSet) bool {
	switch {
	case s.level == f.steps || s.counts[s.level] == 0:
		return false
	case f.within == anyTime:
		return overflowed.has(s.level)
	}
	return overflowed&stepsBelow(s.level+1) != 0
}

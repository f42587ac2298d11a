package aggregate

import (
	"sort"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// FunnelFrame computes a funnel over a sliding frame, which rows enter and leave in order of time. It has no cap,
// since the caller holds the frame's rows anyway. A row's number stands for its position.
type FunnelFrame struct {
	rules  funnelRules
	byStep []frameStep
	times  []int64 // scratch space
}

// frameStep is what a FunnelFrame knows of one step.
type frameStep struct {
	rows []order // the frame's rows that meet the step
	// chains has a chain through the step for each row at which such a chain can start later than before. So the
	// first of them ends earliest, and the last starts latest.
	chains []frameChain
}

type frameChain struct {
	start order
	end   int64 // a time
}

// NewFunnelFrame returns an empty frame for a call of funnel.
func NewFunnelFrame(s Spec) *FunnelFrame {
	rules := newFunnelRules(s)
	return &FunnelFrame{rules: rules, byStep: make([]frameStep, rules.steps)}
}

// Add takes the next row, with the value of the funnel's first argument. Its time must not be before the frame's last.
func (f *FunnelFrame) Add(row int, time int64, steps value.Value) {
	at := order{time: time, position: int64(row)}
	for step := range (stepSet(steps.Bits) & stepsBelow(f.rules.steps)).descending {
		s := &f.byStep[step]
		s.rows = append(s.rows, at)

		if step == 0 {
			s.addChain(frameChain{start: at, end: time})
			continue
		}
		shorter := f.byStep[step-1].chains
		if last := len(shorter) - 1; last >= 0 && f.rules.spans(shorter[last].start.time, time) {
			s.addChain(frameChain{start: shorter[last].start, end: time})
		}
	}
}

// addChain keeps a chain, unless the last one has the same start.
func (s *frameStep) addChain(chain frameChain) {
	if len(s.chains) == 0 || s.chains[len(s.chains)-1].start != chain.start {
		s.chains = append(s.chains, chain)
	}
}

// DropBefore takes the rows before a row out of the frame.
func (f *FunnelFrame) DropBefore(row int) {
	for i := range f.byStep {
		s := &f.byStep[i]
		for len(s.rows) > 0 && s.rows[0].position < int64(row) {
			s.rows = s.rows[1:]
		}
		for len(s.chains) > 0 && s.chains[0].start.position < int64(row) {
			s.chains = s.chains[1:]
		}
	}
}

// Result returns the funnel of the frame, and builds its text in scratch.
func (f *FunnelFrame) Result(scratch *[]byte) value.Value {
	level := 0
	for level < len(f.byStep) && len(f.byStep[level].chains) > 0 {
		level++
	}

	// As in appendChain, the chain starts as early as its end allows, and takes the next row that meets each step.
	f.times = f.times[:0]
	var at order
	for step, s := range f.byStep[:level] {
		follows := func(i int) bool { return s.rows[i].position > at.position }
		if step == 0 {
			end := f.byStep[level-1].chains[0].end
			follows = func(i int) bool { return s.rows[i].time > end || f.rules.spans(s.rows[i].time, end) }
		}
		at = s.rows[sort.Search(len(s.rows), follows)]
		f.times = append(f.times, at.time)
	}
	return funnelResult(f.times, scratch)
}

// Bytes estimates the heap memory that the frame holds.
func (f *FunnelFrame) Bytes() int {
	bytes := slab.SizeOf[FunnelFrame]() + slab.SliceBytes(f.byStep) + slab.SliceBytes(f.times)
	for _, s := range f.byStep {
		bytes += slab.SliceBytes(s.rows) + slab.SliceBytes(s.chains)
	}
	return bytes
}

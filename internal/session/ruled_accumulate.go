package session

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// eventAccumulator turns held events back into rows, and adds the rows to accumulators in bulk.
type eventAccumulator struct {
	set       *aggregate.Set
	arguments *aggregate.Arguments
	// leastCached is the number of events from which a subtree keeps accumulators of its own.
	leastCached int

	rows             []aggregate.Row
	values           []column.Column
	times, positions []int64
	bytes            int   // of the rows' values
	current          event // scratch space
}

func newEventAccumulator(set *aggregate.Set, spec operator.Spec) eventAccumulator {
	leastCached := 128
	if slices.ContainsFunc(spec.Aggregates, aggregate.Spec.Collects) {
		leastCached = 1024 // each level of the tree would hold another copy of the values
	}
	return eventAccumulator{
		set:         set,
		arguments:   aggregate.NewArguments(spec.Aggregates),
		leastCached: leastCached,
		values:      column.New(spec.Values),
	}
}

// add gives an event to a slot. The slot has the event after the next flush at the latest.
func (a *eventAccumulator) add(e *event, slot uint32) {
	const maxRows, maxBytes = 256, 256 << 10

	a.rows = append(a.rows, aggregate.Row{Index: uint32(len(a.rows)), Slot: slot})
	a.times = append(a.times, e.time)
	a.positions = append(a.positions, e.position)
	values := wire.NewStringReader(e.values)
	for i := range a.values {
		a.values[i].AppendMarked(values.Marked())
	}

	a.bytes += len(e.values)
	if len(a.rows) >= maxRows || a.bytes >= maxBytes {
		a.flush()
	}
}

func (a *eventAccumulator) flush() {
	if len(a.rows) == 0 {
		return
	}
	a.arguments.Load(a.values, a.times, a.positions)
	a.set.Add(a.rows, a.arguments)

	a.rows = a.rows[:0]
	a.times = a.times[:0]
	a.positions = a.positions[:0]
	a.bytes = 0
	column.ResetAll(a.values)
}

// span is the events from one order through another.
type span struct {
	from, through order
	// These say that the subtree in hand has no event before the span, or none after it.
	noneBefore, noneAfter bool
}

// accumulate adds the events from one order through another to a slot. Large subtrees keep
// their accumulators, so a long session that is cut again and again is not read again and again.
func (s *eventStore) accumulate(log *eventLog, from, through order, into uint32) {
	s.accumulateSpan(log.root, span{from: from, through: through}, into)
	s.accumulator.flush()
}

func (s *eventStore) accumulateSpan(root uint32, within span, into uint32) {
	if root == 0 {
		return
	}
	if within.noneBefore && within.noneAfter && s.subtreeSummary(root).events >= s.accumulator.leastCached {
		cached := s.subtreeAccumulators(root, within)
		s.accumulator.flush()
		s.accumulator.set.Include(into, cached)
		return
	}
	s.accumulateParts(s.blocks.At(root), within, into)
}

// accumulateParts accumulates a block's left subtree, its own events, and its right subtree.
func (s *eventStore) accumulateParts(b *block, within span, into uint32) {
	if within.from.before(b.first) {
		left := within
		left.noneAfter = !within.through.before(b.first)
		s.accumulateSpan(b.left, left, into)
	}

	if !b.last.before(within.from) && !within.through.before(b.first) {
		var e event
		for records := b.records; len(records) > 0; {
			records = readRecord(records, &e)
			if !e.before(within.from) && !within.through.before(e.order) {
				s.accumulator.add(&e, into)
			}
		}
	}

	if b.last.before(within.through) {
		right := within
		right.noneBefore = !b.last.before(within.from)
		s.accumulateSpan(b.right, right, into)
	}
}

// subtreeAccumulators returns the slot that has the accumulators of a summarized tree, which lies within a span.
func (s *eventStore) subtreeAccumulators(root uint32, within span) uint32 {
	b := s.blocks.At(root)
	if b.cache.accumulated == 0 {
		b.cache.accumulated = s.table.Allocate()
	}
	if !b.isAccumulated {
		s.accumulator.set.Clear(b.cache.accumulated)
		s.accumulateParts(b, within, b.cache.accumulated)
		b.isAccumulated = true
	}
	return b.cache.accumulated
}

package aggregate

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Migration reads slots that were encoded with other aggregates than a Set has now.
type Migration struct {
	// targets holds, for each stored aggregate, its index in the Set, or -1 if the query has dropped it.
	targets []int
	// skippers holds, for each dropped aggregate, an accumulator of one slot with which to step over its encoding.
	skippers []part
	// incrementals counts the stored aggregates whose accumulators are incremental.
	incrementals int
	// added holds the indexes of the Set's aggregates that have no stored state.
	added []int
}

// NewMigration returns the Migration from the stored aggregates to a Set's. from holds, for each of the Set's
// aggregates, its index among the stored aggregates, or -1 if it is new.
func NewMigration(stored []Stored, from []int) *Migration {
	m := &Migration{
		targets:  slices.Repeat([]int{-1}, len(stored)),
		skippers: make([]part, len(stored)),
	}
	for target, source := range from {
		if source < 0 {
			m.added = append(m.added, target)
		} else {
			m.targets[source] = target
		}
	}

	for i, target := range m.targets {
		skipper := newSkipper(stored[i])
		if skipper.incremental != nil {
			m.incrementals++
		}
		if target < 0 {
			skipper.grow(1)
			m.skippers[i] = skipper
		}
	}
	return m
}

// newSkipper returns an accumulator that can decode a stored aggregate. No layout depends on the arguments' values.
func newSkipper(stored Stored) part {
	spec := Spec{
		Name:     stored.name,
		Distinct: stored.distinct,
		Args:     slices.Repeat([]*expr.Expr{expr.Constant(value.Null)}, stored.operands),
	}
	if stored.isOrdered {
		spec.OrderBy = []SortKey{{}} // nor does any layout depend on the number of sort keys
	}
	return newPart(spec, new(slab.Tuples))
}

// DecodeMigrating fills an empty slot with what Encode wrote and, if marked is true, with what AppendMarks wrote after
// it. A nil Migration means that the stored aggregates are the Set's. New aggregates get the mark value.Lacking.
func (s *Set) DecodeMigrating(r *wire.Reader, slot uint32, marked bool, m *Migration) {
	s.readMigrating(r, slot, marked, m, func(acc *part, slot uint32) { acc.decode(r, slot) })
}

// readMigrating calls read for each stored aggregate, with the accumulator and the slot that take it, and then
// reads the marks.
func (s *Set) readMigrating(r *wire.Reader, slot uint32, marked bool, m *Migration, read func(*part, uint32)) {
	if m == nil {
		for i := range s.accumulators {
			read(&s.accumulators[i], slot)
		}
		if marked {
			s.decodeMarks(r, slot)
		}
		return
	}

	for i, target := range m.targets {
		if target >= 0 {
			read(&s.accumulators[target], slot)
		} else {
			read(&m.skippers[i], 0)
			m.skippers[i].clear(0)
		}
	}

	if marked {
		for _, target := range m.targets {
			marks := r.Marks()
			if target >= 0 {
				s.mark(target, slot, marks)
			}
		}
	}
	for _, target := range m.added {
		s.mark(target, slot, value.Lacking)
	}
}

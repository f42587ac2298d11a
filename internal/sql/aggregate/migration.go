package aggregate

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Migration reads slots that were encoded with other aggregates.
type Migration struct {
	to      []int         // by stored aggregate: its index in the Set, or -1
	dropped []accumulator // by the same: for each of the latter, one to step over its encoding with
	lacking []int         // the Set's that get nothing
}

// NewMigration takes the stored aggregates, and the index among them of each of the Set's, or -1.
func NewMigration(stored []Stored, from []int) *Migration {
	c := &Migration{to: slices.Repeat([]int{-1}, len(stored)), dropped: make([]accumulator, len(stored))}
	for i, source := range from {
		if source < 0 {
			c.lacking = append(c.lacking, i)
		} else {
			c.to[source] = i
		}
	}
	for i, a := range stored {
		if c.to[i] < 0 {
			anyArgs := slices.Repeat([]*expr.Expr{expr.Constant(value.Null)}, len(a.Args))
			c.dropped[i] = Spec{Name: a.name, Distinct: a.distinct, Args: anyArgs}.accumulator()
			c.dropped[i].grow(1)
		}
	}
	return c
}

// DecodeAcross fills an empty slot with what Encode wrote and, if marked, AppendMarks after it.
// With a nil Migration the aggregates were the Set's.
func (s *Set) DecodeAcross(r *wire.Reader, slot uint32, marked bool, c *Migration) {
	if c == nil {
		s.Decode(r, slot)
		for i := 0; marked && i < len(s.all); i++ {
			s.mark(i, slot, r.Marks())
		}
		return
	}
	for i, to := range c.to {
		if to >= 0 {
			s.all[to].decode(r, slot)
		} else {
			c.dropped[i].decode(r, 0)
			c.dropped[i].clear(0)
		}
	}
	for i := 0; marked && i < len(c.to); i++ {
		if marks := r.Marks(); c.to[i] >= 0 {
			s.mark(c.to[i], slot, marks)
		}
	}
	for _, i := range c.lacking {
		s.mark(i, slot, value.Lacking)
	}
}

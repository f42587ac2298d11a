package aggregate

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// An accumulator has the marks of all that it has taken. A Set keeps them only once there are any.

func (s *Set) mark(i int, slot uint32, marks value.Marks) {
	if marks == 0 {
		return
	}
	if s.marks == nil {
		s.marks = make([]slab.Array[value.Marks], len(s.all))
		s.Grow(s.slots)
	}
	*s.marks[i].At(slot) |= marks
}

// markRows takes the marks of the rows that count for an aggregate, or that might.
func (s *Set) markRows(i int, rows []Row, e *arguments) {
	if !slices.ContainsFunc(e.in.args, (*column.Column).HasMarks) && (e.passing == nil || !e.passing.HasMarks()) {
		return
	}
	for _, row := range rows {
		if e.passing != nil {
			s.mark(i, row.Slot, e.passing.Marks(int(row.Index)))
			if !e.passing.At(int(row.Index)).IsTrue() {
				continue
			}
		}
		for _, arg := range e.in.args {
			s.mark(i, row.Slot, arg.Marks(int(row.Index)))
		}
	}
}

func (s *Set) mergeMarks(into, from uint32) {
	for i := range s.marks {
		*s.marks[i].At(into) |= *s.marks[i].At(from)
	}
}

func (s *Set) clearMarks(slot uint32) {
	for i := range s.marks {
		*s.marks[i].At(slot) = 0
	}
}

// result is valid until the Set next changes.
func (s *Set) result(i int, slot uint32) (v value.Marked) {
	if s.marks != nil {
		v.Marks = *s.marks[i].At(slot)
		if v.Marks&value.Lacking != 0 {
			return value.Marked{Marks: value.Lacking}
		}
	}
	v.Value = s.all[i].result(slot, &s.scratch)
	if c, ok := s.all[i].(*collection); ok && c.At(slot).isCapped() {
		v.Marks |= value.Capped
	}
	return v
}

// Marked reports whether an encoding may have had marks, or a collection that has passed its Cap.
func (s *Set) Marked() bool {
	return s.marks != nil || slices.ContainsFunc(s.all, func(acc accumulator) bool {
		c, ok := acc.(*collection)
		return ok && c.overflowed
	})
}

// HasMarks reports whether a slot has any.
func (s *Set) HasMarks(slot uint32) bool {
	for i := range s.marks {
		if *s.marks[i].At(slot) != 0 {
			return true
		}
	}
	return false
}

// AppendMarks writes those of a slot that has any.
func (s *Set) AppendMarks(dst []byte, slot uint32) []byte {
	for i := range s.marks {
		dst = append(dst, byte(*s.marks[i].At(slot)))
	}
	return dst
}

package aggregate

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// An accumulator has the marks of every value that it has taken. A Set allocates marks only once there are any.

// mark adds marks to aggregate i in a slot.
func (s *Set) mark(i int, slot uint32, marks value.Marks) {
	if marks == 0 {
		return
	}
	if s.marks == nil {
		s.marks = make([]slab.Array[value.Marks], len(s.accumulators))
		s.Grow(s.slots)
	}
	*s.marks[i].At(slot) |= marks
}

// markRows passes to aggregate i the marks of the rows that count for it. It also passes on the marks of each row's
// FILTER condition, because a marked condition may have left the row out wrongly.
func (s *Set) markRows(i int, rows []Row, call *callArguments) {
	filterHasMarks := call.passing != nil && call.passing.HasMarks()
	if !filterHasMarks && !slices.ContainsFunc(call.in.args, (*column.Column).HasMarks) {
		return
	}
	for _, row := range rows {
		if call.passing != nil {
			s.mark(i, row.Slot, call.passing.Marks(int(row.Index)))
			if !call.passing.At(int(row.Index)).IsTrue() {
				continue
			}
		}
		for _, arg := range call.in.args {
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

// result returns the marked result of aggregate i in a slot, which is valid until the Set next changes.
func (s *Set) result(i int, slot uint32) (v value.Marked) {
	if s.marks != nil {
		v.Marks = *s.marks[i].At(slot)
		if v.Marks&value.Lacking != 0 {
			return value.Marked{Marks: value.Lacking}
		}
	}

	acc := &s.accumulators[i]
	v.Value = acc.result(slot, &s.scratch)
	if acc.collector != nil && acc.collector.isCapped(slot) {
		v.Marks |= value.Capped
	}
	return v
}

// HasMarks reports whether any aggregate has marks in a slot.
func (s *Set) HasMarks(slot uint32) bool {
	for i := range s.marks {
		if *s.marks[i].At(slot) != 0 {
			return true
		}
	}
	return false
}

// AppendMarks appends a byte of marks for each aggregate. The caller must first check HasMarks for the slot.
func (s *Set) AppendMarks(dst []byte, slot uint32) []byte {
	for i := range s.marks {
		dst = append(dst, byte(*s.marks[i].At(slot)))
	}
	return dst
}

// decodeMarks reads what AppendMarks wrote.
func (s *Set) decodeMarks(r *wire.Reader, slot uint32) {
	for i := range s.accumulators {
		s.mark(i, slot, r.Marks())
	}
}

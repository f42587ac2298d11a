package aggregate

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Arguments computes what a query's aggregates take from a batch. It holds no
// state between batches, so one serves any number of Sets in turn.
type Arguments struct {
	each []arguments
	kept []Row
}

type arguments struct {
	operands []operand
	filter   *operand // or nil
	in       input
	passing  *column.Column
}

// operand is an input or a constant.
type operand struct {
	*expr.Expr
	repeated column.Column // the constant, for each row
}

func (o *operand) column(inputs []column.Column, rows int) *column.Column {
	constant, isConstant := o.Value()
	if !isConstant {
		return &inputs[o.Input]
	}
	o.repeated.Reset()
	for range rows {
		o.repeated.Append(constant)
	}
	return &o.repeated
}

// NewArguments returns the Arguments of the specs, whose expressions are inputs or constants.
func NewArguments(specs []Spec) *Arguments {
	a := &Arguments{each: make([]arguments, len(specs))}
	for i, s := range specs {
		for _, arg := range s.Args {
			a.each[i].operands = append(a.each[i].operands, operand{Expr: arg})
		}
		if s.Filter != nil {
			a.each[i].filter = &operand{Expr: s.Filter}
		}
	}
	return a
}

// Load takes a batch. Rows are ordered by time, and then by position.
func (a *Arguments) Load(inputs []column.Column, times, positions []int64) {
	for i := range a.each {
		e := &a.each[i]
		e.in = input{args: e.in.args[:0], times: times, positions: positions}
		for j := range e.operands {
			e.in.args = append(e.in.args, e.operands[j].column(inputs, len(times)))
		}
		if e.filter != nil {
			e.passing = e.filter.column(inputs, len(times))
		}
	}
}

// Size estimates by how many bytes the loaded batch's text can grow a checkpoint.
func (a *Arguments) Size() int {
	size := 0
	for _, e := range a.each {
		for _, arg := range e.in.args {
			size += arg.TextSize()
		}
	}
	return size
}

// keep returns the rows that pass an aggregate's FILTER and have no NULL argument.
func (a *Arguments) keep(e *arguments, rows []Row) []Row {
	if e.passing != nil {
		kept := a.kept[:0]
		for _, row := range rows {
			if e.passing.At(int(row.Index)).IsTrue() {
				kept = append(kept, row)
			}
		}
		rows = kept
		a.kept = kept
	}
	for _, arg := range e.in.args {
		kept := a.kept[:0]
		for _, row := range rows {
			if arg.Kind(int(row.Index)) != value.KindNull {
				kept = append(kept, row)
			}
		}
		rows = kept
		a.kept = kept
	}
	return rows
}

// Set is the accumulators of a query's aggregates, for every slot.
type Set struct {
	all     []accumulator
	sized   []sized
	slots   uint32
	marks   []slab.Array[value.Marks] // for each aggregate, or nil
	scratch []byte
}

// NewSet returns a Set with no slots.
func NewSet(specs []Spec) *Set {
	s := &Set{}
	for _, spec := range specs {
		acc := spec.accumulator()
		s.all = append(s.all, acc)
		if large, ok := acc.(sized); ok {
			s.sized = append(s.sized, large)
		}
	}
	return s
}

// Grow makes every slot below n usable. A new slot is empty.
func (s *Set) Grow(n uint32) {
	s.slots = max(s.slots, n)
	for _, acc := range s.all {
		acc.grow(n)
	}
	for i := range s.marks {
		s.marks[i].Grow(n)
	}
}

// Prefetch hints that a slot will be used soon.
func (s *Set) Prefetch(slot uint32) {
	for _, acc := range s.all {
		acc.prefetch(slot)
	}
}

// Add accumulates rows of the batch that args has loaded.
func (s *Set) Add(rows []Row, args *Arguments) {
	for i, acc := range s.all {
		e := &args.each[i]
		s.markRows(i, rows, e)
		acc.add(args.keep(e, rows), &e.in)
	}
}

// Merge moves one slot's state into another's, and leaves it empty.
func (s *Set) Merge(into, from uint32) {
	for _, acc := range s.all {
		if large, ok := acc.(lopsided); ok {
			large.keepLarger(into, from) // so that a chain of merges is not quadratic
		}
		acc.merge(into, from)
		acc.clear(from)
	}
	s.mergeMarks(into, from)
	s.clearMarks(from)
}

// Include adds one slot's state to another's, and leaves it as it is.
func (s *Set) Include(into, from uint32) {
	for _, acc := range s.all {
		acc.merge(into, from)
	}
	s.mergeMarks(into, from)
}

// AppendResults appends each aggregate's result for a slot to its column.
func (s *Set) AppendResults(columns []column.Column, slot uint32) {
	for i := range s.all {
		columns[i].AppendMarked(s.result(i, slot))
	}
}

// Clear empties a slot.
func (s *Set) Clear(slot uint32) {
	for _, acc := range s.all {
		acc.clear(slot)
	}
	s.clearMarks(slot)
}

// Size estimates the length of a slot's encoding.
func (s *Set) Size(slot uint32) int {
	size := 8 * len(s.all)
	for _, acc := range s.sized {
		size += acc.size(slot)
	}
	return size
}

// Bytes estimates the heap that the Set holds.
func (s *Set) Bytes() (bytes int) {
	for _, acc := range s.all {
		bytes += acc.heap(s.slots)
	}
	for i := range s.marks {
		bytes += s.marks[i].Bytes()
	}
	return bytes
}

// SlotBytes estimates a slot's share of that.
func (s *Set) SlotBytes(slot uint32) int {
	bytes := s.Size(slot)
	for _, acc := range s.sized {
		if c, ok := acc.(*collection); ok {
			bytes += len(c.At(slot).list) * slab.SizeOf[member]()
		}
	}
	return bytes
}

// Encode appends a slot's state.
func (s *Set) Encode(dst []byte, slot uint32) []byte {
	for _, acc := range s.all {
		dst = acc.encode(dst, slot)
	}
	return dst
}

// Decode fills an empty slot with what Encode wrote.
func (s *Set) Decode(r *wire.Reader, slot uint32) {
	for _, acc := range s.all {
		acc.decode(r, slot)
	}
}

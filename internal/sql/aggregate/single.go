package aggregate

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Single is a Set of one aggregate that takes a row at a time, as the frames of window functions need.
type Single struct {
	*Set
	in       input
	row      [1]Row
	required int // counts the leading arguments that must not be NULL
	// readsTimes is false if the rows' positions alone order them.
	readsTimes bool
}

// NewSingle returns a Single with no slots. It does not apply the spec's Filter.
func NewSingle(spec Spec) *Single {
	s := &Single{
		Set:        NewSet([]Spec{spec}),
		in:         input{times: []int64{0}, positions: []int64{0}},
		required:   spec.operands(),
		readsTimes: spec.Name == Funnel,
	}
	for range spec.Args {
		s.in.args = append(s.in.args, new(column.Column))
	}
	return s
}

// AddRow accumulates one row, unless an argument is NULL. position orders the row among the slot's rows. Only a
// funnel reads the time, and orders the rows by that first.
func (s *Single) AddRow(slot uint32, time int64, position int, args []value.Value) {
	for i, arg := range s.in.args {
		if i < s.required && args[i].IsNull() {
			return
		}
		arg.Reset()
		arg.Append(args[i])
	}

	s.row[0].Slot = slot
	s.in.positions[0] = int64(position)
	if s.readsTimes {
		s.in.times[0] = time
	}
	s.accumulators[0].add(s.row[:], &s.in)
}

// AddCounted gives a histogram a number of rows that have one value.
func (s *Single) AddCounted(slot uint32, v value.Value, count int) {
	s.accumulators[0].accumulator.(*histogram).addCounted(slot, v, order{}, int64(count))
}

// Result returns a slot's result, which is valid until the Single next changes.
func (s *Single) Result(slot uint32) value.Marked { return s.result(0, slot) }

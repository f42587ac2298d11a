package aggregate

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Result returns the result of the aggregate with an index, in a slot. It is valid until the Set next changes.
func (s *Set) Result(aggregate int, slot uint32) value.Value {
	if s.marks == nil {
		return s.accumulators[aggregate].result(slot, &s.scratch)
	}
	return s.result(aggregate, slot).Value
}

// appendResult appends the marked result of aggregate i in a slot to a column.
func (s *Set) appendResult(results *column.Column, i int, slot uint32) {
	if acc := &s.accumulators[i]; s.marks == nil && acc.collector == nil { // the result can have no marks
		results.Append(acc.result(slot, &s.scratch))
		return
	}
	results.AppendMarked(s.result(i, slot))
}

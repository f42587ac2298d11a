package aggregate

import "github.com/sessionizer/sessionizer/internal/data/value"

// Result returns the result of the aggregate with an index, in a slot. It is valid until the Set next changes.
func (s *Set) Result(aggregate int, slot uint32) value.Value { return s.result(aggregate, slot).Value }

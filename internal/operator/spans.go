package operator

import (
	"iter"
	"maps"

	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Spans counts the keys in each fixed window that an operator holds. The windows of one key can then be
// looked up, however many other keys there are.
type Spans struct {
	keys map[windowspec.Span]*int

	// Nearly every call is for the window of the call before.
	recent     windowspec.Span
	recentKeys *int
}

// Add counts a key in a window.
func (s *Spans) Add(span windowspec.Span) { *s.keysIn(span)++ }

// Remove undoes an Add.
func (s *Spans) Remove(span windowspec.Span) {
	keys := s.keysIn(span)
	*keys--
	if *keys == 0 {
		delete(s.keys, span)
		s.recentKeys = nil
	}
}

func (s *Spans) keysIn(span windowspec.Span) *int {
	if s.recentKeys != nil && s.recent == span {
		return s.recentKeys
	}
	if s.keys == nil {
		s.keys = map[windowspec.Span]*int{}
	}
	keys := s.keys[span]
	if keys == nil {
		keys = new(int)
		s.keys[span] = keys
	}
	s.recent = span
	s.recentKeys = keys
	return keys
}

// All yields the windows that have keys, in no particular order.
func (s *Spans) All() iter.Seq[windowspec.Span] { return maps.Keys(s.keys) }

// Bytes estimates the heap that the counts take.
func (s *Spans) Bytes() int {
	const spanBytes = 48 // with its entry in the map
	return len(s.keys) * spanBytes
}

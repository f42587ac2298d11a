package profile

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// maxHalfBytes is the length of the longest date or time of day, such as September 30, 2026 or
// 23:59:59.123456789+01:00.
const maxHalfBytes = 24

// cell is a field's value in one event. The zero cell has no value.
type cell struct {
	field *field
	text  string
}

func (c cell) mayBeClock() bool {
	return len(c.text) >= len("1:00") && len(c.text) <= maxHalfBytes && (c.text[1] == ':' || c.text[2] == ':')
}

func (c cell) mayBeDate() bool {
	return len(c.text) >= len("1/1/26") && len(c.text) <= maxHalfBytes && !strings.Contains(c.text, ":")
}

// joinNeighbours tallies two neighbouring values as one time, if they may be a date and a time of day. Spreadsheets and
// logs often give those a column each.
func (s *survey) joinNeighbours(first, second cell) {
	if second.mayBeClock() && first.mayBeDate() {
		s.join(first, second)
	} else if first.mayBeClock() && second.mayBeDate() {
		s.join(second, first)
	}
}

func (s *survey) join(date, clock cell) {
	joined := date.field.joined
	if joined == nil {
		joined = &field{path: date.field.path, array: date.field.array, clock: clock.field}
		date.field.joined = joined
		s.joined = append(s.joined, joined)
	}
	if joined.clock == clock.field {
		v := value.String(date.text + " " + clock.text)
		joined.values.add(v.Kind, v.Text)
		joined.times.add(v, &s.options)
	}
}

// isHalfOf reports whether a field is the date or the time of day of a joined time.
func (f *field) isHalfOf(time *field) bool { return f.joined == time || f == time.clock }

// timeIn returns the value of a time's field in a record or an element.
func (f *field) timeIn(object value.Value) value.Value {
	v := format.Follow(object, f.path)
	if f.clock == nil || v.IsNull() {
		return v
	}
	clock := format.Follow(object, f.clock.path)
	if clock.IsNull() {
		return clock
	}
	return value.String(string(clock.AppendKey(append(v.AppendKey(nil), ' '))))
}

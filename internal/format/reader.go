package format

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Schema is an Avro schema or a Protobuf message. It is immutable.
type Schema interface {
	// NewReader returns a Reader of the selected values. The Selection must not change afterwards.
	NewReader(*Selection) Reader
	Type() *Type
}

// Reader reads keys or values of one format and schema. It is not safe for concurrent use.
type Reader interface {
	// Read stores in row the selected values that data has, or says why the record is bad.
	// The caller resets the row first.
	Read(data []byte, row *Row) *record.Rejection
}

// Blank is the Rejection of a tombstone or an empty record, which is skipped rather than bad.
// Readers return its address, and callers compare addresses.
var Blank record.Rejection

// Row receives the selected values of one record.
type Row struct {
	// Values is indexed by capture. A value that the record lacks is NULL.
	Values []value.Value
	// Seen says, for each capture, whether any record so far has had the value. Reset leaves it alone.
	Seen []bool
	// Text is a buffer for the text of values that cannot point into the record.
	Text []byte

	local timetext.Format // reads the times that state no zone
	times timetext.Writer // writes their text
}

// NewRow returns a Row with the given number of captures. It reads local times in zone, where nil means UTC.
func NewRow(captures int, zone *time.Location) Row {
	return Row{
		Values: make([]value.Value, captures),
		Seen:   make([]bool, captures),
		local:  timetext.Format{}.In(zone),
	}
}

// Reset prepares the row for the next record, and invalidates the text of its values.
func (r *Row) Reset() {
	clear(r.Values)
	r.Text = r.Text[:0]
}

// Set stores the value of a Selection, which must be Wanted.
func (r *Row) Set(s *Selection, v value.Value) {
	r.Values[s.Capture] = v
	r.Seen[s.Capture] = true
}

// Unset makes the values of a Selection's descendants NULL again.
func (r *Row) Unset(s *Selection) {
	for _, capture := range s.Descendants {
		r.Values[capture] = value.Null
	}
}

// SetAll stores whatever a Selection wants of a value: the value itself, and values inside it.
func (r *Row) SetAll(s *Selection, v value.Value) {
	if s.Wanted() {
		r.Set(s, v)
	}
	if !s.Enters() || v.Kind != value.KindJSON {
		return
	}

	index := 0
	for name, text := range Parts(v.Text) {
		child := s.Elements[index]
		index++
		if name != "" {
			child = s.Members[Unquote(name)]
		}
		if child == nil {
			continue
		}

		part := ValueOf(text)
		if v.IsRepaired() {
			part = part.FromRepaired()
		}
		r.Unset(child) // Of two members with one name, the last counts.
		r.SetAll(child, part)
	}
}

// Since returns the text that has been appended to Text since it had the given length. It does not copy.
func (r *Row) Since(length int) string { return value.Borrow(r.Text[length:]) }

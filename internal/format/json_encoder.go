package format

import (
	"encoding/hex"
	"slices"
	"strconv"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Stamp is what a result has besides its columns. Times are in microseconds.
type Stamp struct {
	Start, End       int64
	ID               ID
	Time             int64
	HasWindow, HasID bool
}

// ID is a window's _id.
type ID = [16]byte

// Pane is a result's _pane.
type Pane struct {
	Index    uint64
	Timing   string // empty if the result has no _pane
	Replaces []ID
}

// JSONEncoder writes results as JSON objects.
type JSONEncoder struct {
	labels []string        // each column's quoted name and colon
	taken  map[string]bool // the names that a record's own members give way to
}

// NewJSONEncoder returns an encoder of rows with the given column names. A column
// with no name holds a whole record, whose members are written in its place.
func NewJSONEncoder(names []string) *JSONEncoder {
	e := &JSONEncoder{labels: make([]string, len(names)), taken: map[string]bool{"_timestamp": true}}
	for i, name := range names {
		if name != "" {
			e.labels[i] = string(value.AppendQuoted(nil, name)) + ":"
			e.taken[name] = true
		}
	}
	return e
}

// Append writes one row of the columns, then its stamp.
func (e *JSONEncoder) Append(dst []byte, columns []*column.Column, row int, s *Stamp, pane Pane) []byte {
	dst = append(dst, '{')
	capped := slices.ContainsFunc(columns, func(c *column.Column) bool { return c.Marks(row)&value.Capped != 0 })
	for i, label := range e.labels {
		if label == "" {
			dst = e.appendMembers(dst, columns[i].At(row), capped)
		} else {
			dst = append(columns[i].At(row).AppendJSON(append(dst, label...)), ',')
		}
	}
	if capped {
		dst = e.appendCapped(dst, columns, row)
	}
	if s.HasWindow {
		dst = append(AppendWindow(append(dst, `"window":`...), s.Start, s.End), ',')
	}
	if s.HasID {
		dst = append(hex.AppendEncode(append(dst, `"_id":"`...), s.ID[:]), `",`...)
	}
	dst = timetext.Append(append(dst, `"_timestamp":"`...), s.Time)
	if pane.Timing == "" {
		return append(dst, `"}`...)
	}
	return appendLastPane(append(dst, `",`...), pane)
}

func (e *JSONEncoder) appendCapped(dst []byte, columns []*column.Column, row int) []byte {
	dst = append(dst, `"`+CappedName+`":[`...)
	for i, label := range e.labels {
		if label != "" && columns[i].Marks(row)&value.Capped != 0 {
			dst = append(Separate(dst), label[:len(label)-len(":")]...)
		}
	}
	return append(dst, "],"...)
}

func (e *JSONEncoder) appendMembers(dst []byte, record value.Value, capped bool) []byte {
	if !IsObject(record) {
		return dst
	}
	for name, text := range Parts(record.Text) {
		if plain := unquoted(name); !e.taken[plain] && (!capped || plain != CappedName) {
			dst = append(appendCompact(append(append(dst, name...), ':'), text), ',')
		}
	}
	return dst
}

// AppendRetraction writes a row that has only a _pane.
func AppendRetraction(dst []byte, pane Pane) []byte { return appendLastPane(append(dst, '{'), pane) }

// appendLastPane writes the member _pane, and ends the object.
func appendLastPane(dst []byte, pane Pane) []byte {
	dst = strconv.AppendUint(append(dst, `"_pane":{"index":`...), pane.Index, 10)
	dst = append(append(append(dst, `,"timing":"`...), pane.Timing...), `","replaces":[`...)
	for i, id := range pane.Replaces {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(hex.AppendEncode(append(dst, '"'), id[:]), '"')
	}
	return append(dst, "]}}"...)
}

// AppendWindow writes a window's bounds as a JSON object.
func AppendWindow(dst []byte, start, end int64) []byte {
	dst = timetext.Append(append(dst, `{"start":"`...), start)
	dst = timetext.Append(append(dst, `","end":"`...), end)
	return append(dst, `"}`...)
}

package format

import (
	"encoding/hex"
	"strconv"

	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/timetext"
	"github.com/sessionizer/sessionizer/internal/value"
)

// Window is the window that a result belongs to: [Start, End), in microseconds.
type Window struct {
	Start, End int64
	ID         ID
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
	labels []string // each column's quoted name and colon
}

// NewJSONEncoder returns an encoder of rows with the given column names.
func NewJSONEncoder(names []string) *JSONEncoder {
	e := &JSONEncoder{}
	for _, name := range names {
		e.labels = append(e.labels, string(value.AppendQuoted(nil, name))+":")
	}
	return e
}

// Append writes one row of the columns, then the members that every windowed
// result has.
func (e *JSONEncoder) Append(dst []byte, columns []*column.Column, row int, w Window, pane Pane) []byte {
	dst = append(dst, '{')
	for i, label := range e.labels {
		dst = append(columns[i].At(row).AppendJSON(append(dst, label...)), ',')
	}
	dst = AppendWindow(append(dst, `"window":`...), w.Start, w.End)
	dst = hex.AppendEncode(append(dst, `,"_id":"`...), w.ID[:])
	dst = timetext.Append(append(dst, `","_timestamp":"`...), w.End-1)
	if pane.Timing == "" {
		return append(dst, `"}`...)
	}
	return appendLastPane(append(dst, `",`...), pane)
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

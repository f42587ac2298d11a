package json

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// ResultEncoder writes results as JSON objects. It is immutable.
type ResultEncoder struct {
	labels   []string        // each column's quoted name and colon, or "" for a whole record
	reserved map[string]bool // the names that replace a whole record's members of the same name
}

// NewResultEncoder returns an encoder of rows with the given column names. A column with no name holds a whole
// record, whose members are written in the column's place.
func NewResultEncoder(names []string) *ResultEncoder {
	e := &ResultEncoder{
		labels:   make([]string, len(names)),
		reserved: map[string]bool{"_timestamp": true},
	}
	for i, name := range names {
		if name != "" {
			e.labels[i] = string(value.AppendQuoted(nil, name)) + ":"
			e.reserved[name] = true
		}
	}
	return e
}

// Append appends an object with one row of the columns, then the row's stamp and its pane.
func (e *ResultEncoder) Append(
	dst []byte, columns []*column.Column, row int, stamp *format.Stamp, pane format.Pane,
) []byte {
	hasCapped := slices.ContainsFunc(columns, func(c *column.Column) bool { return c.Marks(row)&value.Capped != 0 })

	// Every member before _timestamp is followed by a comma.
	dst = append(dst, '{')
	for i, label := range e.labels {
		if label == "" {
			dst = e.appendMembers(dst, columns[i].At(row), hasCapped)
			continue
		}
		dst = append(dst, label...)
		dst = columns[i].At(row).AppendJSON(dst)
		dst = append(dst, ',')
	}
	if hasCapped {
		dst = e.appendCapped(dst, columns, row)
	}

	if stamp.HasWindow {
		dst = append(dst, `"window":`...)
		dst = AppendWindow(dst, stamp.Start, stamp.End)
		dst = append(dst, ',')
	}
	if stamp.HasID {
		dst = append(dst, `"_id":"`...)
		dst = hex.AppendEncode(dst, stamp.ID[:])
		dst = append(dst, `",`...)
	}
	dst = append(dst, `"_timestamp":"`...)
	dst = timetext.Append(dst, stamp.Time)

	if pane.Timing == "" {
		return append(dst, `"}`...)
	}
	dst = append(dst, `",`...)
	dst = appendPane(dst, pane)
	return append(dst, '}')
}

// appendCapped appends the member that lists the row's capped columns.
func (e *ResultEncoder) appendCapped(dst []byte, columns []*column.Column, row int) []byte {
	dst = append(dst, `"`+format.CappedName+`":[`...)
	for i, label := range e.labels {
		if label != "" && columns[i].Marks(row)&value.Capped != 0 {
			dst = format.Separate(dst)
			dst = append(dst, strings.TrimSuffix(label, ":")...)
		}
	}
	return append(dst, "],"...)
}

// appendMembers appends the members of a whole record, except for the names that the result uses itself.
func (e *ResultEncoder) appendMembers(dst []byte, object value.Value, hasCapped bool) []byte {
	if !format.IsObject(object) {
		return dst
	}
	for quoted, text := range format.Parts(object.Text) {
		name := format.Unquote(quoted)
		if e.reserved[name] || (hasCapped && name == format.CappedName) {
			continue
		}
		dst = append(dst, quoted...)
		dst = append(dst, ':')
		dst = appendCompact(dst, text)
		dst = append(dst, ',')
	}
	return dst
}

// AppendRetraction appends an object that has only a _pane.
func AppendRetraction(dst []byte, pane format.Pane) []byte {
	dst = append(dst, '{')
	dst = appendPane(dst, pane)
	return append(dst, '}')
}

// appendPane appends the member _pane.
func appendPane(dst []byte, pane format.Pane) []byte {
	dst = append(dst, `"_pane":{"index":`...)
	dst = strconv.AppendUint(dst, pane.Index, 10)
	dst = append(dst, `,"timing":"`...)
	dst = append(dst, pane.Timing...)

	dst = append(dst, `","replaces":[`...)
	for i, id := range pane.Replaces {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, '"')
		dst = hex.AppendEncode(dst, id[:])
		dst = append(dst, '"')
	}
	return append(dst, "]}"...)
}

// AppendWindow appends a window's bounds, given in microseconds, as an object.
func AppendWindow(dst []byte, start, end int64) []byte {
	dst = append(dst, `{"start":"`...)
	dst = timetext.Append(dst, start)
	dst = append(dst, `","end":"`...)
	dst = timetext.Append(dst, end)
	return append(dst, `"}`...)
}

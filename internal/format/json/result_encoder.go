package json

import (
	"strconv"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// AppendResult appends one result of a batch as an object: its columns, then its stamp and its pane.
func AppendResult(dst []byte, results *format.Results, i int) []byte {
	w := newResultWriter(make([]columnWriter, 0, 16), results, i, i+1)
	return w.append(dst, i)
}

// AppendLines appends each result as an object and a line feed.
func AppendLines(dst []byte, results *format.Results) []byte {
	w := newResultWriter(make([]columnWriter, 0, 16), results, 0, results.Len())
	for i := range results.Len() {
		dst = w.append(dst, i)
		dst = append(dst, '\n')
	}
	return dst
}

// resultWriter writes some results of a batch. What holds for a whole column, it finds out once.
type resultWriter struct {
	results  *format.Results
	columns  []columnWriter
	hasMarks bool
	times    timetext.Writer
}

// columnWriter is what a resultWriter knows of one column.
type columnWriter struct {
	*column.Column
	label   string // as in format.Results
	isPlain bool   // no string needs an escape
}

// newResultWriter returns a writer of the results [from, to). It appends to columns, which must be empty.
func newResultWriter(columns []columnWriter, results *format.Results, from, to int) resultWriter {
	if from == to {
		return resultWriter{}
	}
	hasMarks := false
	for i, label := range results.Labels() {
		c := &results.Columns[i]
		offsets, text := c.AllText()
		text = text[offsets[results.Rows[from]]:offsets[results.Rows[to-1]+1]]
		columns = append(columns, columnWriter{Column: c, label: label, isPlain: format.SkipPlain(text, 0) == len(text)})
		hasMarks = hasMarks || c.HasMarks()
	}
	return resultWriter{results: results, columns: columns, hasMarks: hasMarks}
}

// append appends a result. Each step appends whole members, with a comma after each.
func (w *resultWriter) append(dst []byte, i int) []byte {
	dst = append(dst, '{')
	if len(w.results.Panes) == 0 || !w.results.Panes[i].Retraction {
		dst = w.appendColumns(dst, i)
		dst = w.appendStamp(dst, i)
	}
	if len(w.results.Panes) > 0 {
		dst = appendPane(dst, &w.results.Panes[i])
	}

	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, '}')
}

func (w *resultWriter) appendColumns(dst []byte, i int) []byte {
	row := int(w.results.Rows[i])
	for c := range w.columns {
		writer := &w.columns[c]
		v := writer.At(row)
		if writer.label == "" {
			dst = w.appendRecord(dst, v, i)
			continue
		}

		dst = append(dst, writer.label...)
		switch {
		case v.Kind == value.KindString && writer.isPlain:
			dst = append(dst, `:"`...)
			dst = append(dst, v.Text...)
			dst = append(dst, `",`...)
		case v.Kind == value.KindTime:
			dst = append(dst, `:"`...)
			dst = w.times.Append(dst, v.Bits)
			dst = append(dst, `",`...)
		case v.Kind == value.KindInt && v.Text == "":
			dst = append(dst, ':')
			dst = strconv.AppendInt(dst, v.Bits, 10)
			dst = append(dst, ',')
		default:
			dst = append(dst, ':')
			dst = v.AppendJSON(dst)
			dst = append(dst, ',')
		}
	}

	if w.hasMarks && w.results.HasCapped(i) {
		dst = w.appendCapped(dst, i)
	}
	return dst
}

// appendRecord appends the members of a whole record.
func (w *resultWriter) appendRecord(dst []byte, record value.Value, i int) []byte {
	for label, text := range w.results.RecordMembers(record, i) {
		dst = append(dst, label...)
		dst = append(dst, ':')
		dst = format.AppendCompact(dst, text)
		dst = append(dst, ',')
	}
	return dst
}

func (w *resultWriter) appendCapped(dst []byte, i int) []byte {
	dst = append(dst, `"`+format.CappedName+`":[`...)
	for label := range w.results.CappedLabels(i) {
		dst = format.Separate(dst)
		dst = append(dst, label...)
	}
	return append(dst, "],"...)
}

func (w *resultWriter) appendStamp(dst []byte, i int) []byte {
	r := w.results
	if len(r.Starts) > 0 {
		dst = append(dst, `"window":`...)
		dst = appendWindow(dst, &w.times, r.Starts[i], r.Ends[i])
		dst = append(dst, ',')
	}
	if len(r.IDs) > 0 {
		dst = append(dst, `"_id":"`...)
		dst = format.AppendID(dst, &r.IDs[i])
		dst = append(dst, `",`...)
	}
	if len(r.Times) > 0 {
		dst = append(dst, `"_timestamp":"`...)
		dst = w.times.Append(dst, r.Times[i])
		dst = append(dst, `",`...)
	}
	return dst
}

// appendPane appends the member _pane, if the result has one.
func appendPane(dst []byte, pane *format.Pane) []byte {
	if pane.Timing == "" && !pane.Retraction {
		return dst
	}
	dst = append(dst, `"_pane":{"index":`...)
	dst = strconv.AppendUint(dst, pane.Index, 10)
	dst = append(dst, `,"timing":"`...)
	dst = append(dst, pane.Timing...)

	dst = append(dst, `","replaces":[`...)
	for i := range pane.Replaces {
		dst = format.Separate(dst)
		dst = append(dst, '"')
		dst = format.AppendID(dst, &pane.Replaces[i])
		dst = append(dst, '"')
	}
	return append(dst, "]},"...)
}

// AppendWindow appends a window's bounds, given in microseconds, as an object.
func AppendWindow(dst []byte, start, end int64) []byte {
	return appendWindow(dst, &timetext.Writer{}, start, end)
}

func appendWindow(dst []byte, times *timetext.Writer, start, end int64) []byte {
	dst = append(dst, `{"start":"`...)
	dst = times.Append(dst, start)
	dst = append(dst, `","end":"`...)
	dst = times.Append(dst, end)
	return append(dst, `"}`...)
}

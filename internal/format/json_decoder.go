package format

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/value"
)

// JSONDecoder decodes records that each hold one JSON object. It is not safe
// for concurrent use.
type JSONDecoder struct {
	fields   []Field
	captures []int // of each field that is read from the value
	root     *selection
	scanner  scanner
	builder  *column.Builder
	unread   []Unread
	text     []byte
	census   Census
}

// NewJSONDecoder returns a decoder whose batches have a column for each field.
func NewJSONDecoder(fields []Field) *JSONDecoder {
	d := &JSONDecoder{fields: fields, captures: make([]int, len(fields)), root: newSelection()}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.String()
		if f.Source == FromValue {
			d.captures[i] = d.root.add(f.Path, i)
		}
	}
	d.scanner.captures = make([]capture, len(fields))
	d.builder = column.NewBuilder(names)
	d.census = Census{fields: fields, seen: make([]bool, len(fields))}
	return d
}

// Census returns what the decoder has seen of its fields so far.
func (d *JSONDecoder) Census() *Census { return &d.census }

// Decode returns a row for each record, and the rows that it could not fill, in
// order. Both are valid until the next call.
func (d *JSONDecoder) Decode(from Partition, records []Record) (arrow.RecordBatch, []Unread) {
	d.builder.Reset()
	d.unread = d.unread[:0]
	columns := d.builder.Columns
	for row := range records {
		record := &records[row]
		if !d.scan(row, record.Value) {
			for i := range columns {
				columns[i].Append(value.Null)
			}
			continue
		}
		d.census.count(record.Value)
		for i := range d.fields {
			if f := &d.fields[i]; f.Source != FromValue {
				columns[i].Append(metadata(f, from, record))
				continue
			}
			c := &d.scanner.captures[d.captures[i]]
			if c.token == tokenAbsent {
				columns[i].Append(value.Null)
				continue
			}
			d.census.seen[i] = true
			if c.token == tokenString {
				columns[i].Append(value.String(value.Borrow(record.Value[c.start+1 : c.end-1])))
			} else {
				columns[i].Append(d.convert(c.token, record.Value[c.start:c.end]))
			}
		}
	}
	return d.builder.Record(len(records)), d.unread
}

const byteOrderMark = "\uFEFF"

// scan fills the scanner's captures, or notes the row as unread.
func (d *JSONDecoder) scan(row int, data []byte) bool {
	start := 0
	if len(data) == 0 || data[0] != '{' {
		start = skipSpace(data, len(data)-len(bytes.TrimPrefix(data, []byte(byteOrderMark))))
	}
	var why Rejection
	switch {
	case len(data) > MaxRecordBytes:
		why = Oversized
	case start == len(data):
	case !d.scanner.document(data, start, d.root):
		why = d.scanner.rejection(data)
	case data[start] != '{':
		why = Rejection{NotAnObject, "the record is JSON, but not an object"}
	default:
		return true
	}
	d.unread = append(d.unread, Unread{row, why})
	return false
}

func (s *scanner) rejection(data []byte) Rejection {
	switch {
	case s.fault == faultDepth:
		return Rejection{TooDeep, fmt.Sprintf("the record nests more than %d levels deep", MaxDepth)}
	case s.fault == faultEncoding:
		return Rejection{InvalidJSON, fmt.Sprintf("the text is not UTF-8 at byte %d", s.faultAt+1)}
	case s.faultAt >= len(data):
		return Rejection{InvalidJSON, "the JSON ends before it is complete; a record holds one whole object"}
	}
	return Rejection{InvalidJSON, fmt.Sprintf("unexpected %q at byte %d", data[s.faultAt:s.faultAt+1], s.faultAt+1)}
}

// convert reads any value but a plain string.
func (d *JSONDecoder) convert(t token, text []byte) value.Value {
	switch t {
	case tokenEscapedString:
		d.text = appendUnescaped(d.text[:0], text[1:len(text)-1])
		return value.String(value.Borrow(d.text))
	case tokenInteger:
		return integer(text)
	case tokenDecimal:
		return value.SpeltFloat(value.Borrow(text))
	case tokenTrue, tokenFalse:
		return value.Bool(t == tokenTrue)
	case tokenComposite:
		d.text = appendCompact(d.text[:0], value.Borrow(text))
		return value.JSON(value.Borrow(d.text))
	default:
		return value.Null
	}
}

func integer(text []byte) value.Value {
	const digitsThatAlwaysFit = 18
	if len(text) > digitsThatAlwaysFit || text[0] == '-' {
		return value.FromJSONNumber(value.Borrow(text))
	}
	var n int64
	for _, digit := range text {
		n = n*10 + int64(digit-'0')
	}
	return value.Int(n)
}

func metadata(f *Field, from Partition, record *Record) value.Value {
	switch {
	case f.Source == FromRecord:
		return value.String(value.Borrow(bytes.TrimSpace(bytes.TrimPrefix(record.Value, []byte(byteOrderMark)))))
	case f.Source == FromKey:
		return textOrNull(record.Key)
	case f.Source == FromTopic && from.Topic != "":
		return value.String(from.Topic)
	case f.Source == FromPartition:
		return value.Int(int64(from.Number))
	case f.Source == FromOffset:
		return value.Int(record.Offset)
	case f.Source == FromKafkaTime && record.Time != NoTime:
		return value.Time(record.Time)
	case f.Source == FromHeader:
		for _, header := range slices.Backward(record.Headers) {
			if header.Key == f.Header {
				return textOrNull(header.Value)
			}
		}
	}
	return value.Null
}

func textOrNull(b []byte) value.Value {
	if b == nil {
		return value.Null
	}
	return value.String(value.Borrow(b))
}

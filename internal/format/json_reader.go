package format

import (
	"bytes"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// jsonReader is the Reader of JSON, which needs no schema.
type jsonReader struct {
	root    *Selection
	scanner scanner
}

func newJSONReader(root *Selection, captures int) *jsonReader {
	return &jsonReader{root: root, scanner: scanner{captures: make([]capture, captures)}}
}

const byteOrderMark = "\uFEFF"

// jsonStart returns where the JSON starts, after the registry's prefix, a byte-order mark and space.
func jsonStart(data []byte) int {
	if hasPrefix(data) && len(data) > prefixBytes {
		return skipSpace(data, prefixBytes)
	}
	return skipSpace(data, len(data)-len(bytes.TrimPrefix(data, []byte(byteOrderMark))))
}

func (r *jsonReader) Read(data []byte, row *Row) *record.Rejection {
	start := 0
	if len(data) == 0 || data[0] != '{' {
		start = jsonStart(data)
		if start == len(data) && !hasPrefix(data) {
			return &blank
		}
	}
	switch {
	case !r.scanner.document(data, start, r.root):
		return new(r.scanner.rejection(data))
	case data[start] != '{' && r.root.Object:
		return &record.Rejection{Reason: record.NotAnObject, Detail: "the record is JSON, but not an object"}
	}
	for i, c := range r.scanner.captures {
		if c.token == tokenString {
			row.values[i] = value.String(value.Borrow(data[c.start+1 : c.end-1]))
			row.seen[i] = true
		} else if c.token != tokenAbsent {
			row.values[i] = row.convert(c.token, data[c.start:c.end], r.scanner.flawed)
			row.seen[i] = true
		}
	}
	return nil
}

func (s *scanner) rejection(data []byte) record.Rejection {
	switch {
	case s.fault == faultDepth:
		return record.Overnested
	case s.faultAt >= len(data):
		return record.Rejection{Reason: record.InvalidJSON, Detail: "the JSON ends before it is complete; a record holds one whole object"}
	}
	return record.Rejection{Reason: record.InvalidJSON, Detail: fmt.Sprintf("unexpected %q at byte %d", data[s.faultAt:s.faultAt+1], s.faultAt+1)}
}

// convert reads any value but a plain string. flawed is the scanner's.
func (r *Row) convert(t token, text []byte, flawed bool) value.Value {
	switch start := len(r.Text); t {
	case tokenEscapedString:
		return r.unescape(text[1 : len(text)-1])
	case tokenFlawedString:
		inside, _ := value.Repair(value.Borrow(text[1 : len(text)-1]))
		return r.unescape(value.Bytes(inside)).Repaired()
	case tokenInteger:
		return integer(text)
	case tokenDecimal:
		return value.SpeltFloat(value.Borrow(text))
	case tokenTrue, tokenFalse:
		return value.Bool(t == tokenTrue)
	case tokenComposite:
		r.Text = appendCompact(r.Text, value.Borrow(text))
		if flawed {
			return repairComposite(r.Since(start))
		}
		return value.JSON(r.Since(start))
	default:
		return value.Null
	}
}

func (r *Row) unescape(inside []byte) value.Value {
	start := len(r.Text)
	var repaired bool
	r.Text, repaired = appendUnescaped(r.Text, inside)
	return value.String(r.Since(start)).RepairedIf(repaired)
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

// NewJSONParser returns a function that reads a JSON text, or gives NULL. Each
// value is valid until the next call.
func NewJSONParser() func(text string) value.Value {
	p := newPart(Encoding{}, 1)
	p.root.add(nil, 0)
	return func(text string) value.Value {
		if p.read(value.Bytes(text), nil) != nil {
			return value.Null
		}
		return p.row.values[0]
	}
}

package json

import (
	"bytes"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Reader is the format.Reader of JSON, which needs no schema.
type Reader struct{ locator locator }

// NewReader returns a Reader of the selected values. The Selection must be complete.
func NewReader(s *format.Selection) *Reader {
	return &Reader{locator: newLocator(s)}
}

// Start returns the index at which a record's JSON starts: after the registry's prefix or a byte-order mark, and
// after any space.
func Start(data []byte) int {
	if size := format.PrefixBytes(data); size > 0 && len(data) > size {
		return skipSpace(data, size)
	}
	if bytes.HasPrefix(data, []byte(format.ByteOrderMark)) {
		return skipSpace(data, len(format.ByteOrderMark))
	}
	return skipSpace(data, 0)
}

// Read implements format.Reader.
func (r *Reader) Read(data []byte, row *format.Row) *record.Rejection {
	captures, rejection := r.locator.locateOne(data)
	if rejection != nil {
		return rejection
	}
	for i, c := range captures {
		if c.token != tokenAbsent {
			row.Values[i] = convert(c.token, data[c.start:c.end], &row.Text)
			row.Seen[i] = true
		}
	}
	return nil
}

// NewParser returns a function that parses a JSON text, and gives NULL if the text is invalid or too large.
// Each value is valid until the next call.
func NewParser() func(text string) value.Value {
	whole := format.NewSelection()
	whole.Add(nil, 0)
	reader := NewReader(whole)
	row := format.NewRow(1, nil)

	return func(text string) value.Value {
		if len(text) > record.MaxBytes {
			return value.Null
		}
		row.Reset()
		if rejection := reader.Read(value.Bytes(text), &row); rejection != nil {
			return value.Null
		}
		return row.Values[0]
	}
}

package json

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// BatchReader reads many texts at once, as a Reader would read each, and then gives their values by column.
// It is quickest with as many texts as stay in the processor's cache.
type BatchReader struct {
	locator  locator
	texts    [][]byte
	refusals []Refusal
	buffer   []byte // for the text of one value
}

// NewBatchReader returns a BatchReader of the selected values. The Selection must not change afterwards.
func NewBatchReader(s *format.Selection) *BatchReader {
	return &BatchReader{locator: newLocator(s)}
}

// Read makes the texts the current rows, and returns the rows that have no values, in order. The texts must not
// change, and the result is valid, until the next call.
func (r *BatchReader) Read(texts [][]byte) []Refusal {
	r.texts = texts
	r.refusals = r.locator.locate(texts, r.refusals[:0])
	return r.refusals
}

func (r *BatchReader) at(row, capture int) capture {
	return r.locator.captures[row*r.locator.shapes.width+capture]
}

// Has reports whether a row has a capture's path, null or not.
func (r *BatchReader) Has(row, capture int) bool { return r.at(row, capture).token != tokenAbsent }

// AnyHas reports whether any row has a capture's path.
func (r *BatchReader) AnyHas(capture int) bool {
	for row := range r.texts {
		if r.Has(row, capture) {
			return true
		}
	}
	return false
}

// HasNullOrObject reports whether a row has null or an object at a capture's path.
func (r *BatchReader) HasNullOrObject(row, capture int) bool {
	c := r.at(row, capture)
	return c.token == tokenNull || c.token == tokenComposite && r.texts[row][c.start] == '{'
}

// Value returns a row's value of a capture, which is valid until the next call of any method.
func (r *BatchReader) Value(row, capture int) value.Value {
	c := r.at(row, capture)
	r.buffer = r.buffer[:0]
	return convert(c.token, r.texts[row][c.start:c.end], &r.buffer)
}

// AppendColumn appends each row's Value of a capture to a column.
func (r *BatchReader) AppendColumn(to *column.Column, capture int) {
	const nulls = 1<<tokenAbsent | 1<<tokenNull
	tokens, textBytes := r.survey(capture)
	first := to.Len()

	isDone := false
	switch tokens &^ nulls {
	case 0:
		to.AppendRepeated(value.Null, len(r.texts))
		return
	case 1 << tokenString:
		isDone = r.appendStrings(to, capture, textBytes)
	case 1 << tokenInteger:
		isDone = r.appendIntegers(to, capture)
	}

	if !isDone {
		to.Truncate(first)
		for row := range r.texts {
			to.Append(r.Value(row, capture))
		}
	} else if tokens&nulls != 0 {
		for row := range r.texts {
			if r.at(row, capture).token <= tokenNull {
				to.Set(first+row, value.KindNull, 0)
			}
		}
	}
}

// survey returns a bit for each token that some row has at a capture, and the bytes of all those values.
func (r *BatchReader) survey(capture int) (tokens uint32, bytes int) {
	captures := r.locator.captures
	width := r.locator.shapes.width
	for i := capture; i < len(captures); i += width {
		c := &captures[i]
		tokens |= 1 << (c.token % 32)
		bytes += int(c.end - c.start)
	}
	return tokens, bytes
}

// appendStrings appends the strings that have no escapes, and "" for any other row. They have at most so many bytes.
// It reports whether all are UTF-8.
func (r *BatchReader) appendStrings(to *column.Column, capture, maxBytes int) bool {
	first := to.Len()
	room := to.ExtendTexts(value.KindString, len(r.texts), maxBytes)
	end := int(room.Offsets[0])
	ends := room.Offsets[1:][:len(r.texts)]

	captures := r.locator.captures[capture:]
	width := r.locator.shapes.width
	for row, text := range r.texts {
		if c := &captures[row*width]; c.token == tokenString {
			size := int(c.end - c.start - 2)
			rest := text[c.start+1:]
			if size <= column.SpareText && len(rest) >= column.SpareText {
				short := [column.SpareText]byte(rest)
				*(*[column.SpareText]byte)(room.Text[end:]) = short
			} else {
				copy(room.Text[end:], rest[:size])
			}
			end += size
		}
		ends[row] = int32(end)
	}
	to.Truncate(to.Len()) // This gives back the bytes that the quotes took.
	return to.IsUTF8(first)
}

// appendIntegers appends the integers, and 0 for any other row. It reports whether all are short.
func (r *BatchReader) appendIntegers(to *column.Column, capture int) bool {
	integers := to.Extend(value.KindInt, len(r.texts))
	captures := r.locator.captures[capture:]
	width := r.locator.shapes.width
	for row, text := range r.texts {
		c := &captures[row*width]
		if c.token != tokenInteger {
			continue
		}
		n, ok := parseShortInteger(text[:c.end], int(c.start))
		if !ok {
			return false
		}
		integers[row] = n
	}
	return true
}

// Package column holds batches of values as typed Arrow arrays.
//
// A Column is a plain Go view of Arrow's buffers, for loops to index directly. Its bits are the values of an int64,
// float64, timestamp or duration array, and its offsets and text are those of a utf8 array. A byte for each row gives
// the row's kind, and stands for the validity. JSON has no schema, so one field may be a number in one row and a
// string in the next. Only such a column needs all the buffers together, as the Arrow type MixedType.
//
// A column copies each value that is appended to it, and reuses its buffers from batch to batch. A value that is
// read from a column borrows the column's text, so callers must copy what they keep beyond the next Reset.
package column

import (
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Column is a sequence of values. Call Reset before the first Append.
type Column struct {
	kinds   []value.Kind
	bits    []int64
	offsets []int32 // row i has the text between offsets[i] and offsets[i+1]
	text    []byte
	marks   []value.Marks // may be shorter than kinds; the rows beyond it have no marks
}

// maxText is the most bytes of text that a column's offsets can address. Callers must end a batch far below it.
const maxText = math.MaxInt32

const tooMuchText = "column: a batch has outgrown its offsets"

// Reset empties the column and keeps its buffers.
func (c *Column) Reset() {
	c.kinds = c.kinds[:0]
	c.bits = c.bits[:0]
	c.text = c.text[:0]
	c.marks = c.marks[:0]
	c.offsets = append(c.offsets[:0], 0)
}

// Reserve grows the column's capacity by the given number of rows. It reserves nothing for their text.
func (c *Column) Reserve(rows int) {
	c.kinds = slices.Grow(c.kinds, rows)
	c.bits = slices.Grow(c.bits, rows)
	c.offsets = slices.Grow(c.offsets, rows+1)
}

// Append adds a row with a copy of v.
func (c *Column) Append(v value.Value) {
	if v.Text != "" {
		if len(c.text)+len(v.Text) > maxText {
			panic(tooMuchText)
		}
		c.text = append(c.text, v.Text...)
	}
	c.kinds = append(c.kinds, v.Kind)
	c.bits = append(c.bits, v.Bits)
	c.offsets = append(c.offsets, int32(len(c.text)))
}

// AppendAll adds a copy of each row of another column, with its marks. The total text must be within maxText.
func (c *Column) AppendAll(other Column) {
	first := other.offsets[0]
	shift := int32(len(c.text))
	c.kinds = append(c.kinds, other.kinds...)
	c.bits = append(c.bits, other.bits...)
	c.text = append(c.text, other.text[first:other.offsets[other.Len()]]...)
	c.offsets = lengthen(c.offsets, other.Len())
	ends := c.offsets[len(c.offsets)-other.Len():]
	for i, end := range other.offsets[1:] {
		ends[i] = end - first + shift
	}
	c.MarkLike(c.Len()-other.Len(), &other)
}

// Truncate drops the rows from the given one on.
func (c *Column) Truncate(rows int) {
	c.kinds = c.kinds[:rows]
	c.bits = c.bits[:rows]
	c.offsets = c.offsets[:rows+1]
	c.text = c.text[:c.offsets[rows]]
	c.marks = c.marks[:min(rows, len(c.marks))]
}

// Len returns the number of rows.
func (c *Column) Len() int { return len(c.kinds) }

// At returns the value of a row. Its text is valid until the next Reset.
func (c *Column) At(row int) value.Value {
	return value.Value{Kind: c.kinds[row], Bits: c.bits[row], Text: c.Text(row)}
}

// Kind returns At(row).Kind.
func (c *Column) Kind(row int) value.Kind { return c.kinds[row] }

// Bits returns At(row).Bits.
func (c *Column) Bits(row int) int64 { return c.bits[row] }

// Text returns At(row).Text.
func (c *Column) Text(row int) string {
	return value.Borrow(c.text[c.offsets[row]:c.offsets[row+1]])
}

// AllKinds returns the Kind of every row. The caller must not change the slice.
func (c *Column) AllKinds() []value.Kind { return c.kinds }

// AllBits returns the Bits of every row. The caller must not change the slice.
func (c *Column) AllBits() []int64 { return c.bits }

// AllText returns the Text of every row: row i has text[offsets[i]:offsets[i+1]]. The caller must not change the
// slices.
func (c *Column) AllText() (offsets []int32, text []byte) { return c.offsets, c.text }

// TextSize returns the bytes of text in all rows.
func (c *Column) TextSize() int {
	if len(c.kinds) == 0 {
		return 0
	}
	return int(c.offsets[len(c.kinds)] - c.offsets[0])
}

// Footprint returns the bytes that the column's buffers take, whether or not its rows use them.
func (c *Column) Footprint() int {
	return cap(c.kinds) + 8*cap(c.bits) + 4*cap(c.offsets) + cap(c.text) + cap(c.marks)
}

// HasRepaired reports whether the value of any row is flagged as having lost bytes.
func (c *Column) HasRepaired() bool {
	if !c.HasBits() {
		return false
	}
	for row, kind := range c.kinds {
		if (value.Value{Kind: kind, Bits: c.bits[row]}).IsRepaired() {
			return true
		}
	}
	return false
}

// RepairLike passes on the flags of lost bytes from another column, from which this column was computed row by row.
func (c *Column) RepairLike(other *Column) {
	if !other.HasRepaired() {
		return
	}
	for row := range min(c.Len(), other.Len()) {
		if other.At(row).IsRepaired() {
			c.bits[row] = c.At(row).FromRepaired().Bits
		}
	}
}

// Slice returns a read-only view of the rows [from, to).
func (c *Column) Slice(from, to int) Column {
	return Column{
		kinds:   c.kinds[from:to],
		bits:    c.bits[from:to],
		offsets: c.offsets[from : to+1],
		text:    c.text,
		marks:   c.marks[min(from, len(c.marks)):min(to, len(c.marks))],
	}
}

// SliceAll appends a Slice of each column to dst. A column with no rows stays empty.
func SliceAll(dst, columns []Column, from, to int) []Column {
	for i := range columns {
		if c := &columns[i]; c.Len() > 0 {
			dst = append(dst, c.Slice(from, to))
		} else {
			dst = append(dst, *c)
		}
	}
	return dst
}

// RowOverhead is the bytes that a row takes besides its text: a kind, the bits and an offset.
const RowOverhead = 13

// New returns n empty columns.
func New(n int) []Column {
	columns := make([]Column, n)
	ResetAll(columns)
	return columns
}

// ResetAll resets each column.
func ResetAll(columns []Column) {
	for i := range columns {
		columns[i].Reset()
	}
}

// AppendRow copies one row, with its marks, from each column of from to the matching column of to. It returns the
// bytes that the copy takes.
func AppendRow(to, from []Column, row int) (bytes int) {
	for i := range from {
		v := from[i].At(row)
		to[i].Append(v)
		if from[i].HasMarks() {
			to[i].Mark(to[i].Len()-1, from[i].Marks(row))
		}
		bytes += RowOverhead + len(v.Text)
	}
	return bytes
}

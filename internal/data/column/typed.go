package column

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// This file serves loops that deal with one type. Its questions scan a buffer with vector instructions, so a caller
// asks them once for a batch, and not for each row.

// OneKind returns the kind that every row has, if there is one. A column with no rows has KindNull.
func (c *Column) OneKind() (kind value.Kind, ok bool) {
	if c.Len() == 0 {
		return value.KindNull, true
	}
	return c.kinds[0], isConstant(c.kinds)
}

// KindBesideNulls returns the kind that every row has unless it is NULL, if there is one.
func (c *Column) KindBesideNulls() (kind value.Kind, ok bool) {
	first := slices.IndexFunc(c.kinds, func(kind value.Kind) bool { return kind != value.KindNull })
	if first < 0 {
		return value.KindNull, true
	}
	kind = c.kinds[first]
	return kind, c.HasOnly(kind)
}

// HasOnly reports whether each row is NULL or of a kind, which must not be KindNull.
func (c *Column) HasOnly(kind value.Kind) bool {
	return c.Count(kind)+c.Count(value.KindNull) == c.Len()
}

// Has reports whether any row is of a kind.
func (c *Column) Has(kind value.Kind) bool {
	return bytes.IndexByte(arrow.GetBytes(c.kinds), byte(kind)) >= 0
}

// HasNulls reports whether any row is NULL.
func (c *Column) HasNulls() bool { return c.Has(value.KindNull) }

// Count returns the number of rows of a kind.
func (c *Column) Count(kind value.Kind) int {
	return bytes.Count(arrow.GetBytes(c.kinds), []byte{byte(kind)})
}

// HasBits reports whether the Bits of any row are not 0.
func (c *Column) HasBits() bool {
	return len(c.bits) > 0 && (c.bits[0] != 0 || !isConstant(c.bits))
}

// isConstant reports whether one element or more are all equal.
func isConstant[T value.Kind | int64](elements []T) bool {
	return bytes.Equal(arrow.GetBytes(elements[1:]), arrow.GetBytes(elements[:len(elements)-1]))
}

// Extend adds rows of one kind that have no text. It returns their Bits, all 0, for the caller to fill.
func (c *Column) Extend(kind value.Kind, rows int) []int64 {
	c.offsets = appendRepeated(c.offsets, int32(len(c.text)), rows)
	c.EndTexts(kind)
	return c.bits[len(c.bits)-rows:]
}

// Room is the buffers of rows that the caller is to fill.
type Room struct {
	Bits []int64 // all 0
	// Offsets has where the first row starts in Text, and then a place for the end of each row.
	Offsets []int32
	// Text is all of the column's text, followed by SpareText bytes that the caller may overwrite.
	Text []byte
}

// SpareText is the longest text that a loop may move as one array, which is faster than a call of copy.
const SpareText = 32

// ExtendTexts adds rows of one kind that have exactly so many bytes of text in all. The caller must fill in their
// offsets and their text before any other call.
func (c *Column) ExtendTexts(kind value.Kind, rows, textBytes int) Room {
	text := lengthen(c.text, textBytes+SpareText)
	c.text = text[:len(text)-SpareText]
	c.offsets = lengthen(c.offsets, rows)
	c.EndTexts(kind)
	first := c.Len() - rows
	return Room{Bits: c.bits[first:], Offsets: c.offsets[first:], Text: text}
}

// Set changes the kind and the bits of a row. The row keeps its text.
func (c *Column) Set(row int, kind value.Kind, bits int64) {
	c.kinds[row] = kind
	c.bits[row] = bits
}

// AddText begins a row with a copy of the text. EndTexts must follow a run of such rows before any other call.
func (c *Column) AddText(text string) {
	c.text = append(c.text, text...)
	c.offsets = append(c.offsets, int32(len(c.text)))
}

// EndTexts gives a kind to the rows that AddText has begun. Their Bits are 0.
func (c *Column) EndTexts(kind value.Kind) {
	if len(c.text) > maxText {
		panic(tooMuchText)
	}
	rows := len(c.offsets) - 1 - c.Len()
	c.kinds = appendRepeated(c.kinds, kind, rows)
	c.bits = appendRepeated(c.bits, 0, rows)
}

// AppendRepeated adds rows that each have a copy of v.
func (c *Column) AppendRepeated(v value.Value, rows int) {
	if v.Text == "" {
		fill(c.Extend(v.Kind, rows), v.Bits)
		return
	}
	for range rows {
		c.AddText(v.Text)
	}
	c.EndTexts(v.Kind)
	fill(c.bits[len(c.bits)-rows:], v.Bits)
}

// Gather adds a copy of the listed rows of another column, with their marks.
func (c *Column) Gather(from *Column, rows []uint32) {
	first := c.Len()
	c.kinds = appendGathered(c.kinds, from.kinds, rows)
	c.bits = appendGathered(c.bits, from.bits, rows)
	if from.TextSize() == 0 {
		c.offsets = appendRepeated(c.offsets, int32(len(c.text)), len(rows))
	} else {
		c.gatherText(from, rows)
	}

	if from.HasMarks() {
		for i, row := range rows {
			c.Mark(first+i, from.Marks(int(row)))
		}
	}
}

func (c *Column) gatherText(from *Column, rows []uint32) {
	offsets := from.offsets
	c.offsets = lengthen(c.offsets, len(rows))
	ends := c.offsets[len(c.offsets)-len(rows):]
	end := len(c.text)
	for i, row := range rows {
		end += int(offsets[row+1] - offsets[row])
		ends[i] = int32(end)
	}
	if end > maxText {
		panic(tooMuchText)
	}
	c.text = from.AppendTextOf(c.text, rows, end-len(c.text))
}

// AppendTextOf appends the text of the listed rows, which is so many bytes in all, to dst.
func (c *Column) AppendTextOf(dst []byte, rows []uint32, size int) []byte {
	offsets := c.offsets
	text := c.text
	end := len(dst)
	dst = lengthen(dst, size+SpareText)
	for _, row := range rows {
		start := int(offsets[row])
		length := int(offsets[row+1]) - start
		if length <= SpareText && start+SpareText <= len(text) {
			short := [SpareText]byte(text[start:])
			*(*[SpareText]byte)(dst[end:]) = short
		} else {
			copy(dst[end:], text[start:start+length])
		}
		end += length
	}
	return dst[:end]
}

// lengthen adds elements to a slice, and leaves in them whatever the memory held.
func lengthen[T any](s []T, n int) []T { return slices.Grow(s, n)[:len(s)+n] }

func appendGathered[T any](dst, from []T, rows []uint32) []T {
	dst = lengthen(dst, len(rows))
	added := dst[len(dst)-len(rows):]
	for i, row := range rows {
		added[i] = from[row]
	}
	return dst
}

func appendRepeated[T comparable](dst []T, element T, n int) []T {
	dst = lengthen(dst, n)
	fill(dst[len(dst)-n:], element)
	return dst
}

// fill sets every element, by copies that double in length.
func fill[T comparable](s []T, element T) {
	var zero T
	if element == zero {
		clear(s)
		return
	}
	const seed = 16
	for i := range min(seed, len(s)) {
		s[i] = element
	}
	for done := seed; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

package exchange

import (
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A block is some rows of one partition, column by column. A column is three vectors and its text: each row's kind
// and marks, its bits, and the length of its text. A vector of equal integers has no values, so a column of one type
// takes only the buffers of that type. docs/internals.md gives the layout.

// maxBlockRows bounds what a reader allocates for a block, whose rows may take no bytes at all.
const maxBlockRows = 1024

// blockWriter encodes rows of a batch. It holds only scratch space.
type blockWriter struct {
	batch    column.Batch
	traits   []columnTraits // for each column of the batch
	integers []int64
}

// columnTraits says which buffers of a column differ from row to row.
type columnTraits struct {
	hasOneTag, hasBits, hasText bool
}

// begin names the batch whose rows the next blocks have.
func (w *blockWriter) begin(batch column.Batch) {
	w.batch = batch
	w.traits = w.traits[:0]
	for i := range batch {
		c := &batch[i]
		_, hasOneKind := c.OneKind()
		w.traits = append(w.traits, columnTraits{
			hasOneTag: hasOneKind && !c.HasMarks(),
			hasBits:   c.HasBits(),
			hasText:   c.TextSize() > 0,
		})
	}
}

// columnBytes returns what some rows take as columns.
func (w *blockWriter) columnBytes(rows []uint32) int {
	size := len(rows) * len(w.batch) * column.RowOverhead
	for i := range w.batch {
		if w.traits[i].hasText {
			offsets, _ := w.batch[i].AllText()
			for _, row := range rows {
				size += int(offsets[row+1] - offsets[row])
			}
		}
	}
	return size
}

// appendBlock appends a block of one row or more.
func (w *blockWriter) appendBlock(dst []byte, rows []uint32) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(rows)))
	dst = binary.LittleEndian.AppendUint32(dst, 0) // the length is filled in below
	start := len(dst)

	w.integers = slices.Grow(w.integers[:0], len(rows))[:len(rows)]
	for i, traits := range w.traits {
		c := &w.batch[i]
		if traits.hasOneTag {
			dst = appendConstant(dst, int64(c.Kind(0)))
		} else {
			dst = w.appendTags(dst, c, rows)
		}
		if traits.hasBits {
			dst = w.appendBits(dst, c, rows)
		} else {
			dst = appendConstant(dst, 0)
		}
		if traits.hasText {
			dst = w.appendTexts(dst, c, rows)
		} else {
			dst = appendConstant(dst, 0)
		}
	}
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

func (w *blockWriter) appendTags(dst []byte, c *column.Column, rows []uint32) []byte {
	tags := w.integers
	for i, row := range rows {
		tags[i] = int64(value.Marked{Value: value.Value{Kind: c.Kind(int(row))}, Marks: c.Marks(int(row))}.Tag())
	}
	return appendVector(dst, tags)
}

func (w *blockWriter) appendBits(dst []byte, c *column.Column, rows []uint32) []byte {
	all := c.AllBits()
	bits := w.integers
	for i, row := range rows {
		bits[i] = all[row]
	}
	return appendVector(dst, bits)
}

// appendTexts appends the vector of the rows' lengths, and then their text.
func (w *blockWriter) appendTexts(dst []byte, c *column.Column, rows []uint32) []byte {
	offsets, _ := c.AllText()
	lengths := w.integers
	size := 0
	for i, row := range rows {
		length := offsets[row+1] - offsets[row]
		lengths[i] = int64(length)
		size += int(length)
	}
	return c.AppendTextOf(appendVector(dst, lengths), rows, size)
}

// cutBlock reads the number of rows in a block, and its encoded columns.
func cutBlock(r *wire.Reader) (rows int, columns []byte) {
	count := r.Uvarint()
	length := r.Take(4)
	if count == 0 || count > maxBlockRows || length == nil {
		r.Fail()
		return 0, nil
	}
	return int(count), r.Take(int(binary.LittleEndian.Uint32(length)))
}

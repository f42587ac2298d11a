package exchange

import (
	"sync"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// blockReader decodes blocks into columns.
type blockReader struct {
	batch    column.Batch
	integers []int64 // scratch space
}

// readerPool shares blockReaders out, so that a receiver has none between records.
var readerPool = sync.Pool{New: func() any { return new(blockReader) }}

// release returns the reader to the pool, unless a large row has made it grow.
func (b *blockReader) release() {
	if !hasGrown(b.batch) {
		readerPool.Put(b)
	}
}

// read adds the rows of a block to the batch. After an error the batch is of no use until it is emptied.
func (b *blockReader) read(encoded []byte, rows int, match *columnMatch) error {
	if cap(b.integers) < rows {
		b.integers = make([]int64, min(2*rows, maxBlockRows))
	}
	b.integers = b.integers[:rows]

	r := wire.NewReader(encoded)
	found := match.found
	for index := range match.stored {
		stored := b.readColumn(r, rows)
		if r.Err() != nil {
			return errMalformed
		}
		for len(found) > 0 && found[0].stored == index {
			if !b.appendColumn(&b.batch[found[0].wanted], &stored) {
				return errMalformed
			}
			found = found[1:]
		}
	}
	if r.End() != nil {
		return errMalformed
	}

	for _, lacked := range match.lacked {
		appendNulls(&b.batch[lacked.wanted], rows, lacked.marks)
	}
	return nil
}

// storedColumn is a column of a block. Its lengths add up to its text.
type storedColumn struct {
	tags, bits, lengths vector
	text                []byte
}

// readColumn reads the next column of a block. If that has text, it leaves where each row's text ends in b.integers.
func (b *blockReader) readColumn(r *wire.Reader, rows int) (stored storedColumn) {
	stored.tags = readVector(r, rows)
	stored.bits = readVector(r, rows)
	stored.lengths = readVector(r, rows)
	if r.Err() != nil || stored.lengths.isZero() {
		return stored
	}

	ends := b.integers
	stored.lengths.expand(ends)
	var end, allLengths int64
	for i, length := range ends {
		allLengths |= length
		end += length
		ends[i] = end
	}
	if uint64(allLengths) >= 1<<31 || end > int64(r.Len()) { // a length is negative or too long
		r.Fail()
	}
	stored.text = r.Take(int(end))
	return stored
}

// appendColumn adds the rows of the column that readColumn has just read, and reports whether their tags are valid.
func (b *blockReader) appendColumn(c *column.Column, stored *storedColumn) bool {
	rows := len(b.integers)
	first := c.Len()
	kind := value.Kind(stored.tags.base)

	var bits []int64
	if len(stored.text) == 0 {
		bits = c.Extend(kind, rows)
	} else {
		room := c.ExtendTexts(kind, rows, len(stored.text))
		start := room.Offsets[0]
		copy(room.Text[start:], stored.text)
		offsets := room.Offsets[1:]
		for i, end := range b.integers {
			offsets[i] = start + int32(end)
		}
		bits = room.Bits
	}

	hasOneKind := stored.tags.isConstant() && uint64(stored.tags.base) <= uint64(value.LastKind)
	if !hasOneKind && !setTags(c, first, stored.tags, bits) {
		return false
	}
	if !hasOneKind || !stored.bits.isZero() {
		stored.bits.expand(bits)
	}
	return true
}

// setTags gives the rows from first on their kinds and marks, and reports whether those are valid. It overwrites
// the rows' bits.
func setTags(c *column.Column, first int, tags vector, bits []int64) bool {
	tags.expand(bits)
	for i, tag := range bits {
		kind, marks := value.SplitTag(byte(tag))
		if kind > value.LastKind || tag != int64(byte(tag)) {
			return false
		}
		c.Set(first+i, kind, 0)
		c.Mark(first+i, marks)
	}
	return true
}

func appendNulls(c *column.Column, rows int, marks value.Marks) {
	c.Extend(value.KindNull, rows)
	for row := c.Len() - rows; row < c.Len(); row++ {
		c.Mark(row, marks)
	}
}

package record

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// Cursor is how far a partition has been read beyond its offset, where records
// hold several events. The zero Cursor is before the record at the offset.
type Cursor struct {
	// Ahead is the next event's position less its record's offset. It grows with
	// each event of a record but the last, so that positions keep the input's order.
	Ahead int64
	// Events is how many are done of the record at Offset. Unless it is zero, Next
	// has the next one's index in the framing, and in each array that is unnested.
	Events int
	Offset int64
	Next   []int
}

// AppendSection writes a checkpoint's section, unless the Cursor is zero.
func (c *Cursor) AppendSection(dst []byte) []byte {
	if c.Ahead == 0 {
		return dst
	}
	return wire.AppendSection(dst, wire.EventCursor, func(dst []byte) []byte {
		dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(c.Ahead)), uint64(c.Events))
		dst = binary.AppendUvarint(dst, uint64(c.Offset))
		for _, index := range c.Next {
			dst = binary.AppendUvarint(dst, uint64(index))
		}
		return dst
	})
}

// Restore reads the content of that section.
func (c *Cursor) Restore(content []byte) error {
	r := wire.NewReader(content)
	*c = Cursor{Ahead: int64(r.Uvarint()), Events: int(r.Uvarint()), Offset: int64(r.Uvarint())}
	for r.Len() > 0 {
		c.Next = append(c.Next, int(r.Uvarint()))
	}
	return r.End()
}

// Rewind is for reading that has got to one offset, and goes on from another. It forgets
// a record that is half done. Positions go on growing.
func (c *Cursor) Rewind(from, to int64) { *c = Cursor{Ahead: c.Ahead + max(0, from-to)} }

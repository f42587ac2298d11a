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
	// Events counts the events that are done of the record at Offset.
	Events int
	Offset int64
	// Next has the next event's index in the framing, and in each array that is unnested.
	// It means nothing while Events is 0.
	Next []int
}

// AppendSection writes a checkpoint's section, unless the Cursor is zero.
func (c *Cursor) AppendSection(dst []byte) []byte {
	if c.Ahead == 0 {
		return dst
	}
	return wire.AppendSection(dst, wire.EventCursor, func(dst []byte) []byte {
		dst = binary.AppendUvarint(dst, uint64(c.Ahead))
		dst = binary.AppendUvarint(dst, uint64(c.Events))
		dst = binary.AppendUvarint(dst, uint64(c.Offset))
		for _, index := range c.Next {
			dst = binary.AppendUvarint(dst, uint64(index))
		}
		return dst
	})
}

// Restore reads the content of the section that AppendSection wrote.
func (c *Cursor) Restore(content []byte) error {
	r := wire.NewReader(content)
	*c = Cursor{Ahead: int64(r.Uvarint()), Events: int(r.Uvarint()), Offset: int64(r.Uvarint())}
	for r.Len() > 0 {
		c.Next = append(c.Next, int(r.Uvarint()))
	}
	return r.End()
}

// Rewind prepares a Cursor that has got to the offset from to go on at the offset to.
// It forgets a record that is half done. The positions of events go on growing.
func (c *Cursor) Rewind(from, to int64) { *c = Cursor{Ahead: c.Ahead + max(0, from-to)} }

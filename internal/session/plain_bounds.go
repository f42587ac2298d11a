package session

import (
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// An entry gives a session's bounds by its first and last events. Most events have times in whole milliseconds, and
// an entry then counts in those.

const (
	microsInMilli = 1000
	inMicros      = 1 // the lowest bit of the first number
)

func (o *plain) appendBounds(dst []byte, start, end int64) []byte {
	last := end - o.gap // which is before the start for a session from a shorter gap
	span := (last-start)<<1 | inMicros
	offset := last - o.Watermark()
	if start%microsInMilli == 0 && last%microsInMilli == 0 {
		span = (last - start) / microsInMilli << 1
		offset = last/microsInMilli - o.Watermark()/microsInMilli
	}
	return wire.AppendVarint(wire.AppendUvarint(dst, uint64(span)), offset)
}

// readBounds reads what appendBounds wrote.
func (o *plain) readBounds(r *wire.Reader) (start, end int64) {
	span := int64(r.Uvarint())
	unit := int64(microsInMilli)
	if span&inMicros != 0 {
		unit = 1
	}
	last := (o.Watermark()/unit + r.Varint()) * unit
	return checkBounds(r, last-(span>>1)*unit, last+o.gap)
}

// readReleasedBounds is readBounds for a section of release 6763c9c.
func (o *plain) readReleasedBounds(r *wire.Reader) (start, end int64) {
	start = o.Watermark() + r.Varint()
	return checkBounds(r, start, start+o.gap+int64(r.Uvarint()))
}

// checkBounds passes bounds on, and fails the reader if no session can have them.
func checkBounds(r *wire.Reader, start, end int64) (int64, int64) {
	if start == end || !operator.ValidWindow(start, end) {
		r.Fail()
	}
	return start, end
}

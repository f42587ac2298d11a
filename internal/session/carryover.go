package session

import (
	"cmp"
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// carryover is what a change of the gap or the rules leaves behind, besides the sessions. Times are in microseconds.
type carryover struct {
	// formerGap is the gap of a row that was made before the change, and so lacks the computed gap. It is 0 if unknown.
	formerGap int64
	// leastEnd is the least end that a later stage can still take, or NoWatermark.
	leastEnd int64
	// storedReach is the Reach of the computed gap under which the last section was written, or 0.
	storedReach int64
}

var noCarryover = carryover{leastEnd: operator.NoWatermark}

// AppendCarryover ends a section's header. It writes nothing for a fixed gap that has nothing left from a change.
func (r *Rules) AppendCarryover(dst []byte) []byte {
	if r.window.ComputedGap == nil && r.leastEnd == operator.NoWatermark {
		return dst
	}
	dst = binary.AppendVarint(dst, r.leastEnd)
	dst = binary.AppendUvarint(dst, uint64(r.formerGap))
	return binary.AppendUvarint(dst, uint64(r.window.LongestGap.Microseconds()))
}

// ReadCarryover reads the rest of a header. joins says that the header before was also from a join's origin.
func (r *Rules) ReadCarryover(header *wire.Reader, joins bool) {
	read := noCarryover
	if header.Len() > 0 {
		read.leastEnd = header.Varint()
		read.formerGap = readGap(header)
		read.storedReach = readGap(header)
	}
	if read.leastEnd != operator.NoWatermark && !operator.ValidTime(read.leastEnd) {
		header.Fail()
	}
	if joins { // the later stages go back to the earliest of their origins' times
		read.leastEnd = min(read.leastEnd, r.leastEnd)
		read.formerGap = max(read.formerGap, r.formerGap)
	}
	r.carryover = read
}

func readGap(r *wire.Reader) int64 {
	gap := r.Uvarint()
	if gap > uint64(timetext.LongestDuration.Microseconds()) {
		r.Fail()
	}
	return int64(gap)
}

// reachOf returns the longest gap of the window under which the last section was written, or 0 if that is unknown.
func (c carryover) reachOf(former windowspec.Session) int64 {
	return cmp.Or(former.Gap.Microseconds(), c.storedReach)
}

// NoteChange follows the last section of window functions that was written under a former window.
func (r *Rules) NoteChange(former *operator.FormerSession, watermark int64) {
	r.formerGap = r.reachOf(former.Window)
	if former.Feeds && !former.Window.HasRules() {
		r.leastEnd = operator.Shift(watermark, 1)
	}
}

// EndBefore returns where a session ends that is cut before a row. That is the row's time, unless the session would
// be empty at the very watermark which a later stage was given before there were rules.
func (r *Rules) EndBefore(start, rowTime int64) int64 {
	if start == rowTime && rowTime+1 == r.leastEnd {
		return r.leastEnd
	}
	return rowTime
}

package windowfn

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// When the gap or the rules change, each open session gets the end that the new window gives after its last row.
// The rows that wait for the watermark are in no session yet, and so meet only the new window.

// lastRow is the time of a session's last row, and that row's gap. Only a session with rules keeps it, since its
// end need not tell. The gap is 0 if they are not known.
type lastRow struct{ time, gap int64 }

// appendTo ends a partition's entry. It writes nothing if the row is not known.
func (l lastRow) appendTo(dst []byte, start int64) []byte {
	if l.gap == 0 {
		return dst
	}
	return binary.AppendUvarint(binary.AppendVarint(dst, l.time-start), uint64(l.gap))
}

func readLastRow(r *wire.Reader, start int64) (l lastRow) {
	if r.Len() == 0 {
		return l
	}
	l.time = start + r.Varint()
	l.gap = int64(r.Uvarint())
	if !operator.ValidTime(l.time) || !operator.ValidTime(l.gap) || l.gap <= 0 {
		r.Fail()
	}
	return l
}

// turnTo prepares for the sections of a former window, or of the operator's own if next is nil.
func (o *Operator) turnTo(next *operator.FormerSession) {
	former := o.restore.former
	o.restore.former = next
	if former == nil || former == next {
		return
	}

	rules := o.rules
	if next != nil {
		rules = session.NewRules(next.Window)
	}
	o.rules.NoteChange(former, o.Watermark())
	for slot := uint32(1); slot < o.slots.End(); slot++ {
		if p := o.partitions.At(slot); p.events > 0 && !p.closed {
			o.resume(slot, former, &rules)
		}
	}
}

// resume puts a restored session under other rules.
func (o *Operator) resume(slot uint32, former *operator.FormerSession, rules *session.Rules) {
	p := o.partitions.At(slot)
	last := o.lastRowOf(slot, former.Window)
	last.gap = rules.GapInPlaceOf(last.gap)
	p.end, p.reason = rules.EndAfter(p.start, p.events, last.time, last.gap)
	p.last = lastRow{}
	if rules.HasRules() {
		p.last = last
	}

	carried := session.CarrySplitValues(o.keys.Get(p.splitValues), former.SplitIndexes)
	o.keys.Free(p.splitValues)
	p.splitValues = o.keys.Put(carried)
}

// lastRowOf returns the last row of a restored session, which is open under the given window.
func (o *Operator) lastRowOf(slot uint32, window windowspec.Session) lastRow {
	p := o.partitions.At(slot)
	if p.last.gap > 0 {
		return p.last
	}
	gap := window.Gap.Microseconds()
	if gap > 0 && p.reason == windowspec.ByGap {
		return lastRow{time: max(p.start, p.end-gap), gap: gap}
	}

	// Release 6763c9c did not store the time. If the row is gone, the latest time that is possible ends no session
	// too soon.
	t, isHeld := o.restore.partitions.At(slot).rows.lastTime(heldRows(p))
	if !isHeld || o.over.Top.Limit > 0 {
		t = max(p.start, min(o.Watermark(), p.end)-1)
	}
	return lastRow{time: t, gap: max(gap, p.end-t, 1)}
}

package session

import (
	"encoding/binary"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/aggregate"
	"github.com/sessionizer/sessionizer/internal/groupkey"
	"github.com/sessionizer/sessionizer/internal/slab"
	"github.com/sessionizer/sessionizer/internal/value"
	"github.com/sessionizer/sessionizer/internal/wire"
)

// phase is what a slot holds. The first three numbers are stored in checkpoints.
type phase uint8

const (
	free phase = iota
	open
	closed // its on-time result is out
	merged // into another session; the slot is freed when its timer fires
)

// table is what both operators keep: the time, and a slot for each session.
// Slot 0 stands for no session.
type table struct {
	watermark int64
	lateness  int64
	floor     int64 // the expiry as it was restored; L may have been lower then

	layout groupkey.Layout
	keys   slab.Arena
	index  index
	slots  uint32 // every slot below this has been handed out
	phases slab.Array[phase]
	counts [merged + 1]int // of slots in each phase but free
	sums   *aggregate.Set
	panes  panes

	changed      slab.Bitset // since the last checkpoint
	changedBytes int         // an estimate of their encoding
	unswept      uint32      // the next slot for the base in progress
}

func newTable(spec Spec) table {
	return table{
		watermark: NoWatermark, lateness: spec.Lateness.Microseconds(), floor: NoWatermark,
		layout: groupkey.Layout(spec.KeyParts), sums: aggregate.NewSet(spec.Aggregates), panes: newPanes(spec),
	}
}

func (t *table) Watermark() int64 { return t.watermark }

func (t *table) Expiry() int64 {
	return max(t.floor, max(t.watermark, NoWatermark+t.lateness)-t.lateness)
}

func (t *table) Raise(watermark int64) { t.watermark = max(t.watermark, watermark) }

func (t *table) BeginEarly() { t.panes.earlyDue = t.panes.stale > 0 }

// refuse notes an event that is late from the given expiry on.
func (t *table) refuse(row uint32, expiry int64, out *Output) {
	out.Late = append(out.Late, Late{row, min(expiry+t.lateness, t.watermark)})
}

func (t *table) setPhase(slot uint32, p phase) {
	was := t.phases.At(slot)
	t.counts[*was]--
	t.counts[p]++
	*was = p
}

func (t *table) growTo(slots uint32) {
	t.slots = slots
	t.phases.Grow(slots)
	t.changed.Grow(slots)
	t.sums.Grow(slots)
	t.panes.grow(slots)
}

// result is a session as a row of Output.Results shows it.
type result struct {
	slot       uint32
	key        slab.Ref
	start, end int64
	reason     Reason // empty while it is open
}

// resultOverhead is about what a result takes besides its key and aggregates.
const resultOverhead = 160

// appendResult needs the session's pending rows to have been accumulated.
func (t *table) appendResult(r result, out *Output) {
	key, reason := t.keys.Get(r.key), value.Null
	if r.reason != "" {
		reason = value.String(string(r.reason))
	}
	out.Results[StartColumn].Append(value.Time(r.start))
	out.Results[EndColumn].Append(value.Value{Kind: value.KindTime, Bits: r.end})
	out.Results[ReasonColumn].Append(reason)
	out.Identities.Append(value.String(t.layout.Identity(key)))
	t.layout.AppendParts(out.Results[FirstKeyColumn:], key)
	t.sums.AppendResults(out.Results[FirstKeyColumn+t.layout:], r.slot)
}

// appendPane is appendResult for an operator that fills Output.Panes.
func (t *table) appendPane(r result, number uint64, timing Timing, out *Output) {
	t.appendResult(r, out)
	pane := Pane{Number: number}
	if t.panes.kept {
		t.panes.record(r.slot, r.start, timing, &pane, out)
	}
	out.Panes = append(out.Panes, pane)
	out.weight += resultOverhead*(1+len(pane.Voids)) + len(t.keys.Get(r.key)) + t.sums.Size(r.slot)
}

// A checkpoint lists the slots that changed, each with its whole content. A base
// is no different: it is a run of checkpoints that between them also list all
// that did not change. docs/formats.md gives the layouts.

// slotOverhead is about what a slot or a trace takes in a checkpoint besides its
// key and accumulators.
const slotOverhead = 12

func (t *table) touch(slot uint32, key slab.Ref) {
	if t.changed.Add(slot) {
		t.changedBytes += slotOverhead + len(t.keys.Get(key)) + t.sums.Size(slot)
	}
}

// sweepSlots touches slots for a base until changedBytes reaches the limit, and
// reports whether none is left.
func (t *table) sweepSlots(limit int, key func(slot uint32) slab.Ref) bool {
	for ; t.unswept < t.slots && t.changedBytes < limit; t.unswept++ {
		if p := *t.phases.At(t.unswept); p == open || p == closed {
			t.touch(t.unswept, key(t.unswept))
		}
	}
	return t.unswept >= t.slots
}

func (t *table) appendTime(dst []byte) []byte {
	return binary.AppendUvarint(binary.AppendVarint(dst, t.watermark), uint64(t.watermark-t.Expiry()))
}

func (t *table) readTime(r *wire.Reader) {
	t.watermark = r.Varint()
	t.floor = t.watermark - int64(r.Uvarint())
}

// A slot's first byte is its phase, and the flags of panes.
const phaseMask = 3

// appendSlots writes the changed slots. appendSession writes an operator's own part of one.
func (t *table) appendSlots(dst []byte, appendSession func(dst []byte, slot uint32) []byte) []byte {
	var previous uint32
	for slot := range t.changed.Drain() {
		dst, previous = binary.AppendUvarint(dst, uint64(slot-previous)), slot
		if p := *t.phases.At(slot); p == open || p == closed {
			dst = t.sums.Encode(appendSession(t.panes.append(dst, slot, p), slot), slot)
		} else {
			dst = append(dst, byte(free))
		}
	}
	t.changedBytes = 0
	return dst
}

// maxSlots is far above what fits in memory, and keeps slot numbers in 32 bits.
const maxSlots = 1 << 31

// readSlots undoes appendSlots. empty makes room for a slot and clears the
// operator's own part of it, which readSession then fills unless it is free.
func (t *table) readSlots(r *wire.Reader, empty, readSession func(slot uint32)) error {
	for number := uint64(0); r.Len() > 0; {
		step := r.Uvarint()
		if number += step; step == 0 || step >= maxSlots || number >= maxSlots {
			return wire.ErrMalformed
		}
		slot, head := uint32(number), r.Byte()
		empty(slot)
		t.sums.Clear(slot)
		t.panes.clear(slot)
		switch t.setPhase(slot, phase(head&phaseMask)); *t.phases.At(slot) {
		case free:
		case open, closed:
			t.panes.read(r, slot, head, t.slots)
			readSession(slot)
			t.sums.Decode(r, slot)
		default:
			r.Fail()
		}
	}
	return r.Err()
}

func (t *table) readKey(r *wire.Reader) slab.Ref {
	key := r.Bytes()
	if len(key) < int(t.layout) {
		r.Fail()
	}
	return t.keys.Put(value.Borrow(key))
}

func wrongKind(kind byte) error {
	return fmt.Errorf("it has a section of kind %d where this query's sessions belong", kind)
}

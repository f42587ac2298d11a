package operator

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Phase is what a slot holds. The first three numbers are stored in checkpoints.
type Phase uint8

// The phases.
const (
	Free Phase = iota
	Open
	Closed // its on-time result is out
	Merged // into another session; the slot is freed when its timer fires
)

// Table is what each operator that aggregates keeps: the time, and a slot for
// each window. Slot 0 stands for no window.
type Table struct {
	Clock
	Layout groupkey.Layout
	Keys   slab.Arena
	Index  slab.Index
	Slots  uint32 // every slot below this has been handed out
	Phases slab.Array[Phase]
	Counts [Merged + 1]int // of slots in each phase but Free
	Sums   *aggregate.Set
	Panes  Panes
	pool   slab.Pool

	Changed slab.Bitset // since the last checkpoint
	Unsaved int         // an estimate of their encoding, in bytes
	unswept uint32      // the next slot for the base in progress
}

// NewTable returns a Table with slot 0. The caller sets its Index.
func NewTable(spec Spec) Table {
	t := Table{Clock: NewClock(spec.Lateness), Layout: groupkey.Layout(spec.KeyParts), Sums: aggregate.NewSet(spec.Aggregates), Panes: newPanes(spec)}
	t.GrowTo(1)
	return t
}

// BeginEarly implements Operator.
func (t *Table) BeginEarly() { t.Panes.EarlyDue = t.Panes.stale > 0 }

// SetPhase moves a slot to a phase.
func (t *Table) SetPhase(slot uint32, p Phase) {
	was := t.Phases.At(slot)
	t.Counts[*was]--
	t.Counts[p]++
	*was = p
}

// GrowTo makes every slot below a number usable.
func (t *Table) GrowTo(slots uint32) {
	t.pool.Cover(slots)
	t.Slots = t.pool.End()
	t.Phases.Grow(slots)
	t.Changed.Grow(slots)
	t.Sums.Grow(slots)
	t.Panes.grow(slots)
}

// Allocate returns an empty slot. The caller's own arrays must then reach Slots.
func (t *Table) Allocate() (slot uint32) {
	slot = t.pool.Take()
	if slot >= t.Slots {
		t.GrowTo(slot + 1)
	}
	return slot
}

// Release empties a slot, and takes it back for Allocate.
func (t *Table) Release(slot uint32) {
	if *t.Phases.At(slot) != Free {
		t.SetPhase(slot, Free)
		t.Changed.Add(slot)
	}
	t.Sums.Clear(slot)
	t.Panes.Clear(slot)
	t.pool.Give(slot)
}

// Load begins a call of Apply whose events are accumulated straight from their batch.
func (t *Table) Load(in *Events, out *Output) {
	out.Reset()
	out.Arguments.Load(in.Values, in.Times, in.Positions)
	t.Unsaved += out.Arguments.Size()
}

// Assign gives a row of the loaded batch to a slot.
func (t *Table) Assign(row, slot uint32, key slab.Ref, out *Output) {
	out.Pending = append(out.Pending, aggregate.Row{Index: row, Slot: slot})
	t.Sums.Prefetch(slot)
	if t.Changed.Add(slot) {
		t.Unsaved += SlotOverhead + len(t.Keys.Get(key))
		out.touched = append(out.touched, slot) // to be measured once it is in the cache
	}
}

// Accumulate adds the pending rows to their slots.
func (t *Table) Accumulate(out *Output) {
	if len(out.Pending) > 0 {
		for _, slot := range out.touched {
			t.Unsaved += t.Sums.Size(slot)
		}
		t.Sums.Add(out.Pending, out.Arguments)
		out.Pending = out.Pending[:0]
		out.touched = out.touched[:0]
	}
}

// Result is a window as a row of Output.Results shows it.
type Result struct {
	Slot       uint32 // of its accumulators
	Key        string // as stored
	Start, End int64
	Number     uint64 // of the key's earlier windows with this start
	Reason     string // why a session has ended
}

// ResultOverhead is about what a result takes besides its key and aggregates.
const ResultOverhead = 160

// AppendResult needs the window's pending rows to have been accumulated.
func (t *Table) AppendResult(r *Result, out *Output) {
	out.AppendWindow(r, t.Layout.Identity(r.Key))
	t.Layout.AppendParts(out.Results[plan.FirstKeyColumn:], r.Key)
	t.Sums.AppendResults(out.Results[plan.FirstKeyColumn+t.Layout:], r.Slot)
}

// AppendPane is AppendResult for an operator that fills Output.Panes. ledger is
// the slot with the history of the window's panes.
func (t *Table) AppendPane(r *Result, ledger uint32, timing Timing, out *Output) {
	t.AppendResult(r, out)
	var pane Pane
	if t.Panes.Kept {
		t.Panes.record(ledger, r.Start, timing, &pane, out)
	}
	out.Panes = append(out.Panes, pane)
	out.Weight += ResultOverhead*(1+len(pane.Voids)) + len(r.Key) + t.Sums.Size(r.Slot)
}

// A checkpoint lists the slots that changed, each with its whole content. A base
// is no different: it is a run of checkpoints that between them also list all
// that did not change. docs/internals.md gives the layouts.

// SlotOverhead is about what a slot takes in a checkpoint besides its key and accumulators.
const SlotOverhead = 12

// Touch puts a slot in the next checkpoint.
func (t *Table) Touch(slot uint32, key slab.Ref) {
	if t.Changed.Add(slot) {
		t.Unsaved += SlotOverhead + len(t.Keys.Get(key)) + t.Sums.Size(slot)
	}
}

// ChangedBytes implements Operator.
func (t *Table) ChangedBytes() int { return t.Unsaved }

// BeginBase implements Operator.
func (t *Table) BeginBase() { t.unswept = 1 }

// SweepSlots touches slots for a base until Unsaved reaches the limit, and
// reports whether none is left.
func (t *Table) SweepSlots(limit int, key func(slot uint32) slab.Ref) bool {
	for ; t.unswept < t.Slots && t.Unsaved < limit; t.unswept++ {
		if p := *t.Phases.At(t.unswept); p == Open || p == Closed {
			t.Touch(t.unswept, key(t.unswept))
		}
	}
	return t.unswept >= t.Slots
}

// A slot's first byte is its phase, the flags of panes, and whether its accumulators have marks.
const (
	phaseMask = 3
	hasMarks  = 16
)

// Marked implements Operator.
func (t *Table) Marked() bool { return t.Sums.Marked() }

// AppendSlots writes the changed slots. appendOwn writes an operator's own part of one.
func (t *Table) AppendSlots(dst []byte, appendOwn func(dst []byte, slot uint32) []byte) []byte {
	var previous uint32
	for slot := range t.Changed.Drain() {
		dst = binary.AppendUvarint(dst, uint64(slot-previous))
		previous = slot
		if p := *t.Phases.At(slot); p == Open || p == Closed {
			head := len(dst)
			dst = t.Sums.Encode(appendOwn(t.Panes.append(dst, slot, p), slot), slot)
			if t.Sums.HasMarks(slot) {
				dst[head] |= hasMarks
				dst = t.Sums.AppendMarks(dst, slot)
			}
		} else {
			dst = append(dst, byte(Free))
		}
	}
	t.Unsaved = 0
	return dst
}

// NextSlot reads a slot's number, which is written as a step from the one before.
// It returns 0 at the end of the data, and if that is malformed.
func NextSlot(r *wire.Reader, previous uint32) uint32 {
	const maxSlots = 1 << 31 // far above what fits in memory
	if r.Len() == 0 {
		return 0
	}
	step := r.Uvarint()
	if step == 0 || step >= maxSlots-uint64(previous) {
		r.Fail()
		return 0
	}
	return previous + uint32(step)
}

// ReadSlots undoes AppendSlots. empty makes room for a slot and clears the
// operator's own part of it, which readOwn then fills unless it is free.
func (t *Table) ReadSlots(r *wire.Reader, carry Migration, empty, readOwn func(slot uint32)) error {
	for slot := NextSlot(r, 0); slot != 0; slot = NextSlot(r, slot) {
		head := r.Byte()
		t.GrowTo(slot + 1)
		empty(slot)
		t.Sums.Clear(slot)
		t.Panes.Clear(slot)
		t.SetPhase(slot, Phase(head&phaseMask))
		switch *t.Phases.At(slot) {
		case Free:
		case Open, Closed:
			t.Panes.read(r, slot, head, t.Slots)
			readOwn(slot)
			t.Sums.DecodeAcross(r, slot, head&hasMarks != 0, carry.Accumulators)
		default:
			r.Fail()
		}
	}
	return r.Err()
}

// Restored ends a restore for an operator that uses Allocate. It returns the slots in use.
func (t *Table) Restored() (used []uint32) {
	for slot := t.Slots - 1; slot > 0; slot-- {
		if *t.Phases.At(slot) == Free {
			t.pool.Give(slot)
		} else {
			used = append(used, slot)
		}
	}
	return used
}

// ReadKey reads a stored key that has a prefix of so many bytes.
func (t *Table) ReadKey(r *wire.Reader, prefix int) slab.Ref {
	key := r.Bytes()
	if len(key) < prefix+int(t.Layout) {
		r.Fail()
	}
	return t.Keys.Put(value.Borrow(key))
}

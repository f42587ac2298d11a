package operator

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A checkpoint lists the slots that changed, each with its whole content. A base
// is no different: it is a run of checkpoints that between them also list every
// slot that did not change. docs/internals.md gives the layouts.

// SlotOverhead is about the bytes that a slot takes in a checkpoint besides its key and accumulators.
const SlotOverhead = 12

// A stored slot starts with a byte that holds its phase and these flags.
const (
	phaseMask      = 3
	flagHasHistory = 4  // the history of the window's panes follows
	flagUpToDate   = 8  // the window needs no early pane
	flagHasMarks   = 16 // the marks of the accumulators follow the accumulators
)

// MarkChanged puts a slot in the next checkpoint.
func (t *Table) MarkChanged(slot uint32, key slab.Ref) {
	if t.Changed.Add(slot) {
		t.UnsavedBytes += SlotOverhead + len(t.Keys.Get(key)) + t.Accumulators.Size(slot)
	}
}

// ChangedBytes implements Checkpointer.
func (t *Table) ChangedBytes() int { return t.UnsavedBytes }

// Marked implements Checkpointer.
func (t *Table) Marked() bool { return t.Accumulators.MayHaveMarks() }

// BeginBase implements Checkpointer.
func (t *Table) BeginBase() { t.nextToSweep = 1 }

// SweepSlots puts slots in the next checkpoint for a base, until UnsavedBytes
// reaches the limit. It reports whether the base now has every slot.
func (t *Table) SweepSlots(limit int, keyOf func(slot uint32) slab.Ref) (complete bool) {
	for ; t.nextToSweep < t.Slots && t.UnsavedBytes < limit; t.nextToSweep++ {
		if t.Phase(t.nextToSweep).isStored() {
			t.MarkChanged(t.nextToSweep, keyOf(t.nextToSweep))
		}
	}
	return t.nextToSweep >= t.Slots
}

// isStored reports whether a checkpoint has the content of a slot in this phase.
func (p Phase) isStored() bool { return p == Open || p == Closed }

// AppendSlots writes the changed slots. appendOwn writes the operator's own part of a slot.
func (t *Table) AppendSlots(dst []byte, appendOwn func(dst []byte, slot uint32) []byte) []byte {
	var previous uint32
	for slot := range t.Changed.Drain() {
		dst = AppendSlotNumber(dst, slot, previous)
		previous = slot

		phase := t.Phase(slot)
		if !phase.isStored() {
			dst = append(dst, byte(Free))
			continue
		}

		flagsAt := len(dst)
		dst = t.Panes.appendFlagsAndHistory(dst, slot, phase)
		dst = appendOwn(dst, slot)
		dst = t.Accumulators.Encode(dst, slot)
		if t.Accumulators.HasMarks(slot) {
			dst[flagsAt] |= flagHasMarks
			dst = t.Accumulators.AppendMarks(dst, slot)
		}
	}
	t.UnsavedBytes = 0
	return dst
}

// ReadSlots reads what AppendSlots wrote. For each slot, clearOwn grows the
// operator's arrays to Slots and clears the operator's own part of the slot.
// Unless the slot is free, readOwn then fills that part.
func (t *Table) ReadSlots(
	r *wire.Reader, migration Migration, clearOwn func(slot uint32), readOwn func(r *wire.Reader, slot uint32),
) error {
	return ReadSlotNumbers(r, t.maxSlots, func(slot uint32) {
		flags := r.Byte()
		phase := Phase(flags & phaseMask)
		if phase == Merged {
			r.Fail()
			return
		}

		t.GrowTo(slot + 1)
		clearOwn(slot)
		t.Accumulators.Clear(slot)
		t.Panes.Clear(slot)
		t.SetPhase(slot, phase)
		if phase == Free {
			return
		}

		t.Panes.readHistory(r, slot, flags, t.Slots)
		readOwn(r, slot)
		t.Accumulators.DecodeMigrating(r, slot, flags&flagHasMarks != 0, migration.Accumulators)
	})
}

// ReadKey reads a stored key that has a prefix of the given length, and puts it in Keys.
func (t *Table) ReadKey(r *wire.Reader, prefixBytes int) slab.Ref {
	key := value.Borrow(r.Bytes())
	if !ValidKey(t.Layout, prefixBytes, key) {
		r.Fail()
	}
	return t.Keys.Put(key)
}

// FinishRestore gives the free slots back to Allocate, and returns the slots in
// use, highest first. It follows the last ReadSlots.
func (t *Table) FinishRestore() (used []uint32) {
	for slot := t.Slots - 1; slot > 0; slot-- {
		if t.Phase(slot) == Free {
			t.pool.Recycle(slot)
		} else {
			used = append(used, slot)
		}
	}
	return used
}

// IndexRestored enters a restored slot in the Index. No other slot may have its key.
func (t *Table) IndexRestored(encodedKey string, slot uint32) error {
	hash := slab.Hash(encodedKey)
	entry := t.Index.Find(hash, encodedKey)
	if entry.Slot != 0 {
		return wire.ErrMalformed
	}
	t.Index.Add(entry, slab.Entry{Hash: hash, Slot: slot})
	return nil
}

package operator

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// A checkpoint has an entry for each window that has changed or gone. A base is no different: it is a run of
// checkpoints that between them also have an entry for every window that did not change.

// SlotOverhead is about the bytes that a window takes in a checkpoint besides its key and accumulators.
const SlotOverhead = 16

// What a Table stores of a window starts with a byte that holds the window's phase and these flags.
const (
	phaseMask      = 3
	flagHasHistory = 4 // the history of the window's panes follows
	flagUpToDate   = 8 // the window needs no early pane
)

// MarkChanged puts a slot in the next checkpoint.
func (t *Table) MarkChanged(slot uint32, key slab.Ref) {
	if t.Changed.Add(slot) {
		t.UnsavedBytes += SlotOverhead + len(t.Keys.Get(key)) + t.Accumulators.ChangedSize(slot)
	}
}

// NoteRemoval has the next checkpoint remove a slot's window, if an earlier checkpoint has had the window.
// identity tells the window from the other windows of its key.
func (t *Table) NoteRemoval(slot uint32, storedKey string, identity ...int64) {
	if t.Saved.Take(slot) {
		t.UnsavedBytes += t.Removals.Add(WindowRemoved, storedKey, identity...)
	}
}

// ChangedBytes implements Checkpointer.
func (t *Table) ChangedBytes() int { return t.UnsavedBytes }

// BeginBase implements Checkpointer.
func (t *Table) BeginBase() { t.nextToSweep = 1 }

// SweepSlots puts slots in the next checkpoint for a base, until UnsavedBytes
// reaches the limit. It reports whether the base now has every slot.
func (t *Table) SweepSlots(limit int, keyOf func(slot uint32) slab.Ref) (complete bool) {
	for ; t.nextToSweep < t.Slots && t.UnsavedBytes < limit; t.nextToSweep++ {
		if t.Phase(t.nextToSweep).isStored() {
			t.MarkChanged(t.nextToSweep, keyOf(t.nextToSweep))
			t.UnsavedBytes += t.Accumulators.MarkUnsaved(t.nextToSweep)
		}
	}
	return t.nextToSweep >= t.Slots
}

// isStored reports whether checkpoints have the window of a slot in this phase.
func (p Phase) isStored() bool { return p == Open || p == Closed }

// AppendWindows writes an entry for each changed slot, and so ends a section. begin calls BeginEntry, and writes
// the operator's own part of the window.
func (t *Table) AppendWindows(dst []byte, begin func(dst []byte, slot uint32) []byte) []byte {
	const slotsInPass = 1024
	slots := make([]uint32, 0, min(slotsInPass, t.Slots))
	for slot := range t.Changed.Drain() {
		slots = append(slots, slot)
		if len(slots) == slotsInPass {
			dst = t.appendSlots(dst, slots, begin)
			slots = slots[:0]
		}
	}
	dst = t.appendSlots(dst, slots, begin)
	t.UnsavedBytes = 0
	return dst
}

// appendSlots writes the entries of some slots, and prefetches for the coming ones.
func (t *Table) appendSlots(dst []byte, slots []uint32, begin func(dst []byte, slot uint32) []byte) []byte {
	for i, slot := range slots {
		if i%slab.GroupLen == 0 {
			t.prefetchToWrite(slots, i)
		}
		phase := t.Phase(slot)
		if !phase.isStored() {
			continue
		}
		start := len(dst)
		dst = begin(dst, slot)
		dst = t.Panes.appendFlagsAndHistory(dst, slot, phase)
		dst = t.Accumulators.AppendChanges(dst, slot)
		dst = EndEntry(dst, start)
		t.Saved.Add(slot)
	}
	return dst
}

// ReadWindow reads what follows the operator's own part of an entry. The slot is empty, or has the window as of
// the window's entry before.
func (t *Table) ReadWindow(e *Entry, slot uint32, migration Migration) {
	flags := e.Byte()
	phase := Phase(flags & phaseMask)
	if !phase.isStored() {
		e.Fail()
		return
	}
	t.SetPhase(slot, phase)
	t.Saved.Add(slot)
	t.Panes.Clear(slot)
	t.Panes.readHistory(&e.Reader, slot, flags, t.Slots)
	t.Accumulators.ReadChanges(&e.Reader, slot, migration.Accumulators)
}

// JoinWindow is ReadWindow for a slot that has the same window from another Origin. The slot then has both.
func (t *Table) JoinWindow(e *Entry, slot uint32, migration Migration) {
	other := t.Allocate()
	t.ReadWindow(e, other, migration)
	t.Join(slot, other)
	t.Release(other)
}

// Join moves what a restored slot holds into another, whose window is then open if either was.
func (t *Table) Join(into, from uint32) {
	t.Accumulators.Merge(into, from)
	t.Accumulators.MarkUnsaved(into)
	t.Panes.Merge(into, from)
	if t.Phase(from) == Open {
		t.SetPhase(into, Open)
	}
	if t.Phase(into) == Open {
		t.Panes.MarkStale(into)
	}
}

// StoredSlots yields the slots that have a window.
func (t *Table) StoredSlots(yield func(slot uint32) bool) {
	for slot := uint32(1); slot < t.Slots; slot++ {
		if t.Phase(slot).isStored() && !yield(slot) {
			return
		}
	}
}

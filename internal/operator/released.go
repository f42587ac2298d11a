package operator

import (
	"cmp"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// The sections of release 6763c9c address a window by its slot. They list slots in ascending order, each as a step
// from the slot before, and with its whole content. Such sections can stand only at the start of a chain.

// slotsInFormat is above every slot number, and far above what fits in memory.
const slotsInFormat = 1 << 31

// flagHasMarks, in a slot's first byte, says that the marks of the accumulators follow the accumulators.
const flagHasMarks = 16

// ReadSlotNumbers reads the rest of a section as a list of slots. It reads each
// slot's number, and calls read for the slot's content. maxSlots is as in Spec.
func ReadSlotNumbers(r *wire.Reader, maxSlots int, read func(slot uint32)) error {
	highest := uint64(cmp.Or(maxSlots, slotsInFormat))
	var slot uint64
	for r.Len() > 0 {
		step := r.Uvarint()
		if step == 0 || step >= slotsInFormat-slot {
			return wire.ErrMalformed
		}
		slot += step
		if slot > highest {
			return fmt.Errorf("it has a window in slot %d, and only %d slots fit in memory", slot, highest)
		}
		read(uint32(slot))
	}
	return r.Err()
}

// ReadSlots reads the rest of a section into the slots that it names. For each slot, clearOwn grows the
// operator's arrays to Slots and clears the operator's own part of the slot. Unless the slot is free, readOwn then
// fills that part.
func (t *Table) ReadSlots(
	r *wire.Reader, migration Migration, clearOwn func(slot uint32), readOwn func(r *wire.Reader, slot uint32),
) error {
	if t.hasReadKeys {
		return wire.ErrMalformed
	}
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

// EndSlots precedes each section by key, and the end of a restore. The first call gives the free slots back to
// Allocate, and returns the slots that ReadSlots has filled, highest first. The operator must then index those.
func (t *Table) EndSlots() (used []uint32) {
	if t.hasReadKeys {
		return nil
	}
	t.hasReadKeys = true
	for slot := t.Slots - 1; slot > 0; slot-- {
		if t.Phase(slot) == Free {
			t.pool.Recycle(slot)
			continue
		}
		t.Saved.Add(slot)
		used = append(used, slot)
	}
	return used
}

// IndexRestored enters a slot from EndSlots in the Index. No other slot may have its key.
func (t *Table) IndexRestored(encodedKey string, slot uint32) error {
	hash := slab.Hash(encodedKey)
	entry := t.Index.Find(hash, encodedKey)
	if entry.Slot != 0 {
		return wire.ErrMalformed
	}
	t.Index.Add(entry, slab.Entry{Hash: hash, Slot: slot})
	return nil
}

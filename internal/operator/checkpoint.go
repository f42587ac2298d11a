package operator

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// Stored is one section of a chain, and how to read it.
type Stored struct {
	wire.Section
	Migration
}

// Migration says how to read a section that was written with other aggregates. It
// is zero for any other section.
type Migration struct {
	Accumulators *aggregate.Migration
	Rows         *reorder.Migration
}

// ReadChain calls read for each section of a chain. Every section must be of the given kind.
func ReadChain(chain []Stored, kind byte, read func(*wire.Reader, Migration) error) error {
	for _, section := range chain {
		if section.Kind != kind {
			return WrongKind(section.Kind)
		}
		if err := read(wire.NewReader(section.Content), section.Migration); err != nil {
			return err
		}
	}
	return nil
}

// WrongKind returns the error for a section that another operator wrote.
func WrongKind(kind byte) error {
	return fmt.Errorf("it has a section of kind %d where this query's windows belong", kind)
}

// maxTime is far beyond the time of any event, and far enough from the ends of
// int64 that adding durations to it cannot overflow.
const maxTime = 1 << 61

// ValidTime reports whether an event or a window's bound can have a time. Restore
// refuses any other time, because timers would overflow on it.
func ValidTime(t int64) bool { return -maxTime <= t && t <= maxTime }

// ValidWindow reports whether a window can have the given bounds.
func ValidWindow(start, end int64) bool { return ValidTime(start) && ValidTime(end) && start <= end }

// ValidKey reports whether a stored key has the layout, after a prefix of the given length.
func ValidKey(layout groupkey.Layout, prefixBytes int, stored string) bool {
	return len(stored) >= prefixBytes && layout.IsValid(stored[prefixBytes:])
}

// RestoreWaiting fills a reorder buffer whose rows have the columns of
// Output.ValuesWithKeys, and checks the rows' times and keys.
func RestoreWaiting(buffer *reorder.Buffer, chain []reorder.Stored, layout groupkey.Layout) error {
	if err := buffer.Restore(chain); err != nil {
		return err
	}
	for row := range buffer.Rows {
		if !ValidTime(row.Time) || !ValidKey(layout, 0, StoredKey(row)) {
			return wire.ErrMalformed
		}
	}
	return nil
}

// StoredKey returns the stored key of a row that has the columns of Output.ValuesWithKeys.
func StoredKey(row reorder.Row) string { return row.Columns[len(row.Columns)-1].Text(row.Index) }

// A section lists slots in ascending order, each as a step from the slot before.

// slotsInFormat is above every slot number, and far above what fits in memory.
const slotsInFormat = 1 << 31

// AppendSlotNumber writes a slot's number. previous is 0 for a section's first slot.
func AppendSlotNumber(dst []byte, slot, previous uint32) []byte {
	return binary.AppendUvarint(dst, uint64(slot-previous))
}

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

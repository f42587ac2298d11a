package operator

import (
	"iter"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
)

// Size counts what an operator holds.
type Size struct {
	Open    int // windows whose on-time result is yet to come
	Closed  int // windows that a late event can still correct
	Waiting int // rows that wait for the watermark
	Keys    int // keys whose state no window bounds
}

// Plus returns the sum of two sizes.
func (s Size) Plus(other Size) Size {
	return Size{
		Open:    s.Open + other.Open,
		Closed:  s.Closed + other.Closed,
		Waiting: s.Waiting + other.Waiting,
		Keys:    s.Keys + other.Keys,
	}
}

// Held counts the windows and rows that a flush would release.
func (s Size) Held() int { return s.Open + s.Closed + s.Waiting }

// KeyUsage measures a part of the state that an operator has for one key.
type KeyUsage struct {
	EncodedKey string // the encoded key, which is valid until the operator changes
	Bytes      int    // an estimate of the heap
	Windows    int
}

// MeasureWaiting yields the usage of each row of a reorder buffer. The rows have the columns of Output.ValuesWithKeys.
func MeasureWaiting(rows iter.Seq[reorder.Row], layout groupkey.Layout, yield func(KeyUsage)) {
	for row := range rows {
		yield(KeyUsage{
			EncodedKey: layout.EncodedKey(StoredKey(row)),
			Bytes:      row.Bytes(),
		})
	}
}

// WindowState is the state of a window that an Inspector has appended a result for.
type WindowState struct {
	Closed bool
	// Rows counts the rows that a partition of window functions has had. The result
	// of such a partition has only the columns of its window.
	Rows int64
}

// Bytes estimates the heap that the Table holds.
func (t *Table) Bytes() int { return t.Keys.Bytes() + t.bytesOfSlots() + cap(t.Removals.entries) }

// bytesOfSlots estimates the heap that grows with the number of slots.
func (t *Table) bytesOfSlots() int {
	bytes := t.Index.Bytes() + t.phases.Bytes() + t.pool.Bytes() + t.Changed.Bytes() + t.Saved.Bytes()
	return bytes + t.Accumulators.Bytes() + t.Panes.histories.Bytes()
}

// SpareWith is Inspector.SpareBytes for an operator that has so many bytes of its own for the slots.
func (t *Table) SpareWith(ownBytes int) int {
	used := t.pool.InUse() - t.Count(Merged) - t.Count(Erased)
	ofSlots := slab.Spare(t.bytesOfSlots()-t.tuples.RoomBytes()+ownBytes, used, t.Slots)
	ofKeys := t.Keys.SpareBytes() + t.Keys.SpareRoomBytes(t.tuples, used, t.Slots)
	return ofKeys + cap(t.Removals.entries) + max(ofSlots, t.Accumulators.SpareTextBytes())
}

// Waiting implements Inspector for an operator that holds no rows.
func (t *Table) Waiting(string) int { return 0 }

// SlotBytes estimates the heap that a slot takes, apart from its key.
func (t *Table) SlotBytes(slot uint32) int {
	const fixedBytes = 48
	return fixedBytes + t.Accumulators.SlotBytes(slot)
}

// Windows yields the window of each slot whose phase is from Open through last.
func (t *Table) Windows(last Phase, windowOf func(slot uint32) Result) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		for slot := uint32(1); slot < t.Slots; slot++ {
			if phase := t.Phase(slot); phase == Free || phase > last {
				continue
			}
			if !yield(windowOf(slot)) {
				return
			}
		}
	}
}

// MeasureWindows yields the size of each window, for an operator that has a slot for each.
func (t *Table) MeasureWindows(windows iter.Seq[Result], yield func(KeyUsage)) {
	for window := range windows {
		yield(KeyUsage{
			EncodedKey: t.Layout.EncodedKey(window.Key),
			Bytes:      len(window.Key) + t.SlotBytes(window.Slot),
			Windows:    1,
		})
	}
}

// ShowWindows appends a result for each of some windows that have slots, and returns their states.
func (t *Table) ShowWindows(windows []Result, out *Output) (states []WindowState) {
	for _, window := range windows {
		t.AppendResult(&window, out)
		states = append(states, WindowState{Closed: t.Phase(window.Slot) == Closed})
	}
	return states
}

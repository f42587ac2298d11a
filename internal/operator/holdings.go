package operator

import (
	"cmp"
	"iter"
	"slices"
)

// Holding is a part of what an operator holds for a key.
type Holding struct {
	Identity string // valid until the operator changes
	Bytes    int    // of heap, roughly
	Windows  int
	Waiting  int // rows in buckets
}

// Shown goes with a result of Show.
type Shown struct {
	Closed bool
	// Rows is how many a partition of window functions has had. Its result has only the window's columns.
	Rows int64
}

// Bytes estimates the heap that the Table holds.
func (t *Table) Bytes() int {
	return t.Keys.Bytes() + t.Index.Bytes() + t.Phases.Bytes() + t.Sums.Bytes() + t.Panes.histories.Bytes() + t.pool.Bytes() + t.Changed.Bytes()
}

// SlotBytes estimates the heap for a slot, less its key.
func (t *Table) SlotBytes(slot uint32) int {
	const ownBytes = 48
	return ownBytes + t.Sums.SlotBytes(slot)
}

// Windows yields the window in each slot that is Open, or in another phase up to last.
func (t *Table) Windows(last Phase, window func(slot uint32) Result) iter.Seq[Result] {
	return func(yield func(Result) bool) {
		for slot := uint32(1); slot < t.Slots; slot++ {
			if p := *t.Phases.At(slot); p != Free && p <= last && !yield(window(slot)) {
				return
			}
		}
	}
}

// HoldingsOf is Holdings for an operator with a slot for each window.
func (t *Table) HoldingsOf(windows iter.Seq[Result], yield func(Holding)) {
	for r := range windows {
		yield(Holding{Identity: t.Layout.Identity(r.Key), Bytes: len(r.Key) + t.SlotBytes(r.Slot), Windows: 1})
	}
}

// ShowOf is Show for such an operator.
func (t *Table) ShowOf(windows iter.Seq[Result], identity string, out *Output) (shown []Shown) {
	var found []Result
	for r := range windows {
		if t.Layout.Identity(r.Key) == identity {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, Result.Compare)
	for _, r := range found {
		t.AppendResult(&r, out)
		shown = append(shown, Shown{Closed: *t.Phases.At(r.Slot) == Closed})
	}
	return shown
}

// Compare orders one key's windows.
func (r Result) Compare(other Result) int {
	return cmp.Or(cmp.Compare(r.Start, other.Start), cmp.Compare(r.End, other.End), cmp.Compare(r.Number, other.Number))
}

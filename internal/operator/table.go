package operator

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Phase is the state of a slot. Checkpoints store the numbers of the first three.
type Phase uint8

// The phases.
const (
	Free   Phase = iota
	Open         // the window's on-time result is yet to come
	Closed       // the window's on-time result is out
	Merged       // the session has joined another; the slot is freed when its timer fires
	Erased       // the window's key has been erased; the slot is freed when its timer fires
)

// Table is the state that every aggregating operator has: a Clock, and a slot for
// each window. Slot 0 stands for no window. A slot's fixed-size accumulators are in
// one tuple. So is the operator's own part of the window, in a Table from NewTableOf.
//
// Rows are accumulated in bulk. Apply calls Load, then Assign for each row, and
// Accumulate before it reads an accumulator and before it returns.
type Table struct {
	Clock
	Layout groupkey.Layout
	Keys   slab.Arena // the stored keys
	Index  slab.Index // from an encoded key to a slot

	Slots        uint32 // every slot below this number is addressable
	phases       slab.Array[Phase]
	counts       [Erased + 1]int // the slots in each phase; the count of Free means nothing
	Accumulators *aggregate.Set
	Panes        Panes
	pool         slab.Pool

	tuples   *slab.Tuples               // Accumulators grows them, and counts their bytes
	keyOf    func(slot uint32) slab.Ref // nil unless the Table is from NewTableOf
	guesses  guesses
	keyPause int // how many more calls of PrefetchKeys do nothing
	// IndexKeyOf returns the key under which the Index has an entry's window, which is valid until the next
	// call. It is nil if that is the entry's encoded key. It serves only to prefetch.
	IndexKeyOf func(Entry) string
	// PrefetchOwn, unless nil, hints that the operator will soon write the entries of some slots.
	PrefetchOwn func(slots []uint32)

	Changed      slab.Bitset // the slots for the next checkpoint
	Saved        slab.Bitset // the slots whose windows a checkpoint has had
	Removals     Removals
	UnsavedBytes int    // an estimate of the size of the next checkpoint
	nextToSweep  uint32 // the first slot that the base in progress has not reached

	// These serve the sections of release 6763c9c.
	maxSlots    int  // see Spec
	hasReadKeys bool // whether a restore is past those sections
}

// NewTable returns a Table that has only slot 0. The caller sets its Index.
func NewTable(spec Spec) Table { return newTable(spec, new(slab.Tuples)) }

// NewTableOf is NewTable for an operator whose Index leads straight to slots. Each slot's tuple starts with a W, the
// operator's own part of the window, so that a lookup brings in the accumulators too. keyOf returns a W's stored key.
func NewTableOf[W any](spec Spec, keyOf func(*W) slab.Ref) (Table, slab.Field[W]) {
	tuples := new(slab.Tuples)
	tuples.ExpectShortStrings()
	windows := slab.AddField[W](tuples)
	t := newTable(spec, tuples)
	t.keyOf = func(slot uint32) slab.Ref { return keyOf(windows.At(slot)) }
	return t, windows
}

func newTable(spec Spec, tuples *slab.Tuples) Table {
	t := Table{
		Clock:        NewClock(spec.Lateness),
		Layout:       groupkey.Layout(spec.KeyParts),
		Accumulators: aggregate.NewSetIn(tuples, spec.Aggregates),
		tuples:       tuples,
		Panes:        newPanes(spec),
		maxSlots:     spec.MaxSlots,
	}
	t.GrowTo(1)
	return t
}

// BeginEarly implements Processor.
func (t *Table) BeginEarly() { t.Panes.EarlyDue = t.Panes.staleCount > 0 }

// Phase returns a slot's phase.
func (t *Table) Phase(slot uint32) Phase { return *t.phases.At(slot) }

// Count returns the number of slots in a phase other than Free.
func (t *Table) Count(phase Phase) int { return t.counts[phase] }

// SetPhase moves a slot to a phase.
func (t *Table) SetPhase(slot uint32, phase Phase) {
	current := t.phases.At(slot)
	t.counts[*current]--
	t.counts[phase]++
	*current = phase
}

// GrowTo makes every slot below the given number addressable.
func (t *Table) GrowTo(slots uint32) {
	t.pool.Cover(slots)
	t.Slots = t.pool.End()
	t.phases.Grow(slots)
	t.Changed.Grow(slots)
	t.Saved.Grow(slots)
	t.Accumulators.Grow(slots)
	t.Panes.grow(slots)
}

// Allocate returns an empty slot. The caller must then grow any arrays of its own to Slots.
func (t *Table) Allocate() uint32 {
	slot := t.pool.Take()
	if slot >= t.Slots {
		t.GrowTo(slot + 1)
	}
	if next := t.pool.NextRecycled(); next != 0 {
		t.tuples.Prefetch(next)
		slab.Prefetch(t.phases.At(next))
	}
	return slot
}

// Release empties a slot, and takes it back for Allocate. The caller has noted the removal of any window.
func (t *Table) Release(slot uint32) {
	t.Empty(slot, Free)
	t.pool.Recycle(slot)
}

// ReleaseAll is Release for several slots.
func (t *Table) ReleaseAll(slots []uint32) {
	t.Accumulators.ClearAll(slots)
	for _, slot := range slots {
		t.emptyBesideAccumulators(slot, Free)
		t.pool.Recycle(slot)
	}
}

// Empty moves a slot to a phase in which it has no window.
func (t *Table) Empty(slot uint32, phase Phase) {
	t.Accumulators.Clear(slot)
	t.emptyBesideAccumulators(slot, phase)
}

func (t *Table) emptyBesideAccumulators(slot uint32, phase Phase) {
	t.SetPhase(slot, phase)
	t.Changed.Remove(slot)
	t.Saved.Remove(slot)
	t.Panes.Clear(slot)
}

// Load begins a call of Apply whose rows are accumulated straight from their batch.
func (t *Table) Load(in *Events, out *Output) {
	out.Reset()
	out.Arguments.Load(in.Values, in.Times, in.Positions)
	if !in.Continues {
		t.UnsavedBytes += out.Arguments.Size()
	}
}

// maxPending is how many rows are accumulated together. With more, the first rows' slots would leave the cache.
const maxPending = 128

// Assign gives a row of the loaded batch to a slot, for the next Accumulate.
func (t *Table) Assign(row, slot uint32, key slab.Ref, out *Output) {
	if len(out.Pending) >= maxPending {
		t.Accumulate(out)
	}
	out.Pending = append(out.Pending, aggregate.Row{Index: row, Slot: slot})
	if t.keyOf == nil {
		t.Accumulators.Prefetch(slot)
	} else {
		t.Accumulators.PrefetchOutsideTuple(slot)
	}
	if t.Changed.Add(slot) {
		t.UnsavedBytes += SlotOverhead + len(t.Keys.Get(key))
		// The accumulators are measured later, once the prefetch has brought them in.
		out.newlyChanged = append(out.newlyChanged, slot)
	}
}

// AssignSized is Assign for a caller that has just used the slot's tuple, and knows the length of its stored key.
// It has no branch on whether the slot had changed already, which the processor could not predict.
func (t *Table) AssignSized(row, slot uint32, keyBytes int, out *Output) {
	if len(out.Pending) >= maxPending {
		t.Accumulate(out)
	}
	out.Pending = append(out.Pending, aggregate.Row{Index: row, Slot: slot})
	t.Accumulators.PrefetchOutsideTuple(slot)

	added := 0
	if t.Changed.Add(slot) {
		added = 1
	}
	t.UnsavedBytes += added * (SlotOverhead + keyBytes)
	out.newlyChanged = append(out.newlyChanged, slot)[:len(out.newlyChanged)+added]
}

// Accumulate adds the pending rows to the accumulators of their slots.
func (t *Table) Accumulate(out *Output) {
	if len(out.Pending) == 0 {
		return
	}
	for _, slot := range out.newlyChanged {
		t.UnsavedBytes += t.Accumulators.ChangedSize(slot)
	}
	t.Accumulators.Add(out.Pending, out.Arguments)
	out.Pending = out.Pending[:0]
	out.newlyChanged = out.newlyChanged[:0]
}

// AppendResult appends a window's result. The window must have no pending rows.
func (t *Table) AppendResult(r *Result, out *Output) {
	out.AppendWindow(r, t.Layout.EncodedKey(r.Key))
	t.Layout.AppendParts(out.Results[plan.FirstKeyColumn:], r.Key)
	t.Accumulators.AppendResults(out.Results[plan.FirstKeyColumn+t.Layout:], r.Slot)
}

// AppendAllResults is AppendResult for one window or more, a column at a time. The windows must share their Reason.
// slots has the Slot of each.
func (t *Table) AppendAllResults(results []Result, slots []uint32, out *Output) {
	starts := out.Results[plan.StartColumn].Extend(value.KindTime, len(results))
	ends := out.Results[plan.EndColumn].Extend(value.KindTime, len(results))
	out.Results[plan.ReasonColumn].AppendRepeated(results[0].reasonValue(), len(results))
	keys := &out.Results[plan.EncodedKeyColumn]
	first := keys.Len()
	for i := range results {
		r := &results[i]
		starts[i] = r.Start
		ends[i] = r.End
		keys.AddText(t.Layout.EncodedKey(r.Key))
		t.Layout.AppendParts(out.Results[plan.FirstKeyColumn:], r.Key)
	}

	keys.EndTexts(value.KindString)
	for i := range results {
		keys.Set(first+i, value.KindString, int64(results[i].Number))
	}
	t.Accumulators.AppendAllResults(out.Results[plan.FirstKeyColumn+t.Layout:], slots)
}

// AppendPane is AppendResult for an operator that fills Output.Panes. historySlot
// holds the history of the window's panes.
func (t *Table) AppendPane(r *Result, historySlot uint32, timing Timing, out *Output) {
	t.AppendResult(r, out)

	var pane Pane
	if t.Panes.Kept {
		t.Panes.record(historySlot, WindowID{Start: r.Start, Number: r.Number}, timing, &pane, out)
	}
	out.Panes = append(out.Panes, pane)
	out.Weight += ResultOverhead*(1+len(pane.Voids)) + len(r.Key) + t.Accumulators.ResultSize(r.Slot)
}

// AppendWithdrawal appends a result that only withdraws the live panes in a slot's history, if there are any.
func (t *Table) AppendWithdrawal(r Result, historySlot uint32, isOpen bool, out *Output) {
	t.AppendErased(r, t.Panes.withdrawal(historySlot, r.Number), isOpen, out)
}

// AppendErased appends a result that only withdraws a pane's Voids, if there are any. It has none of the
// window's accumulators.
func (t *Table) AppendErased(r Result, pane Pane, isOpen bool, out *Output) {
	if len(pane.Voids) == 0 {
		return
	}
	pane.Erased = true
	pane.Timing = LatePane
	if isOpen {
		pane.Timing = EarlyPane
	}
	slices.SortFunc(pane.Voids, WindowID.Compare)

	r.Slot = 0
	t.AppendResult(&r, out)
	out.Panes = append(out.Panes, pane)
	out.Weight += ResultOverhead * (1 + len(pane.Voids))
}

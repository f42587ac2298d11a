package operator

import (
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// Panes remembers what each window has emitted, so that the window's next pane can
// say what it supersedes. It costs nothing unless Kept is set.
//
// A pane is live from when it is emitted until a later pane replaces or voids it.
// An open window is stale if it has changed since its last pane.
type Panes struct {
	revises bool // from the Spec
	// Kept says that histories are kept. It is also set if the restored state comes
	// from a Spec that revises, so that the panes emitted then are still corrected.
	Kept      bool
	histories slab.Array[history]
	// mergedStarts has the starts of the live panes besides the one in a slot's
	// history. A session has such panes if it has merged others since its last pane.
	mergedStarts map[uint32][]int64
	keptIDs      map[uint32]*keptID // by slot; see kept_ids.go

	early      bool        // from the Spec; without it no window is stale
	stale      slab.Bitset // by slot
	staleCount int         // the size of stale
	// EarlyDue says that the stale windows are a backlog.
	EarlyDue bool
}

// history is what one window has emitted.
type history struct {
	nextIndex uint64 // of the next pane; 0 if no pane has been emitted
	live      bool   // whether a pane is live
	start     int64  // the window's start in the live pane
}

func newPanes(spec Spec) Panes {
	return Panes{
		revises:      spec.Revises,
		Kept:         spec.Revises,
		early:        spec.Early,
		mergedStarts: map[uint32][]int64{},
		keptIDs:      map[uint32]*keptID{},
	}
}

func (p *Panes) grow(slots uint32) {
	if p.Kept {
		p.histories.Grow(slots)
		p.stale.Grow(slots)
	}
}

// Keep starts keeping the histories of every slot below the given number.
func (p *Panes) Keep(slots uint32) {
	p.Kept = true
	p.grow(slots)
}

// MarkStale notes that an open window has changed.
func (p *Panes) MarkStale(slot uint32) {
	if p.early && p.stale.Add(slot) {
		p.staleCount++
	}
}

// MarkUpToDate notes that a window needs no early pane. Kept must be set.
func (p *Panes) MarkUpToDate(slot uint32) {
	if p.stale.Has(slot) {
		p.stale.Remove(slot)
		p.staleCount--
	}
}

// StaleCount returns the number of stale windows.
func (p *Panes) StaleCount() int { return p.staleCount }

// IsStale reports whether a window has changed since its last pane.
func (p *Panes) IsStale(slot uint32) bool { return p.early && p.stale.Has(slot) }

// Clear forgets a slot's history.
func (p *Panes) Clear(slot uint32) {
	if p.Kept {
		*p.histories.At(slot) = history{}
		delete(p.mergedStarts, slot)
		delete(p.keptIDs, slot)
		p.MarkUpToDate(slot)
	}
}

// TakeHistory forgets what a window with one start has emitted, and returns the index of the
// window's next pane, and whether its last pane is live. It serves an operator that keeps its own histories.
func (p *Panes) TakeHistory(slot uint32) (nextIndex uint64, isLive bool) {
	if !p.Kept {
		return 0, false
	}
	h := *p.histories.At(slot)
	*p.histories.At(slot) = history{}
	return h.nextIndex, h.live
}

// Merge moves one slot's history into another slot's history.
func (p *Panes) Merge(into, from uint32) {
	if !p.Kept {
		return
	}
	p.mergeKeptIDs(into, from)
	target := p.histories.At(into)
	source := *p.histories.At(from)

	// Appending the shorter list keeps a chain of merges from taking quadratic time.
	starts := p.mergedStarts[into]
	shorter := p.mergedStarts[from]
	if len(starts) < len(shorter) {
		starts, shorter = shorter, starts
	}
	starts = append(starts, shorter...)

	if source.live && !target.live {
		target.live = true
		target.start = source.start
	} else if source.live && source.start != target.start {
		starts = append(starts, source.start)
	}
	target.nextIndex = max(target.nextIndex, source.nextIndex)
	if len(starts) > 0 {
		p.mergedStarts[into] = starts
	}
	p.Clear(from)
}

// record fills in the Pane of the latest result, and makes that pane the slot's history.
func (p *Panes) record(slot uint32, id WindowID, timing Timing, pane *Pane, out *Output) {
	h := p.histories.At(slot)
	emitted := out.LastResultPasses()

	first := len(out.voids)
	if h.live {
		out.voids = append(out.voids, WindowID{Start: h.start, Number: id.Number})
		for _, start := range p.mergedStarts[slot] {
			out.voids = append(out.voids, WindowID{Start: start, Number: id.Number})
		}
		delete(p.mergedStarts, slot)
	}
	kept := p.keptIDs[slot]
	if kept != nil {
		out.voids = append(out.voids, kept.live...)
	}
	wasLive := len(out.voids) > first

	// A live pane with the same start needs no void, because this pane replaces it.
	isReplaced := func(live WindowID) bool { return emitted && live == id }
	pane.Voids = slices.DeleteFunc(out.voids[first:], isReplaced)
	slices.SortFunc(pane.Voids, WindowID.Compare)

	pane.Index = h.nextIndex
	if p.revises || h.nextIndex > 0 {
		pane.Timing = timing
	}

	if emitted || wasLive {
		*h = history{
			nextIndex: h.nextIndex + 1,
			live:      emitted,
			start:     id.Start,
		}
	}
	if kept != nil {
		kept.live = p.takeLive(slot, id.Number)
	}
	p.MarkUpToDate(slot)
}

// withdrawal returns the pane that voids all of a slot's live panes. number is as in Result.
func (p *Panes) withdrawal(slot uint32, number uint64) (pane Pane) {
	pane.Index, pane.Voids = p.Past(slot, number)
	return pane
}

// Past returns the index of a window's next pane, and its live panes. number is as in Result.
func (p *Panes) Past(slot uint32, number uint64) (nextIndex uint64, live []WindowID) {
	if !p.Kept {
		return 0, nil
	}
	h := p.histories.At(slot)
	if kept := p.keptIDs[slot]; kept != nil {
		return h.nextIndex, slices.Clone(kept.live)
	}
	return h.nextIndex, p.livePanes(slot, number)
}

// livePanes returns the live panes in a slot's history. number is as in Result.
func (p *Panes) livePanes(slot uint32, number uint64) (live []WindowID) {
	if h := p.histories.At(slot); h.live {
		live = append(live, WindowID{Start: h.start, Number: number})
	}
	for _, start := range p.mergedStarts[slot] {
		live = append(live, WindowID{Start: start, Number: number})
	}
	return live
}

// EmitEarly calls emit for each stale window until out is full, if early panes are due.
func (p *Panes) EmitEarly(out *Output, emit func(slot uint32)) {
	if !p.EarlyDue {
		return
	}
	for slot := range p.stale.Drain() {
		p.staleCount--
		emit(slot)
		if out.Full() {
			break
		}
	}
	p.EarlyDue = p.staleCount > 0
}

// appendFlagsAndHistory writes a slot's first byte, and its history if it has emitted a pane.
func (p *Panes) appendFlagsAndHistory(dst []byte, slot uint32, phase Phase) []byte {
	flags := byte(phase)
	if p.early && !p.stale.Has(slot) {
		flags |= flagUpToDate
	}
	if !p.Kept {
		return append(dst, flags)
	}
	if kept := p.keptIDs[slot]; kept != nil {
		return kept.appendTo(append(dst, flags|flagHasKeptID), p.histories.At(slot).nextIndex)
	}
	if p.histories.At(slot).nextIndex == 0 {
		return append(dst, flags)
	}

	h := p.histories.At(slot)
	dst = append(dst, flags|flagHasHistory)
	dst = binary.AppendUvarint(dst, h.nextIndex)
	if !h.live {
		return append(dst, 0)
	}

	merged := p.mergedStarts[slot]
	dst = binary.AppendUvarint(dst, uint64(1+len(merged)))
	dst = binary.AppendVarint(dst, h.start)
	for _, start := range merged {
		dst = binary.AppendVarint(dst, start)
	}
	return dst
}

// readHistory fills an empty slot, whose first byte was flags. slots is the Table's Slots.
func (p *Panes) readHistory(r *wire.Reader, slot uint32, flags byte, slots uint32) {
	if Phase(flags&phaseMask) == Open && flags&flagUpToDate == 0 {
		p.MarkStale(slot)
	}
	if flags&flagHasKeptID != 0 {
		p.readKeptID(r, slot, slots)
		return
	}
	if flags&flagHasHistory == 0 {
		return
	}

	p.Keep(slots)
	p.histories.At(slot).nextIndex = r.Uvarint()
	for range r.Count() {
		p.addLive(slot, r.Varint())
	}
}

// addLive adds a live pane to a slot's history.
func (p *Panes) addLive(slot uint32, start int64) {
	h := p.histories.At(slot)
	if h.live {
		p.mergedStarts[slot] = append(p.mergedStarts[slot], start)
		return
	}
	h.live = true
	h.start = start
}

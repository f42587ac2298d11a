package operator

import (
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// Panes remembers what each window has emitted, so that its next pane can say
// what it supersedes. It costs nothing unless it is kept.
type Panes struct {
	revises bool // by the Spec
	// Kept is set too if the state is from a Spec that revises, so that what was
	// emitted then is still put right.
	Kept      bool
	histories slab.Array[history]
	// more has the starts of the further panes that hold, for a session that has
	// merged several since its last pane.
	more map[uint32][]int64

	early    bool
	staleSet slab.Bitset // with early panes: the open windows that have changed since their last
	stale    int         // their number
	EarlyDue bool
}

type history struct {
	next  uint64 // the index of the next pane; 0 if none has been emitted
	holds bool   // whether an emitted pane still holds
	start int64  // that pane's
}

func newPanes(spec Spec) Panes {
	return Panes{revises: spec.Revises, Kept: spec.Revises, early: spec.Early, more: map[uint32][]int64{}}
}

func (p *Panes) grow(slots uint32) {
	if p.Kept {
		p.histories.Grow(slots)
		p.staleSet.Grow(slots)
	}
}

// MarkStale notes that an open window has changed.
func (p *Panes) MarkStale(slot uint32) {
	if p.early && p.staleSet.Add(slot) {
		p.stale++
	}
}

// Stale returns how many windows have changed since their last pane.
func (p *Panes) Stale() int { return p.stale }

// IsStale reports whether a window has changed since its last pane.
func (p *Panes) IsStale(slot uint32) bool { return p.early && p.staleSet.Has(slot) }

// MarkShown undoes MarkStale.
func (p *Panes) MarkShown(slot uint32) {
	if p.staleSet.Has(slot) {
		p.staleSet.Remove(slot)
		p.stale--
	}
}

// Clear empties a slot.
func (p *Panes) Clear(slot uint32) {
	if p.Kept {
		*p.histories.At(slot) = history{}
		delete(p.more, slot)
		p.MarkShown(slot)
	}
}

// Merge moves one slot's history into another's.
func (p *Panes) Merge(into, from uint32) {
	if !p.Kept {
		return
	}
	h := p.histories.At(into)
	other := *p.histories.At(from)
	long := p.more[into]
	short := p.more[from]
	if len(long) < len(short) { // so that a chain of merges is not quadratic
		long, short = short, long
	}
	long = append(long, short...)
	if h.holds && other.holds {
		long = append(long, other.start)
	} else if other.holds {
		h.holds = true
		h.start = other.start
	}
	h.next = max(h.next, other.next)
	if len(long) > 0 {
		p.more[into] = long
	}
	p.Clear(from)
}

// record completes the Pane of the latest result, and makes it the slot's history.
func (p *Panes) record(slot uint32, start int64, timing Timing, pane *Pane, out *Output) {
	h := p.histories.At(slot)
	passes := out.lastPasses()
	first := len(out.voids)
	if h.holds {
		out.voids = append(append(out.voids, h.start), p.more[slot]...)
		delete(p.more, slot)
	}
	pane.Voids = slices.DeleteFunc(out.voids[first:], func(void int64) bool { return passes && void == start })
	slices.Sort(pane.Voids)
	pane.Index = h.next
	if p.revises || h.next > 0 {
		pane.Timing = timing
	}
	if passes || h.holds {
		*h = history{next: h.next + 1, holds: passes, start: start}
	}
	p.MarkShown(slot)
}

// SendEarly calls emit for the stale windows, if that is due, until out is full.
func (p *Panes) SendEarly(out *Output, emit func(slot uint32)) {
	if !p.EarlyDue {
		return
	}
	for slot := range p.staleSet.Drain() {
		p.stale--
		emit(slot)
		if out.Full() {
			break
		}
	}
	p.EarlyDue = p.stale > 0
}

// The flags in a slot's first byte.
const (
	hasHistory = 4
	isShown    = 8 // it needs no early pane
)

func (p *Panes) append(dst []byte, slot uint32, state Phase) []byte {
	head := byte(state)
	if p.early && !p.staleSet.Has(slot) {
		head |= isShown
	}
	if !p.Kept || p.histories.At(slot).next == 0 {
		return append(dst, head)
	}
	h := p.histories.At(slot)
	dst = binary.AppendUvarint(append(dst, head|hasHistory), h.next)
	if !h.holds {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(binary.AppendUvarint(dst, uint64(1+len(p.more[slot]))), h.start)
	for _, start := range p.more[slot] {
		dst = binary.AppendVarint(dst, start)
	}
	return dst
}

// read fills an empty slot, of so many, whose first byte has been read.
func (p *Panes) read(r *wire.Reader, slot uint32, head byte, slots uint32) {
	if head&(phaseMask|isShown) == byte(Open) {
		p.MarkStale(slot)
	}
	if head&hasHistory == 0 {
		return
	}
	p.Keep(slots)
	h := p.histories.At(slot)
	h.next = r.Uvarint()
	for range r.Count() {
		if start := r.Varint(); h.holds {
			p.more[slot] = append(p.more[slot], start)
		} else {
			h.holds = true
			h.start = start
		}
	}
}

// Keep starts keeping the histories of so many slots.
func (p *Panes) Keep(slots uint32) {
	p.Kept = true
	p.grow(slots)
}

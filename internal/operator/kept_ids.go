package operator

import (
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// Session rules can give a window a number that it would not have without them, and the other way round. A window
// that is held when the rules change keeps its _id all the same.

// flagHasKeptID, in a window's first byte, says that a keptID follows in place of the history of the window's panes.
const flagHasKeptID = 32

// keptID is what a window has from before a change of session rules. The history of such a window has no live pane.
type keptID struct {
	own  WindowID // holds for as long as the window has that start
	live []WindowID
}

// NumberOf returns the number of a slot's window. usual is the number that its operator would give it.
func (p *Panes) NumberOf(slot uint32, start int64, usual uint64) uint64 {
	if !p.Kept {
		return usual
	}
	if kept := p.keptIDs[slot]; kept != nil && kept.own.Start == start {
		return kept.own.Number
	}
	return usual
}

// KeepID makes a restored window keep the id that it was stored with, unless it has kept an earlier id.
func (t *Table) KeepID(slot uint32, id WindowID) {
	p := &t.Panes
	p.Keep(t.Slots)
	if p.keptIDs[slot] == nil {
		live := p.takeLive(slot, id.Number)
		p.keptIDs[slot] = &keptID{own: id, live: live}
	}
}

// SetPast gives an empty slot of an operator whose windows have no numbers what Panes.Past has returned.
func (t *Table) SetPast(slot uint32, own WindowID, nextIndex uint64, live []WindowID) {
	hasNumbers := own.Number != 0 || slices.ContainsFunc(live, func(id WindowID) bool { return id.Number != 0 })
	if !hasNumbers && nextIndex == 0 {
		return
	}

	p := &t.Panes
	p.Keep(t.Slots)
	p.histories.At(slot).nextIndex = nextIndex
	if hasNumbers {
		p.keptIDs[slot] = &keptID{own: own, live: live}
		return
	}
	for _, id := range live {
		p.addLive(slot, id.Start)
	}
}

// takeLive returns a slot's live panes, and takes them out of its history. number is as in Result.
func (p *Panes) takeLive(slot uint32, number uint64) []WindowID {
	live := p.livePanes(slot, number)
	p.histories.At(slot).live = false
	delete(p.mergedStarts, slot)
	return live
}

// mergeKeptIDs is the part of Merge for two sessions of which one has a keptID, or both.
func (p *Panes) mergeKeptIDs(into, from uint32) {
	kept := p.keptIDs[into]
	other := p.keptIDs[from]
	if kept == nil || (other != nil && other.own.Start < kept.own.Start) {
		kept, other = other, kept
	}
	if kept == nil {
		return
	}

	kept.live = slices.Concat(kept.live, p.takeLive(into, 0), p.takeLive(from, 0))
	if other != nil {
		kept.live = append(kept.live, other.live...)
	}
	slices.SortFunc(kept.live, WindowID.Compare)
	kept.live = slices.Compact(kept.live)
	p.keptIDs[into] = kept
}

func (k *keptID) appendTo(dst []byte, nextIndex uint64) []byte {
	dst = binary.AppendUvarint(dst, nextIndex)
	dst = appendWindowID(dst, k.own)
	dst = binary.AppendUvarint(dst, uint64(len(k.live)))
	for _, id := range k.live {
		dst = appendWindowID(dst, id)
	}
	return dst
}

func (p *Panes) readKeptID(r *wire.Reader, slot, slots uint32) {
	p.Keep(slots)
	p.histories.At(slot).nextIndex = r.Uvarint()
	kept := &keptID{own: readWindowID(r)}
	for range r.Count() {
		kept.live = append(kept.live, readWindowID(r))
	}
	p.keptIDs[slot] = kept
}

func appendWindowID(dst []byte, id WindowID) []byte {
	return binary.AppendUvarint(binary.AppendVarint(dst, id.Start), id.Number)
}

func readWindowID(r *wire.Reader) (id WindowID) {
	id.Start = r.Varint()
	id.Number = r.Uvarint()
	return id
}

package window

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// A window that closes changes no bin. So a header says how far closing has got for all keys, and each entry says
// which window of its key was next to close when the entry was written. A restore goes by the further of the two.
// Where an earlier stage holds keys back, the header says nothing, and a window that closes changes an entry.

// progress says how far closing has got. The windows that end before end have
// closed. The windows that end at end have closed for every series up to and
// including serial.
type progress struct {
	end    int64
	serial uint64
}

func (p progress) before(other progress) bool {
	if p.end != other.end {
		return p.end < other.end
	}
	return p.serial < other.serial
}

// closedThrough returns the time up to which the windows of the series with a serial have closed.
func (p progress) closedThrough(serial uint64) int64 {
	if serial > p.serial {
		return operator.Shift(p.end, -1)
	}
	return p.end
}

// noProgress is before any window has closed.
var noProgress = progress{end: operator.NoWatermark}

func (o *sliding) progress() progress {
	if o.Parking != nil {
		return noProgress
	}
	current := progress{end: o.Watermark(), serial: math.MaxUint64}
	if due := o.timers.earliest(); due <= o.Watermark() {
		current = progress{end: due, serial: o.timers.lastFiredSerial()}
	}

	// After a restore, a bin's expiry can be due before windows that have closed.
	if current.before(o.restored) {
		return o.restored
	}
	return current
}

func (o *sliding) keyOf(slot uint32) slab.Ref { return o.owners.At(slot).key }

func (o *sliding) SweepBase(bytes int) (complete bool) {
	return o.SweepSlots(o.UnsavedBytes+bytes, o.keyOf)
}

func (o *sliding) AppendChanges(dst []byte) []byte {
	header := func(dst []byte) []byte {
		closed := o.progress()
		dst = binary.AppendVarint(dst, closed.end)
		return binary.AppendUvarint(dst, closed.serial)
	}
	return o.AppendKeyedSection(dst, wire.SlidingWindowsByKey, header, func(dst []byte) []byte {
		return o.AppendWindows(o.Removals.Drain(dst), o.beginEntry)
	})
}

// beginEntry writes the phase before the Table does, since that tells a bin from a history with the same start.
func (o *sliding) beginEntry(dst []byte, slot uint32) []byte {
	owner := o.owners.At(slot)
	s := o.series.At(owner.seriesID)
	dst = operator.BeginEntry(dst, operator.WindowEntry, o.Keys.Get(s.key))
	dst = wire.AppendVarint(dst, owner.start-o.Watermark())
	dst = wire.AppendVarint(dst, int64(o.Phase(slot)))
	return wire.AppendVarint(dst, o.closedThrough(s)-o.Watermark())
}

// During a restore, a series' nextWindow holds the time up to which the series' windows have closed.

func (o *sliding) ReadSection(section operator.Stored) error {
	switch section.Kind {
	case wire.SlidingWindowsByKey:
		if err := o.indexSlots(); err != nil {
			return err
		}
		err := o.ReadKeyedSection(section, o.Layout, o.readProgress, func(e *operator.Entry) { o.readEntry(e, &section) })
		if section.Origin != operator.OwnChain {
			o.restored = noProgress // a base has each key's own
		}
		return err
	case wire.SlidingWindows:
		r := wire.NewReader(section.Content)
		o.ReadTime(r)
		o.readProgress(r)
		return o.ReadSlots(r, section.Migration, o.clearSlotOwner, o.readSlotOwner)
	}
	return operator.WrongKind(section.Kind)
}

func (o *sliding) readProgress(r *wire.Reader) {
	o.restored.end = r.Varint()
	o.restored.serial = r.Uvarint()
	if o.restored.end > o.Watermark() {
		r.Fail()
	}
}

func (o *sliding) readEntry(e *operator.Entry, section *operator.Stored) {
	start := e.Varint()
	phase := operator.Phase(e.Varint())
	if e.Kind == operator.WindowRemoved {
		o.readRemoval(e.EncodedKey, start, phase)
		return
	}
	start += o.Watermark()
	closedThrough := o.Watermark() + e.Varint()
	if e.Kind != operator.WindowEntry || !operator.ValidTime(start) || !operator.ValidTime(closedThrough) {
		e.Fail()
		return
	}

	id := o.findOrAddSeries(e.StoredKey)
	s := o.series.At(id)
	if section.Origin == operator.OwnChain {
		s.nextWindow = closedThrough
	} else { // a window that has closed for only one origin closes again, with the bins of both
		s.nextWindow = min(s.nextWindow, closedThrough)
	}

	slot, added := o.slotAt(s.timelineOf(phase), id, start, operator.Open)
	if added || section.Origin == operator.OwnChain {
		o.ReadWindow(e, slot, section.Migration)
	} else {
		o.JoinWindow(e, slot, section.Migration)
	}
	if o.Phase(slot) != phase {
		e.Fail()
	}
}

func (o *sliding) readRemoval(encodedKey string, start int64, phase operator.Phase) {
	id := o.seriesOf(encodedKey)
	s := o.series.At(id)
	list := s.timelineOf(phase)
	i, found := list.search(start)
	if !found {
		return
	}

	o.Release((*list)[i].slot)
	o.setTimeline(list, list.without(i))
	if len(s.bins) == 0 && len(s.histories) == 0 {
		o.releaseSeries(id)
	}
}

func (o *sliding) findOrAddSeries(storedKey string) uint32 {
	encodedKey := o.Layout.EncodedKey(storedKey)
	keyHash := slab.Hash(encodedKey)
	found := o.Index.Find(keyHash, encodedKey)
	if found.Slot != 0 {
		return found.Slot
	}
	id := o.newSeries(o.Keys.Put(storedKey))
	o.Index.Add(found, slab.Entry{Hash: keyHash, Slot: id})
	return id
}

func (o *sliding) FinishRestore() error {
	if err := o.indexSlots(); err != nil {
		return err
	}
	for id := uint32(1); id < o.seriesIDs.End(); id++ {
		s := o.series.At(id)
		if s.serial == 0 {
			continue
		}
		if len(s.bins) == 0 {
			return wire.ErrMalformed
		}
		s.nextWindow = o.nextWindowAfter(s, max(s.nextWindow, o.restored.closedThrough(s.serial)))
		o.lastEnd = max(o.lastEnd, o.grid.LastEndOf(s.bins[len(s.bins)-1].start))
		o.schedule(id)
	}
	return nil
}

// storedOwner is a slotOwner as a section of release 6763c9c has it.
type storedOwner struct {
	key   slab.Ref
	start int64
}

func (o *sliding) clearSlotOwner(slot uint32) {
	o.slotOwners.Grow(o.Slots)
	o.Keys.Free(o.slotOwners.At(slot).key)
	*o.slotOwners.At(slot) = storedOwner{}
}

func (o *sliding) readSlotOwner(r *wire.Reader, slot uint32) {
	owner := o.slotOwners.At(slot)
	owner.key = o.ReadKey(r, 0)
	owner.start = r.Varint()
	if !operator.ValidTime(owner.start) {
		r.Fail()
	}
}

// indexSlots gives the slots from the sections of release 6763c9c to the series of their keys.
func (o *sliding) indexSlots() error {
	stored := o.slotOwners
	o.slotOwners = slab.Array[storedOwner]{}
	o.owners.Grow(o.Slots)

	slots := o.EndSlots()
	slices.SortFunc(slots, func(a, b uint32) int { return cmp.Compare(stored.At(a).start, stored.At(b).start) })
	for _, slot := range slots {
		owner := stored.At(slot)
		id := o.findOrAddSeries(o.Keys.Get(owner.key))
		o.Keys.Free(owner.key)

		s := o.series.At(id)
		*o.owners.At(slot) = slotOwner{start: owner.start, seriesID: id, key: s.key}
		s.nextWindow = o.restored.closedThrough(s.serial)
		list := s.timelineOf(o.Phase(slot))
		if _, repeated := list.search(owner.start); repeated {
			return wire.ErrMalformed
		}
		o.setTimeline(list, append(*list, timedSlot{start: owner.start, slot: slot}))
	}
	return nil
}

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

// A window that closes changes no bin. So a checkpoint says only how far closing
// has got, and a restore works out each key's next window from that. Where an
// earlier stage holds keys back, closing gets further for some keys than for others,
// so each slot says how far it has got for the slot's key.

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

func (o *sliding) progress() progress {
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

func (o *sliding) keyOf(slot uint32) slab.Ref { return o.series.At(o.owners.At(slot).seriesID).key }

func (o *sliding) SweepBase(bytes int) (complete bool) {
	return o.SweepSlots(o.UnsavedBytes+bytes, o.keyOf)
}

func (o *sliding) AppendChanges(dst []byte) []byte {
	if o.Parking != nil {
		return wire.AppendSection(dst, wire.SlidingWindowsByKey, func(dst []byte) []byte {
			return o.AppendSlots(o.AppendTime(dst), o.appendOwnerAndProgress)
		})
	}
	return wire.AppendSection(dst, wire.SlidingWindows, func(dst []byte) []byte {
		closed := o.progress()
		dst = o.AppendTime(dst)
		dst = binary.AppendVarint(dst, closed.end)
		dst = binary.AppendUvarint(dst, closed.serial)
		return o.AppendSlots(dst, o.appendOwner)
	})
}

func (o *sliding) appendOwner(dst []byte, slot uint32) []byte {
	dst = wire.AppendString(dst, o.Keys.Get(o.keyOf(slot)))
	return binary.AppendVarint(dst, o.owners.At(slot).start)
}

func (o *sliding) appendOwnerAndProgress(dst []byte, slot uint32) []byte {
	dst = o.appendOwner(dst, slot)
	return binary.AppendVarint(dst, o.series.At(o.owners.At(slot).seriesID).closedThrough)
}

// storedOwner is a slotOwner as a checkpoint has it.
type storedOwner struct {
	key   slab.Ref
	start int64
	// closedThrough is as in series, if hasProgress. Otherwise the operator's progress counts.
	closedThrough int64
	hasProgress   bool
}

func (o *sliding) Restore(chain []operator.Stored) error {
	stored, err := o.readChain(chain)
	if err != nil {
		return err
	}

	o.owners.Grow(o.Slots)
	slots := o.FinishRestore()
	slices.SortFunc(slots, func(a, b uint32) int { return cmp.Compare(stored.At(a).start, stored.At(b).start) })
	for _, slot := range slots {
		if err := o.appendToSeries(slot, *stored.At(slot)); err != nil {
			return err
		}
	}

	for id := uint32(1); id < o.seriesIDs.End(); id++ {
		s := o.series.At(id)
		if len(s.bins) == 0 {
			return wire.ErrMalformed
		}
		s.nextWindow = o.nextWindowAfter(s, s.closedThrough)
		o.lastEnd = max(o.lastEnd, o.lastEndOf(s.bins[len(s.bins)-1].start))
		o.schedule(id)
	}
	return nil
}

// readChain fills the Table, and returns the owner of each slot.
func (o *sliding) readChain(chain []operator.Stored) (*slab.Array[storedOwner], error) {
	stored := new(slab.Array[storedOwner])
	clearOwner := func(slot uint32) {
		stored.Grow(o.Slots)
		o.Keys.Free(stored.At(slot).key)
		*stored.At(slot) = storedOwner{}
	}
	readOwner := func(r *wire.Reader, slot uint32) {
		owner := stored.At(slot)
		owner.key = o.ReadKey(r, 0)
		owner.start = r.Varint()
		if !operator.ValidTime(owner.start) {
			r.Fail()
		}
	}

	readOwnerAndProgress := func(r *wire.Reader, slot uint32) {
		readOwner(r, slot)
		owner := stored.At(slot)
		owner.closedThrough = r.Varint()
		owner.hasProgress = true
		if owner.closedThrough != operator.NoWatermark && !operator.ValidTime(owner.closedThrough) {
			r.Fail()
		}
	}

	for _, section := range chain {
		r := wire.NewReader(section.Content)
		o.ReadTime(r)
		read := readOwner
		switch {
		case section.Kind == wire.SlidingWindows:
			o.readProgress(r)
		case section.Kind == wire.SlidingWindowsByKey && o.Parking != nil:
			read = readOwnerAndProgress
		default:
			return nil, operator.WrongKind(section.Kind)
		}
		if err := o.ReadSlots(r, section.Migration, clearOwner, read); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

func (o *sliding) readProgress(r *wire.Reader) {
	o.restored.end = r.Varint()
	o.restored.serial = r.Uvarint()
	if o.restored.end > o.Watermark() {
		r.Fail()
	}
}

// appendToSeries gives a restored slot to the series of its key. Slots must come in order of start.
func (o *sliding) appendToSeries(slot uint32, owner storedOwner) error {
	encodedKey := o.Layout.EncodedKey(o.Keys.Get(owner.key))
	id := o.Index.Find(slab.Hash(encodedKey), encodedKey).Slot
	if id == 0 {
		id = o.newSeries(owner.key)
		o.Index.Put(encodedKey, id)
	} else {
		o.Keys.Free(owner.key)
	}
	*o.owners.At(slot) = slotOwner{start: owner.start, seriesID: id}

	s := o.series.At(id)
	if !owner.hasProgress {
		owner.closedThrough = o.restored.closedThrough(s.serial)
	}
	s.closedThrough = max(s.closedThrough, owner.closedThrough)

	list := &s.bins
	if o.Phase(slot) == operator.Closed {
		list = &s.histories
	}
	if _, repeated := list.search(owner.start); repeated {
		return wire.ErrMalformed
	}
	*list = append(*list, timedSlot{start: owner.start, slot: slot})
	return nil
}

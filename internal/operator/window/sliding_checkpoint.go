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

// A window that closes changes no bin. So a checkpoint has only how far closing
// has got, and a restore works each key's next window out from that.

// progress means that the windows with an earlier end have closed, and those with
// this end for the series up to this serial.
type progress struct {
	end    int64
	serial uint64
}

func (o *sliding) progress() progress {
	at := progress{o.W, math.MaxUint64}
	if due := o.agenda.earliest(); due <= o.W {
		at = progress{due, o.agenda.reached()}
	}
	// After a restore, a bin's expiry can be due before windows that have closed.
	if cmp.Or(cmp.Compare(at.end, o.restored.end), cmp.Compare(at.serial, o.restored.serial)) < 0 {
		return o.restored
	}
	return at
}

func (o *sliding) seriesOf(slot uint32) *series { return o.all.At(o.places.At(slot).series) }

func (o *sliding) SweepBase(bytes int) (complete bool) {
	return o.SweepSlots(o.Unsaved+bytes, func(slot uint32) slab.Ref { return o.seriesOf(slot).key })
}

func (o *sliding) AppendChanges(dst []byte) []byte {
	return wire.AppendSection(dst, wire.SlidingWindows, func(dst []byte) []byte {
		at := o.progress()
		dst = binary.AppendUvarint(binary.AppendVarint(o.AppendTime(dst), at.end), at.serial)
		return o.AppendSlots(dst, func(dst []byte, slot uint32) []byte {
			return binary.AppendVarint(wire.AppendString(dst, o.Keys.Get(o.seriesOf(slot).key)), o.places.At(slot).start)
		})
	})
}

// storedMark is a bin or a ledger as a checkpoint has it.
type storedMark struct {
	key   slab.Ref
	start int64
}

func (o *sliding) Restore(chain []operator.Stored) error {
	var stored slab.Array[storedMark]
	err := operator.ReadChain(chain, wire.SlidingWindows, func(r *wire.Reader, carry operator.Migration) error {
		o.ReadTime(r)
		o.restored = progress{r.Varint(), r.Uvarint()}
		return o.ReadSlots(r, carry, func(slot uint32) {
			stored.Grow(o.Slots)
			o.Keys.Free(stored.At(slot).key)
			*stored.At(slot) = storedMark{}
		}, func(slot uint32) { *stored.At(slot) = storedMark{o.ReadKey(r, 0), r.Varint()} })
	})
	if err != nil {
		return err
	}
	o.places.Grow(o.Slots)
	slots := o.Restored()
	slices.SortFunc(slots, func(a, b uint32) int { return cmp.Compare(stored.At(a).start, stored.At(b).start) })
	for _, slot := range slots {
		o.adopt(slot, *stored.At(slot))
	}
	for number := uint32(1); number < o.numbers.End(); number++ {
		s := o.all.At(number)
		closed := o.restored.end
		if len(s.bins) == 0 {
			return wire.ErrMalformed
		}
		if s.serial > o.restored.serial {
			closed--
		}
		s.next, o.lastEnd = o.nextAfter(s, closed), max(o.lastEnd, o.lastEndOf(s.bins[len(s.bins)-1].start))
		o.schedule(number)
	}
	return nil
}

// adopt appends a slot to its series.
func (o *sliding) adopt(slot uint32, m storedMark) {
	identity := o.Layout.Identity(o.Keys.Get(m.key))
	number := o.Index.Find(slab.Hash(identity), identity).Slot
	if number == 0 {
		number = o.begin(m.key)
		o.Index.Put(identity, number)
	} else {
		o.Keys.Free(m.key)
	}
	*o.places.At(slot) = place{m.start, number}
	if s := o.all.At(number); *o.Phases.At(slot) == operator.Open {
		s.bins = append(s.bins, mark{start: m.start, slot: slot})
	} else {
		s.ledgers = append(s.ledgers, mark{start: m.start, slot: slot})
	}
}

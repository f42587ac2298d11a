package session

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
)

func (o *ruled) ChangedBytes() int { return o.Unsaved + o.waiting.ChangedBytes() }

func (o *ruled) Marked() bool { return o.Table.Marked() || o.waiting.Marked() }

func (o *ruled) BeginBase() {
	o.Table.BeginBase()
	o.waiting.BeginBase()
}

func (o *ruled) SweepBase(bytes int) (complete bool) {
	limit := o.Unsaved + bytes
	return o.SweepSlots(limit, func(slot uint32) slab.Ref { return o.visits.At(slot).key }) && o.waiting.SweepBase(limit-o.Unsaved)
}

func (o *ruled) AppendChanges(dst []byte) []byte {
	return wire.AppendSection(dst, wire.RuledSessions, func(dst []byte) []byte {
		return o.AppendSlots(wire.AppendSection(o.AppendTime(dst), wire.WaitingRows, o.waiting.AppendChanges), o.appendVisit)
	})
}

func (o *ruled) appendVisit(dst []byte, slot uint32) []byte {
	v := o.visits.At(slot)
	dst = binary.AppendVarint(wire.AppendString(dst, o.Keys.Get(v.key)), v.start-o.W)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(v.last-v.start)), uint64(v.end-v.start))
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(v.events)), v.number)
	return wire.AppendString(append(dst, byte(value.Bool(v.capped).Bits)), o.Keys.Get(v.watched))
}

func (o *ruled) readVisit(r *wire.Reader) visit {
	v := visit{key: o.ReadKey(r, 0), start: o.W + r.Varint()}
	v.last, v.end = v.start+int64(r.Uvarint()), v.start+int64(r.Uvarint())
	v.events, v.number, v.capped = int64(r.Uvarint()), r.Uvarint(), r.Byte() != 0
	v.watched = o.Keys.Put(value.Borrow(r.Bytes()))
	return v
}

func (o *ruled) Restore(chain []operator.Stored) error {
	var waiting []reorder.Stored
	err := operator.ReadChain(chain, wire.RuledSessions, func(r *wire.Reader, carry operator.Migration) error {
		o.ReadTime(r)
		waiting = append(waiting, reorder.Stored{Changes: r.SectionOf(wire.WaitingRows), Carry: carry.Rows})
		empty := func(slot uint32) {
			o.grow()
			o.empty(slot)
		}
		return o.ReadSlots(r, carry, empty, func(slot uint32) { *o.visits.At(slot) = o.readVisit(r) })
	})
	if err != nil {
		return err
	}
	for _, slot := range o.Restored() {
		if *o.Phases.At(slot) == operator.Closed {
			o.Sums.Clear(slot) // the key's next session lacks nothing
		}
		o.Index.Put(o.identity(slot), slot)
		o.timers.Push(slab.Timer{Due: o.visits.At(slot).end, Slot: slot})
	}
	return o.waiting.Restore(waiting)
}

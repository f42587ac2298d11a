package session

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/slab"
	"github.com/sessionizer/sessionizer/internal/value"
	"github.com/sessionizer/sessionizer/internal/wire"
)

func (o *ruled) ChangedBytes() int { return o.changedBytes + o.waiting.ChangedBytes() }

func (o *ruled) BeginBase() {
	o.unswept = 1
	o.waiting.BeginBase()
}

func (o *ruled) SweepBase(bytes int) (complete bool) {
	limit := o.changedBytes + bytes
	return o.sweepSlots(limit, func(slot uint32) slab.Ref { return o.visits.At(slot).key }) && o.waiting.SweepBase(limit-o.changedBytes)
}

func (o *ruled) AppendChanges(dst []byte) []byte {
	return wire.AppendSection(dst, wire.RuledSessions, func(dst []byte) []byte {
		return o.appendSlots(wire.AppendSection(o.appendTime(dst), wire.WaitingRows, o.waiting.AppendChanges), o.appendVisit)
	})
}

func (o *ruled) appendVisit(dst []byte, slot uint32) []byte {
	v := o.visits.At(slot)
	dst = binary.AppendVarint(wire.AppendString(dst, o.keys.Get(v.key)), v.start-o.watermark)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(v.last-v.start)), uint64(v.end-v.start))
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(v.events)), v.number)
	return wire.AppendString(append(dst, byte(value.Bool(v.capped).Bits)), o.keys.Get(v.watched))
}

func (o *ruled) readVisit(r *wire.Reader) visit {
	v := visit{key: o.readKey(r), start: o.watermark + r.Varint()}
	v.last, v.end = v.start+int64(r.Uvarint()), v.start+int64(r.Uvarint())
	v.events, v.number, v.capped = int64(r.Uvarint()), r.Uvarint(), r.Byte() != 0
	v.watched = o.keys.Put(value.Borrow(r.Bytes()))
	return v
}

func (o *ruled) Restore(chain []wire.Section) error {
	var waiting [][]byte
	for _, section := range chain {
		if section.Kind != wire.RuledSessions {
			return wrongKind(section.Kind)
		}
		r := wire.NewReader(section.Content)
		o.readTime(r)
		rows := r.Section()
		if waiting = append(waiting, rows.Content); rows.Kind != wire.WaitingRows {
			return wrongKind(rows.Kind)
		}
		empty := func(slot uint32) {
			o.growTo(max(o.slots, slot+1))
			o.empty(slot)
		}
		if err := o.readSlots(r, empty, func(slot uint32) { *o.visits.At(slot) = o.readVisit(r) }); err != nil {
			return err
		}
	}
	for slot := o.slots - 1; slot > 0; slot-- {
		if *o.phases.At(slot) == free {
			o.unused = append(o.unused, slot)
			continue
		}
		identity := o.identity(slot)
		o.index.add(o.index.find(hash(identity), identity), entry{hash(identity), slot})
		o.timers.Push(slab.Timer{Due: o.visits.At(slot).end, Slot: slot})
	}
	return o.waiting.Restore(waiting)
}

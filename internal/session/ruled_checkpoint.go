package session

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
)

// A checkpoint has the time, a section for the waiting events, and then the slots.
// docs/internals.md gives the layout.

func (o *ruled) ChangedBytes() int { return o.UnsavedBytes + o.waiting.ChangedBytes() }

func (o *ruled) Marked() bool { return o.Table.Marked() || o.waiting.Marked() }

func (o *ruled) BeginBase() {
	o.Table.BeginBase()
	o.waiting.BeginBase()
}

func (o *ruled) SweepBase(bytes int) (complete bool) {
	limit := o.UnsavedBytes + bytes
	if !o.SweepSlots(limit, func(slot uint32) slab.Ref { return o.sessions.At(slot).key }) {
		return false
	}
	return o.waiting.SweepBase(limit - o.UnsavedBytes)
}

func (o *ruled) AppendChanges(dst []byte) []byte {
	return wire.AppendSection(dst, wire.RuledSessions, func(dst []byte) []byte {
		dst = o.AppendTime(dst)
		dst = wire.AppendSection(dst, wire.WaitingRows, o.waiting.AppendChanges)
		return o.AppendSlots(dst, o.appendSession)
	})
}

func (o *ruled) appendSession(dst []byte, slot uint32) []byte {
	s := o.sessions.At(slot)
	dst = wire.AppendString(dst, o.Keys.Get(s.key))
	dst = binary.AppendVarint(dst, s.start-o.Watermark())
	dst = binary.AppendUvarint(dst, uint64(s.lastTime-s.start))
	dst = binary.AppendUvarint(dst, uint64(s.end-s.start))
	dst = binary.AppendUvarint(dst, uint64(s.events))
	dst = binary.AppendUvarint(dst, s.number)
	dst = append(dst, byte(value.Bool(s.atMaxDuration).Bits))
	return wire.AppendString(dst, o.Keys.Get(s.splitValues))
}

func (o *ruled) readSession(r *wire.Reader, slot uint32) {
	s := o.sessions.At(slot)
	s.key = o.ReadKey(r, 0)
	s.start = o.Watermark() + r.Varint()
	s.lastTime = s.start + int64(r.Uvarint())
	s.end = s.start + int64(r.Uvarint())
	s.events = int64(r.Uvarint())
	s.number = r.Uvarint()
	s.atMaxDuration = r.Byte() != 0
	s.splitValues = o.Keys.Put(value.Borrow(r.Bytes()))
	if !operator.ValidWindow(s.start, s.end) {
		r.Fail()
	}
}

func (o *ruled) Restore(chain []operator.Stored) error {
	clearSlot := func(slot uint32) {
		o.grow()
		o.clearSession(slot)
	}
	var waiting []reorder.Stored
	err := operator.ReadChain(chain, wire.RuledSessions, func(r *wire.Reader, migration operator.Migration) error {
		o.ReadTime(r)
		waiting = append(waiting, reorder.Stored{
			Changes:   r.SectionOf(wire.WaitingRows),
			Migration: migration.Rows,
		})
		return o.ReadSlots(r, migration, clearSlot, o.readSession)
	})
	if err != nil {
		return err
	}

	for _, slot := range o.FinishRestore() {
		if o.Phase(slot) == operator.Closed {
			// A migration has marked new aggregates as lacking events, but the key's next session lacks none.
			o.Accumulators.Clear(slot)
		}
		if err := o.IndexRestored(o.encodedKey(slot), slot); err != nil {
			return err
		}
		o.timers.Push(slab.Timer{Due: o.sessions.At(slot).end, Slot: slot})
	}

	if err := operator.RestoreWaiting(o.waiting, waiting, o.Layout); err != nil {
		return err
	}
	return o.rules.CheckWaiting(o.waiting)
}

package stitch

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// A section has an entry for each event that has come since the last section and is still held, and one for each
// stored event that has gone. The rows that leave in order need no entry, since the header names the last of those.
// docs/internals.md gives the layout.

// The flags of a stored event.
const (
	rowFlag = 1 << iota
	resetFlag
)

// entryOverhead is about the bytes that an entry takes besides its content, for a key of a usual length.
const entryOverhead = 48

// changes is what the next checkpoint needs.
type changes struct {
	names        operator.Names // of the events
	changed      slab.Bitset    // the events to write
	removals     operator.Removals
	removalBytes int
	changedBytes int
	// lastLeft is the highest row that has left in order since the last section. No stored row up to it is still held.
	lastLeft  entry
	unswept   uint32 // the first slot that the base in progress has not had
	storedKey []byte // scratch space
}

func (s *store) entryBytes(slot uint32) int {
	return entryOverhead + len(s.texts.Get(s.events.At(slot).content))
}

func (s *store) markChanged(slot uint32) {
	if s.changed.Add(slot) {
		s.changedBytes += s.entryBytes(slot)
	}
}

func (s *store) unmarkChanged(slot uint32) {
	if s.changed.Take(slot) {
		s.changedBytes -= s.entryBytes(slot)
	}
}

// noteLeft takes a row that is about to leave in order.
func (s *store) noteLeft(slot uint32) {
	left := s.entryOf(slot)
	if s.names.Forget(slot) != 0 && (s.lastLeft.slot == 0 || s.lastLeft.isBefore(&left)) {
		s.lastLeft = left
	}
}

// noteRemoved takes an event that still has its device.
func (s *store) noteRemoved(slot uint32) {
	if name := s.names.Forget(slot); name != 0 {
		s.removalBytes += s.removals.Add(operator.WindowRemoved, s.storedKeyOf(s.events.At(slot).device), name)
	}
}

// storedKeyOf returns a device's stored key, which is valid until the next call.
func (s *store) storedKeyOf(device uint32) string {
	s.storedKey = append(s.storedKey[:0], s.keyOf(device)...)
	s.storedKey = append(s.storedKey, byte(value.KindString))
	return value.Borrow(s.storedKey)
}

// ChangedBytes implements operator.Checkpointer.
func (o *Operator) ChangedBytes() int { return o.changedBytes + o.removalBytes }

// BeginBase implements operator.Checkpointer.
func (o *Operator) BeginBase() { o.unswept = 1 }

// SweepBase implements operator.Checkpointer.
func (o *Operator) SweepBase(bytes int) (complete bool) {
	limit := o.changedBytes + max(bytes, 1)
	o.unswept = max(o.unswept, 1)
	for ; o.unswept < o.eventPool.End(); o.unswept++ {
		if o.changedBytes >= limit {
			return false
		}
		if o.events.At(o.unswept).place != gone {
			o.markChanged(o.unswept)
		}
	}
	return true
}

// AppendChanges implements operator.Checkpointer.
func (o *Operator) AppendChanges(dst []byte) []byte {
	return o.AppendKeyedSection(dst, wire.StitchedEventsByKey, o.appendHeader, func(dst []byte) []byte {
		dst = o.removals.Drain(dst)
		o.removalBytes = 0
		o.changedBytes = 0

		slots := o.ahead.events[:0]
		for slot := range o.changed.Drain() {
			slots = append(slots, slot)
			if len(slots) == lookahead {
				dst = o.appendEvents(dst, slots)
				slots = slots[:0]
			}
		}
		return o.appendEvents(dst, slots)
	})
}

func (o *Operator) appendHeader(dst []byte) []byte {
	dst = o.names.AppendLast(dst)
	dst = wire.AppendFlag(dst, o.lastLeft.slot != 0)
	if o.lastLeft.slot != 0 {
		dst = o.appendOrder(dst, o.lastLeft)
	}
	o.lastLeft = entry{}
	return dst
}

// positionBits is how many low bits of a position are stored apart from the others, which a shuffle gives its source.
const positionBits = 48

func (o *Operator) appendOrder(dst []byte, order entry) []byte {
	dst = wire.AppendVarint(dst, order.time-o.Watermark())
	dst = binary.AppendUvarint(dst, uint64(order.position)>>positionBits)
	return wire.AppendUvarint(dst, uint64(order.position)&(1<<positionBits-1))
}

func (o *Operator) appendEvents(dst []byte, slots []uint32) []byte {
	o.prefetchWithDevices(slots)
	for _, slot := range slots {
		dst = o.appendEvent(dst, slot)
	}
	return dst
}

func (o *Operator) appendEvent(dst []byte, slot uint32) []byte {
	e := o.events.At(slot)
	var flags byte
	if e.isRow {
		flags |= rowFlag
	}
	if e.resets {
		flags |= resetFlag
	}

	start := len(dst)
	dst = operator.BeginEntry(dst, operator.WindowEntry, o.storedKeyOf(e.device))
	dst = wire.AppendVarint(dst, o.names.Of(slot))
	dst = append(dst, flags)
	dst = o.appendOrder(dst, o.entryOf(slot))
	dst = append(dst, o.texts.Get(e.content)...)
	return operator.EndEntry(dst, start)
}

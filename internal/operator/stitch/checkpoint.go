package stitch

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// A section has an entry for each event that has come since the last section and is still held, and one for each
// stored event that has gone. docs/internals.md gives the layout.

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
	unswept      uint32 // the first slot that the base in progress has not had
	storedKey    []byte // scratch space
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
	return o.AppendKeyedSection(dst, wire.StitchedEventsByKey, o.names.AppendLast, func(dst []byte) []byte {
		dst = o.removals.Drain(dst)
		for slot := range o.changed.Drain() {
			dst = o.appendEvent(dst, slot)
		}
		o.removalBytes = 0
		o.changedBytes = 0
		return dst
	})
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
	dst = binary.AppendVarint(dst, o.names.Of(slot))
	dst = append(dst, flags)
	dst = binary.AppendVarint(dst, e.time-o.Watermark())
	dst = binary.AppendVarint(dst, e.position)
	dst = append(dst, o.texts.Get(e.content)...)
	return operator.EndEntry(dst, start)
}

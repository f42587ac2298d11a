package session

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// A checkpoint has the keys that changed, the events that are new, and the slots that changed.
// Nothing says that a key or an event is gone: the sessions and the expiry show that.
// docs/internals.md gives the layout.

// These are about the bytes that a key and a session take in a checkpoint, besides the key's text.
const (
	keyOverhead     = 24
	sessionOverhead = 40
)

// The flags of a stored key. Each key has the first, so that a zero can end the list.
const (
	keyFollows = 1 << iota
	keyHasOverflowed
	keyHasExpired
	keyHasFolded
	keyFoldedHasMarks
)

// A stored event starts with one of these bytes, and a zero ends the list.
const (
	countedEvent = 1
	inertEvent   = 2
)

// A stored session has a byte with its reason, its storage times storageUnit, and these flags.
const (
	storageUnit         = 8
	sessionIsUnsettled  = 32
	sessionNeedsRebuild = 64
	sessionOwesPane     = 128
)

// ruledSweep has the first key and the first block that the base in progress has not reached.
type ruledSweep struct{ key, block uint32 }

func (o *ruled) markSessionChanged(slot uint32) {
	if !o.Changed.Has(slot) {
		o.MarkChanged(slot, o.keyOf(o.sessions.At(slot)).stored)
		o.UnsavedBytes += sessionOverhead
	}
}

func (o *ruled) markKeyChanged(slot uint32) {
	if !o.changedKeys.Add(slot) {
		return
	}
	key := o.keys.At(slot)
	o.UnsavedBytes += keyOverhead + len(o.Keys.Get(key.stored))
	if key.foldedSlot != 0 {
		o.UnsavedBytes += o.Accumulators.Size(key.foldedSlot)
	}
}

func (o *ruled) Marked() bool { return o.Table.Marked() || o.hasMarks }

func (o *ruled) BeginBase() {
	o.Table.BeginBase()
	o.sweep = ruledSweep{key: 1, block: 1}
}

func (o *ruled) SweepBase(bytes int) (complete bool) {
	limit := o.UnsavedBytes + bytes
	hasAllSlots := o.SweepSlots(limit, func(slot uint32) slab.Ref {
		o.UnsavedBytes += sessionOverhead
		return o.keyOf(o.sessions.At(slot)).stored
	})

	for ; o.sweep.key < o.keyPool.End() && o.UnsavedBytes < limit; o.sweep.key++ {
		if o.isKeyInUse(o.sweep.key) {
			o.markKeyChanged(o.sweep.key)
		}
	}

	// A block that splits meanwhile has its later events written anyway, since they are in a new block.
	for ; o.sweep.block < o.events.pool.End() && o.UnsavedBytes < limit; o.sweep.block++ {
		if b := o.events.blocks.At(o.sweep.block); len(b.records) > 0 {
			b.savedBelow = 0
			o.events.changed.Add(o.sweep.block)
			o.UnsavedBytes += len(o.encodedKey(b.key)) + len(b.records)
		}
	}
	return hasAllSlots && o.sweep.key >= o.keyPool.End() && o.sweep.block >= o.events.pool.End()
}

func (o *ruled) AppendChanges(dst []byte) []byte {
	return wire.AppendSection(dst, wire.RuledSessions, func(dst []byte) []byte {
		dst = o.AppendTime(dst)
		dst = o.appendTime(dst, o.arrivalWatermark)
		dst = binary.AppendVarint(dst, o.upgradeExpiry)
		dst = binary.AppendUvarint(dst, o.flushes)

		for slot := range o.changedKeys.Drain() {
			dst = o.appendKey(dst, o.keys.At(slot))
		}
		dst = append(dst, 0)

		for slot := range o.events.changed.Drain() {
			dst = o.appendBlock(dst, o.events.blocks.At(slot))
		}
		dst = append(dst, 0)

		return o.AppendSlots(dst, o.appendSession)
	})
}

// appendTime writes a time as its distance from the watermark.
func (o *ruled) appendTime(dst []byte, t int64) []byte {
	return binary.AppendVarint(dst, t-o.Watermark())
}

// appendOrder writes an order as its distance from another.
func appendOrder(dst []byte, o, from order) []byte {
	dst = binary.AppendVarint(dst, o.time-from.time)
	dst = binary.AppendVarint(dst, o.position-from.position)
	return binary.AppendUvarint(dst, o.serial)
}

func appendTally(dst []byte, t *tally, from order) []byte {
	dst = appendOrder(dst, t.last, from)
	dst = binary.AppendUvarint(dst, uint64(t.counted))
	dst = binary.AppendUvarint(dst, uint64(t.last.time-t.gapStart))
	return binary.AppendUvarint(dst, uint64(t.gapEnd-t.gapStart))
}

func flagIf(condition bool, flag byte) byte {
	if condition {
		return flag
	}
	return 0
}

func (o *ruled) appendKey(dst []byte, key *ruledKey) []byte {
	hasExpired := key.expiredClosedAt != operator.NoWatermark
	hasFolded := key.foldedSlot != 0
	hasMarks := hasFolded && o.Accumulators.HasMarks(key.foldedSlot)
	flags := keyFollows | flagIf(key.events.hasOverflowed, keyHasOverflowed) | flagIf(hasExpired, keyHasExpired)
	flags |= flagIf(hasFolded, keyHasFolded) | flagIf(hasMarks, keyFoldedHasMarks)

	dst = append(dst, flags)
	dst = wire.AppendString(dst, o.Keys.Get(key.stored))
	dst = binary.AppendUvarint(dst, key.events.nextSerial)
	dst = o.appendTime(dst, key.foldDue)
	if hasExpired {
		dst = o.appendTime(dst, key.expiredStart)
		dst = binary.AppendUvarint(dst, uint64(key.expiredClosedAt-key.expiredStart))
		dst = binary.AppendUvarint(dst, uint64(key.expiredNumber))
	}
	if !hasFolded {
		return dst
	}

	dst = appendTally(dst, &key.folded, order{time: o.Watermark()})
	accumulators := o.Accumulators.Encode(o.valueBuffer[:0], key.foldedSlot)
	if hasMarks {
		accumulators = o.Accumulators.AppendMarks(accumulators, key.foldedSlot)
	}
	o.valueBuffer = accumulators
	dst = binary.AppendUvarint(dst, uint64(len(accumulators)))
	return append(dst, accumulators...)
}

// appendBlock writes the events of a block that no checkpoint has had, or all of them for a base.
func (o *ruled) appendBlock(dst []byte, b *block) []byte {
	key := o.keys.At(b.key)
	dst = append(dst, keyFollows)
	dst = wire.AppendString(dst, o.encodedKey(b.key))

	var e event
	previous := order{time: o.Watermark()}
	for records := b.records; len(records) > 0; {
		records = readRecord(records, &e)
		if e.serial < b.savedBelow {
			continue
		}
		if e.isInert() {
			dst = append(dst, inertEvent)
		} else {
			dst = append(dst, countedEvent)
		}
		dst = appendOrder(dst, e.order, previous)
		dst = wire.AppendString(dst, e.values)
		previous = e.order
	}
	b.savedBelow = key.events.nextSerial
	return append(dst, 0)
}

func (o *ruled) appendSession(dst []byte, slot uint32) []byte {
	s := o.sessions.At(slot)
	flags := byte(s.reason) | byte(s.storage)*storageUnit | flagIf(s.isUnsettled, sessionIsUnsettled)
	flags |= flagIf(s.needsRebuild, sessionNeedsRebuild) | flagIf(s.owesPane, sessionOwesPane)

	dst = wire.AppendString(dst, o.encodedKey(s.key))
	dst = append(dst, flags)
	dst = appendOrder(dst, s.first, order{time: o.Watermark()})
	dst = appendTally(dst, &s.tally, s.first)
	dst = binary.AppendVarint(dst, s.end-s.gapEnd)
	dst = binary.AppendUvarint(dst, uint64(s.number))
	dst = wire.AppendString(dst, o.Keys.Get(s.splitValues))

	panes := o.panes.of(slot)
	dst = binary.AppendUvarint(dst, uint64(len(panes)))
	for _, pane := range panes {
		dst = binary.AppendVarint(dst, pane.id.Start-s.first.time)
		dst = binary.AppendUvarint(dst, pane.id.Number)
		dst = binary.AppendUvarint(dst, pane.nextIndex)
		dst = append(dst, flagIf(pane.isLive, 1))
	}
	return dst
}

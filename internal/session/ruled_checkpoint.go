package session

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// A checkpoint has what was removed, the keys that changed, the events that are new, and the sessions that changed.
// A session's bounds can move either way, so its entries go by its name. Events leave from the front, and a key's
// entry says how far they have. docs/internals.md gives the layout, and ruled_restore.go reads it.

// These are about the bytes that a key and a session take in a checkpoint, besides the key's text.
const (
	keyOverhead     = 24
	sessionOverhead = 40
)

// The flags of a stored key.
const (
	keyHasOverflowed = 1 << iota
	keyHasExpired
	keyHasFolded
	keyHasSavedEvents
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
		o.UnsavedBytes += o.Accumulators.ChangedSize(key.foldedSlot)
	}
}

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
			o.UnsavedBytes += o.Accumulators.MarkUnsaved(o.keys.At(o.sweep.key).foldedSlot)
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
	header := func(dst []byte) []byte {
		dst = o.appendTime(dst, o.arrivalWatermark)
		dst = binary.AppendVarint(dst, o.upgradeExpiry)
		return o.rules.AppendCarryover(o.names.AppendLast(dst))
	}
	return o.AppendKeyedSection(dst, wire.RuledSessionsByKey, header, func(dst []byte) []byte {
		dst = o.Removals.Drain(dst)
		for slot := range o.changedKeys.Drain() {
			start := len(dst)
			dst = operator.EndEntry(o.beginKey(dst, slot), start)
		}
		for slot := range o.events.changed.Drain() {
			start := len(dst)
			dst = operator.EndEntry(o.beginBlock(dst, o.events.blocks.At(slot)), start)
		}
		return o.AppendWindows(dst, o.beginSession)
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

func (o *ruled) beginKey(dst []byte, slot uint32) []byte {
	key := o.keys.At(slot)
	o.savedKeys.Add(slot)
	hasExpired := key.expiredClosedAt != operator.NoWatermark
	hasFolded := key.foldedSlot != 0
	firstSaved, hasSaved := o.events.firstSaved(&key.events)
	flags := flagIf(key.events.hasOverflowed, keyHasOverflowed) | flagIf(hasExpired, keyHasExpired)
	flags |= flagIf(hasFolded, keyHasFolded) | flagIf(hasSaved, keyHasSavedEvents)

	dst = operator.BeginEntry(dst, operator.KeyEntry, o.Keys.Get(key.stored))
	dst = append(dst, flags)
	dst = binary.AppendUvarint(dst, key.events.nextSerial)
	dst = o.appendTime(dst, key.foldDue)
	if hasSaved {
		dst = appendOrder(dst, firstSaved, order{time: o.Watermark()})
	}
	if hasExpired {
		dst = o.appendTime(dst, key.expiredStart)
		dst = binary.AppendUvarint(dst, uint64(key.expiredClosedAt-key.expiredStart))
		dst = binary.AppendUvarint(dst, uint64(key.expiredNumber))
	}
	if hasFolded {
		dst = appendTally(dst, &key.folded, order{time: o.Watermark()})
		dst = o.Accumulators.AppendChanges(dst, key.foldedSlot)
	}
	return dst
}

// firstSaved returns the first of a log's events that the next checkpoint leaves out, since an earlier one has it.
// The earlier checkpoints' events before it have been dropped, or will be written again.
func (s *eventStore) firstSaved(log *eventLog) (first order, found bool) {
	var e event
	for slot := s.tree.earliest(log.root); slot != 0; slot = s.tree.next(log.root, slot) {
		b := s.blocks.At(slot)
		for records := b.records; len(records) > 0 && b.savedBelow > 0; {
			records = readRecord(records, &e)
			if e.serial < b.savedBelow {
				return e.order, true
			}
		}
	}
	return order{}, false
}

// beginBlock writes the events of a block that no checkpoint has had, or all of them for a base.
func (o *ruled) beginBlock(dst []byte, b *block) []byte {
	key := o.keys.At(b.key)
	dst = operator.BeginEntry(dst, operator.RowsEntry, o.Keys.Get(key.stored))

	var e event
	previous := order{time: o.Watermark()}
	for records := b.records; len(records) > 0; {
		records = readRecord(records, &e)
		if e.serial < b.savedBelow {
			continue
		}
		dst = wire.AppendFlag(dst, e.isInert())
		dst = appendOrder(dst, e.order, previous)
		dst = append(dst, e.values...)
		previous = e.order
	}
	b.savedBelow = key.events.nextSerial
	return dst
}

func (o *ruled) beginSession(dst []byte, slot uint32) []byte {
	s := o.sessions.At(slot)
	flags := byte(s.reason) | byte(s.storage)*storageUnit | flagIf(s.isUnsettled, sessionIsUnsettled)
	flags |= flagIf(s.needsRebuild, sessionNeedsRebuild) | flagIf(s.owesPane, sessionOwesPane)

	dst = operator.BeginEntry(dst, operator.WindowEntry, o.Keys.Get(o.keyOf(s).stored))
	dst = binary.AppendVarint(dst, o.names.Of(slot))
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
		dst = wire.AppendFlag(dst, pane.isLive)
	}
	return dst
}

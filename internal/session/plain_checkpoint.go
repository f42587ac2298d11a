package session

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Before its slots, a checkpoint has two lists of tombstones: the tombstones that a
// base repeats, and the new tombstones. docs/internals.md gives the layout.

// baseProgress says how far a base has got through the tombstones, by their positions.
type baseProgress struct {
	written uint64 // the tombstones before this position have been written for the base
	swept   uint64 // the tombstones in [written, swept) go in the next checkpoint
	end     uint64 // the tombstones from this position on are new since the base began
}

func (o *plain) BeginBase() {
	o.Table.BeginBase()
	o.tombstones.base = baseProgress{end: o.tombstones.savedEnd}
}

func (o *plain) SweepBase(bytes int) (complete bool) {
	limit := o.UnsavedBytes + bytes
	hasAllSlots := o.SweepSlots(limit, func(slot uint32) slab.Ref { return o.nodes.At(slot).key })

	base := &o.tombstones.base
	base.swept = max(base.swept, o.tombstones.Head())
	for ; base.swept < base.end && o.UnsavedBytes < limit; base.swept++ {
		o.UnsavedBytes += operator.SlotOverhead + len(o.Keys.Get(o.tombstones.At(base.swept).key))
	}
	return hasAllSlots && base.swept >= base.end
}

func (o *plain) AppendChanges(dst []byte) []byte {
	if o.Panes.Kept {
		return wire.AppendSection(dst, wire.Sessions, func(dst []byte) []byte {
			return o.appendSessions(o.AppendTime(dst))
		})
	}
	// Every release reads this kind, so replicas can be upgraded one at a time.
	return wire.AppendSection(dst, wire.SessionsNoLateness, func(dst []byte) []byte {
		return o.appendSessions(o.AppendWatermark(dst))
	})
}

// appendSessions writes all of a section that follows the time.
func (o *plain) appendSessions(dst []byte) []byte {
	t := &o.tombstones
	dst = o.appendTombstones(dst, t.base.written, min(t.base.swept, t.base.end))
	t.base.written = t.base.swept

	dst = o.appendTombstones(dst, t.savedEnd, t.Tail())
	t.savedEnd = t.Tail()

	return o.AppendSlots(dst, func(dst []byte, slot uint32) []byte {
		o.Keys.Prefetch(o.nodes.At(min(slot+2*slab.Stride, o.Slots-1)).key)
		n := o.nodes.At(slot)
		return o.appendSpan(dst, keyedSpan{
			start: n.start,
			end:   n.end,
			key:   n.key,
		})
	})
}

// appendTombstones writes the tombstones at the positions [from, to) that are still needed.
func (o *plain) appendTombstones(dst []byte, from, to uint64) []byte {
	from = max(from, o.tombstones.Head())
	for from < to && !o.isNeeded(o.tombstones.At(from)) {
		from++
	}

	dst = binary.AppendUvarint(dst, max(from, to)-from)
	for ; from < to; from++ {
		o.Keys.Prefetch(o.tombstones.At(min(from+2*slab.Stride, to-1)).key)
		dst = o.appendSpan(dst, *o.tombstones.At(from))
	}
	return dst
}

func (o *plain) appendSpan(dst []byte, span keyedSpan) []byte {
	dst = wire.AppendString(dst, o.Keys.Get(span.key))
	dst = binary.AppendVarint(dst, span.start-o.Watermark())
	return binary.AppendUvarint(dst, uint64(span.end-span.start-o.gap))
}

// readSpan reads what appendSpan wrote, and gives the span its own copy of the key.
func (o *plain) readSpan(r *wire.Reader) (span keyedSpan) {
	span.key = o.ReadKey(r, 0)
	span.start = o.Watermark() + r.Varint()
	beyondGap := int64(r.Uvarint())
	span.end = span.start + o.gap + beyondGap
	if beyondGap < 0 || !operator.ValidWindow(span.start, span.end) {
		r.Fail()
	}
	return span
}

func (o *plain) Restore(chain []operator.Stored) error {
	var tombstones []keyedSpan
	for _, section := range chain {
		r := wire.NewReader(section.Content)
		switch section.Kind {
		case wire.Sessions:
			o.ReadTime(r)
		case wire.SessionsNoLateness:
			o.ReadWatermark(r)
		default:
			return operator.WrongKind(section.Kind)
		}

		tombstones = o.readTombstones(r, tombstones) // repeated by a base
		tombstones = o.readTombstones(r, tombstones) // new
		if err := o.ReadSlots(r, section.Migration, o.clearNode, o.readNode); err != nil {
			return err
		}
	}

	if o.Count(operator.Closed) > 0 {
		o.Panes.Keep(o.Slots)
	}
	o.restoreTombstones(tombstones)
	return o.restoreTrees()
}

// readTombstones appends one list of tombstones to dst.
func (o *plain) readTombstones(r *wire.Reader, dst []keyedSpan) []keyedSpan {
	for range r.Count() {
		dst = append(dst, o.readSpan(r))
	}
	return dst
}

func (o *plain) clearNode(slot uint32) {
	o.nodes.Grow(o.Slots)
	o.Keys.Free(o.nodes.At(slot).key)
	*o.nodes.At(slot) = node{}
}

func (o *plain) readNode(r *wire.Reader, slot uint32) {
	span := o.readSpan(r)
	*o.nodes.At(slot) = node{
		start: span.start,
		end:   span.end,
		key:   span.key,
	}
}

// restoreTombstones takes tombstones in any order. A base in progress repeats some.
func (o *plain) restoreTombstones(found []keyedSpan) {
	byEndThenKey := func(a, b keyedSpan) int {
		if a.end != b.end {
			return cmp.Compare(a.end, b.end)
		}
		return cmp.Compare(o.Keys.Get(a.key), o.Keys.Get(b.key))
	}
	slices.SortFunc(found, byEndThenKey)

	for i, tombstone := range found {
		isRepeated := i+1 < len(found) && byEndThenKey(tombstone, found[i+1]) == 0
		if isRepeated || !o.isNeeded(&tombstone) {
			o.Keys.Free(tombstone.key)
			continue
		}
		o.tombstones.Push(tombstone)
	}
	o.tombstones.savedEnd = o.tombstones.Tail()
}

// restoreTrees builds the free list, the trees and the timers from the restored
// slots, and makes the sessions of each key share one copy of the key.
func (o *plain) restoreTrees() error {
	for slot := o.Slots - 1; slot > 0; slot-- {
		if o.Phase(slot) == operator.Free {
			o.release(slot)
			continue
		}

		encodedKey := o.encodedKey(slot)
		keyHash := slab.Hash(encodedKey)
		root := o.Index.Find(keyHash, encodedKey)
		if root.Slot != 0 {
			n := o.nodes.At(slot)
			if next := o.firstEndingAfter(root.Slot, n.start); next != 0 && o.nodes.At(next).start < n.end {
				return wire.ErrMalformed // the sessions overlap
			}
			o.Keys.Free(n.key)
			n.key = o.nodes.At(root.Slot).key
		}
		o.register(root, keyHash, slot)
	}
	return nil
}

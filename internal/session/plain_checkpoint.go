package session

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Before its slots, a checkpoint has two lists of expired sessions: those that a
// base repeats, and the new ones. docs/internals.md gives the layout.

// baseProgress says how far a base has got through the expired sessions, by their positions.
type baseProgress struct {
	written uint64 // the expired sessions before this position have been written for the base
	swept   uint64 // the expired sessions in [written, swept) go in the next checkpoint
	end     uint64 // the expired sessions from this position on are new since the base began
}

func (o *plain) BeginBase() {
	o.Table.BeginBase()
	o.expiredSessions.base = baseProgress{end: o.expiredSessions.savedEnd}
}

func (o *plain) SweepBase(bytes int) (complete bool) {
	limit := o.UnsavedBytes + bytes
	hasAllSlots := o.SweepSlots(limit, func(slot uint32) slab.Ref { return o.nodes.At(slot).key })

	base := &o.expiredSessions.base
	base.swept = max(base.swept, o.expiredSessions.Head())
	for ; base.swept < base.end && o.UnsavedBytes < limit; base.swept++ {
		o.UnsavedBytes += operator.SlotOverhead + len(o.Keys.Get(o.expiredSessions.At(base.swept).key))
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
	t := &o.expiredSessions
	dst = o.appendExpired(dst, t.base.written, min(t.base.swept, t.base.end))
	t.base.written = t.base.swept

	dst = o.appendExpired(dst, t.savedEnd, t.Tail())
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

// appendExpired writes the expired sessions at the positions [from, to) that are still needed.
func (o *plain) appendExpired(dst []byte, from, to uint64) []byte {
	from = max(from, o.expiredSessions.Head())
	for from < to && !o.isNeeded(o.expiredSessions.At(from)) {
		from++
	}

	dst = binary.AppendUvarint(dst, max(from, to)-from)
	for ; from < to; from++ {
		o.Keys.Prefetch(o.expiredSessions.At(min(from+2*slab.Stride, to-1)).key)
		dst = o.appendSpan(dst, *o.expiredSessions.At(from))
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
	var expiredSessions []keyedSpan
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

		expiredSessions = o.readExpired(r, expiredSessions) // repeated by a base
		expiredSessions = o.readExpired(r, expiredSessions) // new
		if err := o.ReadSlots(r, section.Migration, o.clearNode, o.readNode); err != nil {
			return err
		}
	}

	if o.Count(operator.Closed) > 0 {
		o.Panes.Keep(o.Slots)
	}
	o.restoreExpired(expiredSessions)
	return o.restoreTrees()
}

// readExpired appends one list of expired sessions to dst.
func (o *plain) readExpired(r *wire.Reader, dst []keyedSpan) []keyedSpan {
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

// restoreExpired takes expired sessions in any order. A base in progress repeats some.
func (o *plain) restoreExpired(found []keyedSpan) {
	byEndThenKey := func(a, b keyedSpan) int {
		if a.end != b.end {
			return cmp.Compare(a.end, b.end)
		}
		return cmp.Compare(o.Keys.Get(a.key), o.Keys.Get(b.key))
	}
	slices.SortFunc(found, byEndThenKey)

	for i, expiredSession := range found {
		isRepeated := i+1 < len(found) && byEndThenKey(expiredSession, found[i+1]) == 0
		if isRepeated || !o.isNeeded(&expiredSession) {
			o.Keys.Free(expiredSession.key)
			continue
		}
		o.expiredSessions.Push(expiredSession)
	}
	o.expiredSessions.savedEnd = o.expiredSessions.Tail()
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

package session

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// A session only ever grows, so its entry replaces all the sessions of its key that it overlaps. The entry of a
// session that has just expired removes those. docs/internals.md gives the layout, and plain_restore.go reads it.

// baseProgress says how far a base has got through the expired sessions, by their positions.
type baseProgress struct {
	written uint64 // the expired sessions before this position have been written for the base
	swept   uint64 // the expired sessions in [written, swept) go in the next checkpoint
	end     uint64 // the expired sessions from this position on are new since the base began
	// isComplete says that the next checkpoint has the last of the expired sessions that the base repeats.
	isComplete bool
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
	base.isComplete = base.swept >= base.end
	return hasAllSlots && base.isComplete
}

func (o *plain) AppendChanges(dst []byte) []byte {
	t := &o.expiredSessions
	header := func(dst []byte) []byte {
		dst = wire.AppendFlag(dst, t.base.isComplete)
		if t.hasForgotten {
			dst = binary.AppendVarint(dst, t.forgottenBefore)
		}
		return dst
	}
	return o.AppendKeyedSection(dst, wire.SessionsByKey, header, func(dst []byte) []byte {
		dst = o.Removals.Drain(dst)

		dst = o.appendExpired(dst, operator.ExpiredRepeated, t.base.written, min(t.base.swept, t.base.end))
		t.base.written = t.base.swept
		t.base.isComplete = false

		dst = o.appendExpired(dst, operator.ExpiredEntry, t.savedEnd, t.Tail())
		t.savedEnd = t.Tail()

		return o.AppendWindows(dst, func(dst []byte, slot uint32) []byte {
			n := o.nodes.At(slot)
			return o.beginEntry(dst, operator.WindowEntry, o.KeyIn(slot, n.key), n.start, n.end)
		})
	})
}

// appendExpired writes an entry for each expired session at the positions [from, to) that a restore needs.
func (o *plain) appendExpired(dst []byte, kind operator.EntryKind, from, to uint64) []byte {
	from = max(from, o.expiredSessions.Head())
	for ; from < to; from++ {
		o.Keys.Prefetch(o.expiredSessions.At(min(from+2*slab.Stride, to-1)).key)
		expired := o.expiredSessions.At(from)
		if !expired.isSaved && !o.isNeeded(expired) {
			continue
		}

		start := len(dst)
		dst = o.beginEntry(dst, kind, o.Keys.Get(expired.key), expired.start, expired.end)
		dst = wire.AppendFlag(dst, expired.isSaved)
		dst = operator.EndEntry(dst, start)
		expired.isSaved = false
	}
	return dst
}

func (o *plain) beginEntry(dst []byte, kind operator.EntryKind, storedKey string, start, end int64) []byte {
	return o.appendBounds(operator.BeginEntry(dst, kind, storedKey), start, end)
}

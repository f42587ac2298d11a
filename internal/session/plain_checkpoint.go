package session

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Beside the slots, a checkpoint lists the new traces, and those that a base repeats.

func (o *plain) BeginBase() {
	o.Table.BeginBase()
	o.traces.base = traceBase{end: o.traces.saved}
}

// traceBase is how far a base has got. The traces before position swept are in
// it, and so are those from end on. Those from written up to swept go in the
// next checkpoint.
type traceBase struct{ written, swept, end uint64 }

func (o *plain) SweepBase(bytes int) (complete bool) {
	b := &o.traces.base
	limit := o.Unsaved + bytes
	complete = o.SweepSlots(limit, func(slot uint32) slab.Ref { return o.nodes.At(slot).key })
	b.swept = max(b.swept, o.traces.Head())
	for ; b.swept < b.end && o.Unsaved < limit; b.swept++ {
		o.Unsaved += operator.SlotOverhead + len(o.Keys.Get(o.traces.At(b.swept).key))
	}
	return complete && b.swept >= b.end
}

func (o *plain) AppendChanges(dst []byte) []byte {
	kind := byte(wire.Sessions)
	appendTime := o.AppendTime
	if !o.Panes.Kept {
		// Every release reads this kind, so replicas can be upgraded one at a time.
		kind = wire.SessionsNoLateness
		appendTime = func(dst []byte) []byte { return binary.AppendVarint(dst, o.W) }
	}
	return wire.AppendSection(dst, kind, func(dst []byte) []byte {
		t := &o.traces
		dst = o.appendTraces(appendTime(dst), t.base.written, min(t.base.swept, t.base.end))
		dst = o.appendTraces(dst, t.saved, t.Tail())
		t.base.written, t.saved = t.base.swept, t.Tail()
		return o.AppendSlots(dst, func(dst []byte, slot uint32) []byte {
			o.Keys.Prefetch(o.nodes.At(min(slot+2*slab.Stride, o.Slots-1)).key)
			n := o.nodes.At(slot)
			return o.appendSession(dst, trace{start: n.start, end: n.end, key: n.key})
		})
	})
}

// appendTraces writes those between two positions that still count.
func (o *plain) appendTraces(dst []byte, from, to uint64) []byte {
	from = max(from, o.traces.Head())
	for from < to && !o.matters(o.traces.At(from)) {
		from++
	}
	dst = binary.AppendUvarint(dst, max(from, to)-from)
	for ; from < to; from++ {
		o.Keys.Prefetch(o.traces.At(min(from+2*slab.Stride, to-1)).key)
		dst = o.appendSession(dst, *o.traces.At(from))
	}
	return dst
}

func (o *plain) appendSession(dst []byte, s trace) []byte {
	dst = binary.AppendVarint(wire.AppendString(dst, o.Keys.Get(s.key)), s.start-o.W)
	return binary.AppendUvarint(dst, uint64(s.end-s.start-o.gap))
}

func (o *plain) readSession(r *wire.Reader) trace {
	key := o.ReadKey(r, 0)
	start := o.W + r.Varint()
	return trace{start: start, end: start + o.gap + int64(r.Uvarint()), key: key}
}

func (o *plain) Restore(chain []operator.Stored) error {
	var found []trace
	for _, section := range chain {
		r := wire.NewReader(section.Content)
		switch section.Kind {
		case wire.Sessions:
			o.ReadTime(r)
		case wire.SessionsNoLateness:
			o.W = r.Varint()
			o.Floor = o.W
		default:
			return operator.WrongKind(section.Kind)
		}
		for range 2 {
			for range r.Count() {
				found = append(found, o.readSession(r))
			}
		}
		if err := o.restoreSlots(r, section.Migration); err != nil {
			return err
		}
	}
	if o.Counts[operator.Closed] > 0 {
		o.Panes.Keep(o.Slots)
	}
	o.restoreTraces(found)
	for slot := o.Slots - 1; slot > 0; slot-- {
		if *o.Phases.At(slot) == operator.Free {
			o.release(slot)
			continue
		}
		identity := o.identity(slot)
		keyHash := slab.Hash(identity)
		at := o.Index.Find(keyHash, identity)
		if n := o.nodes.At(slot); at.Slot != 0 {
			o.Keys.Free(n.key)
			n.key = o.nodes.At(at.Slot).key
		}
		o.admit(at, keyHash, slot)
	}
	return nil
}

// restoreSlots gives each slot its own copy of the key, which Restore then shares.
func (o *plain) restoreSlots(r *wire.Reader, carry operator.Migration) error {
	return o.ReadSlots(r, carry, func(slot uint32) {
		o.nodes.Grow(o.Slots)
		o.Keys.Free(o.nodes.At(slot).key)
		*o.nodes.At(slot) = node{}
	}, func(slot uint32) {
		s := o.readSession(r)
		*o.nodes.At(slot) = node{start: s.start, end: s.end, key: s.key}
	})
}

// restoreTraces takes traces in any order. A base in progress repeats some.
func (o *plain) restoreTraces(found []trace) {
	order := func(a, b trace) int {
		if a.end != b.end {
			return cmp.Compare(a.end, b.end)
		}
		return cmp.Compare(o.Keys.Get(a.key), o.Keys.Get(b.key))
	}
	slices.SortFunc(found, order)
	for i, t := range found {
		if o.matters(&t) && (i+1 == len(found) || order(t, found[i+1]) != 0) {
			o.traces.Push(t)
		} else {
			o.Keys.Free(t.key)
		}
	}
	o.traces.saved = o.traces.Tail()
}

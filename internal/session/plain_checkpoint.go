package session

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/slab"
	"github.com/sessionizer/sessionizer/internal/wire"
)

// Beside the slots, a checkpoint lists the new traces, and those that a base repeats.

func (o *plain) ChangedBytes() int { return o.changedBytes }

func (o *plain) BeginBase() {
	o.unswept = 1
	o.traces.base = traceBase{end: o.traces.saved}
}

// traceBase is how far a base has got. The traces before position swept are in
// it, and so are those from end on. Those from written up to swept go in the
// next checkpoint.
type traceBase struct{ written, swept, end uint64 }

func (o *plain) SweepBase(bytes int) (complete bool) {
	b, limit := &o.traces.base, o.changedBytes+bytes
	complete = o.sweepSlots(limit, func(slot uint32) slab.Ref { return o.nodes.At(slot).key })
	for b.swept = max(b.swept, o.traces.Head()); b.swept < b.end && o.changedBytes < limit; b.swept++ {
		o.changedBytes += slotOverhead + len(o.keys.Get(o.traces.At(b.swept).key))
	}
	return complete && b.swept >= b.end
}

func (o *plain) AppendChanges(dst []byte) []byte {
	kind, appendTime := byte(wire.Sessions), o.appendTime
	if !o.panes.kept {
		// Every release reads this kind, so replicas can be upgraded one at a time.
		kind, appendTime = wire.SessionsNoLateness, func(dst []byte) []byte { return binary.AppendVarint(dst, o.watermark) }
	}
	return wire.AppendSection(dst, kind, func(dst []byte) []byte {
		t := &o.traces
		dst = o.appendTraces(appendTime(dst), t.base.written, min(t.base.swept, t.base.end))
		dst = o.appendTraces(dst, t.saved, t.Tail())
		t.base.written, t.saved = t.base.swept, t.Tail()
		return o.appendSlots(dst, func(dst []byte, slot uint32) []byte {
			o.keys.Prefetch(o.nodes.At(min(slot+2*stride, o.slots-1)).key)
			n := o.nodes.At(slot)
			return o.appendSession(dst, trace{n.start, n.end, n.key})
		})
	})
}

// appendTraces writes those between two positions that still count.
func (o *plain) appendTraces(dst []byte, from, to uint64) []byte {
	for from = max(from, o.traces.Head()); from < to && !o.matters(o.traces.At(from)); {
		from++
	}
	dst = binary.AppendUvarint(dst, max(from, to)-from)
	for ; from < to; from++ {
		o.keys.Prefetch(o.traces.At(min(from+2*stride, to-1)).key)
		dst = o.appendSession(dst, *o.traces.At(from))
	}
	return dst
}

func (o *plain) appendSession(dst []byte, s trace) []byte {
	dst = binary.AppendVarint(wire.AppendString(dst, o.keys.Get(s.key)), s.start-o.watermark)
	return binary.AppendUvarint(dst, uint64(s.end-s.start-o.gap))
}

func (o *plain) readSession(r *wire.Reader) trace {
	key, start := o.readKey(r), o.watermark+r.Varint()
	return trace{start, start + o.gap + int64(r.Uvarint()), key}
}

func (o *plain) Restore(chain []wire.Section) error {
	var found []trace
	for _, section := range chain {
		r := wire.NewReader(section.Content)
		switch section.Kind {
		case wire.Sessions:
			o.readTime(r)
		case wire.SessionsNoLateness:
			o.watermark = r.Varint()
			o.floor = o.watermark
		default:
			return wrongKind(section.Kind)
		}
		for range 2 {
			for range r.Count() {
				found = append(found, o.readSession(r))
			}
		}
		if err := o.restoreSlots(r); err != nil {
			return err
		}
	}
	if o.counts[closed] > 0 {
		o.panes.keep(o.slots)
	}
	o.restoreTraces(found)
	for slot := o.slots - 1; slot > 0; slot-- {
		if *o.phases.At(slot) == free {
			o.release(slot)
			continue
		}
		identity := o.identity(slot)
		keyHash := hash(identity)
		at := o.index.find(keyHash, identity)
		if n := o.nodes.At(slot); at.root != 0 {
			o.keys.Free(n.key)
			n.key = o.nodes.At(at.root).key
		}
		o.admit(at, keyHash, slot)
	}
	return nil
}

// restoreSlots gives each slot its own copy of the key, which Restore then shares.
func (o *plain) restoreSlots(r *wire.Reader) error {
	return o.readSlots(r, func(slot uint32) {
		o.growTo(max(o.slots, slot+1))
		o.keys.Free(o.nodes.At(slot).key)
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
		return cmp.Compare(o.keys.Get(a.key), o.keys.Get(b.key))
	}
	slices.SortFunc(found, order)
	for i, t := range found {
		if o.matters(&t) && (i+1 == len(found) || order(t, found[i+1]) != 0) {
			o.traces.Push(t)
		} else {
			o.keys.Free(t.key)
		}
	}
	o.traces.saved = o.traces.Tail()
}

package session

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/value"
	"github.com/sessionizer/sessionizer/internal/wire"
)

// A checkpoint lists the new traces, and the slots that changed, each with its
// whole content. A base is no different: it is a run of checkpoints that between
// them also list all that did not change. docs/formats.md gives the layout.

// base is how far a base has got.
type base struct {
	slot uint32 // the next to sweep
	// The traces before position swept are in the base, and so are those from
	// end on. Those from written up to swept go in the next checkpoint.
	written, swept, end uint64
}

// slotOverhead is about what a slot or a trace takes in a checkpoint besides its
// key and accumulators.
const slotOverhead = 12

func (o *Operator) touch(slot uint32) {
	if o.changed.Add(slot) {
		o.changedBytes += slotOverhead + len(o.keys.Get(o.nodes.At(slot).key)) + o.sums.Size(slot)
	}
}

// ChangedBytes estimates the size of the next checkpoint.
func (o *Operator) ChangedBytes() int { return o.changedBytes }

// BeginBase starts a base with the next checkpoint.
func (o *Operator) BeginBase() { o.base = base{slot: 1, end: o.traces.saved} }

// SweepBase adds about so many bytes of the base in progress to the next
// checkpoint, and reports whether that completes it.
func (o *Operator) SweepBase(bytes int) (complete bool) {
	b, limit := &o.base, o.changedBytes+bytes
	for ; b.slot < o.slots && o.changedBytes < limit; b.slot++ {
		if *o.phases.At(b.slot) == open {
			o.touch(b.slot)
		}
	}
	for b.swept = max(b.swept, o.traces.Head()); b.swept < b.end && o.changedBytes < limit; b.swept++ {
		o.changedBytes += slotOverhead + len(o.keys.Get(o.traces.At(b.swept).key))
	}
	return b.slot >= o.slots && b.swept >= b.end
}

// AppendChanges writes what has changed since the last call.
func (o *Operator) AppendChanges(dst []byte) []byte {
	dst = binary.AppendVarint(dst, o.watermark)
	dst = o.appendTraces(dst, o.base.written, min(o.base.swept, o.base.end))
	dst = o.appendTraces(dst, o.traces.saved, o.traces.Tail())
	o.base.written, o.traces.saved, o.changedBytes = o.base.swept, o.traces.Tail(), 0

	var previous uint32
	for slot := range o.changed.Drain() {
		dst, previous = binary.AppendUvarint(dst, uint64(slot-previous)), slot
		if *o.phases.At(slot) != open {
			dst = append(dst, byte(free))
			continue
		}
		o.keys.Prefetch(o.nodes.At(min(slot+2*stride, o.slots-1)).key)
		n := o.nodes.At(slot)
		dst = o.sums.Encode(o.appendSession(append(dst, byte(open)), trace{n.start, n.end, n.key}), slot)
	}
	return dst
}

// appendTraces writes those between two positions that still count.
func (o *Operator) appendTraces(dst []byte, from, to uint64) []byte {
	for from = max(from, o.traces.Head()); from < to && !o.counts(o.traces.At(from)); {
		from++
	}
	dst = binary.AppendUvarint(dst, max(from, to)-from)
	for ; from < to; from++ {
		o.keys.Prefetch(o.traces.At(min(from+2*stride, to-1)).key)
		dst = o.appendSession(dst, *o.traces.At(from))
	}
	return dst
}

func (o *Operator) appendSession(dst []byte, s trace) []byte {
	dst = binary.AppendVarint(wire.AppendString(dst, o.keys.Get(s.key)), s.start-o.watermark)
	return binary.AppendUvarint(dst, uint64(s.end-s.start-o.gap))
}

func (o *Operator) readSession(r *wire.Reader) trace {
	key := r.Bytes()
	if len(key) < int(o.layout) {
		r.Fail()
	}
	start := o.watermark + r.Varint()
	return trace{start, start + o.gap + int64(r.Uvarint()), o.keys.Put(value.Borrow(key))}
}

// maxSlots is far above what fits in memory, and keeps slot numbers in 32 bits.
const maxSlots = 1 << 31

// Restore fills a new Operator from a chain of checkpoints, oldest first, that
// starts with a base or with an Operator's first.
func (o *Operator) Restore(chain [][]byte) error {
	var found []trace
	for _, changes := range chain {
		r := wire.NewReader(changes)
		o.watermark = r.Varint()
		for range 2 {
			for range r.Count() {
				found = append(found, o.readSession(r))
			}
		}
		for slot := uint64(0); r.Len() > 0; {
			step := r.Uvarint()
			if slot += step; step == 0 || step >= maxSlots || slot >= maxSlots {
				return wire.ErrMalformed
			}
			o.restoreSlot(r, uint32(slot))
		}
		if err := r.Err(); err != nil {
			return err
		}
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

// restoreSlot gives the slot its own copy of the key, which Restore then shares.
func (o *Operator) restoreSlot(r *wire.Reader, slot uint32) {
	o.growTo(max(o.slots, slot+1))
	n, state := o.nodes.At(slot), phase(r.Byte())
	o.keys.Free(n.key)
	o.sums.Clear(slot)
	*n, *o.phases.At(slot) = node{}, state
	switch state {
	case free:
	case open:
		s := o.readSession(r)
		*n = node{start: s.start, end: s.end, key: s.key}
		o.sums.Decode(r, slot)
	default:
		r.Fail()
	}
}

// restoreTraces takes traces in any order. A base in progress repeats some.
func (o *Operator) restoreTraces(found []trace) {
	order := func(a, b trace) int {
		if a.end != b.end {
			return cmp.Compare(a.end, b.end)
		}
		return cmp.Compare(o.keys.Get(a.key), o.keys.Get(b.key))
	}
	slices.SortFunc(found, order)
	for i, t := range found {
		if o.counts(&t) && (i+1 == len(found) || order(t, found[i+1]) != 0) {
			o.traces.Push(t)
		} else {
			o.keys.Free(t.key)
		}
	}
	o.traces.saved = o.traces.Tail()
}

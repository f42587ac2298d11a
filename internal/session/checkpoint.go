package session

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/value"
	"github.com/sessionizer/sessionizer/internal/wire"
)

// A checkpoint lists the slots that changed, each with its whole content. A
// base is no different: it is a run of checkpoints that between them also list
// every slot that did not change. docs/formats.md gives the layout.

// slotOverhead is about what a slot takes in a checkpoint besides its key and
// accumulators.
const slotOverhead = 12

func (o *Operator) touch(slot uint32) {
	if o.changed.Add(slot) {
		o.changedBytes += slotOverhead + len(o.keys.Get(o.nodes.At(slot).key)) + o.sums.Size(slot)
	}
}

// ChangedBytes estimates the size of the next checkpoint.
func (o *Operator) ChangedBytes() int { return o.changedBytes }

// BeginBase starts a base with the next checkpoint.
func (o *Operator) BeginBase() { o.baseCursor = 1 }

// SweepBase adds about so many bytes of the base in progress to the next
// checkpoint, and reports whether that completes it.
func (o *Operator) SweepBase(bytes int) (complete bool) {
	for limit := o.changedBytes + bytes; o.baseCursor < o.slots; o.baseCursor++ {
		if o.changedBytes >= limit {
			return false
		}
		if state := *o.phases.At(o.baseCursor); state == open || state == expired {
			o.touch(o.baseCursor)
		}
	}
	return true
}

// AppendChanges writes what has changed since the last call.
func (o *Operator) AppendChanges(dst []byte) []byte {
	dst = binary.AppendVarint(dst, o.watermark)
	var previous uint32
	for slot := range o.changed.Drain() {
		dst, previous = binary.AppendUvarint(dst, uint64(slot-previous)), slot
		state := *o.phases.At(slot)
		if state == free || state == merged {
			dst = append(dst, byte(free))
			continue
		}
		n := o.nodes.At(slot)
		dst = wire.AppendString(append(dst, byte(state)), o.keys.Get(n.key))
		dst = binary.AppendVarint(dst, n.start-o.watermark)
		dst = binary.AppendUvarint(dst, uint64(n.end-n.start-o.gap))
		if state == open {
			dst = o.sums.Encode(dst, slot)
		}
	}
	o.changedBytes = 0
	return dst
}

// maxSlots is far above what fits in memory, and keeps slot numbers in 32 bits.
const maxSlots = 1 << 31

// Restore fills a new Operator from a chain of checkpoints, oldest first, that
// starts with a base or with an Operator's first.
func (o *Operator) Restore(chain [][]byte) error {
	for _, changes := range chain {
		r := wire.NewReader(changes)
		o.watermark = r.Varint()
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
	for slot := o.slots - 1; slot > 0; slot-- {
		if *o.phases.At(slot) == free {
			o.release(slot)
			continue
		}
		identity := o.identity(slot)
		keyHash := hash(identity)
		at := o.find(keyHash, identity)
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
	if state == free {
		return
	}
	key := r.Bytes()
	if state > expired || len(key) < int(o.layout) {
		r.Fail()
	}
	n.key = o.keys.Put(value.Borrow(key))
	n.start = o.watermark + r.Varint()
	n.end = n.start + o.gap + int64(r.Uvarint())
	if state == open {
		o.sums.Decode(r, slot)
	}
}

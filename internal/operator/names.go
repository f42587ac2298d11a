package operator

import (
	"encoding/binary"
	"math"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// Names numbers the windows in an operator's checkpoints, where bounds cannot tell the windows of a key apart. A
// window keeps its name for life, whichever slot a restore gives it. Names count from 1, and are never reused.
type Names struct {
	bySlot slab.Array[int64] // 0 for a window that no checkpoint has had
	last   int64

	// These are used only during a restore.
	slots  map[int64]uint32
	origin int
}

// Bytes returns the heap that the names take.
func (n *Names) Bytes() int { return n.bySlot.Bytes() }

// Of returns the name of a slot's window, and gives the window a name if it has none.
func (n *Names) Of(slot uint32) int64 {
	n.bySlot.Grow(slot + 1)
	name := n.bySlot.At(slot)
	if *name == 0 {
		n.last++
		*name = n.last
	}
	return *name
}

// Prefetch hints that a slot's name will be needed soon.
func (n *Names) Prefetch(slot uint32) {
	if n.bySlot.Covers(slot) {
		slab.Prefetch(n.bySlot.At(slot))
	}
}

// Forget follows the end of a slot's window. It returns the window's name, or 0 if it had none.
func (n *Names) Forget(slot uint32) (name int64) {
	if !n.bySlot.Covers(slot) {
		return 0
	}
	name = *n.bySlot.At(slot)
	*n.bySlot.At(slot) = 0
	return name
}

// Following returns Names that have no window yet, and go on counting where these have got to.
func (n *Names) Following() Names { return Names{last: n.last} }

// AppendLast writes the highest name so far, for a header. The section's own entries may add higher names.
func (n *Names) AppendLast(dst []byte) []byte { return binary.AppendVarint(dst, n.last) }

// ReadLast reads what AppendLast wrote, in the header of a section with the given Origin.
func (n *Names) ReadLast(r *wire.Reader, origin int) {
	last := r.Varint()
	if origin != n.origin {
		n.origin = origin
		clear(n.slots) // the names of one origin mean nothing in another
	}
	if origin == OwnChain {
		n.last = max(n.last, min(last, maxName))
	}
}

// maxName leaves room to count on.
const maxName = math.MaxInt64 / 2

// ReadName reads a name, and returns it with the slot that a restore has given it, or 0.
func (n *Names) ReadName(r *wire.Reader) (name int64, slot uint32) {
	name = r.Varint()
	if name <= 0 || name > maxName {
		r.Fail()
	}
	return name, n.slots[name]
}

// Slot returns the slot that a restore has given a name, or 0.
func (n *Names) Slot(name int64) uint32 { return n.slots[name] }

// Bind gives a restored window a slot. A window from another operator gets a new name at its next checkpoint.
func (n *Names) Bind(name int64, slot uint32) {
	if n.slots == nil {
		n.slots = map[int64]uint32{}
	}
	n.slots[name] = slot
	if n.origin == OwnChain {
		n.bySlot.Grow(slot + 1)
		*n.bySlot.At(slot) = name
		n.last = max(n.last, name)
	}
}

// Unbind follows the entry that removes a restored window.
func (n *Names) Unbind(name int64) {
	n.Forget(n.slots[name])
	delete(n.slots, name)
}

// FinishRestore frees what only a restore needs.
func (n *Names) FinishRestore() { n.slots = nil }

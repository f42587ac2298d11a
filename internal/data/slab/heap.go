package slab

import "math"

// Timer says that a slot is due at a time.
type Timer struct {
	Due  int64
	Slot uint32
}

// Heap is a binary min-heap of timers. It does not use container/heap, which would allocate for each timer.
type Heap struct {
	Items []Timer
	// TieBreak orders the slots of timers that are due together. It may be nil if their order does not matter.
	TieBreak func(a, b uint32) bool
	// Positions, unless nil, is kept up to date with each slot's index in Items.
	Positions *Array[uint32]
}

// Earliest returns when the first timer is due, or math.MaxInt64 if the heap is empty.
func (h *Heap) Earliest() int64 {
	if len(h.Items) == 0 {
		return math.MaxInt64
	}
	return h.Items[0].Due
}

func (h *Heap) less(a, b Timer) bool {
	if a.Due != b.Due {
		return a.Due < b.Due
	}
	return h.TieBreak != nil && h.TieBreak(a.Slot, b.Slot)
}

func (h *Heap) put(i int, t Timer) {
	h.Items[i] = t
	if h.Positions != nil {
		*h.Positions.At(t.Slot) = uint32(i)
	}
}

// Push adds a timer.
func (h *Heap) Push(t Timer) {
	h.Items = append(h.Items, t)
	h.siftUp(len(h.Items)-1, t)
}

// MoveEarlier moves the timer of t.Slot to t.Due, if that is earlier. The slot must have a timer, and
// Positions must be set.
func (h *Heap) MoveEarlier(t Timer) {
	if i := int(*h.Positions.At(t.Slot)); t.Due < h.Items[i].Due {
		h.siftUp(i, t)
	}
}

// siftUp stores t at index i, or as far above it as the heap's order requires.
func (h *Heap) siftUp(i int, t Timer) {
	for ; i > 0 && h.less(t, h.Items[(i-1)/2]); i = (i - 1) / 2 {
		h.put(i, h.Items[(i-1)/2])
	}
	h.put(i, t)
}

// Has reports whether a slot has a timer. Places must be set.
func (h *Heap) Has(slot uint32) bool {
	i := int(*h.Positions.At(slot))
	return i < len(h.Items) && h.Items[i].Slot == slot
}

// Cancel removes a slot's timer, if it has one. Places must be set.
func (h *Heap) Cancel(slot uint32) {
	if h.Has(slot) {
		h.remove(int(*h.Positions.At(slot)))
	}
}

// Pop removes and returns the first timer. The heap must not be empty.
func (h *Heap) Pop() Timer {
	top := h.Items[0]
	h.remove(0)
	return top
}

// remove deletes the timer at an index, and fills the hole with the last timer.
func (h *Heap) remove(hole int) {
	size := len(h.Items) - 1
	last := h.Items[size]
	h.Items = h.Items[:size]
	if hole == size {
		return
	}

	i := hole
	for child := 2*i + 1; child < size; child = 2*i + 1 {
		if child+1 < size && h.less(h.Items[child+1], h.Items[child]) {
			child++
		}
		if !h.less(h.Items[child], last) {
			break
		}
		h.put(i, h.Items[child])
		i = child
	}

	if i == hole {
		h.siftUp(i, last)
	} else {
		h.put(i, last)
	}
}

// Bytes returns the heap memory that Items and Positions hold.
func (h *Heap) Bytes() int {
	if h.Positions == nil {
		return SliceBytes(h.Items)
	}
	return SliceBytes(h.Items) + h.Positions.Bytes()
}

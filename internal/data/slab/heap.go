package slab

import "math"

// Timer says that a slot is due at a time.
type Timer struct {
	Due  int64
	Slot uint32
}

// Heap is a binary min-heap of timers. container/heap would allocate for each.
type Heap struct {
	Items []Timer
	// TieBreak orders the slots of timers that are due together. It may be nil if none are.
	TieBreak func(a, b uint32) bool
	// Places, unless nil, is kept up to date with each slot's index in Items.
	Places *Array[uint32]
}

// Earliest returns when the first timer is due, or the highest number if there is none.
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
	if h.Places != nil {
		*h.Places.At(t.Slot) = uint32(i)
	}
}

// Push adds a timer.
func (h *Heap) Push(t Timer) {
	h.Items = append(h.Items, t)
	h.lift(len(h.Items)-1, t)
}

// Hasten makes a slot's timer due no later than t says. It needs Places.
func (h *Heap) Hasten(t Timer) {
	if i := int(*h.Places.At(t.Slot)); t.Due < h.Items[i].Due {
		h.lift(i, t)
	}
}

func (h *Heap) lift(i int, t Timer) {
	for ; i > 0 && h.less(t, h.Items[(i-1)/2]); i = (i - 1) / 2 {
		h.put(i, h.Items[(i-1)/2])
	}
	h.put(i, t)
}

// Has reports whether a slot has a timer. It needs Places.
func (h *Heap) Has(slot uint32) bool {
	i := int(*h.Places.At(slot))
	return i < len(h.Items) && h.Items[i].Slot == slot
}

// Cancel removes a slot's timer, if it has one. It needs Places.
func (h *Heap) Cancel(slot uint32) {
	if h.Has(slot) {
		h.remove(int(*h.Places.At(slot)))
	}
}

// Pop removes the first timer.
func (h *Heap) Pop() Timer {
	top := h.Items[0]
	h.remove(0)
	return top
}

func (h *Heap) remove(hole int) {
	size := len(h.Items) - 1
	last := h.Items[size]
	i := hole
	h.Items = h.Items[:size]
	if hole == size {
		return
	}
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
		h.lift(i, last)
	} else {
		h.put(i, last)
	}
}

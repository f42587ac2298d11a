package session

type timer struct {
	due  int64
	slot uint32
}

// heap is a binary min-heap of timers. container/heap would allocate for each.
type heap struct {
	items    []timer
	tieBreak func(a, b uint32) bool // orders the slots of timers that are due together
}

func (h *heap) less(a, b timer) bool {
	if a.due != b.due {
		return a.due < b.due
	}
	return h.tieBreak(a.slot, b.slot)
}

func (h *heap) push(t timer) {
	i := len(h.items)
	h.items = append(h.items, t)
	for ; i > 0 && h.less(t, h.items[(i-1)/2]); i = (i - 1) / 2 {
		h.items[i] = h.items[(i-1)/2]
	}
	h.items[i] = t
}

func (h *heap) pop() timer {
	size := len(h.items) - 1
	top, last, i := h.items[0], h.items[size], 0
	for child := 1; child < size; child = 2*i + 1 {
		if child+1 < size && h.less(h.items[child+1], h.items[child]) {
			child++
		}
		if !h.less(h.items[child], last) {
			break
		}
		h.items[i], i = h.items[child], child
	}
	h.items[i] = last
	h.items = h.items[:size]
	return top
}

package operator

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// Holds has the time of the earliest row that each slot of an operator has yet to pass
// on. No later stage may take time past such a row, for the row's key at least.
//
// Where later stages follow the holds key by key, through a Parking, the holds delay
// only their own keys. Otherwise the earliest hold is part of the OutputWatermark.
type Holds struct {
	keyOf func(slot uint32) string // returns a slot's encoded key
	times slab.Heap

	// These are used only if there are followers.
	followers []*follower
	index     *slab.MultiIndex // of the slots that have a hold
}

// NewHolds returns empty Holds. keyOf returns the encoded key of a slot that has a hold.
func NewHolds(keyOf func(slot uint32) string) *Holds {
	return &Holds{
		keyOf: keyOf,
		times: slab.Heap{Positions: new(slab.Array[uint32])},
		index: slab.NewMultiIndex(keyOf),
	}
}

// Grow makes every slot below the given number addressable.
func (h *Holds) Grow(slots uint32) { h.times.Positions.Grow(slots) }

// Bytes estimates the heap that the holds take, with the timers that are parked behind them.
func (h *Holds) Bytes() int {
	bytes := h.times.Bytes() + h.index.Bytes()
	for _, f := range h.followers {
		bytes += f.bytes
	}
	return bytes
}

// IsFollowed reports whether later stages follow the holds key by key.
func (h *Holds) IsFollowed() bool { return len(h.followers) > 0 }

// Unfollow forgets all followers. The holds must be empty.
func (h *Holds) Unfollow() { h.followers = nil }

// Earliest returns the time of the earliest hold, or math.MaxInt64 if there is none.
func (h *Holds) Earliest() int64 { return h.times.Earliest() }

// EarliestKey returns the encoded key of the earliest hold. There must be a hold.
func (h *Holds) EarliestKey() string { return h.keyOf(h.times.Items[0].Slot) }

// Add makes a slot hold a time, unless the slot holds an earlier time.
func (h *Holds) Add(slot uint32, t int64) {
	timer := slab.Timer{Due: t, Slot: slot}
	if h.times.Has(slot) {
		h.times.MoveEarlier(timer)
		return
	}
	h.times.Push(timer)
	if h.IsFollowed() {
		h.index.Add(slot)
	}
}

// Set makes a slot hold a time, in place of any time that the slot held.
func (h *Holds) Set(slot uint32, t int64) {
	if !h.times.Has(slot) || t <= h.timeOf(slot) {
		h.Add(slot, t)
		return
	}
	h.notify(slot)
	h.times.Cancel(slot)
	h.times.Push(slab.Timer{Due: t, Slot: slot})
}

// Release removes a slot's hold, if it has one. The slot must still have its key.
func (h *Holds) Release(slot uint32) {
	if !h.times.Has(slot) {
		return
	}
	if h.IsFollowed() {
		h.notify(slot)
		h.index.Remove(slot)
	}
	h.times.Cancel(slot)
}

func (h *Holds) timeOf(slot uint32) int64 { return h.times.Items[*h.times.Positions.At(slot)].Due }

// timeOfKey returns the earliest time that a key holds, or math.MaxInt64 if it holds none.
func (h *Holds) timeOfKey(encodedKey string) int64 {
	earliest := int64(math.MaxInt64)
	for slot := h.index.First(encodedKey); slot != 0; slot = h.index.Next(slot) {
		earliest = min(earliest, h.timeOf(slot))
	}
	return earliest
}

// notify tells the followers that a slot's hold is about to move on.
func (h *Holds) notify(slot uint32) {
	for _, f := range h.followers {
		f.movedFrom = min(f.movedFrom, h.timeOf(slot)-f.lag)
		if len(f.parked) > 0 {
			f.noteMoved(h.keyOf(slot))
		}
	}
}

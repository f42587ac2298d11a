package operator

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// Holds has the time of the earliest row that each slot of an operator has yet to pass
// on. No later stage may take time past such a row, for the row's key at least.
//
// Where later stages follow the holds key by key, through a Parking, the holds delay
// only their own keys. Otherwise the earliest hold is part of the OutputWatermark.
type Holds struct {
	layout groupkey.Layout
	keyOf  func(slot uint32) string // returns a slot's encoded key
	times  slab.Heap

	// These are used only if there are followers.
	followers []*follower
	index     slab.Index           // leads from a key to the first of its slots that have a hold
	siblings  slab.Array[siblings] // by slot
}

// siblings links the slots of one key that have a hold. Slot 0 ends the list on both sides.
type siblings struct{ previous, next uint32 }

// NewHolds returns empty Holds. keyOf returns the encoded key of a slot that has a hold.
func NewHolds(layout groupkey.Layout, keyOf func(slot uint32) string) *Holds {
	return &Holds{
		layout: layout,
		keyOf:  keyOf,
		times:  slab.Heap{Positions: new(slab.Array[uint32])},
		index:  slab.NewIndex(keyOf),
	}
}

// Grow makes every slot below the given number addressable.
func (h *Holds) Grow(slots uint32) { h.times.Positions.Grow(slots) }

// Bytes estimates the heap that the holds take, with the timers that are parked behind them.
func (h *Holds) Bytes() int {
	bytes := h.times.Bytes() + h.index.Bytes() + h.siblings.Bytes()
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
		h.link(slot)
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
		h.unlink(slot)
	}
	h.times.Cancel(slot)
}

func (h *Holds) timeOf(slot uint32) int64 { return h.times.Items[*h.times.Positions.At(slot)].Due }

// timeOfKey returns the earliest time that a key holds, or math.MaxInt64 if it holds none.
func (h *Holds) timeOfKey(encodedKey string) int64 {
	earliest := int64(math.MaxInt64)
	slot := h.index.Find(slab.Hash(encodedKey), encodedKey).Slot
	for slot != 0 {
		earliest = min(earliest, h.timeOf(slot))
		slot = h.siblings.At(slot).next
	}
	return earliest
}

// link puts a slot first in its key's list.
func (h *Holds) link(slot uint32) {
	encodedKey := h.keyOf(slot)
	keyHash := slab.Hash(encodedKey)
	first := h.index.Find(keyHash, encodedKey)

	h.siblings.Grow(slot + 1)
	*h.siblings.At(slot) = siblings{next: first.Slot}
	if first.Slot == 0 {
		h.index.Add(first, slab.Entry{Hash: keyHash, Slot: slot})
		return
	}
	h.siblings.At(first.Slot).previous = slot
	first.Slot = slot
}

// unlink takes a slot out of its key's list.
func (h *Holds) unlink(slot uint32) {
	links := *h.siblings.At(slot)
	if links.next != 0 {
		h.siblings.At(links.next).previous = links.previous
	}
	switch {
	case links.previous != 0:
		h.siblings.At(links.previous).next = links.next
	case links.next != 0:
		h.index.Put(h.keyOf(slot), links.next)
	default:
		h.index.Remove(slot)
	}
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

package slab

// MultiIndex leads from a key to all the slots that have it, the newest first.
type MultiIndex struct {
	firsts   Index           // leads from a key to the first of its slots
	siblings Array[siblings] // by slot
}

// siblings links the slots of one key. Slot 0 ends the list on both sides.
type siblings struct{ previous, next uint32 }

// NewMultiIndex returns an empty MultiIndex. keyOf returns the key of a slot that is in the index.
func NewMultiIndex(keyOf func(slot uint32) string) *MultiIndex {
	return &MultiIndex{firsts: NewIndex(keyOf)}
}

// First returns the first slot of a key, or 0.
func (x *MultiIndex) First(key string) uint32 { return x.firsts.Find(Hash(key), key).Slot }

// Next returns the slot that follows one of a key's slots, or 0.
func (x *MultiIndex) Next(slot uint32) uint32 { return x.siblings.At(slot).next }

// Add puts a slot first among those of its key.
func (x *MultiIndex) Add(slot uint32) {
	key := x.firsts.keyOf(slot)
	keyHash := Hash(key)
	first := x.firsts.Find(keyHash, key)

	x.siblings.Grow(slot + 1)
	*x.siblings.At(slot) = siblings{next: first.Slot}
	if first.Slot == 0 {
		x.firsts.Add(first, Entry{Hash: keyHash, Slot: slot})
		return
	}
	x.siblings.At(first.Slot).previous = slot
	first.Slot = slot
}

// Remove takes a slot out of the index. The slot must still have its key.
func (x *MultiIndex) Remove(slot uint32) {
	links := *x.siblings.At(slot)
	if links.next != 0 {
		x.siblings.At(links.next).previous = links.previous
	}
	switch {
	case links.previous != 0:
		x.siblings.At(links.previous).next = links.next
	case links.next != 0:
		x.firsts.Put(x.firsts.keyOf(slot), links.next)
	default:
		x.firsts.Remove(slot)
	}
}

// Bytes returns the heap memory that the index holds. A nil MultiIndex holds none.
func (x *MultiIndex) Bytes() int {
	if x == nil {
		return 0
	}
	return x.firsts.Bytes() + x.siblings.Bytes()
}

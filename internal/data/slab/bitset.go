package slab

import (
	"iter"
	"math/bits"
)

// Bitset is a set of slots.
type Bitset struct {
	words []uint64
}

// Grow makes every slot below n addressable.
func (b *Bitset) Grow(n uint32) {
	for uint64(len(b.words))*64 < uint64(n) {
		b.words = append(b.words, 0)
	}
}

// Add puts a slot in the set, and reports whether it was absent.
func (b *Bitset) Add(slot uint32) bool {
	word := &b.words[slot/64]
	bit := uint64(1) << (slot % 64)
	absent := *word&bit == 0
	*word |= bit
	return absent
}

// Has reports whether a slot is in the set.
func (b *Bitset) Has(slot uint32) bool { return b.words[slot/64]&(1<<(slot%64)) != 0 }

// Remove takes a slot out of the set.
func (b *Bitset) Remove(slot uint32) { b.words[slot/64] &^= 1 << (slot % 64) }

// Take removes a slot from the set, and reports whether it was there.
func (b *Bitset) Take(slot uint32) bool {
	present := b.Has(slot)
	b.Remove(slot)
	return present
}

// Drain yields the slots in ascending order, and removes each slot that it yields. The set may
// change and grow meanwhile, and a slot that is added may then be left in it.
func (b *Bitset) Drain() iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for i := range b.words {
			for b.words[i] != 0 {
				slot := uint32(i*64 + bits.TrailingZeros64(b.words[i]))
				b.words[i] &= b.words[i] - 1
				if !yield(slot) {
					return
				}
			}
		}
	}
}

// Bytes returns the heap memory that the set holds.
func (b *Bitset) Bytes() int { return SliceBytes(b.words) }

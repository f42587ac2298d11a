package slab

// Stride is how many rows lie between the links of a Scout's chain.
const Stride = 6

// Scout prefetches for a batch of keys. Finding one misses the cache three times
// in a chain: the index entry, the slot, the key. So each is prefetched for a row
// some way ahead, a stride after the one that it depends on.
type Scout[T any] struct{ guesses [16]uint32 }

// Ahead prefetches for the rows after the ith, and returns the slot whose key the
// caller is to prefetch. It may guess wrong, since the rows between can change the
// index. For a batch's first rows, call it from i = -3*Stride on.
func (s *Scout[T]) Ahead(x *Index, slots *Array[T], hashes []uint32, i int) *T {
	if row := i + 3*Stride; row < len(hashes) {
		x.Prefetch(hashes[row])
	}
	if row := i + 2*Stride; row >= 0 && row < len(hashes) {
		slot := x.Guess(hashes[row])
		s.guesses[uint(row)%uint(len(s.guesses))] = slot
		Prefetch(slots.At(slot))
	}
	return slots.At(s.guesses[uint(i+Stride)%uint(len(s.guesses))])
}

// GuessAll appends the Guess for each of so many keys, having prefetched their entries.
func (x *Index) GuessAll(dst []uint32, keys int, identity func(i int) string) []uint32 {
	first := len(dst)
	for i := range keys {
		dst = append(dst, Hash(identity(i)))
		x.Prefetch(dst[first+i])
	}
	for i := first; i < len(dst); i++ {
		dst[i] = x.Guess(dst[i])
	}
	return dst
}

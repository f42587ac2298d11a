package slab

// Stride is how many rows ahead of its use a location is prefetched.
const Stride = 6

// Prefetcher prefetches for a batch of key lookups. A lookup has three dependent cache misses: the index
// entry, the slot and the key. They are prefetched three, two and one strides ahead of the current row, so
// that each has arrived before the next needs it.
type Prefetcher struct {
	guesses [16]uint32 // a ring, by row, of the slots that the coming rows probably have
}

// Ahead prefetches an index entry for the rows after row i. The caller should prefetch the slot later, and the key
// of the slot sooner. Either may be 0, or wrong, since the rows in between can change the index. To cover a batch's
// first rows, start at i = -3*Stride.
func (s *Prefetcher) Ahead(x *Index, hashes []uint32, i int) (later, sooner uint32) {
	if row := i + 3*Stride; row < len(hashes) {
		x.Prefetch(hashes[row])
	}
	if row := i + 2*Stride; row >= 0 && row < len(hashes) {
		later = x.Guess(hashes[row])
		s.guesses[uint(row)%uint(len(s.guesses))] = later
	}
	return later, s.guesses[uint(i+Stride)%uint(len(s.guesses))]
}

// GuessAll appends the Guess for each of the first count keys. It prefetches all their entries first.
func (x *Index) GuessAll(dst []uint32, count int, keyAt func(i int) string) []uint32 {
	first := len(dst)
	for i := range count {
		dst = append(dst, Hash(keyAt(i)))
		x.Prefetch(dst[first+i])
	}
	for i := first; i < len(dst); i++ {
		dst[i] = x.Guess(dst[i])
	}
	return dst
}

package session

import "github.com/sessionizer/sessionizer/internal/slab"

// Finding a session misses the cache three times in a chain: the index entry,
// the node, the key. So each is prefetched for a row some way ahead, a stride
// after the one that it depends on.
const stride = 6

// lookAhead prefetches for the rows after the ith. It may guess wrong, since the
// rows between can change the index.
func (o *plain) lookAhead(out *Output, i int) {
	hashes, guesses := out.hashes, &out.guesses
	if row := i + 3*stride; row < len(hashes) {
		o.index.prefetch(hashes[row])
	}
	if row := i + 2*stride; row >= 0 && row < len(hashes) {
		root := o.index.guess(hashes[row])
		guesses[uint(row)%uint(len(guesses))] = root
		slab.Prefetch(o.nodes.At(root))
	}
	if row := i + stride; row >= 0 && row < len(hashes) {
		o.keys.Prefetch(o.nodes.At(guesses[uint(row)%uint(len(guesses))]).key)
	}
}

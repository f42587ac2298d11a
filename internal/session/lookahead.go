package session

import (
	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/slab"
)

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

// prefetch follows the same chain for rows that are about to leave the buffer, a link at a time.
func (o *ruled) prefetch(rows []column.Column, out *Output) {
	if rows == nil {
		return
	}
	keys := &rows[len(rows)-1]
	found := out.hashes[:0]
	for row := range keys.Len() {
		found = append(found, hash(o.layout.Identity(keys.Text(row))))
		o.index.prefetch(found[row])
	}
	for i, keyHash := range found {
		found[i] = o.index.guess(keyHash)
		slab.Prefetch(o.visits.At(found[i]))
		o.sums.Prefetch(found[i])
	}
	for _, slot := range found {
		o.keys.Prefetch(o.visits.At(slot).key)
	}
	out.hashes = found
}

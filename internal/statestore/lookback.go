package statestore

import (
	"context"
	"fmt"
	"slices"
)

// minListedCheckpoints is the length from which a chain's index is worth a round trip.
const minListedCheckpoints = 32

// lookback saves the walk through a long chain most of its round trips. Only a checkpoint's header names its parent
// for certain, but the index tells which first chunks there are, so those can be fetched several at a time.
type lookback struct {
	candidates []string          // the keys of first chunks, by sequence number
	values     map[string][]byte // of the last round trip
}

// listCandidates reads the index. An index that Redis has lost only makes the walk slower.
func (r *chainReader) listCandidates(ctx context.Context) error {
	pointer := r.chain.pointer
	if pointer.Last-pointer.First < minListedCheckpoints || r.options.AheadBytes < 2*MaxChunkBytes {
		return nil
	}
	keys, err := r.store.backend.Listed(ctx, r.chain.indexKey(), pointer.Last)
	if err != nil {
		return fmt.Errorf("listing checkpoints in Redis: %w", err)
	}
	r.lookback.candidates = slices.DeleteFunc(keys, func(key string) bool {
		sequence, _, chunk, ok := r.chain.parseKey(key)
		return !ok || chunk > 0 || sequence < pointer.First
	})
	return nil
}

// getLookingBack returns a key's value. It fetches the candidates before that key along with it.
func (r *chainReader) getLookingBack(ctx context.Context, key string) ([]byte, error) {
	l := &r.lookback
	if value := l.values[key]; value != nil {
		return value, nil
	}
	keys := []string{key}
	if at := slices.Index(l.candidates, key); at >= 0 {
		keys = l.candidates[max(0, at+1-r.options.AheadBytes/MaxChunkBytes) : at+1]
	}

	l.values = map[string][]byte{}
	values, err := r.get(ctx, keys)
	if err != nil {
		return nil, err
	}
	for i, value := range values {
		l.values[keys[i]] = value
	}
	return l.values[key], nil
}

package statestore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

const (
	// readTripBytes is about what a load asks of Redis in one round trip.
	readTripBytes = 1 << 20
	// keptHeadBytes bounds the chunks that are kept from the walk through the headers. A small chain is thus read once.
	keptHeadBytes = 1 << 20
	// maxPresizedChunks keeps a corrupt count of chunks from sizing a buffer.
	maxPresizedChunks = 256
)

// chainReader reads one chain twice: its headers from the newest on, and then its checkpoints from the oldest on.
type chainReader struct {
	store   *Store
	chain   *Chain
	options LoadOptions
	mender  *mender

	lookback lookback // only during the walk

	// These are by the key of a checkpoint's first chunk.
	headBytes map[string]int    // the size of the content, if the walk has seen it in Redis
	heads     map[string][]byte // some of those contents
	keptBytes int               // of heads
}

func newChainReader(store *Store, chain *Chain, options LoadOptions) *chainReader {
	return &chainReader{
		store:     store,
		chain:     chain,
		options:   options,
		mender:    &mender{store: store, chain: chain, journal: options.Journal, refills: options.Refill},
		headBytes: map[string]int{},
		heads:     map[string][]byte{},
	}
}

// header reads a checkpoint's header, which nearly always ends within the first chunk.
func (r *chainReader) header(ctx context.Context, sequence uint64, link Link) (header, error) {
	firstKey := r.chain.chunkKey(sequence, link.Nonce, 0)
	var start []byte
	headerErr := errAbsent
	for chunk := range link.Chunks {
		key := r.chain.chunkKey(sequence, link.Nonce, chunk)
		content, err := r.fromRedis(ctx, key)
		if damage, isDamage := errors.AsType[*DamagedError](err); isDamage {
			content, err = r.mender.start(ctx, damage)
		} else if err == nil && chunk == 0 {
			r.keepHead(key, content)
		}
		if err != nil {
			return header{}, err
		}

		start = append(slices.Clip(start), content...)
		var h header
		h, _, headerErr = readHeader(start)
		if headerErr == nil {
			return h, nil
		}
	}
	return header{}, &DamagedError{Key: firstKey, Cause: headerErr}
}

func (r *chainReader) keepHead(key string, content []byte) {
	r.headBytes[key] = len(content)
	if r.keptBytes+len(content) <= keptHeadBytes {
		r.heads[key] = content
		r.keptBytes += len(content)
	}
}

// fromRedis returns the content of one chunk.
func (r *chainReader) fromRedis(ctx context.Context, key string) ([]byte, error) {
	value, err := r.getLookingBack(ctx, key)
	if err != nil {
		return nil, err
	}
	content, err := Chunk{Key: key, Value: value}.content()
	if err != nil {
		return nil, &DamagedError{Key: key, Cause: err}
	}
	return content, nil
}

func (r *chainReader) get(ctx context.Context, keys []string) ([][]byte, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	values, err := r.store.backend.Get(ctx, keys)
	if err != nil {
		return nil, fmt.Errorf("reading a checkpoint from Redis: %w", err)
	}
	return values, nil
}

// expectedBytes returns a bound on the size of a chunk's content.
func (r *chainReader) expectedBytes(key string) int {
	if bytes, seen := r.headBytes[key]; seen {
		return bytes
	}
	return maxContentBytes
}

// readChanges yields the changes of each checkpoint. Meanwhile a goroutine fetches the chunks that come next.
func (r *chainReader) readChanges(ctx context.Context, yield func(changes []byte) bool) error {
	var fetcher sync.WaitGroup
	defer fetcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	trips := make(chan [][]byte, r.options.AheadBytes/readTripBytes)
	var fetchErr error // set before trips is closed
	fetcher.Go(func() {
		defer close(trips)
		fetchErr = r.fetchAll(ctx, trips)
	})

	var checkpoint []byte
	var contents [][]byte // what is left of the last trip
	for i, link := range r.chain.links {
		firstKey := r.chain.chunkKey(r.chain.pointer.First+uint64(i), link.Nonce, 0)
		bytes := min(link.Chunks, maxPresizedChunks) * r.expectedBytes(firstKey)
		if r.options.Admit != nil {
			if err := r.options.Admit(bytes); err != nil {
				return err
			}
		}
		if cap(checkpoint) < bytes {
			checkpoint = make([]byte, 0, bytes)
		}

		checkpoint = checkpoint[:0]
		for range link.Chunks {
			if len(contents) == 0 {
				contents = <-trips
			}
			if len(contents) == 0 {
				return fetchErr
			}
			checkpoint = append(checkpoint, contents[0]...)
			contents = contents[1:]
		}
		_, changes, err := readHeader(checkpoint)
		if err != nil {
			return &DamagedError{Key: firstKey, Cause: err}
		}
		if !yield(changes) {
			return nil
		}
	}
	return nil
}

// fetchAll sends the contents of all the chain's chunks, in order, and some at a time.
func (r *chainReader) fetchAll(ctx context.Context, trips chan<- [][]byte) error {
	for keys := range r.planTrips {
		contents, err := r.fetch(ctx, keys)
		if err != nil {
			return err
		}
		select {
		case trips <- contents:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// planTrips yields the keys of each round trip.
func (r *chainReader) planTrips(yield func(keys []string) bool) {
	var keys []string
	bytes := 0
	for i, link := range r.chain.links {
		for chunk := range link.Chunks {
			key := r.chain.chunkKey(r.chain.pointer.First+uint64(i), link.Nonce, chunk)
			if bytes+r.expectedBytes(key) > readTripBytes || len(keys) == maxTripKeys {
				if !yield(keys) {
					return
				}
				keys = nil
				bytes = 0
			}
			keys = append(keys, key)
			bytes += r.expectedBytes(key)
		}
	}
	yield(keys)
}

// fetch returns the contents of some chunks.
func (r *chainReader) fetch(ctx context.Context, keys []string) ([][]byte, error) {
	isKept := func(key string) bool { return r.heads[key] != nil }
	values, err := r.get(ctx, slices.DeleteFunc(slices.Clone(keys), isKept))
	if err != nil {
		return nil, err
	}

	contents := make([][]byte, len(keys))
	for i, key := range keys {
		if isKept(key) {
			contents[i] = r.heads[key]
			continue
		}
		contents[i], err = Chunk{Key: key, Value: values[0]}.content()
		values = values[1:]
		if err != nil {
			contents[i], err = r.mend(ctx, &DamagedError{Key: key, Cause: err})
		}
		if err != nil {
			return nil, err
		}
	}
	return contents, nil
}

// mend returns the content of a chunk that Redis did not give.
func (r *chainReader) mend(ctx context.Context, damage *DamagedError) ([]byte, error) {
	if err := r.mender.survey(ctx, damage); err != nil {
		return nil, err
	}
	if r.options.Refill { // Redis has the chunk by now, unless it evicts keys
		content, err := r.fromRedis(ctx, damage.Key)
		if _, isDamage := errors.AsType[*DamagedError](err); !isDamage {
			return content, err
		}
	}
	return r.mender.content(ctx, damage)
}

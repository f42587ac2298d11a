package live

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// A stray is a live value that its shard's index lacks, as after Redis has evicted the index. No purge would find it.

// neighbours holds the digests of the prefixes that other books in the same Redis are for.
type neighbours map[prefixDigest]bool

// findNeighbours goes by the names of keys, since the group may not be allowed to read another group's books.
func findNeighbours(ctx context.Context, own books) (neighbours, error) {
	found := neighbours{}
	err := own.backend.Scan(ctx, "", anyBooks, func(keys []string) error {
		for _, key := range keys {
			if digest, isOther := own.digestOfOther(key); isOther {
				found[digest] = true
			}
		}
		return nil
	})
	return found, err
}

// mayOwn reports whether a key starts with any of the prefixes.
func (n neighbours) mayOwn(key string) bool {
	if len(n) == 0 {
		return false
	}
	hash := sha256.New()
	var sum []byte
	for start := range slices.Chunk([]byte(key), 1) {
		hash.Write(start)
		sum = hash.Sum(sum[:0])
		if n[prefixDigest(sum)] {
			return true
		}
	}
	return false
}

// eraseStrays scans Redis, and deletes the strays under the prefix of some books. It spares the keys that may belong
// to other books, and those under any of the spared prefixes.
func eraseStrays(ctx context.Context, b books, spared ...string) error {
	others, err := findNeighbours(ctx, b)
	if err != nil {
		return err
	}
	for _, prefix := range spared {
		others[digestOf(prefix)] = true
	}

	return b.backend.Scan(ctx, b.prefix, "*", func(keys []string) error {
		byShard := map[int][]string{}
		for _, key := range slices.DeleteFunc(keys, others.mayOwn) {
			shard := b.backend.ShardOf(key)
			byShard[shard] = append(byShard[shard], key)
		}
		var erasures []redis.LiveErasure
		for shard, all := range byShard {
			for some := range slices.Chunk(all, redis.MaxLiveKeys) {
				erasures = append(erasures, redis.LiveErasure{Books: b.of(shard), Keys: some})
			}
		}
		return try(ctx, func(ctx context.Context) error { return b.backend.EraseStrays(ctx, erasures) })
	})
}

// completeIndexes deletes the strays, and then notes in each index that there are none. The terms must have claimed
// every shard. A shard that had strays has lost its fences, which ends the terms, so the next terms scan once more.
func (w *writer) completeIndexes(ctx context.Context, terms []*term) bool {
	scanErr := eraseStrays(ctx, w.books) // a scan may take long, so it does not hold the turn
	if !w.change(ctx, terms, func() error { return scanErr }) {
		return false
	}
	for first := 0; first < w.backend.Shards(); first += shardsPerTrip {
		if !w.change(ctx, terms, func() error { return w.vouch(ctx, first, terms) }) {
			return false
		}
	}
	return true
}

// vouch does a round trip of completeIndexes, from a shard on.
func (w *writer) vouch(ctx context.Context, firstShard int, terms []*term) error {
	// This claim came before the scan, so a shard that still has it has lost no index since.
	witness := redis.LiveClaim{Task: terms[0].task, Version: terms[0].version(0)}
	queries := make([]redis.LiveQuery, min(shardsPerTrip, w.backend.Shards()-firstShard))
	for i := range queries {
		queries[i] = redis.LiveQuery{Books: w.books.of(firstShard + i), Witness: witness}
	}
	return try(ctx, func(ctx context.Context) error {
		pages, err := w.backend.InspectLive(ctx, queries)
		for i, page := range pages {
			for _, t := range terms {
				t.check(firstShard+i, fenceOf(page.Fences, t.task))
			}
		}
		return err
	})
}

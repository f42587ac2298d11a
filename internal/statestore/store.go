package statestore

import (
	"context"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// Store is one group's checkpoints. It is safe for concurrent use. Its methods try once.
type Store struct {
	backend redis.Backend
	group   string
}

// New returns a group's Store.
func New(backend redis.Backend, group string) *Store { return &Store{backend, group} }

// KeyPrefix starts the keys of a group's checkpoints, and no others.
func KeyPrefix(group string) string { return group + ":{" }

// One round trip has no more than this, so that it fits the client's timeouts.
const (
	tripBytes = 4 << 20
	tripKeys  = 1000
)

// Write stores each chain's latest checkpoint. It may be repeated.
func (s *Store) Write(ctx context.Context, chains []*Chain) error {
	var entries []redis.Entry
	for _, c := range chains {
		for _, chunk := range c.chunks {
			entries = append(entries, redis.Entry{Key: chunk.Key, Value: chunk.Value, Index: c.indexKey(), Sequence: c.pointer.Last})
		}
	}
	return s.put(ctx, entries)
}

func (s *Store) put(ctx context.Context, entries []redis.Entry) error {
	for len(entries) > 0 {
		n := 0
		for size := 0; n < min(len(entries), tripKeys) && size < tripBytes; n++ {
			size += len(entries[n].Value)
		}
		if err := s.backend.Put(ctx, entries[:n]); err != nil {
			return err
		}
		entries = entries[n:]
	}
	return nil
}

// Trim deletes the lineage's chunks that are at or below a committed chain's
// last sequence number and not on it. No later chain can hold those, so this is
// safe however late it runs.
func (s *Store) Trim(ctx context.Context, c *Chain) error {
	keys, err := s.backend.Listed(ctx, c.indexKey(), c.pointer.Last)
	if err != nil {
		return err
	}
	// The index itself may have been evicted.
	keys = slices.DeleteFunc(append(keys, c.dropped...), func(key string) bool { return c.holds(key) || !strings.HasPrefix(key, c.prefix) })
	slices.Sort(keys)
	return s.delete(ctx, c, slices.Compact(keys))
}

// Discard deletes a chain's latest checkpoint, which must be certain never to commit.
func (s *Store) Discard(ctx context.Context, c *Chain) error {
	var keys []string
	for _, chunk := range c.chunks {
		keys = append(keys, chunk.Key)
	}
	return s.delete(ctx, c, keys)
}

func (s *Store) delete(ctx context.Context, c *Chain, keys []string) error {
	for some := range slices.Chunk(keys, tripKeys) {
		if err := s.backend.Delete(ctx, c.indexKey(), some); err != nil {
			return err
		}
	}
	return nil
}

// Has reports whether all of a chain's Keys exist.
func (s *Store) Has(ctx context.Context, keys []string) (bool, error) {
	for some := range slices.Chunk(keys, tripKeys) {
		if n, err := s.backend.Count(ctx, some); err != nil || n < len(some) {
			return false, err
		}
	}
	return true, nil
}

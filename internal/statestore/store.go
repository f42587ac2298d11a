// Package statestore keeps each task's checkpoints in Redis, and describes the copies of them in the journal.
//
// A checkpoint is immutable, has a name that is never reused, and names its parent. Writing a checkpoint
// commits nothing: it counts only once a Kafka transaction has put a Pointer to it in its task's offset. So a
// writer that has lost its task can leave garbage, but cannot harm anything.
//
// A Chain is the writer's view of one task's checkpoints, and says in which order to call what. A Store reads
// and writes them. The package talks to no Kafka client: callers carry pointers and journal records to and
// from the broker. docs/internals.md gives the layouts.
package statestore

import (
	"context"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// One round trip to Redis carries about this much at most, so that it fits the client's timeouts.
const (
	maxTripBytes = 4 << 20
	maxTripKeys  = 1000
)

// Store holds one group's checkpoints. It is safe for concurrent use. Its methods try once, and do not retry.
type Store struct {
	backend redis.Backend
	group   string
	owner   Owner
}

// New returns a group's Store.
func New(backend redis.Backend, group string) *Store {
	return &Store{backend: backend, group: group}
}

// OwnedBy returns a Store that labels the lineages that it writes as a Kafka cluster's.
func (s *Store) OwnedBy(owner Owner) *Store {
	return &Store{backend: s.backend, group: s.group, owner: owner}
}

// KeyPrefix returns the start of the keys of a group's checkpoints. Only a group of the same name shares it.
func KeyPrefix(group string) string { return group + ":{" }

// Write stores each chain's latest checkpoint. It may be repeated.
func (s *Store) Write(ctx context.Context, chains []*Chain) error {
	var entries []redis.Entry
	for _, chain := range chains {
		first := len(entries)
		for _, chunk := range chain.chunks {
			entries = append(entries, chain.entry(chunk, chain.pointer.Last))
		}
		// A chain needs a trim until this writer's first commit, and after each base. A base follows any loss of keys.
		if chain.NeedsTrim() || chain.InBase() {
			s.label(entries[first:])
		}
	}
	return s.put(ctx, entries)
}

// label has the first of one lineage's entries carry the owner's label.
func (s *Store) label(entries []redis.Entry) {
	if len(entries) > 0 {
		entries[0].Label = s.owner.label()
	}
}

func (s *Store) put(ctx context.Context, entries []redis.Entry) error {
	for len(entries) > 0 {
		trip := firstTrip(entries)
		if err := s.backend.Put(ctx, trip); err != nil {
			return err
		}
		entries = entries[len(trip):]
	}
	return nil
}

// firstTrip returns the leading entries that go in one round trip.
func firstTrip(entries []redis.Entry) []redis.Entry {
	bytes := 0
	for i, entry := range entries {
		bytes += len(entry.Value)
		if bytes >= maxTripBytes || i+1 == maxTripKeys {
			return entries[:i+1]
		}
	}
	return entries
}

// Trim deletes the lineage's chunks that are at or below a committed chain's last sequence number, and are
// not on the chain. No later chain can hold such a chunk, so this is safe however late it runs.
func (s *Store) Trim(ctx context.Context, chain *Chain) error {
	keys, err := s.backend.Listed(ctx, chain.indexKey(), chain.pointer.Last)
	if err != nil {
		return err
	}
	keys = append(keys, chain.dropped...) // in case Redis has evicted the index

	keys = slices.DeleteFunc(keys, func(key string) bool {
		return !strings.HasPrefix(key, chain.prefix) || chain.holds(key)
	})
	slices.Sort(keys)
	return s.delete(ctx, chain, slices.Compact(keys))
}

// Discard deletes a chain's latest checkpoint, which must be certain never to commit.
func (s *Store) Discard(ctx context.Context, chain *Chain) error {
	var keys []string
	for _, chunk := range chain.chunks {
		keys = append(keys, chunk.Key)
	}
	if chain.pointer.Last == 1 { // nothing else will ever use the lineage, and its label would keep the index alive
		keys = append(keys, chain.indexKey())
	}
	return s.delete(ctx, chain, keys)
}

func (s *Store) delete(ctx context.Context, chain *Chain, keys []string) error {
	for trip := range slices.Chunk(keys, maxTripKeys) {
		if err := s.backend.Delete(ctx, chain.indexKey(), trip); err != nil {
			return err
		}
	}
	return nil
}

// Has reports whether all the keys exist. They are the Keys of one chain.
func (s *Store) Has(ctx context.Context, keys []string) (bool, error) {
	for trip := range slices.Chunk(keys, maxTripKeys) {
		found, err := s.backend.Count(ctx, trip)
		if err != nil {
			return false, err
		}
		if found < len(trip) {
			return false, nil
		}
	}
	return true, nil
}

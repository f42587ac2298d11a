package live

import (
	"context"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// Group says whose live keys are meant.
type Group struct {
	Backend redis.LiveBackend
	Name    string
	Owner   statestore.Owner // groups of one name on several Kafka clusters may share a Redis
	Prefix  string           // as it is set now, or empty
}

// Holdings is the prefixes under which a group may have live keys.
type Holdings struct {
	group    Group
	prefixes []string
	entries  []redis.Registration // of the registry, for those prefixes
}

// Find returns what a stopped group holds under its present prefix and under any earlier one. With allOwners, that
// includes what groups of the same name on other Kafka clusters hold.
func Find(ctx context.Context, group Group, allOwners bool) (*Holdings, error) {
	isListed := false
	holdings, err := find(ctx, group, func(r registration) bool {
		isPresent := r.prefix == group.Prefix
		isListed = isListed || isPresent
		// A cluster's fingerprint can change with its brokers.
		return allOwners || r.owner == group.Owner || isPresent && r.owner.Cluster == group.Owner.Cluster
	})
	if err == nil && group.Prefix != "" && !isListed { // a cluster may have lost the registry alone
		holdings.prefixes = append(holdings.prefixes, group.Prefix)
	}
	return holdings, err
}

// retire removes what a group holds under its earlier prefixes.
func retire(ctx context.Context, group Group) error {
	holdings, err := find(ctx, group, func(r registration) bool {
		return r.owner == group.Owner && r.prefix != group.Prefix
	})
	if err != nil {
		return err
	}
	return holdings.Remove(ctx)
}

func find(ctx context.Context, group Group, isChosen func(registration) bool) (*Holdings, error) {
	var entries []redis.Registration
	err := try(ctx, func(ctx context.Context) (err error) {
		entries, err = group.Backend.Registered(ctx, registryKey(group.Name))
		return err
	})
	if err != nil {
		return nil, err
	}

	holdings := &Holdings{group: group}
	for _, entry := range entries {
		r, err := parseRegistration(entry.Member)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", registryKey(group.Name), err)
		}
		if !isChosen(r) {
			continue
		}
		holdings.entries = append(holdings.entries, entry)
		if !slices.Contains(holdings.prefixes, r.prefix) {
			holdings.prefixes = append(holdings.prefixes, r.prefix)
		}
	}
	return holdings, nil
}

// Prefixes returns the prefixes.
func (h *Holdings) Prefixes() []string { return h.prefixes }

// IsRegistered reports whether Redis has a record of any of the prefixes, with or without keys under it.
func (h *Holdings) IsRegistered() bool { return len(h.entries) > 0 }

// Count returns the number of live keys.
func (h *Holdings) Count(ctx context.Context) (keys int, err error) {
	err = h.visit(ctx, func(pages []redis.LiveErasure) error {
		for _, page := range pages {
			keys += len(page.Keys)
		}
		return nil
	})
	return keys, err
}

// Remove deletes the live keys that the indexes list, the books and the strays, and no other key under the prefixes.
// It works on a Redis that is full, and may be repeated. A replica that still writes under such a prefix finds its
// keys lost, and registers the prefix anew.
func (h *Holdings) Remove(ctx context.Context) error {
	backend := h.group.Backend
	err := h.visit(ctx, func(pages []redis.LiveErasure) error {
		return try(ctx, func(ctx context.Context) error { return backend.EraseLive(ctx, pages) })
	})
	if err != nil {
		return err
	}
	var spared []string
	if !slices.Contains(h.prefixes, h.group.Prefix) && h.group.Prefix != "" {
		spared = append(spared, h.group.Prefix) // it may get its first keys during the scan
	}
	for _, prefix := range h.prefixes {
		if err := eraseStrays(ctx, newBooks(backend, h.group.Name, prefix), spared...); err != nil {
			return err
		}
	}
	for _, entry := range h.entries {
		err := try(ctx, func(ctx context.Context) error { return backend.Unregister(ctx, registryKey(h.group.Name), entry) })
		if err != nil {
			return err
		}
	}
	return nil
}

// visit passes on the keys of every index, a round trip at a time. It names each shard at least once.
func (h *Holdings) visit(ctx context.Context, take func([]redis.LiveErasure) error) error {
	for _, prefix := range h.prefixes {
		s := &scan{books: newBooks(h.group.Backend, h.group.Name, prefix)}
		for s.begin() {
			pages, shards, err := s.read(ctx)
			if err != nil {
				return err
			}
			if err := take(erasuresOf(s.books, pages, shards)); err != nil {
				return err
			}
		}
	}
	return nil
}

func erasuresOf(books books, pages []redis.LivePage, shards []int) (erasures []redis.LiveErasure) {
	for i, page := range pages {
		if len(page.Keys) == 0 {
			erasures = append(erasures, redis.LiveErasure{Books: books.of(shards[i])})
		}
		for keys := range slices.Chunk(page.Keys, redis.MaxLiveKeys) {
			erasures = append(erasures, redis.LiveErasure{Books: books.of(shards[i]), Keys: keys})
		}
	}
	return erasures
}

// Probe checks that Redis allows all that a group with a prefix needs for its live keys.
func Probe(ctx context.Context, db redis.DB, group, prefix string) error {
	if prefix == "" {
		return nil
	}
	if err := db.ProbeLive(ctx, registryKey(group)+":", prefix); err != nil {
		return fmt.Errorf("trying the commands and keys that SESSIONIZER_LIVE_PREFIX needs: %w", err)
	}
	return nil
}

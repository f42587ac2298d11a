package live

import (
	"context"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

const (
	auditInterval = 2 * time.Second
	// auditedShards is how many shards an audit takes in turn, and also how many of the latest writes it follows up.
	// A lost node shows in the former. A failover loses a node's last writes, and shows in the latter.
	auditedShards = 128
	// An audit also checks that some keys of the indexes exist, since Redis may evict single keys.
	sampledShards = 4
	sampledKeys   = 128
	// shardStride spreads an audit over a cluster's nodes. It is odd, so every hash slot has its turn.
	shardStride = 10125
)

// recentShards holds the shards of the latest writes.
type recentShards struct {
	shards [auditedShards]int
	added  int
}

func (r *recentShards) add(shard int) {
	r.shards[r.added%auditedShards] = shard
	r.added++
}

// auditCursor says where the last audit has ended.
type auditCursor struct {
	shard int
	page  string // of the index, where there is only one shard
}

// audit ends those of some committed terms whose keys Redis no longer holds as they were written.
func (w *writer) audit(ctx context.Context, terms []*term) error {
	if err := w.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.turn.Release(1)
	ctx, cancel := context.WithTimeout(ctx, tripTimeout)
	defer cancel()

	shards := w.nextShards()
	queries := make([]redis.LiveQuery, len(shards))
	for i, shard := range shards {
		queries[i].Books = w.books.of(shard)
		if i < sampledShards {
			queries[i].Cursor = w.audits.page
			queries[i].Count = sampledKeys
		}
	}
	pages, err := w.backend.InspectLive(ctx, queries)
	if err != nil {
		return err
	}
	if w.backend.Shards() == 1 {
		w.audits.page = pages[0].Cursor
	}

	for i, page := range pages {
		for _, t := range terms {
			t.check(shards[i], fenceOf(page.Fences, t.task))
		}
		if err := w.checkKeys(ctx, page, terms); err != nil {
			return err
		}
	}
	w.isFailing.Store(false)
	if !slices.ContainsFunc(terms, func(t *term) bool { return t.isRegistered && !t.isOver() }) {
		return nil
	}
	return w.register(ctx) // a cluster may lose the registry alone
}

// nextShards returns the shards whose turn it is, and then those of the latest writes.
func (w *writer) nextShards() (shards []int) {
	for range min(auditedShards, w.backend.Shards()) {
		w.audits.shard = (w.audits.shard + shardStride) % w.backend.Shards()
		shards = append(shards, w.audits.shard)
	}
	for _, shard := range w.recent.shards[:min(w.recent.added, auditedShards)] {
		if !slices.Contains(shards, shard) {
			shards = append(shards, shard)
		}
	}
	return shards
}

// checkKeys ends the terms that have written a page's keys, if any of those keys is missing.
func (w *writer) checkKeys(ctx context.Context, page redis.LivePage, terms []*term) error {
	var keys []string
	var writers []*term
	for i, key := range page.Keys {
		at := slices.IndexFunc(terms, func(t *term) bool { return t.mark == page.Marks[i] })
		if at >= 0 && !terms[at].isOver() {
			keys = append(keys, key)
			writers = append(writers, terms[at])
		}
	}
	if len(keys) == 0 {
		return nil
	}

	found, err := w.backend.Count(ctx, keys)
	if err != nil || found == len(keys) {
		return err
	}
	for _, t := range writers {
		t.end(ending{cause: keysLost})
	}
	return nil
}

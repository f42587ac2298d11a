package live

import (
	"context"
	"slices"

	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// One round trip of a scan asks so many shards, for about so many keys each. An index of a cluster is usually small.
const (
	shardsPerTrip = 64
	keysPerPage   = 512
)

// scan goes through the indexes of all shards, a round trip at a time.
type scan struct {
	books   books
	next    int               // the first shard that has not been begun
	shards  []int             // that are in progress
	queries []redis.LiveQuery // by shard in progress

	mayLackKeys bool // some index is not known to be complete
}

// begin starts further shards if none is in progress, and reports false if none is left.
func (s *scan) begin() bool {
	if len(s.shards) > 0 {
		return true
	}
	for ; s.next < s.books.backend.Shards() && len(s.shards) < shardsPerTrip; s.next++ {
		s.shards = append(s.shards, s.next)
		s.queries = append(s.queries, s.query(s.next, ""))
	}
	return len(s.shards) > 0
}

func (s *scan) query(shard int, cursor string) redis.LiveQuery {
	return redis.LiveQuery{Books: s.books.of(shard), Cursor: cursor, Count: keysPerPage}
}

// read returns the next page of each shard in progress, and those shards.
func (s *scan) read(ctx context.Context) (pages []redis.LivePage, shards []int, err error) {
	err = try(ctx, func(ctx context.Context) (err error) {
		pages, err = s.books.backend.InspectLive(ctx, s.queries)
		return err
	})
	if err != nil {
		return nil, nil, err
	}

	shards = s.shards
	s.shards = nil
	s.queries = nil
	for i, page := range pages {
		s.mayLackKeys = s.mayLackKeys || !page.IsComplete
		if page.Cursor != "" {
			s.shards = append(s.shards, shards[i])
			s.queries = append(s.queries, s.query(shards[i], page.Cursor))
		}
	}
	return pages, shards, nil
}

// purge claims every shard for some terms that have rewritten their keys, and removes the keys that they did not write.
func (w *writer) purge(ctx context.Context, terms []*term) {
	s := &scan{books: w.books}
	for s.begin() {
		terms = slices.DeleteFunc(terms, (*term).isOver)
		if len(terms) == 0 {
			return
		}
		if !w.change(ctx, terms, func() error { return w.purgePages(ctx, s, terms) }) {
			return
		}
	}
	if s.mayLackKeys && !w.completeIndexes(ctx, terms) {
		return
	}
	for _, t := range terms {
		t.purged.Store(true)
	}
}

// purgePages does a round trip of a purge. No write of the terms may come between the listing and the removals.
func (w *writer) purgePages(ctx context.Context, s *scan, terms []*term) error {
	var claims []redis.LiveClaim
	removals := make([]update, len(terms))
	byTask := map[int]*update{}
	for i, t := range terms {
		claims = append(claims, redis.LiveClaim{Task: t.task, Version: t.version(0)})
		removals[i].term = t
		byTask[t.task] = &removals[i]
	}
	for i := range s.queries {
		s.queries[i].Claims = claims
		s.queries[i].Tasks = w.tasks
	}
	pages, shards, err := s.read(ctx)
	if err != nil {
		return err
	}

	for i, page := range pages {
		for _, t := range terms {
			t.check(shards[i], fenceOf(page.Fences, t.task))
		}
		for j, key := range page.Keys {
			task := taskIn(page.Marks[j])
			if task >= w.tasks { // the first task stands in for those that the group no longer has
				task = 0
			}
			if u := byTask[task]; u != nil && page.Marks[j] != u.term.mark {
				u.keys = append(u.keys, key)
				u.values = append(u.values, "")
			}
		}
	}
	for _, t := range terms {
		t.claimedBelow = s.next
	}
	return w.write(ctx, removals)
}

package live

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// One round trip carries about this much at most, and is tried for so long.
const (
	maxTripBytes = 2 << 20
	maxTripKeys  = 8 * redis.MaxLiveKeys
	tripTimeout  = 5 * time.Second
)

// writer makes a replica's requests for one prefix. The barrier and the chores share it.
type writer struct {
	backend  redis.LiveBackend
	books    books
	warnings *logging.Throttle
	registry string // the key
	member   string // of the registry
	tasks    int    // that run the last stage, in the whole group
	// keysMaySplit means that several tasks may have one key, since no shuffle feeds them.
	keysMaySplit bool

	// isFailing is set from a request that has failed until an audit succeeds.
	isFailing atomic.Bool

	// turn is held for each step that compares Redis with the terms, or changes both. It guards the rest.
	turn   *semaphore.Weighted
	score  int64 // in the registry: the highest term that has written
	recent recentShards
	audits auditCursor
}

// update is some keys of a term's task, and their values. An empty value removes its key.
type update struct {
	term         *term
	keys, values []string
}

// change runs a step that writes for some terms, in its turn, and reports whether the step succeeded. If not, it ends
// the terms before another step can meet a write whose outcome is not known.
func (w *writer) change(ctx context.Context, terms []*term, step func() error) bool {
	err := w.turn.Acquire(ctx, 1)
	if err == nil {
		defer w.turn.Release(1)
		err = step()
	}
	if err == nil {
		return true
	}

	for _, t := range terms {
		t.end(ending{cause: writeFailed})
	}
	w.isFailing.Store(true)
	if ctx.Err() == nil {
		w.warnings.Warn("cannot write the live keys, so they fall behind until Redis takes them again", "error", err)
	}
	return false
}

// try repeats a request until it succeeds, or the time for a trip is up.
func try(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, tripTimeout)
	defer cancel()
	return retry.Do(ctx, func() error { return request(ctx) }, nil)
}

// register notes the prefix in the registry, so that its keys are found once the setting has changed.
func (w *writer) register(ctx context.Context) error {
	return w.backend.Register(ctx, w.registry, redis.Registration{Member: w.member, Score: w.score})
}

// write does some updates, of different terms. It leaves out those of terms that are over, and may end others. After
// an error the caller must end the terms. The caller holds the turn.
func (w *writer) write(ctx context.Context, updates []update) error {
	if err := w.registerNew(ctx, updates); err != nil {
		return err
	}
	for {
		updates = slices.DeleteFunc(updates, func(u update) bool { return len(u.keys) == 0 || u.term.isOver() })
		if len(updates) == 0 {
			return nil
		}
		if err := w.send(ctx, w.takeTrip(updates)); err != nil {
			return err
		}
	}
}

// registerNew registers the prefix if any of the terms is about to write for the first time.
func (w *writer) registerNew(ctx context.Context, updates []update) error {
	hasNew := false
	for _, u := range updates {
		hasNew = hasNew || !u.term.isRegistered
		u.term.isRegistered = true
		w.score = max(w.score, u.term.number)
	}
	if !hasNew {
		return nil
	}
	return try(ctx, w.register)
}

// trip is the writes of one round trip. It has at most one for each term and shard, so their order does not matter.
type trip struct {
	writes []redis.LiveWrite
	terms  []*term // by write
	shards []int   // by write
}

// takeTrip takes the first keys off the updates.
func (w *writer) takeTrip(updates []update) (t trip) {
	var keys, bytes int
	for i := range updates {
		u := &updates[i]
		count := 0
		for count < min(len(u.keys), redis.MaxLiveKeys) && keys < maxTripKeys && bytes < maxTripBytes {
			bytes += len(u.keys[count]) + len(u.values[count])
			keys++
			count++
		}
		w.addWrites(&t, update{term: u.term, keys: u.keys[:count], values: u.values[:count]})
		u.keys = u.keys[count:]
		u.values = u.values[count:]
	}
	return t
}

// addWrites adds a write for each shard of an update. A write begins as a view of the update, and is copied only if
// its keys are not neighbours there.
func (w *writer) addWrites(t *trip, u update) {
	places := map[int]int{} // by shard, the index of its write
	for first := 0; first < len(u.keys); {
		shard := w.backend.ShardOf(u.keys[first])
		end := first + 1
		for end < len(u.keys) && w.backend.ShardOf(u.keys[end]) == shard {
			end++
		}

		if place, exists := places[shard]; exists {
			write := &t.writes[place]
			write.Keys = append(write.Keys, u.keys[first:end]...)
			write.Values = append(write.Values, u.values[first:end]...)
		} else {
			places[shard] = len(t.writes)
			t.writes = append(t.writes, w.newWrite(u.term, shard, u.keys[first:end], u.values[first:end]))
			t.terms = append(t.terms, u.term)
			t.shards = append(t.shards, shard)
		}
		first = end
	}
}

func (w *writer) newWrite(t *term, shard int, keys, values []string) redis.LiveWrite {
	return redis.LiveWrite{
		Books:      w.books.of(shard),
		Task:       t.task,
		Tasks:      w.tasks,
		Previous:   t.leastFence(shard),
		Version:    t.version(t.writes[shard] + 1),
		Mark:       t.mark,
		Adopts:     t.adopts,
		KeepsNewer: w.keysMaySplit,
		Keys:       slices.Clip(keys),
		Values:     slices.Clip(values),
	}
}

// send makes a trip, and notes in the terms what has become of its writes.
func (w *writer) send(ctx context.Context, t trip) error {
	var outcomes []redis.LiveOutcome
	err := try(ctx, func(ctx context.Context) (err error) {
		outcomes, err = w.backend.WriteLive(ctx, t.writes)
		return err
	})
	if err != nil {
		return err
	}

	for i, outcome := range outcomes {
		term := t.terms[i]
		shard := t.shards[i]
		if outcome.Refused {
			term.check(shard, outcome.Fence)
			term.end(ending{cause: superseded}) // in case the count of writes has wrapped around
			continue
		}
		term.writes[shard]++
		w.recent.add(shard)
		if outcome.Foreign != "" {
			w.warnings.Warn("Redis has keys under SESSIONIZER_LIVE_PREFIX that this group did not write, and they are "+
				"left as they are; choose a prefix that nothing else uses, or delete them",
				"key", fmt.Sprintf("%.200q", outcome.Foreign))
		}
	}
	return nil
}

package service

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

const (
	simLivePrefix = "live:"
	simShards     = 3
)

// simLive is the live keys of a cluster, each of whose shards is on a node of its own.
type simLive [simShards]simShard

type simShard struct {
	fences map[int]string
	keys   map[string]simLiveKey
}

type simLiveKey struct {
	task        int
	mark, value string
}

func (s simShard) clone() simShard {
	return simShard{fences: maps.Clone(s.fences), keys: maps.Clone(s.keys)}
}

func (w *simWorld) liveShard(books redis.Books) *simShard {
	_, tag, _ := strings.Cut(books.Index, "{")
	shard := &w.live[tag[0]-'0']
	if shard.keys == nil {
		*shard = simShard{fences: map[int]string{}, keys: map[string]simLiveKey{}}
	}
	return shard
}

func (w *simWorld) harmLiveKeys() {
	shard := w.random.IntN(simShards)
	switch w.random.IntN(3) {
	case 0:
		w.note("a node lost its live keys")
		w.live[shard] = simShard{}
	case 1:
		w.note("a node's live keys were replicated")
		w.staleLive[shard] = w.live[shard].clone()
	default:
		w.note("a node's live keys went back in time")
		w.live[shard] = w.staleLive[shard].clone()
	}
}

// simLiveBackend is a replica's way to the live keys. It keeps no registry, since the prefix never changes.
type simLiveBackend struct{ *simReplica }

func (simLiveBackend) Shards() int { return simShards }

func (simLiveBackend) ShardTag(shard int) string { return strconv.Itoa(shard) }

func (simLiveBackend) ShardOf(key string) (shard int) {
	for _, b := range []byte(key) {
		shard += int(b)
	}
	return shard % simShards
}

func (b simLiveBackend) WriteLive(ctx context.Context, writes []redis.LiveWrite) ([]redis.LiveOutcome, error) {
	b.world.checkNotAhead(writes)
	return ask(ctx, b.simReplica, "write live keys", func() (outcomes []redis.LiveOutcome, _ error) {
		for _, write := range writes {
			outcomes = append(outcomes, b.world.writeLive(write))
		}
		return outcomes, nil
	})
}

func (w *simWorld) writeLive(write redis.LiveWrite) redis.LiveOutcome {
	shard := w.liveShard(write.Books)
	fence := shard.fences[write.Task]
	if fence > write.Version {
		w.note("a live write was fenced")
		return redis.LiveOutcome{Refused: true, Fence: fence}
	}
	if fence < write.Previous {
		w.note("a live write found a loss")
		return redis.LiveOutcome{Refused: true, Fence: fence}
	}

	shard.fences[write.Task] = write.Version
	for i, key := range write.Keys {
		if write.Values[i] != "" {
			shard.keys[key] = simLiveKey{task: write.Task, mark: write.Mark, value: write.Values[i]}
		} else if shard.keys[key].task == write.Task {
			delete(shard.keys, key)
		}
	}
	return redis.LiveOutcome{}
}

func (b simLiveBackend) InspectLive(ctx context.Context, queries []redis.LiveQuery) ([]redis.LivePage, error) {
	return ask(ctx, b.simReplica, "inspect live keys", func() (pages []redis.LivePage, _ error) {
		for _, query := range queries {
			pages = append(pages, b.world.liveShard(query.Books).inspect(query))
		}
		return pages, nil
	})
}

func (s *simShard) inspect(query redis.LiveQuery) (page redis.LivePage) {
	for _, task := range slices.Sorted(maps.Keys(s.fences)) {
		fence := s.fences[task]
		page.Fences += strings.Repeat("\x00", task*len(fence)-len(page.Fences)) + fence
	}
	for _, claim := range query.Claims {
		s.fences[claim.Task] = max(s.fences[claim.Task], claim.Version)
	}
	for _, key := range slices.Sorted(maps.Keys(s.keys)) {
		page.Keys = append(page.Keys, key)
		page.Marks = append(page.Marks, s.keys[key].mark)
	}
	return page
}

func (b simLiveBackend) Count(ctx context.Context, keys []string) (int, error) {
	return ask(ctx, b.simReplica, "count live keys", func() (found int, _ error) {
		for _, key := range keys {
			if _, exists := b.world.live[b.ShardOf(key)].keys[key]; exists {
				found++
			}
		}
		return found, nil
	})
}

func (simLiveBackend) EraseLive(context.Context, []redis.LiveErasure) error { return nil }

func (simLiveBackend) EraseStrays(context.Context, []redis.LiveErasure) error { return nil }

func (simLiveBackend) Scan(context.Context, string, string, func([]string) error) error { return nil }

func (simLiveBackend) Register(context.Context, string, redis.Registration) error { return nil }

func (simLiveBackend) Unregister(context.Context, string, redis.Registration) error { return nil }

func (b simLiveBackend) Registered(ctx context.Context, _ string) ([]redis.Registration, error) {
	return nil, b.request(ctx, "read the registry", func() error { return nil })
}

// checkNotAhead fails the schedule if a value that is being sent counts more events than its key has before the
// input's committed offsets. A shuffle's rows are committed with those offsets, so this holds behind a shuffle too.
func (w *simWorld) checkNotAhead(writes []redis.LiveWrite) {
	for _, write := range writes {
		for _, value := range slices.DeleteFunc(slices.Clone(write.Values), func(v string) bool { return v == "" }) {
			var session simResult
			if err := json.Unmarshal([]byte(value), &session); err != nil || session.Events > w.committedEvents(session) {
				w.fail("a live value is ahead of the commit: %s", strings.ReplaceAll(value, "kk", ""))
			}
		}
	}
}

func (w *simWorld) committedEvents(session simResult) (events int) {
	for _, partition := range w.layout.Inputs {
		for _, r := range w.kafka.logs[partition].records[:w.kafka.furthest[partition]] {
			isWithin := !r.Timestamp.Before(session.Window.Start) && r.Timestamp.Before(session.Window.End)
			if isWithin && string(r.Key) == session.Key {
				events++
			}
		}
	}
	return events
}

// checkLiveKeysSettle follows the last session's result. Only the event that closes the others may have a live key
// then, and that must stay so once every request that was held up has arrived.
func (w *simWorld) checkLiveKeysSettle() {
	if w.env.pipe.LivePrefix == "" {
		return
	}
	var want []string
	if w.ending == byLaterEvent {
		want = []string{simLivePrefix + "closes the others"}
	}
	calm := time.Now().Add(3 * time.Second)
	w.mustReach("mended the live keys", func() bool {
		var got []string
		for _, shard := range w.live {
			got = slices.AppendSeq(got, maps.Keys(shard.keys))
		}
		return len(w.strays) == 0 && time.Now().After(calm) && slices.Equal(got, want)
	})
}

func TestTheSimulatedLiveKeysAreNeverAheadAndEndUpRight(t *testing.T) {
	scenarios := withLiveKeys(simScenarios(t))
	schedules := *simSchedules / 40
	seen := map[string]int{}
	for seed := *simFirstSeed; seed < *simFirstSeed+schedules; seed++ {
		if w := simulate(t, scenarios, seed, "", seen); w.failure != nil {
			lastSteps := strings.Join(w.trace[max(0, len(w.trace)-80):], "\n")
			t.Fatalf("with -sim-seed %d, which ends by %s: %v, after:\n%s", seed, w.ending, w.failure, lastSteps)
		}
	}
	for scene, leastSchedules := range map[string]int{"a live write was fenced": 600, "a live write found a loss": 60} {
		if seen[scene] == 0 && schedules >= leastSchedules {
			t.Errorf("in no schedule did it happen that %s", scene)
		}
	}
}

package live

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// site is a group's share of a Redis.
type site struct {
	t     *testing.T
	db    redis.DB
	group Group
}

func newSite(t *testing.T, url, group string) *site {
	pipe, _, err := pipeline.Load(testbed.Environ("REDIS_URL=" + url))
	testbed.Must(t, err)
	db := redis.Open(pipe.Redis)
	t.Cleanup(db.Close)
	owner := statestore.Owner{Cluster: "kafka", Fingerprint: "1"}
	return &site{t: t, db: db, group: Group{Backend: db, Name: group, Owner: owner, Prefix: group + ":live:"}}
}

// onBoth runs a test on the fake Redis and on a real one.
func onBoth(t *testing.T, test func(*testing.T, *site)) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) { test(t, newSite(t, b.RedisURL, b.Group)) })
}

// with returns the site of a group that differs from this one.
func (s *site) with(change func(*Group)) *site {
	changed := *s
	change(&changed.group)
	return &changed
}

func (s *site) keys(prefix string) []string {
	s.t.Helper()
	keys, err := s.db.Keys(s.t.Context(), prefix)
	testbed.Must(s.t, err)
	return keys
}

func (s *site) get(key string) string {
	s.t.Helper()
	values, err := s.db.Get(s.t.Context(), []string{key})
	testbed.Must(s.t, err)
	return string(values[0])
}

func (s *site) remove(keys ...string) { testbed.Must(s.t, s.db.Remove(s.t.Context(), keys)) }

// expect compares the live keys with a list of "key:events".
func (s *site) expect(want ...string) {
	s.t.Helper()
	var got []string
	for _, key := range s.keys(s.group.Prefix) {
		var session struct{ Events int }
		_ = json.Unmarshal([]byte(s.get(key)), &session) // a foreign value has no events
		got = append(got, fmt.Sprint(strings.TrimPrefix(key, s.group.Prefix), ":", session.Events))
	}
	slices.Sort(got)
	testbed.SameLines(s.t, got, slices.Sorted(slices.Values(want)))
}

// replica runs some tasks of a group with no shuffle, on sessions with a gap of 10 s. Each of its barriers commits.
type replica struct {
	*site
	keeper     *Keeper
	set        *task.Set
	worker     *task.Worker
	chains     map[*task.Task]*statestore.Chain
	background sync.WaitGroup
	log        testbed.Buffer
	repairs    int
	offset     int64
}

// start returns a replica with the given tasks, of so many in all.
func (s *site) start(partitions int32, numbers ...int32) *replica {
	pipe, _, err := pipeline.Load(testbed.Environ("GAP=10s", "WATERMARK_DELAY=0", "MAX_FUTURE=0"))
	testbed.Must(s.t, err)
	layout := task.Layout{Inputs: record.Topic{Name: "in", Partitions: partitions}.AllPartitions()}
	config := pipe.TaskConfig(layout, func(string) int { return math.MaxInt32 })

	r := &replica{site: s, set: task.NewSet(config), worker: task.NewWorker(config.Job)}
	r.chains = map[*task.Task]*statestore.Chain{}
	for _, number := range numbers {
		t := task.New(config, layout.Inputs[number])
		t.Begin(0, &task.Status{})
		r.set.Add(t)
		r.chains[t] = statestore.NewChain(s.group.Name, t.Partition(), number)
	}
	r.keeper = NewKeeper(Options{
		Group:           s.group,
		Tasks:           config,
		MaxBarrierBytes: 1 << 20,
		ChainOf:         func(t *task.Task) *statestore.Chain { return r.chains[t] },
		Background:      &r.background,
		Warnings:        logging.NewThrottle(slog.New(slog.NewTextHandler(&r.log, nil))),
		OnRepair:        func() { r.repairs++ },
	})
	return r
}

// discard is an engine.Sink that keeps nothing.
type discard struct{}

func (discard) Results(*format.Results)                                   {}
func (discard) Reject(record.Partition, *record.Record, record.Rejection) {}
func (discard) Warn(record.Partition, *record.Record, record.Warning)     {}

// feed gives a task an event for each key, at a second.
func (r *replica) feed(number int32, second int64, keys ...string) *replica {
	partition := record.Partition{Topic: "in", Number: number}
	var records []record.Record
	for _, key := range keys {
		at := time.Unix(1e9+second, 0).UnixMicro()
		records = append(records, record.Record{Key: []byte(key), Value: []byte("{}"), Offset: r.offset, Time: at})
		r.offset++
	}
	r.set.Push(partition, &record.Slice{Records: records}, time.Now())
	for t := r.set.Task(partition); t.HasWork(); {
		r.worker.Step(t, time.Now(), discard{})
	}
	return r
}

// freeze does a barrier up to its commit.
func (r *replica) freeze() *Batch {
	r.keeper.Poll(r.set.Tasks())
	r.background.Wait()
	batch := r.keeper.NewBatch()
	for _, t := range r.set.Tasks() {
		r.chains[t].Freeze(t.Checkpointer(), statestore.Cut{Offset: t.Freeze().Offset, BaseBytes: 64 << 10})
		batch.Freeze(t)
	}
	return batch
}

func (r *replica) commit() *replica {
	r.freeze().Write(r.t.Context())
	return r
}

// settle commits until the Keeper has nothing left to do. It leaves out the pauses between terms.
func (r *replica) settle() *replica {
	r.t.Helper()
	for range 100 {
		r.commit()
		if r.keeper.IsSettled(r.set.Tasks()) {
			return r
		}
		r.keeper.nextAudit = time.Time{}
		for _, f := range r.keeper.feeds {
			f.notBefore = time.Time{}
		}
	}
	r.t.Fatalf("the live keys do not settle:\n%s", &r.log)
	return nil
}

// audit has the next audit come at once, with no write before it.
func (r *replica) audit() *replica {
	r.keeper.nextAudit = time.Time{}
	r.keeper.Poll(r.set.Tasks())
	r.background.Wait()
	return r
}

// visitors returns some keys, and those keys as site.expect lists them after one event each.
func visitors(count int) (keys, listed []string) {
	for i := range count {
		keys = append(keys, fmt.Sprint("v", i))
		listed = append(listed, fmt.Sprint("v", i, ":1"))
	}
	return keys, listed
}

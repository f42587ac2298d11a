package task_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// loneReplica runs every task of an input of two partitions, by direct calls of a Set.
type loneReplica struct {
	set      *task.Set
	loopback *task.Loopback
	worker   *task.Worker
	now      time.Time
	fetches  []task.Fetch
	splits   []string
}

func newLoneReplica(t *testing.T, settings ...string) *loneReplica {
	g := newGroup()
	g.settings = append(append(g.settings, "SHUFFLE=never"), settings...)
	testbed.Must(t, g.configure(2))
	set := task.NewSet(g.config)
	r := &loneReplica{set: set, loopback: task.NewLoopback(set, nil), worker: task.NewWorker(g.config.Job), now: g.now}
	r.ready()
	return r
}

func inputPartition(number int32) record.Partition {
	return record.Partition{Topic: "in", Number: number}
}

func (r *loneReplica) ready() {
	ready := r.loopback.Ready(r.now)
	r.fetches = ready.Fetches
	for _, split := range ready.SplitKeys {
		r.splits = append(r.splits, fmt.Sprint(split.Key, " in ", split.First, " and ", split.Second))
	}
}

// push queues an event for each key.
func (r *loneReplica) push(number int32, keys ...string) {
	partition := inputPartition(number)
	run := &record.Slice{}
	for i, key := range keys {
		offset := r.set.Task(partition).Position() + int64(i)
		value := fmt.Appendf(nil, `{"k":%q,"t":1}`, key)
		run.Records = append(run.Records, record.Record{Value: value, Offset: offset, Time: record.NoTime})
	}
	r.set.Push(partition, run, r.now)
}

// read processes an event for each key, in one round that takes a second.
func (r *loneReplica) read(number int32, keys ...string) {
	r.push(number, keys...)
	for _, t := range r.set.BeginRound() {
		for t.HasWork() {
			r.worker.Step(t, r.now, discardingSink{})
		}
	}
	r.now = r.now.Add(time.Second)
	r.ready()
}

type discardingSink struct{}

func (discardingSink) Results(*format.Results)                                   {}
func (discardingSink) Reject(record.Partition, *record.Record, record.Rejection) {}
func (discardingSink) Warn(record.Partition, *record.Record, record.Warning)     {}

func numberedKeys(prefix string, n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprint(prefix, i))
	}
	return keys
}

func TestOneStrayEventAmongThousandsOfKeysIsFoundAndCountsForAnHour(t *testing.T) {
	r := newLoneReplica(t)
	r.read(0, numberedKeys("a", 1500)...)
	r.read(1, numberedKeys("b", 1500)...)
	testbed.SameLines(t, r.splits, nil)

	r.read(1, append(numberedKeys("b", 1500), "a77")...)
	for _, c := range []struct {
		after time.Duration
		key   string
		want  int
	}{{50 * time.Minute, "a77", 1}, {50 * time.Minute, "b1", 1}, {11 * time.Minute, "b1", 0}} {
		r.now = r.now.Add(c.after)
		r.read(1, c.key)
		if got := r.set.SplitKeys(); got != c.want {
			t.Errorf("%+v leaves %d split keys", c, got)
		}
	}
	testbed.SameLines(t, r.splits, []string{"a77 in in/0 and in/1"})
}

func TestWhichQueriesSplitAKey(t *testing.T) {
	const sessions = "QUERY=SELECT count(*) FROM e GROUP BY k, SESSION('10s')"
	for _, c := range []struct {
		settings []string
		want     string
	}{
		{[]string{"QUERY=SELECT k, count(*) FROM e GROUP BY k"}, "a"},
		{[]string{"QUERY=SELECT count(*) FROM e GROUP BY k, t, TUMBLE('1m')"}, `["a","1"]`},
		{[]string{"QUERY=SELECT row_number() OVER (PARTITION BY k ORDER BY _time) FROM e"}, "a"},
		{[]string{"QUERY=SELECT k FROM e", "DEDUP_BY=k"}, "a"},
		{[]string{"QUERY=SELECT n, count(*) FROM (SELECT count(*) AS n FROM e GROUP BY k, SESSION('1m')) GROUP BY n"}, "a"},
		{[]string{"QUERY=SELECT k FROM e"}, ""},
		{[]string{sessions, "SHUFFLE=auto"}, ""},
		{[]string{"QUERY=SELECT count(*) FROM e WHERE k <> 'a' GROUP BY k, SESSION('10s')"}, ""},
		{[]string{"QUERY=SELECT count(*) FROM e GROUP BY nullif(k, 'a'), SESSION('10s')"}, ""},
		{[]string{"QUERY=SELECT count(*) FROM e GROUP BY k, _partition, SESSION('10s')"}, ""},
	} {
		r := newLoneReplica(t, c.settings...)
		r.read(0, "a", "b")
		r.read(1, "c", "a")
		var want []string
		if c.want != "" {
			want = []string{c.want + " in in/0 and in/1"}
		}
		if fmt.Sprint(r.splits) != fmt.Sprint(want) {
			t.Errorf("%q splits %q, want %q", c.settings, r.splits, want)
		}
	}
}

func TestAmongVeryManyKeysEachHasItsTurnInTheSample(t *testing.T) {
	r := newLoneReplica(t)
	many := numberedKeys("a", 10_000)
	strays := many[len(many)-40:]
	for period := range 4 {
		for fetched := range slices.Chunk(many, 1000) {
			r.read(0, fetched...)
		}
		r.read(1, strays...)
		if period == 0 && (len(r.splits) == 0 || len(r.splits) == len(strays)) {
			t.Errorf("the first sample has %d of the %d strays", len(r.splits), len(strays))
		}
		r.now = r.now.Add(30 * time.Minute)
		r.ready()
	}

	found := map[string]bool{}
	for _, split := range r.splits {
		found[strings.Fields(split)[0]] = true
	}
	if len(found) != len(strays) {
		t.Errorf("four samples found %d of the %d strays", len(found), len(strays))
	}
}

func TestTheSampleAllocatesLittleHoweverManyAndLongTheKeys(t *testing.T) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	r := newLoneReplica(t)
	for round := range 20 {
		r.read(0, numberedKeys(fmt.Sprint(round, strings.Repeat("x", 1000)), 1000)...)
	}

	// The tasks and the worker hold the keys too.
	set := r.set
	set.Remove(inputPartition(0))
	r.worker = nil
	with := live()
	runtime.KeepAlive(set)
	if grown := with - live(); grown > 2<<20 || grown < 100<<10 {
		t.Errorf("the sample of 20 MB of keys takes %d bytes", grown)
	}
}

package service_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const waitingTasks = "tasks_waiting_for_memory"

// setGauge says that as much of the budget is in use as the test has set.
type setGauge struct {
	percent atomic.Int64
	// collections, unless it is 0, is after how many more garbage collections the use falls to percentThen.
	collections, percentThen atomic.Int64
}

func (g *setGauge) options(options service.Options, limit int64) service.Options {
	options.Memory = memory.Gauge{Limit: limit}
	budget := options.Memory.Budget()
	options.Memory.Used = func(fresh bool) int64 {
		if fresh && g.collections.Load() > 0 && g.collections.Add(-1) == 0 {
			g.percent.Store(g.percentThen.Load())
		}
		return budget * g.percent.Load() / 100
	}
	return options
}

// fillUntilATaskGoes keeps the memory full through the collection after the commit, and until the one after the drop.
func (g *setGauge) fillUntilATaskGoes() {
	g.percentThen.Store(50)
	g.collections.Store(2)
	g.percent.Store(99)
}

// users returns an event for each of so many keys.
func users(prefix string, keys int, after time.Duration) (records []*kgo.Record) {
	for i := range keys {
		records = append(records, at(fmt.Sprint(prefix, i), after))
	}
	return records
}

func storedBytes(b *testbed.Bed) (bytes int64) {
	for _, key := range b.Redis.Keys(b.T.Context(), b.Group+":*[0-9]").Val() {
		bytes += b.Redis.StrLen(b.T.Context(), key).Val()
	}
	return bytes
}

func TestATaskThatOutgrowsItsLimitWaitsWhileTheOthersGoOn(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, keptForever)
	settings := []string{"SHUFFLE=never", "IDLE_TIMEOUT=0", "WATERMARK_DELAY=1s"}
	var gauge setGauge
	r := start(b, gauge.options(forever, 1<<20), settings...).awaitReady()

	gauge.percent.Store(75)
	r.awaitLog("memory is running short")
	r.awaitMetric("memory_short", 1)
	produceTo(b, b.Input, 0, append(users("user", 5000, 0), at(strings.Repeat("bot", 20), 0))...)
	r.awaitMetric(applied, 5001)

	gauge.fillUntilATaskGoes()
	r.awaitMetric(waitingTasks, 1)
	r.awaitLog("a task waits for memory")
	testbed.Mentions(t, r.log.String(), b.Input+"/0", `The largest keys are \"botbot`, "SESSIONIZER_MEMORY_LIMIT")
	produceTo(b, b.Input, 0, at("user0", time.Second), at("last", time.Hour))
	produceTo(b, b.Input, 1, at("healthy", 0), at("later", time.Hour))
	r.awaitMetric("results_total", 1)
	r.awaitMetric(fmt.Sprintf(`lag_records{partition="0",topic=%q}`, b.Input), 2)
	_, page := r.get("/status")
	testbed.Mentions(t, page, `"reason":"no_memory"`, "/0 is not being read, since its state does not fit in memory")
	if status, _ := r.get("/readyz"); status != http.StatusOK || r.metric("tasks") != 1 {
		t.Errorf("/readyz answers %d, with %v tasks", status, r.metric("tasks"))
	}

	gauge.percent.Store(0)
	r.awaitMetric("results_total", 5002)
	r.awaitMetric(waitingTasks, 0)
	testbed.Mentions(t, strings.Join(sessions(b), " "), "healthy:1", "user0:2")
}

func TestATaskThatCannotBeRestoredWaitsAndEndsOnlyARunUntilTheEnd(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	b.Produce(at("a", 0))
	start(b, untilEnd).finish()

	var gauge setGauge
	gauge.percent.Store(101)
	b.Produce(at("a", time.Second))
	r := start(b, gauge.options(flush, 64<<20))
	r.awaitMetric(waitingTasks, 1)
	r.refuses("cannot reach the end of "+b.Input+"/0", "restoring it takes about", "SESSIONIZER_MEMORY_LIMIT")

	r = start(b, gauge.options(flush, 64<<20))
	r.awaitMetric(waitingTasks, 1)
	gauge.percent.Store(10)
	r.finish()
	testbed.SameLines(t, sessions(b), []string{"a:2"})
}

func TestTheOtherReceiversGoOnWhileOneWaitsForMemory(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	var gauge setGauge
	settings := []string{"SHUFFLE=always", "SHUFFLE_PARTITIONS=2", "IDLE_TIMEOUT=0", "WATERMARK_DELAY=1s"}
	r := start(b, gauge.options(forever, 1<<20), settings...).awaitReady()
	b.Produce(users("user", 4000, 0)...)
	r.awaitMetric("open_windows", 4000)

	gauge.fillUntilATaskGoes()
	r.awaitMetric(waitingTasks, 1)
	running := int(r.metric("open_windows"))
	b.Produce(at("last", time.Hour))
	r.awaitMetric("results_total", running)
	if running == 0 || running == 4000 {
		t.Errorf("%d sessions went on", running)
	}

	gauge.percent.Store(0)
	r.awaitMetric("results_total", 4000)
}

// passPeaks gives two partitions a peak in turn, of which some sessions stay. It returns a check that memory and Redis
// have followed, and that all the sessions still come out.
func passPeaks(t *testing.T, options service.Options, kept int) (r *replica, check func()) {
	const keys = 15_000
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, keptForever)
	settings := []string{"SHUFFLE=never", "IDLE_TIMEOUT=0", "WATERMARK_DELAY=1s"}
	r = start(b, options, settings...)
	var peakStored int64
	for partition := range 2 {
		produceTo(b, b.Input, int32(partition), users(fmt.Sprint(partition, "-"), keys, 0)...)
		r.awaitMetric(applied, (partition+1)*keys+partition*kept)
		peakStored = max(peakStored, storedBytes(b))
		produceTo(b, b.Input, int32(partition), users(fmt.Sprint("kept", partition, "-"), kept, 5*time.Hour)...)
		r.awaitMetric("results_total", (partition+1)*keys)
	}
	r.awaitMetric("open_windows", 2*kept)
	peakBytes := r.metric("state_bytes")

	return r, func() {
		testbed.Eventually(t, "memory and Redis follow what is held", func() bool {
			isWhole := r.metric("open_windows") == float64(2*kept)
			return isWhole && r.metric("state_bytes") < peakBytes/2 && storedBytes(b) < peakStored/3
		})
		r.stop()
		start(b, flush, settings...).finish()
		if results := sessions(b); len(results) != 2*(keys+kept) {
			t.Errorf("there are %d results", len(results))
		}
	}
}

func TestTasksThatGetNoEventsGiveBackTheirPeaks(t *testing.T) {
	t.Parallel()
	var gauge setGauge
	r, check := passPeaks(t, gauge.options(forever, 512<<20), 1)
	gauge.percent.Store(75)
	r.awaitMetric("compactions_total", 2)
	check()
}

func TestATaskThatHasNoRoomToBeCompactedIsRestored(t *testing.T) {
	t.Parallel()
	var gauge setGauge
	r, check := passPeaks(t, gauge.options(forever, 1<<20), 2000)
	gauge.percent.Store(84)
	r.awaitLog("restoring a task, to give back the memory of a peak")
	r.awaitMetric("compactions_total", 2) // or else the second task would wait for all its patience
	gauge.percent.Store(0)
	check()
}

func TestSessionsThatHaveJustClosedKeepOnlyTheirKeysAndBounds(t *testing.T) {
	t.Parallel()
	const keys, keyBytes, boundsBytes = 8000, 400, 30
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	var gauge setGauge
	r := start(b, gauge.options(forever, 512<<20), "IDLE_TIMEOUT=0", "WATERMARK_DELAY=1s")
	b.Produce(users(strings.Repeat("k", keyBytes), keys, 0)...)
	r.awaitMetric(applied, keys)
	b.Produce(at("clock", 31*time.Minute)) // idleness takes time no further
	r.awaitMetric("results_total", keys)

	gauge.percent.Store(75)
	r.awaitMetric("compactions_total", 1)
	testbed.Eventually(t, "Redis has each key once", func() bool { return storedBytes(b) < keys*(keyBytes+boundsBytes) })
}

func TestATaskPurgesBeforeItWaits(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	var gauge setGauge
	r := start(b, gauge.options(forever, 1<<20), forgetWhen, "IDLE_TIMEOUT=0")
	b.Produce(append(users("user", 5000, 0), at("leaver", 0), forget("other", 0))...)
	r.awaitMetric(erased, 1)
	b.Produce(forget("leaver", 0)) // its purge waits for the pause after the first
	r.awaitMetric(erased, 2)

	gauge.percent.Store(99)
	r.awaitMetric(waitingTasks, 1)
	expectLeaverGone(b)
}

func TestATaskThatCannotBeRestoredStillOwesItsPurge(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	var isMended atomic.Bool
	b.FakeKafka.ControlKey(kmsg.TxnOffsetCommit.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.FakeKafka.KeepControl()
		return refuse(request, kerr.UnknownMemberID), nil, !isMended.Load() && completesPurge(request)
	})
	b.Produce(at("leaver", 0), forget("leaver", 0))
	r := start(b, forever, forgetWhen)
	r.awaitLog("a commit failed")
	r.terminate()
	testbed.Closed(t, "the replica exits", r.exited)
	isMended.Store(true)

	var gauge setGauge
	gauge.percent.Store(101)
	r = start(b, gauge.options(forever, 64<<20), forgetWhen)
	r.awaitMetric(waitingTasks, 1)
	r.awaitMetric("purges_owed", 1)
	r.awaitLog("keep erased keys")

	gauge.percent.Store(0)
	r.awaitMetric("purges_owed", 0)
	expectLeaverGone(b)
}

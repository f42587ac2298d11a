//go:build unix

package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

// child is the product in a process of its own.
type child struct {
	t   *testing.T
	cmd *exec.Cmd
	log testbed.Buffer
}

// spawn starts a command, which is killed at the end of the test unless it has ended.
func spawn(t *testing.T, environ []string, args ...string) *child {
	t.Helper()
	c := &child{t: t, cmd: exec.CommandContext(t.Context(), os.Args[0], args...)}
	c.cmd.Env = append(environ, asProduct)
	c.cmd.Stdout = &c.log
	c.cmd.Stderr = &c.log
	testbed.Must(t, c.cmd.Start())
	t.Cleanup(func() {
		_ = c.cmd.Wait() // the context has killed it, unless it had ended
		if strings.Contains(c.log.String(), "DATA RACE") {
			t.Error("the race detector fired")
		}
		if t.Failed() {
			t.Logf("a process logged:\n%s", &c.log)
		}
	})
	return c
}

func (c *child) signal(s syscall.Signal) { testbed.Must(c.t, c.cmd.Process.Signal(s)) }

// kill fails the test if the process had already exited.
func (c *child) kill() {
	c.signal(syscall.SIGKILL)
	_ = c.cmd.Wait()
	if c.cmd.ProcessState.Exited() {
		c.t.Fatal("the process had exited by itself")
	}
}

// succeeds waits for the process to exit with status 0.
func (c *child) succeeds() {
	c.t.Helper()
	timer := time.AfterFunc(testbed.Patience, func() { _ = c.cmd.Process.Kill() })
	defer timer.Stop()
	testbed.Must(c.t, c.cmd.Wait())
}

func (c *child) terminate() {
	c.t.Helper()
	c.signal(syscall.SIGTERM)
	c.succeeds()
}

func (c *child) awaitLog(words string, times int) *child {
	c.t.Helper()
	testbed.Eventually(c.t, "a process says "+words, func() bool {
		return strings.Count(c.log.String(), words) >= times
	})
	return c
}

func (c *child) awaitTask() *child { return c.awaitLog("task is ready", 1) }

// trial feeds events to replicas, and compares what they commit with replay.
type trial struct {
	*testbed.Bed
	job     []string // the settings that the replicas and replay share
	records []*kgo.Record
	fed     int      // how many of the records have been produced
	bad     []string // the bad records that have been produced among them
	produce func(...*kgo.Record)

	replayFlags []string
}

func newTrial(b *testbed.Bed, records []*kgo.Record, job ...string) *trial {
	b.CreateTopic(b.Input, 6, nil)
	return &trial{
		Bed:     b,
		records: records,
		job:     append(job, "SHUFFLE=never", "IDLE_TIMEOUT=0"),
		produce: b.Produce,
	}
}

// roundRobin spreads the records over the partitions whatever their keys, so that they need the shuffle.
func (r *trial) roundRobin() *trial {
	for i, record := range r.records {
		record.Partition = int32(i % 6)
	}
	r.job = append(r.job, "SHUFFLE=auto")
	r.produce = r.Place
	return r
}

func (r *trial) replica(instanceID string) *child {
	return spawn(r.T, r.Environ(append(slices.Clip(r.job), "INSTANCE_ID="+instanceID)...), "run")
}

// feed produces a share of the records in many small steps, so that barriers
// follow one another closely.
func (r *trial) feed(share float64) {
	end := min(r.fed+int(share*float64(len(r.records))), len(r.records))
	for part := range slices.Chunk(r.records[r.fed:end], 100) {
		r.bad = append(r.bad, fmt.Sprintf("bad record %06d", len(r.bad)))
		r.produce(append(slices.Clip(part), kgo.StringRecord(r.bad[len(r.bad)-1]))...)
	}
	r.fed = end
}

func (r *trial) awaitCommitted() {
	r.T.Helper()
	testbed.Eventually(r.T, "all is committed", func() bool {
		return r.CommittedRecords() == int64(r.fed+len(r.bad))
	})
}

// conclude feeds the remaining records, stops the replicas, flushes the group and compares its results with replay.
func (r *trial) conclude(replicas ...*child) {
	r.T.Helper()
	r.feed(1)
	r.awaitCommitted()
	for _, c := range replicas {
		c.terminate()
	}
	spawn(r.T, r.Environ(r.job...), "run", "--until-end", "--flush").succeeds()

	var input strings.Builder
	for _, record := range r.records {
		fmt.Fprintf(&input, "%s\n", record.Value)
	}
	replayed := invoke(r.job, input.String(), append([]string{"replay"}, r.replayFlags...)...)
	want := testbed.SortedLines(replayed.stdout)
	if len(want) < len(r.records)/20 {
		r.T.Fatalf("replay gave only %d sessions: %s", len(want), replayed.stderr)
	}
	testbed.SameLines(r.T, r.Values(r.Output), want)
	testbed.SameLines(r.T, r.Values(r.DeadLetters()), r.bad)
	r.T.Logf("%d events gave %d sessions and %d dead letters, each once", len(r.records), len(want), len(r.bad))
}

// kill runs a number of replicas, and kills one after another, each in the middle of a stream of barriers.
func (r *trial) kill(replicas, kills int) {
	random := rand.New(rand.NewPCG(1, 2))
	var running []*child
	for i := range replicas {
		running = append(running, r.replica(fmt.Sprint(i)).awaitTask())
	}

	for round := range kills {
		r.feed(0.01)
		r.awaitCommitted()
		r.feed((0.2 + 0.5*random.Float64()) / float64(kills))
		victim := round % replicas
		running[victim].kill()
		r.feed(0.02)
		running[victim] = r.replica(fmt.Sprint(victim)).awaitTask()
	}
	r.conclude(running...)
}

func generated(events int) []*kgo.Record {
	return clickstream.Records(clickstream.Options{
		Seed:           5,
		Visitors:       500,
		EventsPerVisit: 8,
		Start:          time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC),
		Step:           50 * time.Millisecond,
		Disorder:       4 * time.Second,
	}, events)
}

func generatedTrial(b *testbed.Bed, events int) *trial {
	return newTrial(b, generated(events), "TIME=ts", `QUERY=
		SELECT user_id, count(*), sum(cents), first(page), last(page), count(DISTINCT page),
			array_agg(type), stddev(cents), approx_distinct(event_id), approx_quantile(cents, 0.9)
		FROM clicks GROUP BY user_id, SESSION('1m')`)
}

func TestExactlyOnceAcrossKillsOnGeneratedEvents(t *testing.T) {
	t.Parallel()
	generatedTrial(testbed.Real(t), 40_000).kill(2, 8)
}

// sharedRecords reads a file of the shared data, with a field as each record's key.
func sharedRecords(t *testing.T, name, keyField string) (records []*kgo.Record) {
	packed, err := os.ReadFile("../../../shared/data/" + name)
	if os.IsNotExist(err) {
		t.Skip("needs the shared data")
	}
	testbed.Must(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	testbed.Must(t, err)
	lines, err := io.ReadAll(unpacked)
	testbed.Must(t, err)

	for line := range bytes.Lines(lines) {
		var fields map[string]json.RawMessage
		testbed.Must(t, json.Unmarshal(line, &fields))
		records = append(records, kgo.KeySliceRecord(fields[keyField], bytes.TrimSpace(line)))
	}
	return records
}

func TestExactlyOnceAcrossKillsOnWikipediaEdits(t *testing.T) {
	t.Parallel()
	b := testbed.Real(t)
	records := sharedRecords(t, "wikipedia_edits.jsonl.gz", "user")
	newTrial(b, records, "TIME=time", `QUERY=
		SELECT user, count(*), sum(delta), count(DISTINCT page), first(page), last(channel),
			count(*) FILTER (WHERE isMinor)
		FROM edits GROUP BY user, SESSION('30m')`).kill(2, 8)
}

// The aggregates here depend neither on the order of ties nor on the order of arrival.
func TestExactlyOnceThroughTheShuffle(t *testing.T) {
	t.Parallel()
	for replicas, window := range map[int]string{
		1: "SESSION('1m')",
		2: "SESSION('1m', max_events => 10, end_when => type = 'purchase')",
		3: "SESSION('1m', max_duration => '2m')",
	} {
		t.Run(fmt.Sprint("replicas ", replicas), func(t *testing.T) {
			t.Parallel()
			query := `QUERY=SELECT user_id, count(*), sum(cents), max(page), count(DISTINCT page), close_reason()
				FROM clicks GROUP BY user_id, ` + window
			r := newTrial(testbed.Real(t), generated(20_000), "TIME=ts", "DEDUP_BY=event_id", query)
			r.roundRobin().kill(replicas, 4)
		})
	}
}

func TestExactlyOnceThroughTheShuffleOnNASARequests(t *testing.T) {
	t.Parallel()
	const query = `QUERY=SELECT host, count(*), sum(bytes), count(DISTINCT url), min(url), max(response)
		FROM requests GROUP BY host, SESSION('30m')`
	for replicas := 1; replicas <= 3; replicas++ {
		t.Run(fmt.Sprint("replicas ", replicas), func(t *testing.T) {
			t.Parallel()
			r := newTrial(testbed.Real(t), sharedRecords(t, "nasa_http.jsonl.gz", "host"), "TIME=time", query)
			r.roundRobin().kill(replicas, 4)
		})
	}
}

// The first query makes sessions, counts them by country and page in hopping windows, and keeps the top three. Its
// first stage reads the partitions as they are, or through a shuffle of its own.
func TestExactlyOnceThroughTwoExchanges(t *testing.T) {
	t.Parallel()
	const topPages = `QUERY=
		WITH visits AS (
			SELECT user_id, max(country) AS country, max(page) AS page, sum(cents) AS cents
			FROM clicks GROUP BY user_id, SESSION('20s'))
		SELECT country, page, count(*) AS visits, sum(cents) AS cents
		FROM visits GROUP BY country, page, HOP('2s', '10s')
		QUALIFY row_number() OVER (PARTITION BY window ORDER BY visits DESC, country, page) <= 3`
	const dwellTimes = `QUERY=
		SELECT *, sum(dwell) OVER (PARTITION BY page, TUMBLE('1m')) AS total FROM (
			SELECT event_id, page, session_id(), round(1000 * (lead(_time) OVER s - _time)) AS dwell FROM clicks
			WINDOW s AS (PARTITION BY user_id, SESSION('20s') ORDER BY _time, event_id))`

	t.Run("direct", func(t *testing.T) {
		t.Parallel()
		newTrial(testbed.Real(t), generated(15_000), "TIME=ts", topPages).kill(2, 4)
	})
	t.Run("shuffled", func(t *testing.T) {
		t.Parallel()
		newTrial(testbed.Real(t), generated(15_000), "TIME=ts", topPages).roundRobin().kill(3, 4)
	})
	t.Run("window functions", func(t *testing.T) {
		t.Parallel()
		newTrial(testbed.Real(t), generated(10_000), "TIME=ts", dwellTimes).roundRobin().kill(2, 4)
	})
}

// The other replica's sources get far ahead, and then idle, while the dead replica's sources have a backlog.
func TestADeadReplicasBacklogIsNeverLate(t *testing.T) {
	t.Parallel()
	r := generatedTrial(testbed.Real(t), 10_000).roundRobin()
	r.job = []string{"TIME=ts", "KEY=user_id", "GAP=1m", "IDLE_TIMEOUT=3s"}
	survivor := r.replica("").awaitTask()
	victim := r.replica("").awaitLog("task is ready", 6)
	victim.kill()
	r.conclude(survivor)
}

// A replica with no instance id is stopped until the other has taken over. It
// then wakes with state, and perhaps a transaction, that are out of date.
func TestAReplicaThatWakesAfterItsPartitionsMovedRepeatsNothing(t *testing.T) {
	t.Parallel()
	t.Run("direct", func(t *testing.T) {
		t.Parallel()
		generatedTrial(testbed.Real(t), 10_000).pauseOneReplica(3)
	})
	t.Run("shuffled", func(t *testing.T) {
		t.Parallel()
		newTrial(testbed.Real(t), generated(10_000), "TIME=ts", "KEY=user_id", "GAP=1m").roundRobin().pauseOneReplica(6)
	})
}

// pauseOneReplica stops one of two replicas, once it has a number of tasks, until the other has taken over.
func (r *trial) pauseOneReplica(tasks int) {
	survivor := r.replica("").awaitTask()
	paused := r.replica("").awaitLog("task is ready", tasks)
	r.feed(0.3)
	paused.signal(syscall.SIGSTOP)
	r.feed(0.3)
	r.awaitCommitted()
	paused.signal(syscall.SIGCONT)
	r.feed(0.2)
	paused.awaitLog("task is ready", 2*tasks)
	r.conclude(survivor, paused)
}

func TestDemoServesUntilASignal(t *testing.T) {
	t.Parallel()
	spawn(t, nil, "demo", "--serve").awaitLog("\nuser:", 3).terminate()
}

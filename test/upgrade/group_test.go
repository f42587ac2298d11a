//go:build unix

package upgrade

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// parts is the number of pieces in which a group's input is produced.
const parts = 6

// group is a consumer group that runs one workload on one path.
type group struct {
	*testbed.Bed
	workload workload
	shuffled bool
	auto     bool // SHUFFLE is left to its default

	unfed []*kgo.Record // the records that are yet to be produced
	fed   int64         // the number of records produced
}

func newGroup(t *testing.T, w workload, shuffled bool) *group {
	newBed := testbed.Real
	if os.Getenv("TEST_KAFKA") == "" || os.Getenv("TEST_REDIS") == "" {
		newBed = func(t *testing.T) *testbed.Bed { return testbed.Embedded(t) }
	}
	g := &group{
		Bed:      newBed(t),
		workload: w,
		shuffled: shuffled,
		unfed:    input(w, shuffled),
	}
	g.CreateTopic(g.Input, partitions, nil)
	return g
}

// feed produces the next part of the input.
func (g *group) feed() { g.produce(events / parts) }

// feedRest produces what is left of the input.
func (g *group) feedRest() { g.produce(len(g.unfed)) }

func (g *group) produce(n int) {
	g.Place(g.unfed[:n]...)
	g.unfed = g.unfed[n:]
	g.fed += int64(n)
}

func (g *group) awaitCommitted() {
	g.T.Helper()
	testbed.Eventually(g.T, "the input is committed", func() bool { return g.CommittedRecords() == g.fed })
}

func (g *group) command(ctx context.Context, binary string, args ...string) *exec.Cmd {
	// Idleness goes by the clock, and would make two runs differ. The release's delay does not adapt.
	settings := []string{"TIME=ts", "IDLE_TIMEOUT=0", "WATERMARK_DELAY=5s", "QUERY=" + g.workload.query, "SHUFFLE=never"}
	if g.shuffled {
		settings = append(settings, "SHUFFLE=always")
	}
	if g.auto {
		settings = append(settings, "SHUFFLE=auto")
	}
	command := exec.CommandContext(ctx, binary, args...)
	command.Env = g.Environ(append(settings, g.workload.settings...)...)
	return command
}

// run runs a command to its end and returns its standard output.
func (g *group) run(binary string, args ...string) []byte {
	g.T.Helper()
	ctx, cancel := context.WithTimeout(g.T.Context(), testbed.Patience)
	defer cancel()

	var log bytes.Buffer
	command := g.command(ctx, binary, args...)
	command.Stderr = &log
	stdout, err := command.Output()
	if err != nil {
		g.T.Fatalf("%s: %v\n%s", command, err, &log)
	}
	return stdout
}

// start starts a replica. The function that it returns stops the replica, which must exit with status 0.
func (g *group) start(binary string, flags ...string) (stop func()) {
	g.T.Helper()
	var log testbed.Buffer
	command := g.command(g.T.Context(), binary, append([]string{"run"}, flags...)...)
	command.Stderr = &log
	testbed.Must(g.T, command.Start())
	g.T.Cleanup(func() {
		_ = command.Wait() // The context has killed the replica, unless it had stopped.
		if g.T.Failed() {
			g.T.Logf("%s logged:\n%s", command, &log)
		}
	})

	return func() {
		g.T.Helper()
		testbed.Must(g.T, command.Process.Signal(syscall.SIGTERM))
		timeout := time.AfterFunc(testbed.Patience, func() { _ = command.Process.Kill() })
		defer timeout.Stop()
		testbed.Must(g.T, command.Wait())
	}
}

// taskState is a line that "state --json" prints.
type taskState struct {
	Topic       string `json:"topic"`
	Held        int    `json:"held"`
	StoredBytes int64  `json:"stored_bytes"`
	Member      string `json:"member"`
}

func (g *group) tasks(binary string) (tasks []taskState) {
	g.T.Helper()
	for line := range bytes.Lines(g.run(binary, "state", "--json")) {
		var task taskState
		testbed.Must(g.T, json.Unmarshal(line, &task))
		tasks = append(tasks, task)
	}
	return tasks
}

// awaitOwners waits until every task has an owner, and the tasks are spread over n replicas.
func (g *group) awaitOwners(binary string, n int) {
	g.T.Helper()
	testbed.Eventually(g.T, fmt.Sprintf("%d replicas own the tasks", n), func() bool {
		owners := map[string]bool{}
		for _, task := range g.tasks(binary) {
			owners[task.Member] = true
		}
		return len(owners) == n && !owners[""]
	})
}

// shuffles returns the group's shuffle topics, from the first tier to the last.
func (g *group) shuffles() []string {
	g.T.Helper()
	topics, err := g.Admin.ListTopics(g.T.Context())
	testbed.Must(g.T, err)
	return slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, g.Shuffle()) })
}

// block keeps the group from reading what is written to a topic from now on. It opens a transaction in
// each partition, which read_committed consumers cannot pass. The function that it returns aborts the
// transaction, so its records are never seen.
func (g *group) block(topic string) (unblock func()) {
	g.T.Helper()
	client, err := kgo.NewClient(
		kgo.SeedBrokers(g.Kafka),
		kgo.TransactionalID(topic+"-blocker"),
		kgo.TransactionTimeout(5*time.Minute),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
	)
	testbed.Must(g.T, err)
	g.T.Cleanup(client.Close)

	testbed.Must(g.T, client.BeginTransaction())
	for partition := range int32(partitions) {
		record := &kgo.Record{Topic: topic, Partition: partition}
		testbed.Must(g.T, client.ProduceSync(g.T.Context(), record).FirstErr())
	}
	return func() { testbed.Must(g.T, client.EndTransaction(g.T.Context(), kgo.TryAbort)) }
}

// endOffsets returns the sum of a topic's end offsets, open transactions included.
func (g *group) endOffsets(topic string) (sum int64) {
	g.T.Helper()
	ends, err := g.Admin.ListEndOffsets(g.T.Context(), topic)
	testbed.Must(g.T, err)
	for _, end := range ends[topic] {
		sum += end.Offset
	}
	return sum
}

// unread returns the number of a topic's committed records that the group has yet to read.
func (g *group) unread(topic string) (n int) {
	g.T.Helper()
	next, err := g.Admin.FetchOffsets(g.T.Context(), g.Group)
	testbed.Must(g.T, err)
	for _, record := range g.Read(topic) {
		if record.Offset >= next[topic][record.Partition].At {
			n++
		}
	}
	return n
}

// results returns the committed results in a form that is the same for every correct run: the sorted
// records, or the sorted rows of the table that they upsert where the panes depend on timing.
func (g *group) results() []string {
	g.T.Helper()
	records := g.Read(g.Output)
	if g.workload.running || (g.shuffled && g.workload.stragglers) {
		return upserted(g.T, records)
	}
	var results []string
	for _, record := range records {
		results = append(results, fmt.Sprintf("%s %s", record.Key, record.Value))
	}
	slices.Sort(results)
	return results
}

// upserted returns the sorted rows that are left after upserting results by _id, without their _pane.
func upserted(t *testing.T, records []*kgo.Record) []string {
	t.Helper()
	table := map[string]string{}
	for _, record := range records {
		var result struct {
			ID   string                      `json:"_id"`
			Pane struct{ Replaces []string } `json:"_pane"`
		}
		testbed.Must(t, json.Unmarshal(record.Value, &result))
		for _, id := range result.Pane.Replaces {
			delete(table, id)
		}
		table[result.ID], _, _ = strings.Cut(string(record.Value), `,"_pane":`)
	}
	return slices.Sorted(maps.Values(table))
}

package rescale_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/rescale"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
	"github.com/sessionizer/sessionizer/internal/tools/replay"
)

const (
	sessions = "QUERY=SELECT user_id, count(*), sum(cents), count(DISTINCT page) FROM e GROUP BY user_id, SESSION('1m')"
	tiers    = `QUERY=SELECT n, count(*), sum(cents) FROM
		(SELECT count(*) AS n, sum(cents) AS cents FROM e GROUP BY user_id, SESSION('1m')) GROUP BY n, TUMBLE('3m')`

	events = 600
)

// group is a consumer group whose input is produced in parts.
type group struct {
	*testbed.Bed
	settings []string
	memory   memory.Gauge // of its rescales

	records []*kgo.Record
	fed     int
}

func newGroup(b *testbed.Bed, settings ...string) *group { return newGroupOn(b, 2, settings...) }

func newGroupOn(b *testbed.Bed, partitions int32, settings ...string) *group {
	b.CreateTopic(b.Input, partitions, map[string]*string{"retention.ms": new("-1")})
	usual := []string{sessions, "TIME=ts", "IDLE_TIMEOUT=0", "WATERMARK_DELAY=5s"}
	g := &group{Bed: b, settings: append(usual, settings...)}
	g.records = clickstream.Records(clickstream.Options{
		Seed:           3,
		Visitors:       30,
		EventsPerVisit: 5,
		Start:          time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC),
		Step:           time.Second,
	}, events)
	return g
}

// set adds settings, which override the earlier ones.
func (g *group) set(settings ...string) *group {
	g.settings = append(g.settings, settings...)
	return g
}

func (g *group) pipeline() *pipeline.Pipeline {
	g.T.Helper()
	pipe, _, err := pipeline.Load(g.Environ(g.settings...))
	testbed.Must(g.T, err)
	return pipe
}

// feed produces the next events, by their keys.
func (g *group) feed(count int) *group {
	g.Produce(g.records[g.fed:][:count]...)
	g.fed += count
	return g
}

// serve runs a replica until ctx ends, or as the options say.
func (g *group) serve(ctx context.Context, options service.Options) error {
	pipe := g.pipeline()
	server, err := telemetry.Listen(pipe)
	if err != nil {
		return err
	}
	defer server.Close()
	ctx, cancel := context.WithTimeout(ctx, testbed.Patience)
	defer cancel()
	options.Logger = g.logger()
	options.Telemetry = server
	return errors.Join(service.Run(ctx, pipe, options), context.Cause(ctx))
}

func (g *group) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(g.T.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func (g *group) tryToRun() error { return g.serve(g.T.Context(), service.Options{UntilEnd: true}) }

// run has a replica read all that has been fed.
func (g *group) run() *group {
	g.T.Helper()
	testbed.Must(g.T, g.tryToRun())
	return g
}

// flush is run that also closes every window.
func (g *group) flush() {
	g.T.Helper()
	testbed.Must(g.T, g.serve(g.T.Context(), service.Options{UntilEnd: true, Flush: true}))
}

// start starts a replica, and returns once it has committed all that has been fed.
func (g *group) start() (stop func()) {
	g.T.Helper()
	ctx, cancel := context.WithCancel(g.T.Context())
	exited := make(chan error, 1)
	go func() { exited <- g.serve(ctx, service.Options{}) }()
	testbed.Eventually(g.T, "the input is committed", func() bool { return g.CommittedRecords() == int64(g.fed) })
	return func() {
		cancel()
		if err := <-exited; err.Error() != context.Canceled.Error() {
			g.T.Errorf("the replica ended with %v", err)
		}
	}
}

// leaveUnread has a replica send the next events to a shuffle, while an open transaction keeps it from reading them.
func (g *group) leaveUnread(count int, shuffle string) *group {
	g.T.Helper()
	ctx := g.T.Context()
	blocker, err := kgo.NewClient(kgo.SeedBrokers(g.Kafka), kgo.TransactionalID(g.Group+"-blocker"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	testbed.Must(g.T, err)
	defer blocker.Close()
	testbed.Must(g.T, blocker.BeginTransaction())
	for partition := range g.partitionsOf(shuffle) {
		testbed.Must(g.T, blocker.ProduceSync(ctx, &kgo.Record{Topic: shuffle, Partition: partition}).FirstErr())
	}

	g.feed(count).start()()
	testbed.Must(g.T, blocker.EndTransaction(ctx, kgo.TryAbort))
	if len(g.Read(shuffle)) == 0 {
		g.T.Fatalf("%s has no unread record", shuffle)
	}
	return g
}

func (g *group) options(partitions int32, progress io.Writer) rescale.Options {
	return rescale.Options{Partitions: partitions, Progress: progress, Logger: g.logger(), Memory: g.memory}
}

func (g *group) tryToRescale(partitions int32) (said string, err error) {
	var progress testbed.Buffer
	err = rescale.Run(g.T.Context(), g.pipeline(), g.options(partitions, &progress).Impatient())
	return progress.String(), err
}

// rescale rescales the group, checks what that leaves in Kafka and Redis, and returns what it has said.
func (g *group) rescale(partitions int32) (said string) {
	g.T.Helper()
	said, err := g.tryToRescale(partitions)
	testbed.Must(g.T, err)

	claims := g.claims()
	receivers := map[string]int32{}
	for partition := range claims {
		if partition.Topic != g.Input {
			receivers[partition.Topic]++
		}
	}
	for topic, count := range receivers {
		if has := g.partitionsOf(topic); count != partitions || has != partitions {
			g.T.Fatalf("%s has %d partitions and %d tasks, want %d", topic, has, count, partitions)
		}
	}
	if len(receivers) == 0 {
		g.T.Fatal("the group has no shuffle")
	}
	g.checkOnlyChains(claims, g.Redis.Keys(g.T.Context(), statestore.KeyPrefix(g.Group)+"*").Val())
	var journaled []string
	for _, r := range g.Read(g.Journal()) {
		if holdsState(r) {
			journaled = append(journaled, string(r.Key))
		}
	}
	if !strings.Contains(said, "Undoing") || strings.Contains(said, "Moving") {
		g.checkOnlyChains(claims, journaled)
	}
	return said
}

// holdsState reports whether a journal record has more than a chunk's version and checksum.
func holdsState(r *kgo.Record) bool { return len(r.Value) > 5 }

// checkOnlyChains fails the test for each key that is not of a task's present lineage.
func (g *group) checkOnlyChains(claims resume.Claims, keys []string) {
	g.T.Helper()
	for _, key := range keys {
		partition, _ := statestore.TaskOf(key)
		if !claims.Has(partition) || !strings.Contains(key, fmt.Sprintf("}:%08x:", claims[partition].Lineage)) {
			g.T.Errorf("the key %s is left over", key)
		}
	}
}

// errKilled ends a rescale with no time to clean up, except that it leaves the group.
var errKilled = errors.New("killed")

// killRescale kills a rescale after the first step for which isLast is true. It reports false if there is none.
func (g *group) killRescale(partitions int32, isLast func(step string) bool) (wasKilled bool) {
	g.T.Helper()
	defer func() {
		if cause := recover(); cause != nil && cause != any(errKilled) {
			panic(cause)
		}
	}()
	options := g.options(partitions, io.Discard).WithHook(func(step string) {
		if isLast(step) {
			wasKilled = true
			panic(errKilled)
		}
	})
	testbed.Must(g.T, rescale.Run(g.T.Context(), g.pipeline(), options))
	return false
}

func after(wanted string) func(string) bool {
	return func(step string) bool { return step == wanted }
}

func (g *group) claims() resume.Claims {
	g.T.Helper()
	servers, err := admin.Connect(g.pipeline(), g.logger())
	testbed.Must(g.T, err)
	defer servers.Close()
	claims, _, err := resume.ReadClaims(g.T.Context(), servers.Kafka, servers.Pipeline)
	testbed.Must(g.T, err)
	return claims
}

// chains names each task's chain, in order.
func (g *group) chains() (names []string) {
	claims := g.claims()
	for _, partition := range slices.SortedFunc(maps.Keys(claims), record.Partition.Compare) {
		pointer := claims[partition]
		names = append(names, fmt.Sprint(partition, pointer.Lineage, pointer.Last, pointer.JournalLast, pointer.Seal))
	}
	return names
}

// partitionsOf returns 0 for a topic that does not exist.
func (g *group) partitionsOf(name string) int32 {
	g.T.Helper()
	servers, err := admin.Connect(g.pipeline(), g.logger())
	testbed.Must(g.T, err)
	defer servers.Close()
	topic, _ := servers.Kafka.Describe(g.T.Context(), name)
	return topic.Partitions
}

func (g *group) loseRedis() {
	g.T.Helper()
	ctx := g.T.Context()
	testbed.Must(g.T, g.Redis.Del(ctx, g.Redis.Keys(ctx, g.Group+":*").Val()...).Err())
}

// conclude reads the rest of the input and flushes. The results must be those of a replay of the whole input.
func (g *group) conclude() {
	g.T.Helper()
	g.feed(len(g.records) - g.fed).flush()

	var in, out bytes.Buffer
	for _, r := range g.records {
		fmt.Fprintf(&in, "%s\n", r.Value)
	}
	input := replay.Input{Open: func() (io.ReadCloser, error) { return io.NopCloser(&in), nil }}
	options := replay.Options{Results: &out, Log: notice.New(g.logger())}
	summary, err := replay.Run(&g.pipeline().Job, []replay.Input{input}, options)
	if err != nil || summary.Results == 0 {
		g.T.Fatalf("replay gave %v, %v", summary, err)
	}
	testbed.SameLines(g.T, g.Values(g.DeadLetters()), nil)
	testbed.SameLines(g.T, g.Values(g.Output), testbed.SortedLines(out.String()))
}

// refused checks that there is an error with these words.
func refused(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("there was no error with %q", words)
	}
	testbed.Mentions(t, err.Error(), words...)
}

// refusesToRescale checks that a rescale fails with these words, and leaves the chains and the topics as they were.
func (g *group) refusesToRescale(partitions int32, words ...string) {
	g.T.Helper()
	look := func() []string {
		keys := g.Redis.Keys(g.T.Context(), g.Group+":*").Val()
		sizes := fmt.Sprint(g.partitionsOf(g.Shuffle()), g.partitionsOf(g.Journal()))
		return append(slices.Concat(g.chains(), slices.Sorted(slices.Values(keys))), sizes)
	}
	before := look()
	_, err := g.tryToRescale(partitions)
	refused(g.T, err, words...)
	testbed.SameLines(g.T, look(), before)
}

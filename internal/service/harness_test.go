package service_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
	"github.com/sessionizer/sessionizer/internal/tools/replay"
)

// TestMain gives the service several workers, also on a small machine.
func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(max(4, runtime.GOMAXPROCS(0)))
	m.Run()
}

// replica is a service that runs inside the test.
type replica struct {
	t           *testing.T
	server      *telemetry.Server
	log, stdout testbed.Buffer
	terminate   context.CancelFunc
	exited      chan struct{}
	err         error
}

var (
	forever  = service.Options{}
	untilEnd = service.Options{UntilEnd: true}
	flush    = service.Options{UntilEnd: true, Flush: true}
)

// diagnosticSeries finds the series that show why a replica is stuck.
var diagnosticSeries = regexp.MustCompile(
	`(?m)^sessionizer_(watermark|lag|partition|records|results|commit\w*_total|open).*$`,
)

func start(b *testbed.Bed, options service.Options, settings ...string) *replica {
	b.T.Helper()
	cfg, _, err := pipeline.Load(b.Environ(settings...))
	testbed.Must(b.T, err)
	ctx, cancel := context.WithCancel(context.Background())
	r := &replica{t: b.T, terminate: cancel, exited: make(chan struct{})}
	r.server, err = telemetry.Listen(cfg)
	testbed.Must(b.T, err)
	options.Stdout = &r.stdout
	options.Logger = slog.New(slog.NewTextHandler(&r.log, nil))
	options.Telemetry = r.server
	go func() {
		defer close(r.exited)
		r.err = service.Run(ctx, cfg, options)
	}()
	b.T.Cleanup(func() {
		if b.T.Failed() {
			_, metrics := r.get("/metrics")
			b.T.Logf("a replica had:\n%s", strings.Join(diagnosticSeries.FindAllString(metrics, -1), "\n"))
		}
		cancel()
		<-r.exited
		r.server.Close()
		if b.T.Failed() {
			b.T.Logf("a replica ended with %v, and logged:\n%s", r.err, &r.log)
		}
	})
	return r
}

func (r *replica) wait() error {
	r.t.Helper()
	testbed.Closed(r.t, "the replica exits", r.exited)
	return r.err
}

func (r *replica) finish() *replica {
	r.t.Helper()
	testbed.Must(r.t, r.wait())
	return r
}

func (r *replica) stop() {
	r.t.Helper()
	r.terminate()
	r.finish()
}

// refuses checks that the replica stops by itself, with these words.
func (r *replica) refuses(words ...string) {
	r.t.Helper()
	err := r.wait()
	if err == nil {
		r.t.Fatal("the replica ran without an error")
	}
	testbed.Mentions(r.t, err.Error(), words...)
}

func (r *replica) get(path string) (status int, body string) {
	r.t.Helper()
	request, err := http.NewRequestWithContext(
		context.WithoutCancel(r.t.Context()),
		http.MethodGet,
		"http://"+r.server.Address()+path,
		nil,
	)
	testbed.Must(r.t, err)
	response, err := http.DefaultClient.Do(request)
	testbed.Must(r.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testbed.Must(r.t, err)
	return response.StatusCode, string(text)
}

// metric returns -1 if there is no such series.
func (r *replica) metric(series string) float64 {
	r.t.Helper()
	_, body := r.get("/metrics")
	match := regexp.MustCompile(`(?m)^sessionizer_` + regexp.QuoteMeta(series) + ` (.*)$`).FindStringSubmatch(body)
	if match == nil {
		return -1
	}
	n, err := strconv.ParseFloat(match[1], 64)
	testbed.Must(r.t, err)
	return n
}

func (r *replica) awaitMetric(series string, want int) {
	r.t.Helper()
	testbed.Eventually(
		r.t,
		fmt.Sprintf("%s is %d", series, want),
		func() bool { return r.metric(series) == float64(want) },
	)
}

func (r *replica) awaitReady() *replica {
	r.t.Helper()
	testbed.Eventually(r.t, "the replica is ready", func() bool {
		status, _ := r.get("/readyz")
		return status == http.StatusOK
	})
	return r
}

func (r *replica) awaitLog(words string) {
	r.t.Helper()
	testbed.Eventually(r.t, "the log says "+words, func() bool { return strings.Contains(r.log.String(), words) })
}

const applied = `records_total{outcome="applied"}`

// clickJob has every kind of accumulator that depends on order or on text.
var clickJob = []string{
	"TIME=ts",
	"SHUFFLE=never",
	"IDLE_TIMEOUT=0",
	"QUERY=SELECT user_id, count(*), sum(cents), first(page), " +
		"max(page), count(DISTINCT page), array_agg(type) FROM clicks GROUP BY user_id, SESSION('1m')",
}

func with(settings []string, more ...string) []string { return slices.Concat(settings, more) }

func clicks(n int) []*kgo.Record {
	return clickstream.Records(clickstream.Options{
		Seed:           3,
		Visitors:       200,
		EventsPerVisit: 8,
		Start:          time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC),
		Step:           100 * time.Millisecond,
		Disorder:       4 * time.Second,
	}, n)
}

// replayed returns the sessions that replay gives for clicks, sorted.
func replayed(t *testing.T, records []*kgo.Record) []string {
	t.Helper()
	cfg, _, err := pipeline.Load(testbed.Environ(clickJob...))
	testbed.Must(t, err)
	var in, out bytes.Buffer
	for _, r := range records {
		fmt.Fprintf(&in, "%s\n", r.Value)
	}
	input := replay.Input{Open: func() (io.ReadCloser, error) { return io.NopCloser(&in), nil }}
	summary, err := replay.Run(
		&cfg.Job,
		[]replay.Input{input},
		replay.Options{Results: &out, Log: notice.New(slog.Default())},
	)
	if err != nil || summary.Results == 0 {
		t.Fatalf("replay gave %v, %v", summary, err)
	}
	return testbed.SortedLines(out.String())
}

// epoch is when the small tests' events start.
var epoch = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// at returns a record that has a Kafka key and timestamp, and nothing else.
func at(key string, after time.Duration) *kgo.Record {
	return &kgo.Record{Key: []byte(key), Value: []byte("{}"), Timestamp: epoch.Add(after)}
}

// produceTo uses a new client, which knows the topic as it is now.
func produceTo(b *testbed.Bed, topic string, partition int32, records ...*kgo.Record) {
	b.T.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Kafka), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	testbed.Must(b.T, err)
	defer client.Close()
	for _, r := range records {
		r.Topic = topic
		r.Partition = partition
	}
	testbed.Must(b.T, client.ProduceSync(b.T.Context(), records...).FirstErr())
}

// keptForever is for topics whose records have old timestamps.
var keptForever = map[string]*string{"retention.ms": new("-1")}

var shorthandResult = regexp.MustCompile(`^{"key":"(.*?)","events":(\d+),`)

// sessions returns "key:events" for each committed result of the shorthand.
func sessions(b *testbed.Bed) (all []string) {
	b.T.Helper()
	for _, result := range b.Values(b.Output) {
		all = append(all, strings.Join(shorthandResult.FindStringSubmatch(result)[1:], ":"))
	}
	return all
}

func header(r *kgo.Record, name string) string {
	for _, h := range r.Headers {
		if h.Key == name {
			return string(h.Value)
		}
	}
	return ""
}

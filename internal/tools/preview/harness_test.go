package preview_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
	"github.com/sessionizer/sessionizer/internal/tools/preview"
)

var (
	forever  = preview.Options{}
	untilEnd = preview.Options{UntilEnd: true}
	flush    = preview.Options{UntilEnd: true, Flush: true}

	epoch       = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	keptForever = map[string]*string{"retention.ms": new("-1")}
)

// watching is a preview that runs inside the test.
type watching struct {
	t           *testing.T
	log, stdout testbed.Buffer
	terminate   context.CancelFunc
	exited      chan struct{}
	err         error
}

func start(b *testbed.Bed, options preview.Options, settings ...string) *watching {
	b.T.Helper()
	cfg, _, err := pipeline.Load(b.Environ(append([]string{"REDIS_URL=", "TIME=ts"}, settings...)...))
	testbed.Must(b.T, err)
	ctx, cancel := context.WithCancel(context.Background())
	w := &watching{t: b.T, terminate: cancel, exited: make(chan struct{})}
	options.Printer = preview.NewLines(&w.stdout, false)
	options.Logger = slog.New(slog.NewTextHandler(&w.log, nil))
	options.Explain = func(line string) { fmt.Fprintln(&w.log, line) }
	if options.StartTimeout == 0 {
		options.StartTimeout = testbed.Patience
	}
	go func() {
		defer close(w.exited)
		w.err = preview.Run(ctx, cfg, options)
	}()
	b.T.Cleanup(func() {
		cancel()
		<-w.exited
		if b.T.Failed() {
			b.T.Logf("a preview ended with %v, and said:\n%s", w.err, &w.log)
		}
	})
	return w
}

func (w *watching) wait() error {
	w.t.Helper()
	testbed.Closed(w.t, "the preview exits", w.exited)
	return w.err
}

// finish returns the results, sorted.
func (w *watching) finish() []string {
	w.t.Helper()
	testbed.Must(w.t, w.wait())
	return testbed.SortedLines(w.stdout.String())
}

func (w *watching) refuses(words ...string) {
	w.t.Helper()
	testbed.Mentions(w.t, fmt.Sprint(w.wait()), words...)
}

func (w *watching) await(in *testbed.Buffer, words string) {
	w.t.Helper()
	testbed.Eventually(w.t, "the preview says "+words, func() bool { return strings.Contains(in.String(), words) })
}

// served returns the results of the service, sorted.
func served(b *testbed.Bed, flush bool, settings ...string) []string {
	b.T.Helper()
	cfg, _, err := pipeline.Load(b.Environ(append([]string{"TIME=ts"}, settings...)...))
	testbed.Must(b.T, err)
	server, err := telemetry.Listen(cfg)
	testbed.Must(b.T, err)
	defer server.Close()
	ctx, cancel := context.WithTimeout(b.T.Context(), testbed.Patience)
	defer cancel()
	testbed.Must(
		b.T,
		service.Run(
			ctx,
			cfg,
			service.Options{UntilEnd: true, Flush: flush, Logger: slog.New(slog.DiscardHandler), Telemetry: server},
		),
	)
	return b.Values(b.Output)
}

func clicks(n int) []*kgo.Record {
	return clickstream.Records(
		clickstream.Options{
			Seed:           3,
			Visitors:       50,
			EventsPerVisit: 8,
			Start:          epoch,
			Step:           200 * time.Millisecond,
			Disorder:       4 * time.Second,
		},
		n,
	)
}

func event(partition int32, user string, after time.Duration) *kgo.Record {
	return &kgo.Record{
		Partition: partition,
		Key:       []byte(user),
		Value:     fmt.Appendf(nil, `{"u":%q,"ts":%d}`, user, epoch.Add(after).UnixMilli()),
	}
}

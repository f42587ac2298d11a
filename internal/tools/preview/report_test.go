package preview

import (
	"io"
	"log/slog"
	"math"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAPauseInResultsIsExplainedOnceIfAPartitionIsQuiet(t *testing.T) {
	cfg, _, err := pipeline.Load(testbed.Environ("KEY=u", "TIME=t", "GAP=1m"))
	testbed.Must(t, err)
	var said []string
	state := engine.NewState(&cfg.Job)
	began := time.Now()
	p := &partition{Partition: record.Partition{Topic: "c"}, state: state, clock: state, limit: math.MaxInt64, queue: consume.NewQueue(0, math.MaxInt64)}
	v := &preview{
		Options: Options{Printer: NewLines(io.Discard, false), Explain: func(line string) { said = append(said, line) }},
		cfg:     cfg, warnings: notice.New(slog.New(slog.DiscardHandler)), worker: engine.NewWorker(&cfg.Job),
		partitions: []*partition{p}, states: []*engine.State{state}, report: newReport(began),
	}
	p.queue.Push([]*kgo.Record{
		{Value: []byte(`{"u":"ada","t":0}`), Timestamp: began}, {Value: []byte(`{"u":"bob","t":100}`), Timestamp: began, Offset: 1},
	})
	for v.hasWork() {
		testbed.Must(t, v.process())
	}
	for second := range 120 {
		now := began.Add(time.Duration(second) * time.Second)
		if second < 60 {
			p.arrived = now
		}
		v.reportProgress(now)
		if second < 69 && len(said) > 0 {
			t.Fatalf("after %d s it said %q", second, said)
		}
	}
	testbed.SameLines(t, said, []string{"So far 2 records (2 applied, 0 filtered, 0 skipped, 0 late, 0 bad) gave 1 results, with 1 open windows. " +
		"c/0 is quiet, and holds the watermark at 1970-01-01T00:01:35Z. They wait for its next event, or for SESSIONIZER_IDLE_TIMEOUT, 30s."})
}

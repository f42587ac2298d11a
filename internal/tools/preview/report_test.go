package preview

import (
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAPauseInResultsIsExplainedOnceIfAPartitionIsQuiet(t *testing.T) {
	pipe, _, err := pipeline.Load(testbed.Environ("KEY=u", "TIME=t", "GAP=1m", "WATERMARK_DELAY=5s"))
	testbed.Must(t, err)
	partition := record.Partition{Topic: "c"}
	in := &input{partitions: []record.Partition{partition}, ends: broker.Offsets{partition: 2}}
	r, err := newRunner(pipe, in, Options{Printer: NewLines(io.Discard, false)}, notice.New(slog.New(slog.DiscardHandler)))
	testbed.Must(t, err)

	// The results come at once, and the last records only after 59 s.
	began := time.Now()
	r.set.Push(partition, &record.Slice{Records: []record.Record{
		{Value: []byte(`{"u":"ada","t":0}`), Time: record.NoTime},
		{Value: []byte(`{"u":"bob","t":100}`), Time: record.NoTime, Offset: 1},
	}}, began.Add(59*time.Second))
	for r.busy() {
		_, err := r.advance()
		testbed.Must(t, err)
	}

	var said []string
	progress := newProgressReport(r, nil, func(line string) { said = append(said, line) }, began)
	for second := range 120 {
		progress.update(began.Add(time.Duration(second) * time.Second))
		if second < 69 && len(said) > 0 {
			t.Fatalf("after %d s it said %q", second, said)
		}
	}
	testbed.SameLines(t, said, []string{
		"So far 2 records (2 applied, 0 filtered, 0 skipped, 0 late, 0 bad) gave 1 results, with 1 open windows. " +
			"c/0 is quiet, and holds the watermark at 1970-01-01T00:01:35Z. " +
			"They wait for its next event, or for SESSIONIZER_IDLE_TIMEOUT, 30s.",
	})
}

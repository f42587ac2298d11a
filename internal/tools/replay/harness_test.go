package replay_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/replay"
)

// Three good events, which give two sessions.
const (
	first  = `{"k":"é","t":0}` + "\n"
	second = `{"k":"é","t":5}` + "\n"
	later  = `{"k":"b","t":99}` + "\n"
)

// withEvents puts the three good events, without their line feeds, in the place of A, B and C.
var withEvents = strings.NewReplacer(
	"A", strings.TrimSpace(first),
	"B", strings.TrimSpace(second),
	"C", strings.TrimSpace(later),
).Replace

// outcome is all that a replay has given.
type outcome struct {
	results, deadLetters, log bytes.Buffer

	summary replay.Summary
	err     error
}

// run replays some streams, named file1, file2 and so on, into sessions by k with a gap of ten seconds.
func run(t *testing.T, policy engine.BadData, files ...io.Reader) *outcome {
	t.Helper()
	settings := []string{"KEY=k", "TIME=t", "GAP=10s", "WATERMARK_DELAY=5s", "BAD_DATA=" + string(policy)}
	return runWith(t, settings, files...)
}

func runWith(t *testing.T, settings []string, files ...io.Reader) *outcome {
	t.Helper()
	o := &outcome{}
	o.summary, o.err = replay.Run(loadJob(t, settings...), asInputs(files...), replay.Options{
		Results:     &o.results,
		DeadLetters: &o.deadLetters,
		Log:         notice.New(slog.New(slog.NewTextHandler(&o.log, nil))),
	})
	return o
}

func loadJob(t *testing.T, settings ...string) *engine.Job {
	t.Helper()
	cfg, _, err := pipeline.Load(testbed.Environ(settings...))
	testbed.Must(t, err)
	return &cfg.Job
}

func asInputs(files ...io.Reader) []replay.Input {
	var inputs []replay.Input
	for i, file := range files {
		inputs = append(inputs, replay.Input{
			Name: fmt.Sprint("file", i+1),
			Open: func() (io.ReadCloser, error) { return io.NopCloser(file), nil },
		})
	}
	return inputs
}

// expectApplied fails the test unless the replay has succeeded, and has applied the given number of events.
func (o *outcome) expectApplied(t *testing.T, input string, want int64) {
	t.Helper()
	if o.err != nil || o.summary.Counts[engine.Applied] != want {
		t.Errorf("%q gave %v and %v, want %d applied", input, o.summary, o.err, want)
	}
}

// rejected lists the dead letters, each as "file:line reason record".
func (o *outcome) rejected(t *testing.T) []string {
	t.Helper()
	var list []string
	for line := range bytes.Lines(o.deadLetters.Bytes()) {
		var letter struct {
			Reason, Record string
			Bytes          []byte `json:"record_base64"`
			Origin         struct {
				File string
				Line int
			}
		}
		testbed.Must(t, json.Unmarshal(line, &letter))
		list = append(list, fmt.Sprintf("%s:%d %s %s%s",
			letter.Origin.File, letter.Origin.Line, letter.Reason, letter.Record, letter.Bytes))
	}
	return list
}

func text(s string) io.Reader { return strings.NewReader(s) }

func gzipped(s string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, s) // writing to memory cannot fail
	_ = w.Close()
	return packed.String()
}

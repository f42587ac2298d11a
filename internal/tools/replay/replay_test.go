package replay_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/replay"
)

type outcome struct {
	results, letters, log bytes.Buffer
	summary               replay.Summary
	err                   error
}

func run(t *testing.T, policy engine.BadData, files ...io.Reader) *outcome {
	t.Helper()
	return runWith(t, []string{"KEY=k", "TIME=t", "GAP=10s", "BAD_DATA=" + string(policy)}, files...)
}

func runWith(t *testing.T, settings []string, files ...io.Reader) *outcome {
	t.Helper()
	cfg, _, err := pipeline.Load(testbed.Environ(settings...))
	testbed.Must(t, err)
	var inputs []replay.Input
	for i, file := range files {
		inputs = append(inputs, replay.Input{Name: fmt.Sprint("file", i+1), Open: func() (io.ReadCloser, error) { return io.NopCloser(file), nil }})
	}
	o := &outcome{}
	o.summary, o.err = replay.Run(&cfg.Job, inputs, replay.Options{
		Results: &o.results, DeadLetters: &o.letters, Log: notice.New(slog.New(slog.NewTextHandler(&o.log, nil))),
	})
	return o
}

func text(s string) io.Reader { return strings.NewReader(s) }

func gzipped(s string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, s) // to memory
	_ = w.Close()
	return packed.Bytes()
}

const (
	first  = `{"k":"é","t":0}` + "\n"
	second = `{"k":"é","t":5}` + "\n"
	later  = `{"k":"b","t":99}` + "\n"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = first + second + later
	want := run(t, engine.Fail, text(clean)).results.String()
	testbed.Mentions(t, want, `{"k":"é","events":2,`, `{"k":"b","events":1,`)
	for name, files := range map[string][]io.Reader{
		"CRLF":              {text(strings.ReplaceAll(clean, "\n", "\r\n"))},
		"byte-order marks":  {text("\uFEFF" + first + "\uFEFF" + second + later)},
		"blank lines":       {text("\n" + strings.ReplaceAll(clean, "\n", "\n \r\n"))},
		"no last newline":   {text(strings.TrimSpace(first)), text(""), text(second + strings.TrimSpace(later))},
		"gzip":              {bytes.NewReader(append(gzipped(first), gzipped(second+later)...))},
		"NaN, run together": {text(strings.ReplaceAll(clean, "}\n", `,"x":NaN}`))},
		"Latin-1, not read": {text(strings.ReplaceAll(clean, "}\n", ",\"x\":\"K\xf6ln\"}\n"))},
		"a slow pipe":       {iotest.OneByteReader(text(clean))},
		"a long line":       {iotest.DataErrReader(text(first + strings.Repeat(" ", 1<<20) + second + later))},
	} {
		if o := run(t, engine.Fail, files...); o.err != nil || o.results.String() != want {
			t.Errorf("%s gave %v, %s", name, o.err, &o.results)
		}
	}
}

func TestAFileThatCannotBeReadNamesTheCause(t *testing.T) {
	for says, file := range map[string]io.Reader{
		"file1: it is a zip":   text("PK\x03\x04\n" + first),
		"a Parquet file":       text("PAR1\x15\x04"),
		"zstd; unpack it":      text("\x28\xb5\x2f\xfd"),
		"a tar archive":        bytes.NewReader(gzipped(strings.Repeat("\x00", 257) + "ustar\x00" + first + second)),
		"file1:1: no disk":     iotest.ErrReader(errors.New("no disk")),
		"file1:2: no tape":     io.MultiReader(text("["+first+`,{"k"`), iotest.ErrReader(errors.New("no tape"))),
		"1: the file is cut":   bytes.NewReader(gzipped(first)[:20]),
		"file1: the file is":   bytes.NewReader(gzipped(first)[:5]),
		"file1:2: disk failed": io.MultiReader(text(first+`{"k"`), iotest.ErrReader(errors.New("disk failed"))),
	} {
		if o := run(t, engine.DeadLetter, file); o.err == nil || !strings.Contains(o.err.Error(), says) || o.results.Len()+o.letters.Len() > 0 {
			t.Errorf("got %v, want %q; wrote %s%s", o.err, says, &o.results, &o.letters)
		}
	}
}

func TestDeadLettersAreTheRecordsByteForByte(t *testing.T) {
	records := []string{"not \"json\"\t\r", "\xe9\x00", strings.Repeat("x", record.MaxBytes+1000), strings.TrimSpace(first)}
	o := run(t, engine.DeadLetter, text(later), text(strings.Join(records, "\n")))
	testbed.Must(t, o.err)
	var got []string
	for line := range bytes.Lines(o.letters.Bytes()) {
		var letter struct {
			Reason, Record string
			Bytes          []byte `json:"record_base64"`
			Origin         struct {
				File string
				Line int
			}
		}
		testbed.Must(t, json.Unmarshal(line, &letter))
		got = append(got, fmt.Sprint(letter.Reason, letter.Origin, letter.Record+string(letter.Bytes) == records[len(got)]))
	}
	testbed.SameLines(t, got, []string{"invalid_json{file2 1} true", "invalid_json{file2 2} true", "too_large{file2 3} true", "late{file2 4} true"})
	if want := (engine.Counts{engine.Applied: 1, engine.Late: 1, engine.Bad: 3}); o.summary.Counts != want {
		t.Errorf("counted %v, want %v", o.summary.Counts, want)
	}
}

func TestPolicies(t *testing.T) {
	const input = first + later + second + "oops\n" + later
	dropped := run(t, engine.Drop, text(input))
	if dropped.err != nil || dropped.summary.Results != 2 || strings.Contains(dropped.letters.String(), "oops") || !strings.Contains(dropped.letters.String(), `"late"`) {
		t.Errorf("drop gave %v, %v, %s", dropped.err, dropped.summary, &dropped.letters)
	}
	failed := run(t, engine.Fail, text(input))
	if failed.err == nil || !strings.Contains(failed.err.Error(), "file1:4") || failed.summary.Results != 1 || failed.summary.Counts.Total() != 3 {
		t.Errorf("fail gave %v, %v", failed.err, failed.summary)
	}
}

func TestRejectionsDoNotFloodTheLog(t *testing.T) {
	o := run(t, engine.DeadLetter, text(strings.Repeat("oops\n[]\n", 5000)))
	if lines := strings.Count(o.log.String(), "\n"); lines < 2 || lines > 20 || o.summary.Counts[engine.Bad] != 10_000 {
		t.Errorf("%v gave %d lines", o.summary, lines)
	}
}

func TestEarlyPanesComeWhileTheInputIsSilent(t *testing.T) {
	cfg, _, err := pipeline.Load(testbed.Environ("KEY=k", "TIME=t", "EARLY_INTERVAL=10ms"))
	testbed.Must(t, err)
	pipe, producer := io.Pipe()
	var results testbed.Buffer
	done := make(chan error)
	go func() {
		input := replay.Input{Open: func() (io.ReadCloser, error) { return pipe, nil }}
		_, err := replay.Run(&cfg.Job, []replay.Input{input}, replay.Options{Results: &results, Log: notice.New(slog.Default())})
		done <- err
	}()
	fmt.Fprintln(producer, `{"k":1,"t":1}`)
	testbed.Eventually(t, "an early pane is written", func() bool { return strings.Contains(results.String(), `"index":0,"timing":"early"`) })
	testbed.Must(t, producer.Close())
	testbed.Must(t, <-done)
	testbed.Mentions(t, results.String(), `"index":1,"timing":"on_time"`)
}

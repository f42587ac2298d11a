package replay_test

import (
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/replay"
)

func TestDeadLettersAreTheRecordsByteForByte(t *testing.T) {
	records := []string{
		"not \"json\"\t\r",
		"\xe9\x00",
		strings.Repeat("x", record.MaxBytes+1000),
		strings.TrimSpace(first),
	}
	o := run(t, engine.DeadLetter, text(later), text(strings.Join(records, "\n")))
	testbed.Must(t, o.err)

	want := []string{
		"file2:1 invalid_json " + records[0],
		"file2:2 invalid_json " + records[1],
		"file2:3 too_large " + records[2],
		"file2:4 late " + records[3],
	}
	if got := o.rejected(t); !slices.Equal(got, want) {
		t.Errorf("got %.80q", got)
	}
	if want := (engine.Counts{engine.Applied: 1, engine.Late: 1, engine.Bad: 3}); o.summary.Counts != want {
		t.Errorf("counted %v, want %v", o.summary.Counts, want)
	}
}

const lateAndBad = first + later + second + "oops\n" + later

func TestDroppingBadRecordsStillKeepsLateOnes(t *testing.T) {
	o := run(t, engine.Drop, text(lateAndBad))
	if o.err != nil || o.summary.Results != 2 {
		t.Errorf("got %v, %v", o.summary, o.err)
	}
	testbed.SameLines(t, o.rejected(t), []string{withEvents("file1:3 late B")})
}

func TestFailingStopsBeforeTheBadRecordAndLeavesWindowsOpen(t *testing.T) {
	o := run(t, engine.Fail, text(lateAndBad))
	testbed.Mentions(t, fmt.Sprint(o.err), "file1:4")
	if o.summary.Results != 1 || o.summary.Counts.Total() != 3 {
		t.Errorf("got %v", o.summary)
	}
}

func TestRejectionsDoNotFloodTheLog(t *testing.T) {
	o := run(t, engine.DeadLetter, text(strings.Repeat("oops\n[]\n", 5000)))
	lines := strings.Count(o.log.String(), "\n")
	if lines < 2 || lines > 20 || o.summary.Counts[engine.Bad] != 10_000 {
		t.Errorf("%v gave %d lines", o.summary, lines)
	}
}

func TestTheEndOfTheInputBringsOutEveryResult(t *testing.T) {
	const sessions = "SELECT k, count(*) AS n FROM e GROUP BY k, SESSION('10s')"
	for query, want := range map[string]string{
		"SELECT k, count(*) AS n FROM e GROUP BY k":                           `{"k":"é","n":2,`,
		"SELECT sum(n) AS n FROM (" + sessions + ") GROUP BY TUMBLE('1h')":    `{"n":3,`,
		"SELECT max(n) AS most, count(*) AS sessions FROM (" + sessions + ")": `{"most":2,"sessions":2,`,
	} {
		o := runWith(t, []string{"TIME=t", "QUERY=" + query}, text(first+second+later))
		testbed.Must(t, o.err)
		if got := strings.Count(o.results.String(), want); got != 1 {
			t.Errorf("%s gave %s", query, &o.results)
		}
	}
}

func TestEarlyPanesComeWhileTheInputIsSilent(t *testing.T) {
	job := loadJob(t, "KEY=k", "TIME=t", "EARLY_INTERVAL=10ms")
	pipe, producer := io.Pipe()
	var results testbed.Buffer
	done := make(chan error)
	go func() {
		_, err := replay.Run(job, asInputs(pipe), replay.Options{Results: &results, Log: notice.New(slog.Default())})
		done <- err
	}()

	fmt.Fprintln(producer, `{"k":1,"t":1}`)
	testbed.Eventually(t, "an early pane is written", func() bool {
		return strings.Contains(results.String(), `"index":0,"timing":"early"`)
	})

	testbed.Must(t, producer.Close())
	testbed.Must(t, <-done)
	testbed.Mentions(t, results.String(), `"index":1,"timing":"on_time"`)
}

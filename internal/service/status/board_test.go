package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func request(t *testing.T, b *Board, method, path string) *httptest.ResponseRecorder {
	routes := http.NewServeMux()
	answer := httptest.NewRecorder()
	b.Mount(routes)
	routes.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), method, path, nil))
	return answer
}

func result(key string, id byte, timing string, replaces ...format.ID) *engine.Result {
	stamp := &format.Stamp{Start: 1e6, End: 2e6, ID: format.ID{id}, HasWindow: true, HasID: true}
	return &engine.Result{Key: []byte(key), Object: []byte(`{"of":"` + key + `"}`), Stamp: stamp, Pane: format.Pane{Timing: timing, Replaces: replaces}}
}

func commit(b *Board, results ...*engine.Result) {
	var tally Tally
	for _, r := range results {
		tally.Result(r)
	}
	b.Committed(Commit{Frozen: noon, Done: noon, Tally: &tally})
}

func TestSteadyTrafficGivesALevelLine(t *testing.T) {
	for _, interval := range []time.Duration{20 * time.Millisecond, 700 * time.Millisecond, 10 * time.Second} {
		b := NewBoard(Pipeline{}, interval, noon)
		now := noon
		for now.Sub(noon) < 400*max(interval, time.Second) {
			now = now.Add(interval)
			b.Committed(Commit{Frozen: now, Done: now, Counts: engine.Counts{engine.Applied: interval.Milliseconds()}, Results: interval.Milliseconds() / 10, Tally: new(Tally)})
		}
		got := b.report(now).Throughput
		for _, s := range append(got.History, sample{rates: got.rates}) {
			if math.Abs(s.Records-1000) > 0.01 || math.Abs(s.Results-100) > 0.01 || len(got.History) != historySteps {
				t.Fatalf("every %s: %+v, among %d", interval, s, len(got.History))
			}
		}
		if later := b.report(now.Add(time.Hour)).Throughput; later.Records != 0 || later.History[0].Records != 0 {
			t.Errorf("an hour later: %+v", later.rates)
		}
	}
}

func TestTheTimelineHasEachWindowsLatestPane(t *testing.T) {
	b := NewBoard(Pipeline{ShowsSessions: true}, time.Second, noon)
	retraction := result("gone", 4, "late", format.ID{4})
	retraction.Retraction = true
	row := &engine.Result{Key: []byte("row"), Stamp: &format.Stamp{Time: 5}}
	commit(b, result("a", 1, "early"), result("b", 2, "on_time"), result("b", 3, "on_time"), result("gone", 4, "on_time"), row)
	commit(b, result("a", 1, "on_time"), result("b", 2, "late", format.ID{3}), retraction, row)
	var got []string
	for _, s := range b.report(noon).Sessions {
		got = append(got, fmt.Sprint(s.Key, " ", s.Timing, " ", s.Start, " ", s.End))
	}
	testbed.SameLines(t, got, []string{"row  5 5", "b late 1000000 2000000", "a on_time 1000000 2000000", "row  5 5"})
}

func TestTheBoardStaysSmall(t *testing.T) {
	b := NewBoard(Pipeline{ShowsSessions: true}, time.Second, noon)
	var results []*engine.Result
	for i := range 250 {
		results = append(results, result(fmt.Sprint(i, strings.Repeat("é", 10_000)), byte(i), ""))
		b.Tap(slog.New(slog.DiscardHandler)).Warn(fmt.Sprint("warning ", i%50), "error", errors.New(strings.Repeat("x", 10_000)))
	}
	commit(b, results[:220]...)
	commit(b, results[220:]...)
	r := b.report(noon)
	if n := len(r.Sessions); n != keptSessions || !strings.HasPrefix(r.Sessions[0].Key, "249é") || !strings.HasPrefix(r.Sessions[n-1].Key, "50é") {
		t.Errorf("%d sessions, from %.5s to %.5s", n, r.Sessions[0].Key, r.Sessions[n-1].Key)
	}
	if len(r.Warnings) != keptWarnings || r.Warnings[0].Message != "warning 49" {
		t.Errorf("%d warnings, from %s", len(r.Warnings), r.Warnings[0].Message)
	}
	if body := request(t, b, http.MethodGet, "/status").Body.Bytes(); !json.Valid(body) || len(body) > 700<<10 {
		t.Errorf("%d bytes", len(body))
	}
}

func TestNothingOfAnEventShowsByDefault(t *testing.T) {
	for _, shows := range []bool{false, true} {
		b := NewBoard(Pipeline{ShowsSessions: shows}, time.Second, noon)
		var tally Tally
		tally.Reject(record.Partition{Topic: "in", Number: 2}, 41, record.Rejection{Reason: record.BadTime, Detail: "older"})
		tally.Reject(record.Partition{Topic: "in", Number: 3}, 42, record.Rejection{Reason: record.BadTime, Detail: "private"})
		b.Committed(Commit{Frozen: noon, Done: noon, Tally: &tally})
		logger := b.Tap(slog.New(slog.DiscardHandler))
		logger.Warn("bad record", "reason", record.BadTime, "detail", "private")
		logger.Warn("memory is running short", "largest_keys", "private")
		body := request(t, b, http.MethodGet, "/status").Body.String()
		testbed.Mentions(t, body, `"reason":"bad_time","count":2,"last":"2026-03-01T12:00:00Z","topic":"in","partition":3,"offset":42`, "memory is running short")
		if strings.Contains(body, "private") != shows || strings.Contains(body, `"sessions":`) != shows || strings.Contains(body, "bad record") {
			t.Errorf("with sessions %v: %s", shows, body)
		}
	}
}

func TestAWarningNamesItsSubject(t *testing.T) {
	b := NewBoard(Pipeline{}, time.Second, noon)
	logger := b.Tap(slog.New(slog.DiscardHandler))
	for _, name := range []string{"a", "b", "a"} {
		logger.Warn("no such field", "field", name, "did_you_mean", "private")
		logger.Warn("cannot restore", "partition", "in/"+name)
	}
	var got []string
	for _, w := range b.warnings {
		got = append(got, w.Message+" "+w.About+w.Error)
	}
	if want := "cannot restore in/a, no such field a, no such field b"; strings.Join(got, ", ") != want {
		t.Errorf("%q, want %s", got, want)
	}
}

func TestTheRoutesOnlyRead(t *testing.T) {
	b := NewBoard(Pipeline{}, time.Second, noon)
	for _, c := range []struct {
		method, path string
		code         int
		kind         string
	}{
		{"GET", "/", 200, "text/html"}, {"GET", "/page/main.js", 200, "text/javascript"}, {"GET", "/status", 200, "application/json"},
		{"GET", "/status/key?key=a", 403, "application/json"}, {"GET", "/other", 404, "text/plain"}, {"GET", "/page/", 404, "text/plain"},
		{"POST", "/", 405, "text/plain"}, {"DELETE", "/status/key?key=a", 405, "text/plain"},
	} {
		got := request(t, b, c.method, c.path)
		if got.Code != c.code || !strings.HasPrefix(got.Header().Get("Content-Type"), c.kind) || c.code == 200 && got.Header().Get("Content-Security-Policy") == "" {
			t.Errorf("%s %s: %d, %v", c.method, c.path, got.Code, got.Header())
		}
	}
}

func TestLookupsTakeATenthOfTheMainLoopAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the clock is a fake one
		b := NewBoard(Pipeline{ShowsSessions: true}, time.Second, noon)
		if got := request(t, b, http.MethodGet, "/status/key?key=a"); got.Code != http.StatusServiceUnavailable {
			t.Errorf("with no main loop: %d", got.Code)
		}
		ctx, cancel := context.WithTimeout(t.Context(), 95*time.Second)
		defer cancel()
		for range 5 {
			go func() {
				for ctx.Err() == nil {
					_, _ = b.lookups.ask(ctx, "a") // most give up
				}
			}()
		}
		served := 0
		for ctx.Err() == nil {
			select {
			case l := <-b.Lookups():
				time.Sleep(time.Second)
				l.Done(1, time.Second)
				served++
			case <-ctx.Done():
			}
		}
		if served != 10 {
			t.Errorf("%d lookups of a second in 95", served)
		}
	})
}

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
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func request(t *testing.T, b *Page, method, path string) *httptest.ResponseRecorder {
	routes := http.NewServeMux()
	b.Mount(routes)
	response := httptest.NewRecorder()
	routes.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), method, path, nil))
	return response
}

// result returns a batch of one result.
func result(key string, id byte, timing string, replaces ...format.ID) *format.Results {
	results := stamped(key, format.Stamp{Start: 1e6, End: 2e6, ID: format.ID{id}, HasWindow: true, HasID: true})
	results.AddPane(format.Pane{Timing: timing, Replaces: replaces})
	return results
}

func stamped(key string, stamp format.Stamp) *format.Results {
	results := format.NewResults([]string{"of"})
	results.Columns[0].Append(value.String(key))
	results.Keys.Append(value.String(key))
	results.Add(0, &stamp)
	return results
}

func commitStats(b *Page, stats *CommitStats) {
	b.Committed(Commit{
		Frozen: noon,
		Done:   noon,
		Stats:  stats,
	})
}

func commit(b *Page, results ...*format.Results) {
	var stats CommitStats
	for _, r := range results {
		stats.Result(r, 0, b.FollowedKeys())
	}
	commitStats(b, &stats)
}

func TestSteadyTrafficGivesALevelLine(t *testing.T) {
	for _, interval := range []time.Duration{20 * time.Millisecond, 700 * time.Millisecond, 10 * time.Second} {
		b := NewPage(Pipeline{}, interval, noon)
		now := noon
		for now.Sub(noon) < 400*max(interval, time.Second) {
			now = now.Add(interval)
			b.Committed(Commit{
				Frozen:  now,
				Done:    now,
				Counts:  engine.Counts{engine.Applied: interval.Milliseconds()},
				Results: interval.Milliseconds() / 10,
				Stats:   new(CommitStats),
			})
		}

		got := b.report(now).Throughput
		if len(got.History) != historySteps {
			t.Fatalf("every %s: the history has %d steps", interval, len(got.History))
		}
		for _, s := range append(got.History, sample{rates: got.rates}) {
			if math.Abs(s.Records-1000) > 0.01 || math.Abs(s.Results-100) > 0.01 {
				t.Fatalf("every %s: %+v", interval, s)
			}
		}

		if later := b.report(now.Add(time.Hour)).Throughput; later.Records != 0 || later.History[0].Records != 0 {
			t.Errorf("an hour later: %+v", later.rates)
		}
	}
}

func TestTheTimelineHasEachWindowsLatestPane(t *testing.T) {
	b := NewPage(Pipeline{ShowsSessions: true}, time.Second, noon)
	retraction := result("gone", 4, "late", format.ID{4})
	retraction.Panes[0].Retraction = true
	row := stamped("row", format.Stamp{Time: 5})
	commit(b, result("a", 1, "early"), result("b", 2, "on_time"), result("b", 3, "on_time"))
	commit(b, result("gone", 4, "on_time"), row)
	commit(b, result("a", 1, "on_time"), result("b", 2, "late", format.ID{3}), retraction, row)

	var got []string
	for _, s := range b.report(noon).Sessions {
		got = append(got, fmt.Sprint(s.Key, " ", s.Timing, " ", s.Start, " ", s.End))
	}
	testbed.SameLines(t, got, []string{"row  5 5", "b late 1000000 2000000", "a on_time 1000000 2000000", "row  5 5"})
}

func TestTheBoardStaysSmall(t *testing.T) {
	b := NewPage(Pipeline{ShowsSessions: true}, time.Second, noon)
	logger := b.CaptureWarnings(slog.New(slog.DiscardHandler))
	var results []*format.Results
	for i := range 250 {
		results = append(results, result(fmt.Sprint(i, strings.Repeat("é", 10_000)), byte(i), ""))
		logger.Warn(fmt.Sprint("warning ", i%50), "error", errors.New(strings.Repeat("x", 10_000)))
	}
	commit(b, results[:220]...)
	commit(b, results[220:]...)

	r := b.report(noon)
	newest := r.Sessions[0].Key
	oldest := r.Sessions[len(r.Sessions)-1].Key
	if len(r.Sessions) != maxRecentResults || !strings.HasPrefix(newest, "249é") || !strings.HasPrefix(oldest, "50é") {
		t.Errorf("%d sessions, from %.5s to %.5s", len(r.Sessions), newest, oldest)
	}
	if len(r.Warnings) != maxWarnings || r.Warnings[0].Message != "warning 49" {
		t.Errorf("%d warnings, from %s", len(r.Warnings), r.Warnings[0].Message)
	}
	if body := request(t, b, http.MethodGet, "/status").Body.Bytes(); !json.Valid(body) || len(body) > 700<<10 {
		t.Errorf("%d bytes", len(body))
	}
}

func TestNothingOfAnEventShowsByDefault(t *testing.T) {
	for _, shows := range []bool{false, true} {
		b := NewPage(Pipeline{ShowsSessions: shows}, time.Second, noon)
		var stats CommitStats
		older := record.Rejection{Reason: record.BadTime, Detail: "older"}
		latest := record.Rejection{Reason: record.BadTime, Detail: "private"}
		stats.Reject(record.Partition{Topic: "in", Number: 2}, 41, older)
		stats.Reject(record.Partition{Topic: "in", Number: 3}, 42, latest)
		commitStats(b, &stats)

		logger := b.CaptureWarnings(slog.New(slog.DiscardHandler))
		logger.Warn("bad record", "reason", record.BadTime, "detail", "private")
		logger.Warn("memory is running short", "largest_keys", "private")

		body := request(t, b, http.MethodGet, "/status").Body.String()
		testbed.Mentions(t, body,
			`"reason":"bad_time","count":2,"last":"2026-03-01T12:00:00Z","topic":"in","partition":3,"offset":42`,
			"memory is running short")
		quotesEvent := strings.Contains(body, "private")
		hasSessions := strings.Contains(body, `"sessions":`)
		if quotesEvent != shows || hasSessions != shows || strings.Contains(body, "bad record") {
			t.Errorf("with sessions %v: %s", shows, body)
		}
	}
}

func TestAWarningNamesItsSubject(t *testing.T) {
	b := NewPage(Pipeline{}, time.Second, noon)
	logger := b.CaptureWarnings(slog.New(slog.DiscardHandler))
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
	b := NewPage(Pipeline{}, time.Second, noon)
	check := func(method, path string, code int, contentType string) {
		t.Helper()
		got := request(t, b, method, path)
		if got.Code != code || !strings.HasPrefix(got.Header().Get("Content-Type"), contentType) {
			t.Errorf("%s %s: %d, %v", method, path, got.Code, got.Header())
		}
		if code == http.StatusOK && got.Header().Get("Content-Security-Policy") == "" {
			t.Errorf("%s %s has no security policy", method, path)
		}
	}

	check("GET", "/", 200, "text/html")
	check("GET", "/page/main.js", 200, "text/javascript")
	check("GET", "/status", 200, "application/json")
	check("GET", "/status/key?key=a", 403, "application/json")
	check("GET", "/status/timeline?more=1", 403, "application/json")
	check("GET", "/other", 404, "text/plain")
	check("GET", "/page/", 404, "text/plain")
	check("POST", "/", 405, "text/plain")
	check("DELETE", "/status/key?key=a", 405, "text/plain")
}

func TestLookupsTakeATenthOfTheMainLoopAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // the clock is fake
		b := NewPage(Pipeline{ShowsSessions: true}, time.Second, noon)
		if got := request(t, b, http.MethodGet, "/status/key?key=a"); got.Code != http.StatusServiceUnavailable {
			t.Errorf("with no main loop: %d", got.Code)
		}

		ctx, cancel := context.WithTimeout(t.Context(), 95*time.Second)
		defer cancel()
		for range 5 {
			go func() {
				for ctx.Err() == nil {
					_, _ = b.lookUp(ctx, "a") // most lookups time out
				}
			}()
		}

		served := 0
		for ctx.Err() == nil {
			select {
			case lookup := <-b.Lookups():
				time.Sleep(time.Second)
				lookup.Done(1, time.Second)
				served++
			case <-ctx.Done():
			}
		}
		if served != 10 {
			t.Errorf("%d lookups of a second in 95", served)
		}
	})
}

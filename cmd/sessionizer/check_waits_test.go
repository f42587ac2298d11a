package main

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestCheckAddsUpHowLongResultsWait(t *testing.T) {
	const visits = "SELECT u, count(*) AS n FROM e GROUP BY u, SESSION('30m')"
	for query, want := range map[string]string{
		"SELECT u FROM e": "up to 1s after",
		visits:            "30m10s to 30m12s after",
		"SELECT sum(n) FROM (" + visits + ") GROUP BY u, TUMBLE('1h')":                             "35m10s to 1h35m12s",
		"SELECT u FROM e WINDOW SESSION (1 MINUTE, GRACE PERIOD 2 MINUTES) GROUP BY u EMIT FINAL":  "3m10s to 3m12s",
		"SELECT count(*) FROM STITCH(e, device => d, user => u, lookback => '7m') GROUP BY person": "10s to 7m13s",
	} {
		waits := waitsOf(t, query, "SESSIONIZER_WATERMARK_DELAY=10s", "SESSIONIZER_ALLOWED_LATENESS=5m")
		testbed.Mentions(t, waits, "in all      "+want)
	}
}

func TestCheckKnowsWhatALaterStageWaitsFor(t *testing.T) {
	const hours = "FROM TUMBLE(TABLE e, DESCRIPTOR(ts), '1h') "
	const held = "FROM SESSION(TABLE e PARTITION BY u, DESCRIPTOR(ts), '30m') "
	const ruled = "FROM (SELECT u FROM e GROUP BY u, SESSION('30m', end_when => n = 1)) "
	const sessions = "FROM (SELECT *, count(*) OVER (PARTITION BY u, SESSION('30m')) AS n FROM e) "
	for from, want := range map[string]string{
		hours + "WHERE window_end > ts GROUP BY window_end": "in all      up to 1h2s after",
		held + "GROUP BY u, page, window_start, window_end": "30m to 30m2s after a result's last event\n",
		held + "GROUP BY page, window_start, window_end":    "the open sessions of all keys",
		ruled + "GROUP BY u":                                "in all      up to 30m2s after",
		ruled + "GROUP BY u, TUMBLE('1h')":                  "in all      30m to 2h2s after",
		sessions + "GROUP BY u, SESSION('30m')":             "30m to 1h2s after a result's last event, plus the rest",
		"FROM e GROUP BY TUMBLE('1 month')":                 "in all      up to 31d2s after",
	} {
		testbed.Mentions(t, waitsOf(t, "SELECT count(*) "+from, "SESSIONIZER_WATERMARK_DELAY=0s"), want)
	}
}

func waitsOf(t *testing.T, query string, settings ...string) string {
	t.Helper()
	cfg, _, err := pipeline.Load(append(settings, "SESSIONIZER_QUERY="+query, "SESSIONIZER_COMMIT_INTERVAL=1s"))
	testbed.Must(t, err)
	var out strings.Builder
	printWaits(&out, cfg)
	return out.String()
}

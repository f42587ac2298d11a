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
		cfg, _, err := pipeline.Load([]string{"SESSIONIZER_QUERY=" + query, "SESSIONIZER_WATERMARK_DELAY=10s",
			"SESSIONIZER_COMMIT_INTERVAL=1s", "SESSIONIZER_ALLOWED_LATENESS=5m"})
		testbed.Must(t, err)
		var out strings.Builder
		printWaits(&out, cfg)
		testbed.Mentions(t, out.String(), "in all      "+want)
	}
}

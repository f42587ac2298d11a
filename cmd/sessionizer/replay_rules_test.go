package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// The log comes through a pipe, so that replay takes it as a stream and does not sort it.
func TestARuleThatNeverFiresLosesNoEventOfADisorderedLog(t *testing.T) {
	onEachLog(t, func(t *testing.T, log hitLog) {
		replay := func(rule string, settings []string) []string {
			query := fmt.Sprintf("QUERY=SELECT %s, count(*) FROM log GROUP BY 1, SESSION('30m'%s)", log.userField, rule)
			got := invoke(append(settings, "TIME="+log.timeField, query), linesOf(log.hits), "replay")
			testbed.Mentions(t, got.stderr, fmt.Sprintf("(%d applied, 0 filtered, 0 skipped, 0 late, 0 bad)", len(log.hits)))
			return strings.Split(strings.TrimSpace(got.stdout), "\n")
		}

		for _, settings := range [][]string{nil, {"WATERMARK_DELAY=5s"}, {"WATERMARK_DELAY=0s", "ALLOWED_LATENESS=1m"}} {
			plain := replay("", settings)
			if settings == nil && len(plain) != len(log.batchSessions()) {
				t.Errorf("there are %d plain sessions, want %d", len(plain), len(log.batchSessions()))
			}
			for _, rule := range []string{", max_duration => '24h'", ", max_events => 100000"} {
				testbed.SameLines(t, replay(rule, settings), plain)
			}
		}
	})
}

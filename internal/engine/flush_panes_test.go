package engine_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// A flush expires a closed window with no further pane. The panes that it had must stand all the same.
func TestLatePanesAfterAFlushLeaveTheFlushedPanesAlone(t *testing.T) {
	windows := []string{"SESSION('10s')", "SESSION('10s', max_events => 3)", "TUMBLE('10s')", "HOP('5s', '15s')"}
	forSeeds(t, 60, func(t *testing.T, random *rand.Rand) {
		window := pick(random, windows...)
		settings := []string{
			"QUERY=SELECT k, count(*) FROM e GROUP BY k, " + window,
			"TIME_FORMAT=unix_s", "WATERMARK_DELAY=0", "ALLOWED_LATENESS=100s", "EARLY_INTERVAL=1s",
		}
		d := newDriver(t, random, settings...)
		flushedIDs := map[string]bool{}
		for range 4 {
			d.results = nil
			model := newDriver(t, nil, settings...)
			for range 12 {
				event := line(pick(random, "a", "b"), 100+random.Int64N(60))
				d.feed(event).tick(time.Second)
				model.feed(event)
			}

			panes := parseStamped(t, d.flush().results)
			got := slices.Collect(maps.Values(upsert(t, panes)))
			want := slices.Collect(maps.Values(upsert(t, parseStamped(t, model.flush().results))))
			testbed.SameLines(t, contentsOf(got), contentsOf(want))
			for _, pane := range panes {
				if flushedIDs[pane.ID] {
					t.Errorf("under %s, %s has the id of a flushed window", window, pane.content)
				}
			}
			for _, standing := range got {
				flushedIDs[standing.ID] = true
			}
		}
		testbed.SameLines(t, d.rejected, nil)
	})
}

package engine_test

import (
	"fmt"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestCompactingGivesBackWhatAPeakHasLeft(t *testing.T) {
	t.Parallel()
	for name, query := range rescaledQueries {
		t.Run(name, func(t *testing.T) {
			random := seeded(1)
			d := newDriver(t, nil, "QUERY="+query, "STATE_TTL=1m")
			d.feed(manyLines(30_000, func(i int) string { return rescaledEvent(random, i%1e4, i, 1000) })...)
			// Window functions forget a key only when a later row has its turn, which takes a further row.
			for _, second := range []int{1010, 5000, 5100} {
				d.feed(rescaledEvent(random, 0, 0, second)).checkpointAll()
			}

			state := d.state()
			peak := state.Bytes()
			spare := state.SpareBytes()
			if !state.Compact() || state.Bytes() > peak/4 || spare < peak/2 || state.SpareBytes() > state.Bytes()/2 {
				t.Errorf("%d bytes, %d of them spare, became %d with %d spare", peak, spare, state.Bytes(), state.SpareBytes())
			}
		})
	}
}

func TestACheckpointOfACollectionHasOnlyWhatWasAdded(t *testing.T) {
	t.Parallel()
	for _, query := range []string{
		"SELECT k, count(DISTINCT v), array_agg(DISTINCT v), array_agg(t) FROM e GROUP BY k, SESSION('1h')",
		"SELECT k, count(DISTINCT v) FROM e GROUP BY k, SESSION('1h', max_duration => '1d')",
		"SELECT k, count(DISTINCT v) FROM e GROUP BY k, TUMBLE('1d')",
		"SELECT k, count(DISTINCT v) FROM e GROUP BY k, HOP('1d', '2d')",
		"SELECT k, count(DISTINCT v) FROM e GROUP BY k",
		"SELECT count(DISTINCT v) OVER (PARTITION BY k ORDER BY t) FROM e",
	} {
		settings := []string{"QUERY=" + query}
		lines := manyLines(5020, func(i int) string { return fmt.Sprintf(`{"k":1,"t":%d,"v":"value %d"}`, 1000+i, i) })
		d := newDriver(t, nil, settings...).feed(lines[:5000]...).restart(settings...)
		for _, line := range lines[5000:] {
			d.feed(line).checkpointAll()
			if chain := d.stores[clicks].chain; len(chain[len(chain)-1]) > 500 {
				t.Fatalf("one event of %s took %d bytes", query, len(chain[len(chain)-1]))
			}
		}
		want := newDriver(t, nil, settings...).feed(lines...).flush().results
		testbed.SameLines(t, d.restart(settings...).flush().results, want)
	}
}

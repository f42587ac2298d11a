package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// Its name keeps this test from the race detector, which would make it slow and add nothing.
func TestEventsForALargeCollectionAllocateLittleInRedisAndTheJournal(t *testing.T) {
	t.Parallel()
	const (
		values     = 100_000
		events     = 20
		perRecord  = 1000
		aggregates = "count(DISTINCT v) AS n, length(array_agg(v)) > 0 AS a, length(array_agg(DISTINCT v)) > 0 AS b, " +
			"approx_distinct(v), approx_quantile(length(v), 0.5)"
	)
	record := func(from, to int) *kgo.Record {
		var lines strings.Builder
		for i := from; i < to; i++ {
			fmt.Fprintf(&lines, "{\"v\":\"visitor-%012d\"}\n", i)
		}
		r := at("site", 0)
		r.Value = []byte(lines.String())
		return r
	}

	for _, window := range []string{"SESSION('1h')", "TUMBLE('1d')"} {
		t.Run(window, func(t *testing.T) {
			t.Parallel()
			b := testbed.Embedded(t)
			b.CreateTopic(b.Input, 1, keptForever)
			settings := []string{
				"QUERY=SELECT _key, " + aggregates + " FROM e GROUP BY 1, " + window,
				"FRAMING=newline", "IDLE_TIMEOUT=0",
			}
			const before = values - events
			for from := 0; from < before; from += perRecord {
				b.Produce(record(from, min(from+perRecord, before)))
			}
			r := start(b, forever, settings...)
			r.awaitMetric(applied, before)

			written := r.metric("checkpoint_bytes_total")
			journaled := b.Read(b.Journal())
			for i := before; i < values; i++ {
				b.Produce(record(i, i+1))
				r.awaitMetric(applied, i+1)
			}
			written = r.metric("checkpoint_bytes_total") - written
			journalBytes := 0
			for _, chunk := range b.Read(b.Journal()) {
				if chunk.Offset > journaled[len(journaled)-1].Offset {
					journalBytes += len(chunk.Key) + len(chunk.Value)
				}
			}
			if written == 0 || journalBytes == 0 || max(int(written), journalBytes) >= 1e6 {
				t.Errorf("%d events wrote %.0f bytes to Redis, and %d to the journal", events, written, journalBytes)
			}
			t.Logf("%d events wrote %.0f bytes", events, written)

			r.stop()
			start(b, flush, settings...).finish()
			results := b.Values(b.Output)
			if !slices.ContainsFunc(results, func(result string) bool { return strings.Contains(result, `"n":100000,`) }) {
				t.Errorf("the results are %v", results)
			}
		})
	}
}

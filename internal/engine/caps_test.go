package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/format/formattest"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// cappedResult has a session's collections, and the names of those that have hit the cap.
type cappedResult struct {
	Pages, Kinds []string
	Count        int
	Capped       []string `json:"_capped"`
}

// modelCaps returns the result for a session's pages, in order.
func modelCaps(pages []string, limit aggregate.Cap) (result cappedResult) {
	collect := func(name string, all []string) []string {
		kept := all
		for len(kept) > limit.Values || len(strings.Join(kept, "")) > limit.Bytes {
			kept = kept[:len(kept)-1]
		}
		if len(kept) < len(all) {
			result.Capped = append(result.Capped, name)
		}
		return kept
	}
	var kinds []string
	for _, page := range pages {
		if !slices.Contains(kinds, page) {
			kinds = append(kinds, page)
		}
	}

	result.Pages = collect("pages", pages)
	result.Kinds = collect("kinds", kinds)
	result.Count = min(len(kinds), limit.Values)
	if len(kinds) > limit.Values {
		result.Capped = append(result.Capped, "count")
	}
	return result
}

func TestACappedResultIsTheSameForEveryOrderAndMerge(t *testing.T) {
	hits := map[string]int{}
	forSeeds(t, 30, func(t *testing.T, random *rand.Rand) {
		s := newScenario(random, withinDelay)
		limit := aggregate.Cap{Values: 1 + random.IntN(50), Bytes: 1 + random.IntN(2000)}
		s.gap += 5
		s.events = s.events[:min(len(s.events), 300)]
		for i := range s.events {
			e := &s.events[i]
			e.Key = fmt.Sprint(i % 2)
			e.Hidden = false
			lastDigit := int(e.Page[len(e.Page)-1] - '0')
			e.Page += strings.Repeat("x", 5*lastDigit)
		}

		var want []string
		for _, session := range batchSessions(s.events, s.gap) {
			result := modelCaps(session.Pages, limit)
			want = append(want, fmt.Sprint(result))
			for _, name := range result.Capped {
				hits[name]++
			}
		}

		settings := s.settings("array_agg(p) AS pages, array_agg(DISTINCT p) AS kinds, count(DISTINCT p) AS count")
		d := newDriver(t, random, with(settings, fmt.Sprintf("CAP=%d/%d", limit.Values, limit.Bytes))...)
		var got []string
		for _, result := range parseResults[cappedResult](t, d.feed(s.lines(t)...).flush().results) {
			got = append(got, fmt.Sprint(result))
		}
		testbed.SameLines(t, got, want)
	})
	if min(hits["pages"], hits["kinds"], hits["count"]) < 10 {
		t.Errorf("the caps were hardly hit: %v", hits)
	}
}

func TestTheMarkOfACapCrossesShufflesAndWaitingRows(t *testing.T) {
	// Only the second key has many pages, and only in every second window.
	lines := manyLines(120, func(i int) string {
		return fmt.Sprintf(`{"t":%d,"k":%d,"p":%d}`, i/2, i%2, i/2*(i/20%2)*(i%2))
	})
	forSeeds(t, 3, func(t *testing.T, random *rand.Rand) {
		for _, outer := range []string{
			"SELECT sum(n) AS n FROM %s GROUP BY window",
			"SELECT max(n + 1) AS n FROM %s GROUP BY SESSION('1m', max_events => 2)",
			"SELECT n FROM %s QUALIFY row_number() OVER (PARTITION BY window ORDER BY n DESC) = 1",
		} {
			query := fmt.Sprintf(outer, "(SELECT count(DISTINCT p) AS n FROM e GROUP BY k, TUMBLE('10s'))")
			results := runInTiers(t, random, lines, "QUERY="+query, "CAP=3/100")
			if len(results) != 6 {
				t.Fatalf("%s gave %v", outer, results)
			}
			for i, result := range results {
				if capped := strings.Contains(result, `"_capped":["n"]`); capped != (i%2 == 1) {
					t.Errorf("%s gave %s as result %d", outer, result, i)
				}
			}
		}
	})
}

func TestACollectionStopsGrowingAtItsCap(t *testing.T) {
	t.Parallel()
	d := newDriver(t, nil, `QUERY=SELECT array_length(array_agg(t)) AS n, array_length(array_agg(p)) AS long
		FROM e GROUP BY TUMBLE('1d')`)
	d.feed(slices.Repeat([]string{`{"t":0,"p":"` + strings.Repeat("x", 1<<19) + `"}`}, 20)...)
	d.feed(slices.Repeat([]string{`{"t":1}`}, 100_000)...)
	testbed.Mentions(t, d.flush().results[0], `"n":100000,"long":16,"_capped":["n","long"]`)

	lines := manyLines(2000, func(i int) string { return fmt.Sprintf(`{"t":%d,"p":"%0200d"}`, 2000-i, i) })
	for collection, maxBytes := range map[string]int{
		"array_agg(p)":                              1500,
		"array_agg(DISTINCT p)":                     1500,
		"count(DISTINCT p)":                         100,
		"count(DISTINCT p) FILTER (WHERE t <= 100)": 2500,
	} {
		d := newDriver(t, nil, "QUERY=SELECT "+collection+" FROM e GROUP BY TUMBLE('1d')", "CAP=100/1000")
		if bytes := d.feed(lines...).changedBytes(); bytes > maxBytes {
			t.Errorf("%s holds %d bytes", collection, bytes)
		}
	}
}

func TestOnlyAQueryThatCollectsGainsCappedInItsSchema(t *testing.T) {
	query := func(column string) string { return "QUERY=SELECT " + column + " FROM e GROUP BY TUMBLE('1m')" }
	load := func(format, column string) (*pipeline.Pipeline, error) {
		const registry = "SCHEMA_REGISTRY_URL=http://127.0.0.1:1" // loading does not connect to it
		loaded, _, err := pipeline.Load(testbed.Environ("TIME=t", "OUTPUT_FORMAT="+format, registry, query(column)))
		return loaded, err
	}
	d := newDriver(t, nil, query("count(DISTINCT t) AS kinds"), "CAP=1/9").feed(line("a", 1), line("a", 2))
	capped := d.flush().results[0]

	for format, added := range map[string]string{
		"avro":        `,{"name":"_capped","type":["null",{"type":"array","items":["null","string"]}],"default":null}`,
		"protobuf":    "  repeated string _capped = 1000000;\n",
		"json_schema": `,"_capped":{"type":["array","null"],"items":{"type":["string","null"]}}`,
	} {
		plain, err := load(format, "count(t) AS kinds")
		testbed.Must(t, err)
		collecting, err := load(format, "count(DISTINCT t) AS kinds")
		testbed.Must(t, err)
		schema := collecting.Output.Value.Schema()
		if !strings.Contains(schema, added) || strings.Replace(schema, added, "", 1) != plain.Output.Value.Schema() {
			t.Errorf("%s has the schema %s", format, schema)
		}

		encoded, err := formattest.Encode(collecting.Output.Value, capped)
		testbed.Must(t, err)
		testbed.Mentions(t, string(encoded), "kinds")
	}

	_, err := load("json", "count(DISTINCT t) AS _capped")
	testbed.Mentions(t, fmt.Sprint(err), "another name")
}

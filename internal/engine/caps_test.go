package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestACappedResultIsTheSameForEveryOrderAndMerge(t *testing.T) {
	type result struct {
		Pages, Kinds []string
		Count        int
		Capped       []string `json:"_capped"`
	}
	hits := map[string]int{}
	forSeeds(t, 30, func(t *testing.T, random *rand.Rand) {
		s := newScenario(random, true)
		values := 1 + random.IntN(50)
		bytes := 1 + random.IntN(2000)
		s.gap = s.gap + 5
		s.events = s.events[:min(len(s.events), 300)]
		for i := range s.events {
			e := &s.events[i]
			e.Key = fmt.Sprint(i % 2)
			e.Hidden = false
			e.Page = e.Page + strings.Repeat("x", int(e.Page[len(e.Page)-1]-'0')*5)
		}
		var want []string
		for _, session := range batchSessions(s.events, s.gap) {
			var r result
			note := func(name string) {
				r.Capped = append(r.Capped, name)
				hits[name] = hits[name] + 1
			}
			first := func(name string, all []string) []string {
				kept := all
				for len(kept) > values || len(strings.Join(kept, "")) > bytes {
					kept = kept[:len(kept)-1]
				}
				if len(kept) < len(all) {
					note(name)
				}
				return kept
			}
			var kinds []string
			for _, page := range session.Pages {
				if !slices.Contains(kinds, page) {
					kinds = append(kinds, page)
				}
			}
			r.Pages, r.Kinds, r.Count = first("pages", session.Pages), first("kinds", kinds), min(len(kinds), values)
			if len(kinds) > values {
				note("count")
			}
			want = append(want, fmt.Sprint(r))
		}
		settings := s.settings("array_agg(p) AS pages, array_agg(DISTINCT p) AS kinds, count(DISTINCT p) AS count")
		var got []string
		for _, text := range newDriver(t, random, append(settings, fmt.Sprintf("CAP=%d/%d", values, bytes))...).feed(s.lines(t)...).flush().results {
			var r result
			testbed.Must(t, json.Unmarshal([]byte(text), &r))
			got = append(got, fmt.Sprint(r))
		}
		testbed.SameLines(t, got, want)
	})
	if min(hits["pages"], hits["kinds"], hits["count"]) < 10 {
		t.Errorf("the caps were hardly hit: %v", hits)
	}
}

func TestTheMarkOfACapCrossesShufflesAndWaitingRows(t *testing.T) {
	lines := manyLines(120, func(i int) string { return fmt.Sprintf(`{"t":%d,"k":%d,"p":%d}`, i/2, i%2, i/2*(i/20%2)*(i%2)) })
	forSeeds(t, 3, func(t *testing.T, random *rand.Rand) {
		for _, outer := range []string{
			"SELECT sum(n) AS n FROM %s GROUP BY window",
			"SELECT max(n + 1) AS n FROM %s GROUP BY SESSION('1m', max_events => 2)",
			"SELECT n FROM %s QUALIFY row_number() OVER (PARTITION BY window ORDER BY n DESC) = 1",
		} {
			query := fmt.Sprintf(outer, "(SELECT count(DISTINCT p) AS n FROM e GROUP BY k, TUMBLE('10s'))")
			results := runInTiers(t, random, lines, "QUERY="+query, "CAP=3/100").results
			if len(results) != 6 {
				t.Fatalf("%s gave %v", outer, results)
			}
			for i, result := range results {
				if strings.Contains(result, `"_capped":["n"]`) != (i%2 == 1) {
					t.Errorf("%s gave %s as result %d", outer, result, i)
				}
			}
		}
	})
}

func TestACollectionStopsGrowingAtItsCap(t *testing.T) {
	t.Parallel()
	d := newDriver(t, nil, "QUERY=SELECT array_length(array_agg(t)) AS n, array_length(array_agg(p)) AS long FROM e GROUP BY TUMBLE('1d')")
	d.feed(manyLines(20, func(int) string { return fmt.Sprintf(`{"t":0,"p":"%s"}`, strings.Repeat("x", 1<<19)) })...)
	testbed.Mentions(t, d.feed(slices.Repeat([]string{`{"t":1}`}, 100_000)...).flush().results[0], `"n":100000,"long":16,"_capped":["n","long"]`)

	lines := manyLines(2000, func(i int) string { return fmt.Sprintf(`{"t":%d,"p":"%0200d"}`, 2000-i, i) })
	for aggregate, most := range map[string]int{"array_agg(p)": 1500, "array_agg(DISTINCT p)": 1500, "count(DISTINCT p)": 100, "count(DISTINCT p) FILTER (WHERE t <= 100)": 2500} {
		d := newDriver(t, nil, "QUERY=SELECT "+aggregate+" FROM e GROUP BY TUMBLE('1d')", "CAP=100/1000").feed(lines...)
		if size := len(d.state.AppendChanges(nil)); size > most {
			t.Errorf("%s holds %d bytes", aggregate, size)
		}
	}
}

func TestOnlyAQueryThatCollectsGainsCappedInItsSchema(t *testing.T) {
	load := func(format, aggregate string) (*pipeline.Pipeline, error) {
		cfg, _, err := pipeline.Load(testbed.Environ("TIME=t", "OUTPUT_FORMAT="+format, "SCHEMA_REGISTRY_URL=http://127.0.0.1:1",
			"QUERY=SELECT "+aggregate+" FROM e GROUP BY TUMBLE('1m')"))
		return cfg, err
	}
	capped := newDriver(t, nil, "QUERY=SELECT count(DISTINCT t) AS kinds FROM e GROUP BY TUMBLE('1m')", "CAP=1/9").feed(line("a", 1), line("a", 2)).flush().results[0]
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
		if strings.Replace(schema, added, "", 1) != plain.Output.Value.Schema() || !strings.Contains(schema, added) {
			t.Errorf("%s has the schema %s", format, schema)
		}
		encoded, err := collecting.Output.Value.Append(nil, capped)
		testbed.Must(t, err)
		testbed.Mentions(t, string(encoded), "kinds")
	}
	_, err := load("json", "count(DISTINCT t) AS _capped")
	testbed.Mentions(t, fmt.Sprint(err), "another name")
}

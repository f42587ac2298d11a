package engine_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/format/formattest"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestFunnels(t *testing.T) { runQueryScript(t, "testdata/funnels.txt") }

// funnelSteps are conditions on the fields of randomLines, which overlap and can be NULL.
var funnelSteps = []string{"n < 4", "s = 'p' OR x > 3", "n % 2 = 0", "g <> ''"}

// funnelCall returns a call of funnel on the funnelSteps. A limit of 0 seconds stands for none.
func funnelCall(within int) string {
	args := strings.Join(funnelSteps, ", ")
	if within > 0 {
		args += fmt.Sprintf(", within => '%ds'", within)
	}
	return "funnel(" + args + ")"
}

// funnelEvent has an event's second in its higher bits, and a bit for each of the funnelSteps that it meets.
type funnelEvent int64

func (e funnelEvent) second() int64 { return int64(e) >> len(funnelSteps) }

func (e funnelEvent) compareTime(other funnelEvent) int {
	return cmp.Compare(e.second(), other.second())
}

// listOfFunnelEvents is an aggregate that lists a window's funnelEvents.
func listOfFunnelEvents() string {
	sum := fmt.Sprint("t * ", 1<<len(funnelSteps))
	for i, step := range funnelSteps {
		sum += fmt.Sprintf(" + if(%s, %d, 0)", step, 1<<i)
	}
	return "array_agg(" + sum + ")"
}

// longestChain tries every way to extend a chain, the earlier ones first, and returns the first of the longest.
func longestChain(chain []int64, rest []funnelEvent, within int) []int64 {
	longest := chain
	for i, e := range rest {
		isTooLate := within > 0 && len(chain) > 0 && e.second()-chain[0] > int64(within)
		if len(longest) == len(funnelSteps) || isTooLate {
			break
		}
		if e>>len(chain)&1 == 0 {
			continue
		}
		found := longestChain(append(slices.Clip(chain), e.second()), rest[i+1:], within)
		if len(found) > len(longest) {
			longest = found
		}
	}
	return longest
}

// Each result, and so each pane, lists its own events beside its funnel.
func TestAFunnelAgreesWithBruteForceInEveryWindow(t *testing.T) {
	type result struct {
		Events []funnelEvent
		Funnel struct {
			Level int
			Times []time.Time
		}
	}
	const inSession = "OVER (PARTITION BY k, SESSION('20s') "
	for _, c := range []struct{ modifier, grouping string }{
		{"", "GROUP BY k, SESSION('6s')"},
		{"", "GROUP BY k, SESSION('9s', max_duration => '40s', end_when => n = 8)"},
		{"", "GROUP BY k, SESSION('9s', max_events => 12, start_when => n = 8)"},
		{"FILTER (WHERE x <> 2)", "GROUP BY k, TUMBLE('30s')"},
		{"", "GROUP BY k, HOP('4s', '42s')"},
		{"", "GROUP BY k"},
		{"OVER (PARTITION BY k ORDER BY t)", ""},
		{"FILTER (WHERE x <> 2) OVER (PARTITION BY k ORDER BY t ROWS 12 PRECEDING)", ""},
		{"OVER (PARTITION BY k ORDER BY t RANGE BETWEEN 20 PRECEDING AND 3 FOLLOWING)", ""},
		{inSession + ")", ""},
		{inSession + "ORDER BY t ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)", ""},
		{inSession + "ORDER BY t DESC, id)", ""},
		{inSession + "ORDER BY g, t, id ROWS 5 PRECEDING)", ""},
	} {
		t.Run(c.modifier+c.grouping, func(t *testing.T) {
			t.Parallel()
			levels := map[int]bool{}
			for seed := range uint64(2) {
				random := seeded(seed)
				within := int(seed) * 6
				settings := []string{
					fmt.Sprintf("QUERY=SELECT k, %s %s AS funnel, %s %[2]s AS events FROM e %[4]s",
						funnelCall(within), c.modifier, listOfFunnelEvents(), c.grouping),
					"WATERMARK_DELAY=3s",
				}
				if c.grouping != "" {
					settings = append(settings, "ALLOWED_LATENESS=20s", "EARLY_INTERVAL=1s")
				}

				d := newDriver(t, random, settings...)
				for lines := range slices.Chunk(randomLines(random, 8), 30) {
					d.feed(lines...).tick(time.Second)
					if random.IntN(3) == 0 {
						d.rescale(1 + random.IntN(3))
					}
				}
				for _, r := range parseResults[result](t, d.flush().results) {
					slices.SortStableFunc(r.Events, funnelEvent.compareTime)
					want := longestChain(nil, r.Events, within)
					isAt := func(got time.Time, second int64) bool { return got.Unix() == second }
					if r.Funnel.Level != len(want) || !slices.EqualFunc(r.Funnel.Times, want, isAt) {
						t.Fatalf("with seed %d, the funnel of %v is %v, want %v", seed, r.Events, r.Funnel, want)
					}
					levels[r.Funnel.Level] = true
				}
			}
			if len(levels) < len(funnelSteps) {
				t.Errorf("the levels were only %v", levels)
			}
		})
	}
}

func TestAFunnelAndItsPartsAreTypedInEachFormat(t *testing.T) {
	const query = `QUERY=SELECT funnel(k = 'a', k = 'b') AS f, f.level AS level, f.times[1] AS second,
		collapse_repeats(array_agg(length(k))) AS path FROM e GROUP BY TUMBLE('1m')`
	result := newDriver(t, nil, query).feed(line("a", 1), line("b", 2)).flush().results[0]

	const avroTime = `["null",{"type":"long","logicalType":"timestamp-micros"}]`
	for format, parts := range map[string][]string{
		"avro": {
			`{"name":"level","type":["null","long"]`, `{"name":"second","type":` + avroTime,
			`{"name":"times","type":["null",{"type":"array","items":` + avroTime,
			`{"name":"path","type":["null",{"type":"array","items":["null","long"]`,
		},
		"protobuf": {
			"optional int64 level = 1", "repeated .google.protobuf.Timestamp times = 2",
			".google.protobuf.Timestamp second", "repeated int64 path",
		},
	} {
		const registry = "SCHEMA_REGISTRY_URL=http://127.0.0.1:1" // loading does not connect to it
		loaded, _, err := pipeline.Load(testbed.Environ("TIME=t", "OUTPUT_FORMAT="+format, registry, query))
		testbed.Must(t, err)
		for _, part := range parts {
			testbed.Mentions(t, loaded.Output.Value.Schema(), part)
		}
		_, err = formattest.Encode(loaded.Output.Value, result)
		testbed.Must(t, err)
	}
}

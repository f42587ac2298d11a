package engine_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var (
	stamp = regexp.MustCompile(`,?("window":{[^}]*},)?("_id":"\w*",)?"_timestamp":"[^"]*"`)
	anID  = regexp.MustCompile(`"[0-9a-f]{32}"`)
)

// play runs a block of testdata/queries.txt, whose head describes it. It returns the block as it turned out.
func play(t *testing.T, block []string, random *rand.Rand, restarts bool) (played []string) {
	settings := []string{"WATERMARK_DELAY=0s"}
	whole := false
	var d *driver
	for _, line := range block {
		if line[0] == '>' || line[0] == '!' || line[0] == '?' {
			continue
		}
		played = append(played, line)
		if isStep := line[0] == '{' || line == "end" || line == "barrier" || line == "tick"; !isStep {
			whole = whole || line == "whole"
			if strings.HasPrefix(line, "SELECT") || strings.HasPrefix(line, "WITH") {
				line = "QUERY=" + line
			}
			settings = append(settings, line)
			if d != nil {
				d.restart(settings...)
			}
			continue
		}
		if d == nil {
			d = newDriver(t, random, settings...)
		}
		switch line {
		case "end":
			d.flush()
		case "barrier":
			d.publish()
		case "tick":
			d.random = nil // a restore would start the interval anew
			d.tick(0).tick(time.Hour).random = random
		default:
			d.feed(line)
		}
		for _, result := range d.results {
			if !whole {
				result = stamp.ReplaceAllString(result, "")
			}
			played = append(played, "> "+anID.ReplaceAllString(result, `"ID"`))
		}
		for _, rejected := range d.rejected {
			played = append(played, "! "+rejected)
		}
		for _, warning := range d.warned {
			played = append(played, "? "+warning)
		}
		d.results = nil
		d.rejected = nil
		d.warned = nil
		if restarts {
			d.restart(settings...)
		}
	}
	return played
}

func TestQueries(t *testing.T) { playAll(t, "testdata/queries.txt") }

func TestEnvelopes(t *testing.T) { playAll(t, "testdata/envelopes.txt") }

func TestChangedQueries(t *testing.T) { playAll(t, "testdata/changes.txt") }

func TestCaps(t *testing.T) { playAll(t, "testdata/caps.txt") }

func playAll(t *testing.T, path string) {
	t.Parallel()
	script, err := os.ReadFile(path)
	testbed.Must(t, err)
	for _, text := range strings.Split(strings.TrimSpace(string(script)), "\n\n")[1:] {
		block := strings.Split(text, "\n")
		t.Run(strings.TrimPrefix(block[0], "# "), func(t *testing.T) {
			testbed.SameLines(t, play(t, block, nil, false), block)
			testbed.SameLines(t, play(t, block, nil, true), block)
			for seed := range uint64(3) {
				testbed.SameLines(t, play(t, block, rand.New(rand.NewPCG(seed, 0)), false), block)
			}
		})
	}
}

func TestTaggedEventsHaveTheSessionsThatAggregatesHave(t *testing.T) {
	forSeeds(t, 25, func(t *testing.T, random *rand.Rand) {
		s := newScenario(random, true)
		window := ""
		s.rules = newRules(random)
		settings := s.settings("")
		for _, setting := range settings {
			if _, after, found := strings.Cut(setting, "GROUP BY k, "); found {
				window = after
			}
		}
		run := func(query string) []string {
			return table(t, newDriver(t, random, append(settings, "QUERY="+query)...).feed(s.lines(t)...).flush().results)
		}
		const columns = "SELECT k, session_id() AS id, window_start, window_end, close_reason() AS why, "
		testbed.SameLines(t, run(columns+"count(*) OVER s AS n FROM e WINDOW s AS (PARTITION BY k, "+window+") QUALIFY row_number() OVER s = 1"),
			run(columns+"count(*) AS n FROM e GROUP BY k, "+window))
	})
}

// The model keeps each window whole, and emits as the contract says.
func TestEveryPaneOfAFixedWindowIsAsTheContractSays(t *testing.T) {
	forSeeds(t, 40, func(t *testing.T, random *rand.Rand) {
		width := 1 + random.IntN(40)
		lateness := random.IntN(2) * random.IntN(30)
		slide := []int{width, 1 + random.IntN(4), 1 + random.IntN(width+2)}[random.IntN(3)]
		d := newDriver(t, random, "WATERMARK_DELAY=0s", fmt.Sprintf("ALLOWED_LATENESS=%ds", lateness),
			fmt.Sprintf("QUERY=SELECT k, epoch(window_start) AS start, sum(n) AS n FROM e GROUP BY k, HOP('%ds', '%ds')", slide, width))
		sums := map[[2]int]int{}
		panes := map[[2]int]int{}
		watermark := 0
		counts := engine.Counts{}
		for i := range 120 {
			var want []string
			emit := func(w [2]int, timing string) {
				pane := fmt.Sprintf(`,"_pane":{"index":%d,"timing":"%s","replaces":[]}`, panes[w], timing)
				want = append(want, fmt.Sprintf(`{"k":%d,"start":%d,"n":%d%s}`, w[0], w[1], sums[w], strings.Repeat(pane, min(lateness, 1))))
				panes[w] = panes[w] + 1
			}
			key := random.IntN(3)
			at := 1000 + 2*i - random.IntN(1+random.IntN(80))
			outcome := engine.Filtered
			for start := at / slide * slide; start+width > at; start -= slide {
				if w := [2]int{key, start}; start+width+lateness > watermark {
					sums[w] = sums[w] + i
					outcome = engine.Applied
					if start+width <= watermark {
						emit(w, "late")
					}
				} else if outcome == engine.Filtered {
					outcome = engine.Late
				}
			}
			for w := range sums {
				if end := w[1] + width; watermark < end && end <= at {
					emit(w, "on_time")
				}
			}
			counts[outcome]++
			watermark = max(watermark, at)
			d.results = nil
			got := stamp.ReplaceAllString(strings.Join(d.feed(fmt.Sprintf(`{"k":%d,"t":%d,"n":%d}`, key, at, i)).results, "\n"), "")
			testbed.SameLines(t, testbed.SortedLines(got), testbed.SortedLines(strings.Join(want, "\n")))
		}
		if d.counts != counts {
			t.Errorf("counted %v, want %v", d.counts, counts)
		}
	})
}

func manyLines(rows int, line func(i int) string) (lines []string) {
	for i := range rows {
		lines = append(lines, line(i))
	}
	return lines
}

func TestStateIsNoLargerThanTheQueryNeeds(t *testing.T) {
	t.Parallel()
	lines := manyLines(5000, func(i int) string { return fmt.Sprintf(`{"t":%d,"k":"a","n":%d,"code":"%[2]d"}`, i, i*7919%5003) })
	for query, most := range map[string]int{
		"SELECT * FROM e QUALIFY rank() OVER (PARTITION BY TUMBLE('1d') ORDER BY n DESC) <= 3":                                                   1500,
		"SELECT * FROM (SELECT n, row_number() OVER (PARTITION BY HOP('12h', '1d') ORDER BY code) AS r FROM e) WHERE 3 >= r":                     1500,
		"SELECT row_number() OVER s, lag(n) OVER s, lead(n) OVER s, sum(n) OVER s FROM e WINDOW s AS (PARTITION BY k, SESSION('1m') ORDER BY t)": 500,
		"SELECT avg(n) OVER (PARTITION BY k ORDER BY t RANGE '20s' PRECEDING) FROM e":                                                            2000,
		"SELECT count(*) FROM e GROUP BY k, HOP('1m', '10m')":                                                                                    500,
	} {
		if size := len(newDriver(t, nil, "WATERMARK_DELAY=0s", "QUERY="+query).feed(lines...).state.AppendChanges(nil)); size > most {
			t.Errorf("%s holds %d bytes", query, size)
		}
	}
}

func TestALargePartitionIsCheckpointedInPieces(t *testing.T) {
	t.Parallel()
	lines := manyLines(5001, func(i int) string { return fmt.Sprintf(`{"t":%d,"n":%d}`, i, i) })
	d := newDriver(t, nil, "QUERY=SELECT sum(n) OVER (PARTITION BY TUMBLE('1d')) AS total FROM e").feed(lines[1:]...)
	d.state.AppendChanges(nil)
	if size := len(d.feed(lines[5000]).state.AppendChanges(nil)); size > 200 {
		t.Errorf("one more row takes %d bytes", size)
	}
	d.state.BeginBase()
	for complete := false; !complete; {
		complete = d.state.SweepBase(20_000)
		d.chain = append(d.chain, d.state.AppendChanges(nil))
	}
	d.restore()
	if len(d.chain) < 5 || len(d.flush().results) != 5001 {
		t.Errorf("a base in %d pieces gave %d rows", len(d.chain), len(d.results))
	}
	testbed.Mentions(t, d.results[0], `"total":12507500,`)
}

// So many rows take the radix sort, and split the runs of a quantile.
func TestALargePartitionIsInOrder(t *testing.T) {
	t.Parallel()
	const rows = 1500
	lines := manyLines(rows, func(i int) string {
		return fmt.Sprintf(`{"t":%d,"n":%d,"x":%[2]d.5e-3,"g":%d,"s":"/a/long/common/start/%04[2]d"}`, i, i*7%rows, i*7%rows/600)
	})
	for _, order := range []string{"n", "x", "-n DESC", "s", "g, s", "to_timestamp(n)"} {
		d := newDriver(t, nil, "QUERY=SELECT n FROM e WINDOW w AS (PARTITION BY TUMBLE('1d') ORDER BY "+order+") "+
			"QUALIFY row_number() OVER w = n + 1 AND approx_quantile(-n, 1) OVER (w ROWS 700 PRECEDING) = -greatest(n - 700, 0) "+
			"AND approx_quantile(n, 0.5) OVER w = floor(n / 2) AND approx_distinct(s) OVER (w ROWS 99 PRECEDING) = least(n + 1, 100)")
		if got := len(d.feed(lines...).flush().results); got != rows {
			t.Errorf("by %s, %d of %d rows are in their places", order, got, rows)
		}
	}
}

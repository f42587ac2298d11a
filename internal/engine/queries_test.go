package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestTaggedEventsHaveTheSessionsThatAggregatesHave(t *testing.T) {
	forSeeds(t, 25, func(t *testing.T, random *rand.Rand) {
		s := newScenario(random, withinDelay)
		s.rules = newRules(random)
		run := func(rest string) []string {
			query := "QUERY=SELECT k, session_id() AS id, window_start, window_end, close_reason() AS why, " + rest
			d := newDriver(t, random, with(s.timeSettings(), query)...)
			return finalTable(t, d.feed(s.lines(t)...).flush().results)
		}
		tagged := run("count(*) OVER s AS n FROM e WINDOW s AS (PARTITION BY k, " + s.window() + ") " +
			"QUALIFY row_number() OVER s = 1")
		testbed.SameLines(t, tagged, run("count(*) AS n FROM e GROUP BY k, "+s.window()))
	})
}

// fixedModel is the naive way to sum over fixed windows: it keeps each window whole. Its times are in seconds.
type fixedModel struct {
	width, slide, lateness int

	watermark int
	sums      map[fixedWindow]int
	panes     map[fixedWindow]int // how many each has emitted
	counts    engine.Counts
}

type fixedWindow struct{ key, start int }

func (m *fixedModel) emit(w fixedWindow, timing string) string {
	result := fmt.Sprintf(`{"k":%d,"start":%d,"n":%d`, w.key, w.start, m.sums[w])
	if m.lateness > 0 {
		result += fmt.Sprintf(`,"_pane":{"index":%d,"timing":"%s","replaces":[]}`, m.panes[w], timing)
	}
	m.panes[w]++
	return result + "}"
}

// add returns the results that an event gives, in any order.
func (m *fixedModel) add(key, at, n int) []string {
	var results []string
	outcome := engine.Filtered
	for start := at / m.slide * m.slide; start+m.width > at; start -= m.slide {
		end := start + m.width
		if end+m.lateness <= m.watermark {
			if outcome == engine.Filtered {
				outcome = engine.Late
			}
			continue
		}
		outcome = engine.Applied
		w := fixedWindow{key: key, start: start}
		m.sums[w] += n
		if end <= m.watermark {
			results = append(results, m.emit(w, "late"))
		}
	}
	m.counts[outcome]++

	for w := range m.sums {
		if end := w.start + m.width; m.watermark < end && end <= at {
			results = append(results, m.emit(w, "on_time"))
		}
	}
	m.watermark = max(m.watermark, at)
	return results
}

func TestEveryPaneOfAFixedWindowIsAsTheModelSays(t *testing.T) {
	forSeeds(t, 40, func(t *testing.T, random *rand.Rand) {
		m := fixedModel{
			width:    1 + random.IntN(40),
			lateness: random.IntN(2) * random.IntN(30),
			sums:     map[fixedWindow]int{},
			panes:    map[fixedWindow]int{},
		}
		m.slide = pick(random, m.width, 1+random.IntN(4), 1+random.IntN(m.width+2))
		query := fmt.Sprintf(`QUERY=SELECT k, epoch(window_start) AS start, sum(n) AS n
			FROM e GROUP BY k, HOP('%ds', '%ds')`, m.slide, m.width)
		d := newDriver(t, random, "WATERMARK_DELAY=0s", fmt.Sprintf("ALLOWED_LATENESS=%ds", m.lateness), query)

		for n := range 120 {
			key := random.IntN(3)
			at := 1000 + 2*n - random.IntN(1+random.IntN(80))
			d.results = nil
			d.feed(fmt.Sprintf(`{"k":%d,"t":%d,"n":%d}`, key, at, n))
			got := strings.Fields(withoutStamps(strings.Join(d.results, " ")))
			testbed.SameLines(t, sorted(got), sorted(m.add(key, at, n)))
		}
		if d.counts != m.counts {
			t.Errorf("counted %v, want %v", d.counts, m.counts)
		}
	})
}

func TestStateIsNoLargerThanTheQueryNeeds(t *testing.T) {
	t.Parallel()
	lines := manyLines(5000, func(i int) string {
		return fmt.Sprintf(`{"t":%d,"k":"a","n":%d,"code":"%[2]d"}`, i, i*7919%5003)
	})
	for _, c := range []struct {
		maxBytes int
		query    string
	}{
		{1500, "SELECT * FROM e QUALIFY rank() OVER (PARTITION BY TUMBLE('1d') ORDER BY n DESC) <= 3"},
		{1500, `SELECT * FROM (SELECT n, row_number() OVER (PARTITION BY HOP('12h', '1d') ORDER BY code) AS r FROM e)
			WHERE 3 >= r`},
		{500, `SELECT row_number() OVER s, lag(n) OVER s, lead(n) OVER s, sum(n) OVER s FROM e
			WINDOW s AS (PARTITION BY k, SESSION('1m') ORDER BY t)`},
		{2000, "SELECT avg(n) OVER (PARTITION BY k ORDER BY t RANGE '20s' PRECEDING) FROM e"},
		{500, "SELECT count(*) FROM e GROUP BY k, HOP('1m', '10m')"},
	} {
		d := newDriver(t, nil, "WATERMARK_DELAY=0s", "QUERY="+c.query).feed(lines...)
		if bytes := d.changedBytes(); bytes > c.maxBytes {
			t.Errorf("%s holds %d bytes", c.query, bytes)
		}
	}
}

func TestALargePartitionIsCheckpointedInPieces(t *testing.T) {
	t.Parallel()
	lines := manyLines(5001, func(i int) string { return fmt.Sprintf(`{"t":%d,"n":%d}`, i, i) })
	d := newDriver(t, nil, "QUERY=SELECT sum(n) OVER (PARTITION BY TUMBLE('1d')) AS total FROM e")
	d.feed(lines[1:]...).changedBytes()
	if bytes := d.feed(lines[5000]).changedBytes(); bytes > 200 {
		t.Errorf("one more row takes %d bytes", bytes)
	}

	d.beginBase(clicks)
	for d.stores[clicks].inBase {
		d.checkpoint(clicks, 20_000)
	}
	d.restore(clicks)
	pieces := len(d.stores[clicks].chain)
	if results := len(d.flush().results); pieces < 5 || results != 5001 {
		t.Errorf("a base in %d pieces gave %d rows", pieces, results)
	}
	testbed.Mentions(t, d.results[0], `"total":12507500,`)
}

// So many rows take the radix sort, and split the runs of a quantile.
func TestALargePartitionIsInOrder(t *testing.T) {
	t.Parallel()
	const rows = 1500
	lines := manyLines(rows, func(i int) string {
		n := i * 7 % rows
		return fmt.Sprintf(`{"t":%d,"n":%d,"x":%[2]d.5e-3,"g":%d,"s":"/a/long/common/start/%04[2]d"}`, i, n, n/600)
	})
	for _, order := range []string{"n", "x", "-n DESC", "s", "g, s", "to_timestamp(n)"} {
		d := newDriver(t, nil, `QUERY=SELECT n FROM e WINDOW w AS (PARTITION BY TUMBLE('1d') ORDER BY `+order+`)
			QUALIFY row_number() OVER w = n + 1
			AND approx_quantile(-n, 1) OVER (w ROWS 700 PRECEDING) = -greatest(n - 700, 0)
			AND approx_quantile(n, 0.5) OVER w = floor(n / 2)
			AND approx_distinct(s) OVER (w ROWS 99 PRECEDING) = least(n + 1, 100)`)
		if got := len(d.feed(lines...).flush().results); got != rows {
			t.Errorf("by %s, %d of %d rows are in their places", order, got, rows)
		}
	}
}

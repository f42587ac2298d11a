package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// fixedWindow draws a TUMBLE or a HOP, which may have an offset and a zone, and may go by the rows' window_start.
func (g queryGenerator) fixedWindow(in relation, mayGoByStart bool) randomWindow {
	at := dialects{ours: "_time", duck: "ts"}
	if in.bounded && mayGoByStart && g.IntN(2) == 0 {
		at = dialects{ours: g.pick("window_start", "window.start"), duck: "ws"}
	}
	if g.IntN(6) == 0 {
		// The events lie in the first hour of 1970, and the offset puts a midnight among them.
		offset := 5*time.Hour + 30*time.Minute + time.Duration(g.IntN(2000))*time.Second
		c := calendarWindow{zone: "Asia/Kolkata", unit: g.pick("day", "month"), slide: 1, offset: offset}
		c.width = 1 + g.IntN(2)
		return c.over(in.duck, at)
	}

	width := 1 + g.IntN(90)
	slide := width
	w := randomWindow{ours: fmt.Sprintf("TUMBLE(%s, '%ds'", at.ours, width)}
	if g.IntN(3) == 0 {
		slide = 1 + width/16 + g.IntN(1+g.IntN(width+3))
		w = randomWindow{ours: fmt.Sprintf("HOP(%s, '%ds', INTERVAL %d SECOND", at.ours, slide, width), isHop: true}
	}

	offset := 0
	if g.IntN(3) == 0 {
		offset = g.IntN(200) - 100
		w.ours += fmt.Sprintf(g.pick(", offset => '%ds'", ", INTERVAL '%d' SECOND"), offset)
	}
	w.ours += ")"
	w.duckRows = duckHops(in.duck, at.duck, slide, width, offset)
	return w
}

// duckHops repeats each row for each window that holds a time of the row. The lengths are in seconds.
func duckHops(rows, at string, slide, width, offset int) string {
	return fmt.Sprintf(`(SELECT *, ws2 + %[2]d AS we2 FROM (
		SELECT *, CAST(floor((%[5]s - (%[6]d)) / %[3]d) AS BIGINT) * %[3]d + (%[6]d) - back * %[3]d AS ws2
		FROM %[1]s, range(%[4]d) AS slides(back))
		WHERE ws2 + %[2]d > %[5]s)`, rows, width*micros, slide*micros, width/slide+1, at, offset*micros)
}

// calendarWindow is a window in a zone. Its slide and width count a unit.
type calendarWindow struct {
	zone, unit   string
	slide, width int
	offset       time.Duration
}

func (c calendarWindow) call(at string) string {
	options := fmt.Sprintf("zone => '%s', offset => '%.0fs'", c.zone, c.offset.Seconds())
	if c.slide == c.width {
		return fmt.Sprintf("TUMBLE(%s, '%d %s', %s)", at, c.width, c.unit, options)
	}
	return fmt.Sprintf("HOP(%s, '%d %ss', '%d %[3]ss', %[5]s)", at, c.slide, c.unit, c.width, options)
}

// over has DuckDB find the buckets in wall time.
func (c calendarWindow) over(duckRows string, at dialects) randomWindow {
	return randomWindow{
		ours:  c.call(at.ours),
		isHop: c.slide != c.width,
		duckRows: fmt.Sprintf(`(SELECT * FROM (SELECT * EXCLUDE (wall),
			epoch_us(timezone('%[3]s', wall + %[6]s)) AS ws2, epoch_us(timezone('%[3]s', wall + %[5]s + %[6]s)) AS we2
			FROM (SELECT *, time_bucket(%[4]s, timezone('%[3]s', make_timestamptz(%[2]s)) - %[6]s) - back * %[4]s AS wall
			FROM %[1]s, range(%[7]d) AS slides(back))) WHERE we2 > %[2]s)`,
			duckRows, at.duck, c.zone, c.interval(c.slide), c.interval(c.width),
			fmt.Sprintf("to_seconds(%.0f)", c.offset.Seconds()), c.width/c.slide+1),
	}
}

func (c calendarWindow) interval(units int) string {
	return fmt.Sprintf("INTERVAL '%d %s'", units, c.unit)
}

// newCalendarWindow draws a window with no bound from 01:00 to 03:59, since DuckDB reads a wall time that comes twice
// as the second, and a window starts at the first.
func newCalendarWindow(random *rand.Rand, zone string) calendarWindow {
	c := calendarWindow{
		zone:   zone,
		unit:   pick(random, "day", "day", "day", "week", "month", "quarter", "year"),
		width:  pick(random, 1, 1, 2, 3, 7, 9),
		offset: pick(random, 0, 0, 5*time.Hour, -90*time.Minute, 30*time.Hour),
	}
	c.slide = pick(random, c.width, c.width, 1, 2)
	return c
}

// calendarLines returns events of some months, most of them at or next to a half hour. They are out of order by up to
// an hour.
func calendarLines(random *rand.Rand, count int) []string {
	year := pick(random, 1967, 1969, 2023, 2024)
	now := time.Date(year, pick(random, time.February, time.September), 20, 0, 0, 0, 0, time.UTC)
	return manyLines(count, func(id int) string {
		now = now.Add(time.Duration(random.IntN(1<<random.IntN(10))) * 30 * time.Minute)
		at := now.Add(-pick(random, 0, time.Microsecond, time.Hour))
		return fmt.Sprintf(`{"id":%d,"t":%q,"k":%d,"n":%d}`, id, at.Format(time.RFC3339Nano), random.IntN(3), random.IntN(9))
	})
}

func TestCalendarWindowsGiveWhatDuckDBGives(t *testing.T) {
	const events = "(SELECT *, epoch_us(t) AS ts FROM e)"
	const bounds = "epoch_us(window_start) AS ws, epoch_us(window_end) AS we"
	byTime := dialects{ours: "_time", duck: "ts"}
	c := newComparison(t)
	forSeeds(t, *duckSeeds, func(t *testing.T, random *rand.Rand) {
		zone := pick(random, "Europe/Paris", "America/New_York", "Australia/Sydney", "Asia/Kolkata")
		lines := calendarLines(random, 80)
		inner := newCalendarWindow(random, zone).over(events, byTime)
		sums := dialects{
			ours: "(SELECT k, sum(n) AS n FROM e GROUP BY k, " + inner.ours + ")",
			duck: "(SELECT k, sum(n) AS n, ws2 AS ws, we2 AS we FROM " + inner.duckRows + " GROUP BY ALL)",
		}
		byStart := newCalendarWindow(random, zone).over(sums.duck, dialects{ours: "window_start", duck: "ws"})
		ranked := newCalendarWindow(random, zone).over(events, byTime)
		unit := pick(random, "hour", "day", "week", "month", "quarter", "year")
		const ahead = "sum(n) OVER (PARTITION BY k ORDER BY %s RANGE BETWEEN CURRENT ROW AND %s FOLLOWING) AS ahead"

		queries := []dialects{{
			ours: "SELECT k, n, " + bounds + " FROM " + sums.ours,
			duck: "FROM " + sums.duck,
		}, {
			ours: "SELECT sum(n) AS n, " + bounds + " FROM " + sums.ours + " GROUP BY " + byStart.ours,
			duck: "SELECT sum(n) AS n, ws2 AS ws, we2 AS we FROM " + byStart.duckRows + " GROUP BY ws2, we2",
		}, {
			ours: "SELECT id, " + bounds + " FROM e QUALIFY rank() OVER (PARTITION BY " + ranked.ours + " ORDER BY n) < 3",
			duck: "SELECT id, ws2 AS ws, we2 AS we FROM " + ranked.duckRows +
				" QUALIFY rank() OVER (PARTITION BY ws2 ORDER BY n) < 3",
		}, {
			ours: "SELECT k, " + fmt.Sprintf(ahead, "window_start", "'7d'") + " FROM " + sums.ours,
			duck: "SELECT k, " + fmt.Sprintf(ahead, "ws", "604800000000") + " FROM " + sums.duck,
		}, {
			ours: fmt.Sprintf("SELECT count(*) AS n, epoch_us(window_start) AS ws FROM e "+
				"GROUP BY TUMBLE('1 %s', zone => '%s')", unit, zone),
			duck: fmt.Sprintf("SELECT count(*) AS n, epoch_us(time_bucket(INTERVAL '1 %s', t, '%s')) AS ws "+
				"FROM e GROUP BY ws", unit, zone),
		}}
		var duckQueries []string
		for _, query := range queries {
			duckQueries = append(duckQueries, query.duck)
		}

		for i, answer := range c.ask(t, lines, "id: 'BIGINT', t: 'TIMESTAMPTZ', k: 'BIGINT', n: 'BIGINT'", duckQueries) {
			want := finalTable(t, answer)
			settings := []string{"QUERY=" + queries[i].ours, "WATERMARK_DELAY=1h"}
			c.begin(settings, queries[i].duck, len(want))
			testbed.SameLines(t, finalTable(t, runInTiers(t, random, lines, settings...)), want)
		}
	})
	c.checkCoverage(t, 50)
}

func TestPanesAndRescalesOfCalendarWindowsEndInTheBatchAnswer(t *testing.T) {
	forSeeds(t, 10, func(t *testing.T, random *rand.Rand) {
		window := newCalendarWindow(random, pick(random, "Europe/Paris", "America/Havana")).call("t")
		query := "QUERY=SELECT k, sum(n) AS n, epoch(window_start) AS ws, epoch(window_end) AS we " +
			"FROM e GROUP BY k, " + window
		lines := calendarLines(random, 60)
		want := newDriver(t, nil, query, "WATERMARK_DELAY=1h").feed(lines...).flush()

		d := newDriver(t, random, query, "WATERMARK_DELAY=0s", "ALLOWED_LATENESS=1h", "EARLY_INTERVAL=1s")
		for some := range slices.Chunk(lines, 15) {
			d.feed(some...).tick(time.Second).tick(time.Second).rescale(1 + random.IntN(3))
		}
		testbed.SameLines(t, finalTable(t, d.flush().results), finalTable(t, want.results))
		testbed.SameLines(t, d.rejected, nil)
	})
}

func TestALookupShowsTheWindowsOfACalendar(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT count(*) FROM e GROUP BY k, HOP('1d', '2d', zone => 'Europe/Paris')")
	shown := d.feed(`{"k":"a","t":"2024-03-31T12:00:00Z"}`).inspect("a")
	testbed.Mentions(t, strings.Join(shown, "\n"),
		`{"start":"2024-03-29T23:00:00Z","end":"2024-03-31T22:00:00Z"}`,
		`{"start":"2024-03-30T23:00:00Z","end":"2024-04-01T22:00:00Z"}`)
}

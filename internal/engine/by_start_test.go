package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// byStartQueries each take a session window, and then a window by start. All count the sessions of each window.
var byStartQueries = []string{
	`SELECT epoch(window_start) AS start, count(*) AS sessions, sum(events) AS events
		FROM (SELECT k, count(*) AS events FROM e GROUP BY k, %s) GROUP BY %s`,
	`SELECT epoch(window_start) AS start, sum(sessions) AS sessions, sum(events) AS events
		FROM (SELECT k, count(*) AS sessions, sum(events) AS events
			FROM (SELECT k, count(*) AS events FROM e GROUP BY k, %s) GROUP BY k, %s)
		GROUP BY window`,
	`SELECT epoch(window_start) AS start, count(*) AS sessions, sum(events) AS events
		FROM (SELECT k, events, lead(events) OVER (PARTITION BY k ORDER BY window_end) AS next
			FROM (SELECT k, count(*) AS events FROM e GROUP BY k, %s))
		WHERE coalesce(next, 1) > 0 GROUP BY %s`,
}

// sessionsByStart is the naive way: it puts finished sessions in windows, whose lengths are in seconds.
func sessionsByStart(sessions []session, slide, width int) (rows []string) {
	counts := map[int]int{}
	events := map[int]int{}
	for _, s := range sessions {
		for start := s.Start / slide * slide; start+width > s.Start; start -= slide {
			counts[start]++
			events[start] += s.Count
		}
	}
	for start, count := range counts {
		rows = append(rows, fmt.Sprintf(`{"events":%d,"sessions":%d,"start":%d}`, events[start], count, start))
	}
	return sorted(rows)
}

func newLimitedScenario(random *rand.Rand) scenario {
	s := newLateScenario(random)
	s.events = s.events[:min(len(s.events), 200)]
	s.rules = pick(random, rules{}, newRules(random))
	s.rules.maxDuration = 1 + random.IntN(60)
	return s
}

// byStart returns the scenario's settings with one of the byStartQueries.
func (s scenario) byStart(random *rand.Rand, slide, width int) []string {
	window := fmt.Sprintf("HOP(window_start, '%ds', '%ds')", slide, width)
	return with(s.timeSettings(), "QUERY="+fmt.Sprintf(pick(random, byStartQueries...), s.window(), window))
}

func TestNoSessionIsLateForTheWindowOfItsStart(t *testing.T) {
	forSeeds(t, 25, func(t *testing.T, random *rand.Rand) {
		s := newLimitedScenario(random)
		width := 1 + random.IntN(20)
		slide := pick(random, width, 1+random.IntN(width))
		d := newTieredDriver(t, random, s.byStart(random, slide, width)...).feed(s.lines(t)...).flush()

		query := "QUERY=SELECT epoch(window_start) AS start, count FROM (SELECT count(*) FROM e GROUP BY k, %s)"
		plain := newDriver(t, nil, with(s.timeSettings(), fmt.Sprintf(query, s.window()))...).feed(s.lines(t)...).flush()
		want := sessionsByStart(parseResults[session](t, plain.results), slide, width)
		testbed.SameLines(t, finalTable(t, d.results), want)
		testbed.SameLines(t, d.rejected, plain.rejected)
	})
}

// The clock decides which events are late here, so only their number is known.
func TestPausesAndFlushesLoseNoSessionByItsStart(t *testing.T) {
	forSeeds(t, 12, func(t *testing.T, random *rand.Rand) {
		s := newLimitedScenario(random)
		width := 1 + random.IntN(20)
		d := newTieredDriver(t, random, s.byStart(random, width, width)...)
		for part := range slices.Chunk(s.lines(t), 40) {
			d.feed(part...).idle(time.Duration(random.IntN(60)) * time.Second).settle()
			if random.IntN(4) == 0 {
				d.flush()
			}
		}

		counted := 0
		for _, row := range parseResults[struct{ Events int }](t, d.flush().results) {
			counted += row.Events
		}
		if counted != int(d.counts[engine.Applied]) {
			t.Errorf("the windows have %d events of %v", counted, d.counts)
		}
	})
}

func TestARankBySessionsStartsLeavesTheirTimestamps(t *testing.T) {
	d := newDriver(t, nil, `QUERY=SELECT rank() OVER (PARTITION BY TUMBLE(window_start, '1h') ORDER BY count(*))
		FROM e GROUP BY k, SESSION('20s', max_duration => '1m')`)
	testbed.Mentions(t, d.feed(line("a", 1)).flush().results[0], `"_timestamp":"1970-01-01T00:00:20.999999Z"`)
}

const visitsByStart = `QUERY=SELECT epoch(window_start) AS start, count(*) AS visits
	FROM (SELECT k FROM e GROUP BY k, %s) GROUP BY TUMBLE(window_start, '100s')`

func TestAWindowByStartWaitsNoLongerThanItMust(t *testing.T) {
	for inner, closesAt := range map[string]int{
		"SESSION('20s', max_duration => '30s')": 130,
		"TUMBLE('20s')":                         100,
		"TUMBLE('30s')":                         120,
		"HOP('100s', '250s')":                   250,
	} {
		d := newTieredDriver(t, seeded(1), "WATERMARK_DELAY=0s", fmt.Sprintf(visitsByStart, inner))
		d.feed(line("a", 99)).feed(fmt.Sprintf(`{"k":"b","t":%d.999999}`, closesAt-1))
		isFirst := func(row string) bool { return row == `{"start":0,"visits":1}` || row == `{"start":0,"visits":2}` }
		isEarly := slices.ContainsFunc(finalTable(t, d.results), isFirst)
		d.feed(line("b", int64(closesAt)))
		if isEarly || !slices.ContainsFunc(finalTable(t, d.results), isFirst) {
			t.Errorf("over %s, the window does not close at %d: %v", inner, closesAt, d.results)
		}
	}
}

func TestTheClockClosesAWindowByStart(t *testing.T) {
	query := fmt.Sprintf(visitsByStart, "SESSION('20s', max_duration => '300s')")
	d := newTieredDriver(t, seeded(1), "WATERMARK_DELAY=0s", query).feed(line("a", 50))
	for range 40 {
		d.idle(10 * time.Second).settle()
	}
	testbed.SameLines(t, finalTable(t, d.results), []string{`{"start":0,"visits":1}`})
}

func TestSessionsByStartOutlastRescalesFlushesAndALongerLimit(t *testing.T) {
	forSeeds(t, 6, func(t *testing.T, random *rand.Rand) {
		settings := func(limit int) []string {
			return []string{fmt.Sprintf(visitsByStart, fmt.Sprintf("SESSION('20s', max_duration => '%ds')", limit))}
		}
		all := func(d *driver) (visits int) {
			for _, row := range parseResults[struct{ Visits int }](t, d.results) {
				visits += row.Visits
			}
			return visits
		}
		run := func(d *driver, query func(limit int) []string) *driver {
			for round := range 6 {
				d.feed(manyLines(30, func(i int) string { return line(fmt.Sprint(i%3), int64(round*90+i*3)) })...)
				d.rescale(1 + random.IntN(3))
				if round == 3 {
					d.flush()
				}
				d.restart(query(40 + round*25)...)
			}
			return d.flush()
		}
		sessions := func(limit int) []string {
			return []string{fmt.Sprintf("QUERY=SELECT 1 AS visits FROM (SELECT k FROM e "+
				"GROUP BY k, SESSION('20s', max_duration => '%ds'))", limit)}
		}

		d := run(newTieredDriver(t, random, settings(40)...), settings)
		want := all(run(newDriver(t, nil, sessions(40)...), sessions))
		if got := all(d); got != want || want == 0 || len(d.rejected) > 0 {
			t.Errorf("counted %d of %d sessions, and rejected %v", got, want, d.rejected)
		}
	})
}

// A changed query, or an added topic, goes on from the highest watermark of any receiver.
func TestALongerLimitPutsNoWatermarkAheadOfTheEvents(t *testing.T) {
	query := func(limit string) string {
		return fmt.Sprintf(visitsByStart, "SESSION('20s', max_duration => '"+limit+"')")
	}
	d := newTieredDriver(t, seeded(1), "WATERMARK_DELAY=0s", query("30s")).rescale(2)
	d.feed(line("a", 50), line("b", 60)).feed(line("a", 70), line("b", 70)).restart(query("1h"))
	for _, partition := range d.layout.Stateful() {
		if watermark := d.set.Task(partition).Time().Watermark; watermark > 70*micros {
			t.Errorf("the watermark of %s is at %d s", partition, watermark/micros)
		}
	}
}

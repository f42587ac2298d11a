package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

const (
	hourSeconds = 60 * 60
	daySeconds  = 24 * hourSeconds
)

// onDays returns an event of the key a at ten o'clock on each day. Only the first has a source.
func onDays(days ...float64) []string {
	lines := manyLines(len(days), func(i int) string { return line("a", int64(days[i]*daySeconds)+10*hourSeconds) })
	lines[0] = strings.Replace(lines[0], "{", `{"source":"ad",`, 1)
	return lines
}

// checkOnEveryPath runs lines straight through, across restores and through a shuffle, and compares the final tables.
func checkOnEveryPath(t *testing.T, settings, lines []string, want ...string) {
	t.Helper()
	for _, d := range []*driver{
		newDriver(t, nil, settings...),
		newDriver(t, seeded(1), settings...),
		newShuffler(t, seeded(2), 1, 2, settings...),
	} {
		for _, next := range lines {
			d.feed(next).publish().restart(settings...)
		}
		testbed.SameLines(t, finalTable(t, d.flush().results), sorted(want))
	}
}

const (
	visits       = "(SELECT k, first(source) AS source FROM e GROUP BY k, SESSION('30m'))"
	numberedRows = "QUERY=SELECT row_number() OVER w AS n, (lead(t) OVER w - t) / 86400 AS days FROM e " +
		"WINDOW w AS (PARTITION BY k ORDER BY _time)"
)

func TestVisitNumbersGoOnAfterAYearAway(t *testing.T) {
	query := "QUERY=SELECT row_number() OVER (PARTITION BY k ORDER BY window_start) AS visit FROM " + visits
	checkOnEveryPath(t, []string{query}, onDays(0, 3, 400), `{"visit":1}`, `{"visit":2}`, `{"visit":3}`)
}

func TestARunningCountNeverRestartsUnderItsID(t *testing.T) {
	// The events of one day of billing come days apart, while another day's events move the watermark.
	lines := []string{`{"day":"mon","t":0}`, `{"day":"tue","t":200000}`, `{"day":"mon","t":300000}`}
	checkOnEveryPath(t, []string{"QUERY=SELECT day, count(*) AS n FROM e GROUP BY day"}, lines,
		`{"day":"mon","n":2}`, `{"day":"tue","n":1}`)

	daily := "QUERY=SELECT sum(n) AS n FROM (SELECT k, count(*) AS n FROM e GROUP BY k, TUMBLE('1d')) GROUP BY k"
	checkOnEveryPath(t, []string{daily}, onDays(0, 1, 2, 9), `{"n":4}`)
}

func TestAFrameKeepsItsKeyForItsLengthAndNoLonger(t *testing.T) {
	const attribution = "QUERY=SELECT last_value(source IGNORE NULLS) OVER (w RANGE INTERVAL '30' DAY PRECEDING) " +
		"AS source, 1 + count(*) OVER (w RANGE BETWEEN UNBOUNDED PRECEDING AND INTERVAL '1' SECOND PRECEDING) AS n " +
		"FROM %s WINDOW w AS (PARTITION BY k ORDER BY %s)"
	for _, query := range []string{
		fmt.Sprintf(attribution, "e", "_time"),
		fmt.Sprintf(attribution, visits, "window_start"),
		fmt.Sprintf(attribution, visits, "window_end"),
	} {
		attributed := []string{`{"n":1,"source":"ad"}`, `{"n":2,"source":"ad"}`}
		lines := onDays(0, 30, 62)
		checkOnEveryPath(t, []string{query}, lines, with(attributed, `{"n":3,"source":null}`)...)
		checkOnEveryPath(t, []string{query, "STATE_TTL=24h"}, lines, with(attributed, `{"n":1,"source":null}`)...)
	}
}

func TestAFrameOverEpochNumbersReachesInTheirUnit(t *testing.T) {
	const start = 1_700_000_000
	for _, perSecond := range []int64{1, 1e3, 1e6} {
		query := fmt.Sprintf("QUERY=SELECT count(*) OVER (w RANGE %d PRECEDING) AS recent, "+
			"count(*) OVER (w RANGE BETWEEN UNBOUNDED PRECEDING AND %d FOLLOWING) AS n "+
			"FROM e WINDOW w AS (PARTITION BY k ORDER BY t)", 600*perSecond, perSecond)
		lines := []string{line("a", start*perSecond), line("a", (start+600)*perSecond), line("a", (start+1201)*perSecond)}
		checkOnEveryPath(t, []string{query, "STATE_TTL=1m"}, lines,
			`{"n":1,"recent":1}`, `{"n":2,"recent":2}`, `{"n":1,"recent":1}`)
	}
}

func TestAFollowingFrameIsWaitedForInFull(t *testing.T) {
	const returns = "QUERY=SELECT count(*) OVER (PARTITION BY k ORDER BY %s " +
		"RANGE BETWEEN CURRENT ROW AND INTERVAL '7' DAY FOLLOWING) AS n FROM %s"
	for _, query := range []string{fmt.Sprintf(returns, "_time", "e"), fmt.Sprintf(returns, "window_start", visits)} {
		for _, ttl := range []string{"STATE_TTL=", "STATE_TTL=1h"} {
			checkOnEveryPath(t, []string{query, ttl}, onDays(0, 7, 20), `{"n":2}`, `{"n":1}`, `{"n":1}`)
		}
	}
}

func TestARowGivesUpOnALaterOneAndItsKeyGoesOn(t *testing.T) {
	lines := onDays(0, 0.5, 2, 5)
	checkOnEveryPath(t, []string{numberedRows}, lines,
		`{"days":0.5,"n":1}`, `{"days":null,"n":2}`, `{"days":null,"n":3}`, `{"days":null,"n":4}`)
	checkOnEveryPath(t, []string{numberedRows, "STATE_TTL=2d"}, lines,
		`{"days":0.5,"n":1}`, `{"days":1.5,"n":2}`, `{"days":null,"n":3}`, `{"days":null,"n":1}`)
}

// A row that has given up has the results that it would have at the end of the input.
func TestFramesGoOnAfterRowsHaveGivenUp(t *testing.T) {
	const query = `QUERY=SELECT t, lead(t, 2) OVER w AS ahead, lag(t, 2) OVER w AS behind, rank() OVER w AS place,
			sum(t) OVER (w ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING) AS coming,
			sum(t) OVER (w ROWS BETWEEN 9 PRECEDING AND 2 FOLLOWING) AS around,
			count(DISTINCT t) OVER (w ROWS BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING) AS times
		FROM e WINDOW w AS (PARTITION BY k ORDER BY t)`
	forSeeds(t, 5, func(t *testing.T, random *rand.Rand) {
		var lines, want []string
		for burst := range int64(8) {
			for i := range 1 + random.Int64N(5) {
				lines = append(lines, line("a", burst*2*daySeconds+i))
			}
			// With this TTL no row gives up before the end.
			soFar := newDriver(t, nil, query, "STATE_TTL=100d").feed(lines...).flush().results
			want = append(want, soFar[len(want):]...)
		}
		testbed.SameLines(t, newDriver(t, random, query).feed(lines...).flush().results, want)
	})
}

func TestAFlushReleasesRowsAndForgetsNoKey(t *testing.T) {
	total := "QUERY=SELECT count(*) AS n FROM (SELECT k, lead(t) OVER (PARTITION BY k ORDER BY t) FROM e) GROUP BY k"
	for query, keys := range map[string]int{numberedRows: 2, total: 4} {
		for _, ttl := range []string{"STATE_TTL=", "STATE_TTL=1h"} {
			d := newDriver(t, seeded(1), query, ttl).feed(line("a", 0), line("b", 1800)).flush()
			if size := d.state().Size(); len(d.results) != 2 || size.Held() > 0 || size.Keys != keys {
				t.Errorf("%s with %s gave %q, and holds %+v", query, ttl, d.results, size)
			}
			if ahead := time.Duration(d.state().Watermark()) * time.Microsecond; ahead > 25*time.Hour {
				t.Errorf("%s with %s has taken the watermark to %s", query, ttl, ahead)
			}
		}
	}
}

func TestIdlenessReleasesRowsAndForgetsNoKey(t *testing.T) {
	d := newDriver(t, nil, numberedRows, "STATE_TTL=1m").feed(line("a", 0))
	d.idle(time.Minute).settle().idle(time.Hour).settle()
	testbed.SameLines(t, finalTable(t, d.results), []string{`{"days":null,"n":1}`})
	d.checkWatermark(60)
	if keys := d.state().Size().Keys; keys != 1 {
		t.Errorf("there are %d keys", keys)
	}
}

func TestKeysThatAReleaseStoredUnderItsDefaultTTLAreKept(t *testing.T) {
	later := []string{`{"s":"x","k":1,"t":900000,"n":1,"id":1}`, `{"s":"x","k":2,"t":900000,"n":1,"id":1}`}
	for _, ttl := range []string{"STATE_TTL=", "STATE_TTL=90d", "STATE_TTL=24h"} {
		f := readFixture(t, "testdata/v5-capped.json")
		want := newDriver(t, nil, with(f.Settings, ttl)...).feed(fixtureLines(0, storedLines)...).feed(later...)
		testbed.SameLines(t, sorted(f.open(t, ttl).feed(later...).flush().results), sorted(want.flush().results))
	}
}

func TestOnlyAQueryWithKeysAndNoWindowKeepsEveryKey(t *testing.T) {
	for _, c := range []struct {
		query, ttl string
		want       bool
	}{
		{numberedRows, "", true},
		{numberedRows, "1h", false},
		{"QUERY=SELECT count(*) FROM " + visits + " GROUP BY k", "off", true},
		{"QUERY=SELECT count(*) FROM " + visits, "", false},
		{"QUERY=SELECT k FROM e", "", false},
	} {
		if got := newJob(t, c.query, "STATE_TTL="+c.ttl).KeepsEveryKey(); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// Each of these layers reads and gives the columns k, g and n. KEY stands for k, or for another spelling of k, which
// the planner takes for another key.

// holdingLayers keep a key's rows after the watermark has passed them.
var holdingLayers = []string{
	"SELECT k, g, sum(n) OVER (PARTITION BY KEY, SESSION('6s')) AS n FROM %s",
	"SELECT k, g, lead(n, 1, 0) OVER (PARTITION BY KEY, SESSION('6s') ORDER BY _time, g, n) AS n FROM %s",
	"SELECT k, g, count(*) OVER (PARTITION BY KEY, SESSION('6s', max_events => 7)) AS n FROM %s",
	"SELECT k, g, n + lead(n, 1, 0) OVER (PARTITION BY KEY ORDER BY _time, g, n) AS n FROM %s",
	"SELECT k, g, sum(n) OVER (PARTITION BY KEY ORDER BY _time RANGE BETWEEN 5 PRECEDING AND 20 FOLLOWING) AS n FROM %s",
	"SELECT k, g, rank() OVER (PARTITION BY KEY, TUMBLE('40s') ORDER BY n) AS n FROM %s",
}

// hoppingLayer gives a key's rows in no order of time. It can only come first.
const hoppingLayer = "SELECT k, g, sum(n) OVER (PARTITION BY KEY, HOP('10s', '30s')) AS n FROM %s"

// otherLayers hold nothing of their own.
var otherLayers = []string{
	"SELECT k, g, sum(n) AS n FROM %s GROUP BY g, k, SESSION('3s')",
	"SELECT k, max(g) AS g, sum(n) AS n FROM %s GROUP BY k, SESSION('9s')",
	"SELECT k, max(g) AS g, sum(n) AS n FROM %s GROUP BY k, SESSION('9s', max_duration => '14s')",
	"SELECT k, max(g) AS g, sum(n) AS n FROM %s GROUP BY k, SESSION('9s', max_events => 3)",
	"SELECT k, max(g) AS g, count(*) AS n FROM %s GROUP BY k, SESSION('4s', start_when => n % 3 = 0)",
	"SELECT k, g, sum(n) AS n FROM %s GROUP BY k, g, TUMBLE('7s')",
	"SELECT k, max(g) AS g, sum(n) AS n FROM %s GROUP BY k, HOP('4s', '10s')",
	"SELECT k, max(g) AS g, sum(n) AS n FROM %s GROUP BY k, HOP('2s', '18s')",
	"SELECT k, g, n + row_number() OVER (PARTITION BY k ORDER BY _time, n DESC, g) AS n FROM %s",
	"SELECT k, g, n - lag(n, 1, 0) OVER (PARTITION BY k, g, SESSION('5s') ORDER BY _time, n DESC) AS n FROM %s",
}

const runningLayer = "SELECT k, g, sum(n) AS n, count(*) AS m FROM %s GROUP BY k, g"

// randomChain returns a query of two to four stages that share the key k, of which the first holds rows.
func randomChain(random *rand.Rand) string {
	layers := []string{pick(random, append(holdingLayers, hoppingLayer)...)}
	for range 1 + random.IntN(3) {
		layers = append(layers, pick(random, slices.Concat(otherLayers, otherLayers, holdingLayers)...))
	}
	if random.IntN(6) == 0 {
		layers[len(layers)-1] = runningLayer
	}

	rows := "(SELECT * FROM e WHERE k IS NOT NULL)"
	for i, layer := range layers {
		layer = strings.Replace(layer, "KEY", fmt.Sprint("KEY", i), 1)
		rows = "(" + strings.Replace(layer, "%s", rows, 1) + ")"
	}
	return rows[1 : len(rows)-1]
}

var (
	sharedKeys   = strings.NewReplacer("KEY0", "k", "KEY1", "k", "KEY2", "k", "KEY3", "k")
	unsharedKeys = strings.NewReplacer("KEY0", "k || '0'", "KEY1", "k || '1'", "KEY2", "k || '2'", "KEY3", "k || '3'")
	chainKeys    = []string{"monitor", "a", "b", "c"}
)

// chainLines returns events that have ties and a little disorder. The key monitor never pauses.
func chainLines(random *rand.Rand) []string {
	var lines []string
	for second := range 60 + random.IntN(100) {
		for _, key := range chainKeys {
			isActive := key == "monitor" && second%2 == 0 || random.IntN(9) == 0
			for ; isActive; isActive = random.IntN(3) == 0 {
				lines = append(lines, fmt.Sprintf(`{"k":%q,"t":%d,"g":%q,"n":%d}`,
					key, 1000+second-random.IntN(2), pick(random, "u", "v"), random.IntN(9)))
			}
		}
	}
	return lines
}

// onlyKey takes the key from all other events, so that they still move the watermark.
func onlyKey(key string, lines []string) []string {
	return manyLines(len(lines), func(i int) string {
		if strings.Contains(lines[i], fmt.Sprintf(`"k":%q`, key)) {
			return lines[i]
		}
		return strings.Replace(lines[i], `"k"`, `"other"`, 1)
	})
}

// byKey orders results by their Kafka keys, and keeps the order of each key's results.
func (o *output) byKey() []string {
	order := make([]int, len(o.results))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return strings.Compare(o.keys[a], o.keys[b]) })
	return manyLines(len(order), func(i int) string { return o.results[order[i]] })
}

// timedTable is finalTable with each row's time and window.
func timedTable(t *testing.T, results []string) []string {
	renamer := strings.NewReplacer(`"_timestamp"`, `"at"`, `"window"`, `"in"`, `"_id"`, `"_unused"`)
	return finalTable(t, manyLines(len(results), func(i int) string {
		if strings.Contains(results[i], `"m":`) { // a running aggregate, whose rows replace each other
			return results[i]
		}
		return renamer.Replace(results[i])
	}))
}

// The reference runs each key alone, under a query whose stages do not seem to share their key. Each of its stages
// is therefore held back as a whole, by that one key.
func TestAKeyGetsTheResultsThatItWouldGetAloneAndAsSoon(t *testing.T) {
	forSeeds(t, 100, func(t *testing.T, random *rand.Rand) {
		chain := randomChain(random)
		lines := chainLines(random)
		common := []string{"WATERMARK_DELAY=1s", "STATE_TTL=" + pick(random, "off", "12s", "30s")}
		settings := with(common, "QUERY="+sharedKeys.Replace(chain))
		defer func() {
			if t.Failed() {
				t.Log(settings)
			}
		}()

		var soFar, inAll []string
		for _, key := range chainKeys {
			alone := newDriver(t, nil, with(common, "QUERY="+unsharedKeys.Replace(chain))...)
			soFar = append(soFar, alone.feed(onlyKey(key, lines)...).publish().results...)
			inAll = append(inAll, alone.flush().results...)
		}

		plain := newDriver(t, nil, settings...).feed(lines...).publish()
		inPieces := newDriver(t, random, settings...).feed(lines...).publish()
		if _, delaysOthers := plain.state().HoldingKey(); delaysOthers {
			t.Error("a key holds the others back")
		}
		shuffled := newShuffler(t, random, 1, 2, settings...).feed(lines...).publish()
		for _, d := range []*driver{plain, inPieces, shuffled} {
			testbed.SameLines(t, timedTable(t, d.results), timedTable(t, soFar))
			testbed.SameLines(t, timedTable(t, d.flush().results), timedTable(t, inAll))
			testbed.SameLines(t, d.rejected, nil)
		}
		if !plain.job.Plan.Last().IsRunning() {
			testbed.SameLines(t, inPieces.byKey(), plain.byKey())
		}
	})
}

// monitoredSite has an uptime monitor that calls every minute, and a visitor with three events every ten minutes.
func monitoredSite(visitors int) []string {
	var lines []string
	for minute := range int64(visitors*10 + 40) {
		lines = append(lines, line("monitor", minute*60))
		if minute%10 < 3 && minute/10 < int64(visitors) {
			lines = append(lines, line(fmt.Sprint("user", minute/10), minute*60+1))
		}
	}
	return lines
}

const taggedEvents = "(SELECT k, count(*) OVER (PARTITION BY k, SESSION('30m')) AS events FROM e)"

func TestAMonitorThatNeverPausesDelaysOnlyItself(t *testing.T) {
	const visitors = 284
	query := "QUERY=SELECT k, max(events) AS n FROM " + taggedEvents + " GROUP BY k, SESSION('30m')"
	want := manyLines(visitors, func(i int) string { return fmt.Sprintf(`{"k":"user%d","n":3}`, i) })
	for _, d := range []*driver{newDriver(t, seeded(1), query), newShuffler(t, seeded(2), 1, 3, query)} {
		d.feed(monitoredSite(visitors)...)
		testbed.SameLines(t, finalTable(t, d.results), sorted(want))

		// The monitor's own session comes out whole, once the input has been idle for its gap.
		d.idle(time.Minute).settle().idle(30 * time.Minute).settle()
		testbed.SameLines(t, finalTable(t, d.results[visitors:]), []string{`{"k":"monitor","n":2880}`})
	}
}

func TestARunningAggregateAtTheEndDoesNotBringTheMonitorsDelayBack(t *testing.T) {
	query := "QUERY=SELECT n, count(*) AS visits FROM (SELECT k, max(events) AS n FROM " + taggedEvents +
		" GROUP BY k, SESSION('30m')) GROUP BY n"
	for _, d := range []*driver{newDriver(t, seeded(1), query), newTieredDriver(t, seeded(2), query)} {
		d.feed(monitoredSite(284)...).publish()
		testbed.SameLines(t, finalTable(t, d.results), []string{`{"n":3,"visits":284}`})

		d.flush().publish()
		testbed.SameLines(t, finalTable(t, d.results), []string{`{"n":2880,"visits":1}`, `{"n":3,"visits":284}`})
	}
}

func TestABusyKeyLosesNothingWhileItsDelayGrowsOrItsLatenessPasses(t *testing.T) {
	t.Parallel()
	const events = 1000
	padding := strings.Repeat("x", 100<<10)
	lines := manyLines(events, func(i int) string {
		second := 1000 + i/4
		if i == 100 {
			second -= 280
		}
		return fmt.Sprintf(`{"k":"a","t":%d,"p":%q}`, second, padding)
	})
	const query = "QUERY=SELECT length(lag(p) OVER (PARTITION BY k ORDER BY t)) FROM e"
	for _, setting := range []string{"WATERMARK_DELAY=", "ALLOWED_LATENESS=1h"} {
		if d := newDriver(t, nil, query, setting).feed(lines...).flush(); len(d.results) < events-1 {
			t.Errorf("with %s, only %d rows came out", setting, len(d.results))
		}
	}
}

// A rule can end a session at the time of its last row. The window must not close while a later stage holds that row.
func TestAWindowThatRowsBringWaitsForItsLastRow(t *testing.T) {
	const (
		tagged  = "(SELECT k, g, count(*) OVER (PARTITION BY k, SESSION('6s', start_when => n < 3)) AS n FROM e)"
		counted = "QUERY=SELECT k, count(*) AS n FROM %s GROUP BY k, window"
		held    = "(SELECT k, lead(n) OVER (PARTITION BY KEY0, g ORDER BY _time) FROM " + tagged + ")"
	)
	forSeeds(t, 10, func(t *testing.T, random *rand.Rand) {
		lines := chainLines(random)
		want := newDriver(t, nil, fmt.Sprintf(counted, tagged)).feed(lines...).flush()
		for _, rows := range []string{held, strings.Replace(held, "KEY0, g", "k", 1)} {
			d := newDriver(t, random, unsharedKeys.Replace(fmt.Sprintf(counted, rows))).feed(lines...).flush()
			testbed.SameLines(t, d.rejected, nil)
			testbed.SameLines(t, timedTable(t, d.results), timedTable(t, want.results))
		}
	})
}

func TestEarlyPanesOfAHeldKeyNeverFollowItsLastPane(t *testing.T) {
	type pane struct {
		ID   string                  `json:"_id"`
		Pane struct{ Timing string } `json:"_pane"`
	}
	forSeeds(t, 20, func(t *testing.T, random *rand.Rand) {
		rows := fmt.Sprintf(strings.Replace(pick(random, holdingLayers...), "KEY", "k", 1), "e")
		window := pick(random, "SESSION('4s')", "TUMBLE('7s')", "HOP('4s', '10s')")
		query := "QUERY=SELECT k, sum(n) FROM (" + rows + ") GROUP BY k, " + window
		lines := chainLines(random)

		d := newDriver(t, random, query, "EARLY_INTERVAL=1s")
		for some := range slices.Chunk(lines, 9) {
			d.feed(some...).tick(time.Second)
		}
		want := newDriver(t, nil, query).feed(lines...).flush().results
		testbed.SameLines(t, finalTable(t, d.flush().results), finalTable(t, want))

		closed := map[string]bool{}
		for _, result := range parseResults[pane](t, d.results) {
			if closed[result.ID] {
				t.Fatalf("%s: the window %s came out again after it had closed", query, result.ID)
			}
			closed[result.ID] = result.Pane.Timing == "on_time"
		}
	})
}

func TestAStuckClockNeverOutgrowsMemoryInWindowFunctions(t *testing.T) {
	t.Parallel()
	const excess = 3
	stuck := recordsOf(line("bot", 10))
	d := newDriver(t, nil, "QUERY=SELECT k, row_number() OVER (PARTITION BY k ORDER BY t) AS n FROM e "+
		"QUALIFY k = 'a' OR n >= 1000000")
	d.feed(line("first", 10))
	for range 100 {
		d.feedRecords(slices.Repeat(stuck, operator.MaxHeldEvents/100)...)
	}
	d.feedRecords(slices.Repeat(stuck, excess)...).feed(line("a", 10), line("a", 20), line("bot", 20)).flush()

	testbed.SameLines(t, d.rejected, manyLines(excess, func(i int) string {
		return fmt.Sprint(1+operator.MaxHeldEvents+i, ":too_many_held")
	}))
	testbed.SameLines(t, finalTable(t, d.results),
		[]string{`{"k":"a","n":1}`, `{"k":"a","n":2}`, `{"k":"bot","n":1000000}`, `{"k":"bot","n":1000001}`})
}

func TestOnlyAKeyThatDelaysOthersIsNamed(t *testing.T) {
	const ranked = "(SELECT k, rank() OVER (PARTITION BY k, TUMBLE('1d') ORDER BY t DESC) FROM e)"
	monitor := engine.HoldingKey{Stage: 1, Key: "monitor", Time: 0, Watermark: 59 * 60e6}
	for query, want := range map[string]engine.HoldingKey{
		"SELECT count(*) FROM " + taggedEvents + " GROUP BY TUMBLE('1m')":                               monitor,
		"SELECT count(*) FROM " + taggedEvents + " GROUP BY k, TUMBLE('1m')":                            {},
		"SELECT count(*) FROM " + taggedEvents + " GROUP BY events":                                     {},
		"SELECT count(*) FROM " + ranked + " GROUP BY window":                                           {},
		"SELECT count(*) FROM (SELECT count(*) FROM e GROUP BY k, SESSION('1h')) GROUP BY TUMBLE('1m')": {},
	} {
		d := newTieredDriver(t, nil, "QUERY="+query, "WATERMARK_DELAY=0s").feed(monitoredSite(2)...)
		if got, _ := d.state().HoldingKey(); got != want {
			t.Errorf("%s: got %+v, want %+v", query, got, want)
		}
	}
}

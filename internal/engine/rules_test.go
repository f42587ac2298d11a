package engine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// rules is a random choice of them, over the members of event.
type rules struct {
	computedGap, endWhen, startWhen bool
	maxDuration, maxEvents, watched int
}

func newRules(random *rand.Rand) (r rules) {
	some := func(n int) int { return random.IntN(2) * (1 + random.IntN(n)) }
	for r == (rules{}) {
		r = rules{computedGap: some(1) > 0, endWhen: some(1) > 0, startWhen: some(1) > 0, maxDuration: some(60), maxEvents: some(6), watched: some(2)}
	}
	return r
}

func (r rules) sql(gap int) string {
	parts := []string{fmt.Sprintf("'%ds'", gap)}
	if r.computedGap {
		parts[0] = fmt.Sprintf("CASE WHEN f < 20 THEN '1s' WHEN f > 90 THEN %d ELSE %s END", 3*gap, parts[0])
	}
	for rule, given := range map[string]bool{
		fmt.Sprintf("max_duration => '%ds'", r.maxDuration): r.maxDuration > 0, fmt.Sprint("max_events => ", r.maxEvents): r.maxEvents > 0,
		"end_when => n = 1": r.endWhen, "start_when => n = 2": r.startWhen,
		"split_on => if(n > 7, n)": r.watched == 1, "split_on => (if(n > 7, n), if(n < -8, p))": r.watched == 2,
	} {
		if given {
			parts = append(parts, rule)
		}
	}
	return strings.Join(parts, ", ")
}

func (r rules) watch(e event) (values [2]string) {
	if r.watched > 0 && e.N != nil && *e.N > 7 {
		values[0] = fmt.Sprint(*e.N)
	}
	if r.watched > 1 && e.N != nil && *e.N < -8 {
		values[1] = e.Page
	}
	return values
}

// visit is a session as the model cuts it. Its times are in microseconds.
type visit struct {
	K, Why     string
	Start, End int
	Offsets    []int

	events  []event
	watched [2]string
}

const (
	micros       = 1_000_000
	visitColumns = `close_reason() AS why, date_diff('microsecond', TIMESTAMP '1970-01-01', window_start) AS start,
		date_diff('microsecond', TIMESTAMP '1970-01-01', window_end) AS "end", array_agg(_offset) AS offsets`
)

func byTime(a, b event) int { return cmp.Or(a.Time-b.Time, a.offset-b.offset) }

// cutter is the naive way to apply the rules: everything in lists, sorted when needed.
type cutter struct {
	scenario
	waiting []event
	current map[string]*visit
	done    []string
}

func (c *cutter) finish(v *visit, end int, why string) {
	v.End = end
	v.Why = why
	for _, e := range slices.SortedFunc(slices.Values(v.events), byTime) {
		v.Offsets = append(v.Offsets, e.offset)
	}
	c.done = append(c.done, v.String())
	delete(c.current, v.K)
}

func (v *visit) String() string { return fmt.Sprint(v.K, " ", v.Start, v.End, " ", v.Why, v.Offsets) }

func (c *cutter) endAfter(v *visit, e event) (end int, why string) {
	gap := c.gap
	if c.rules.computedGap && e.Price < 20 {
		gap = 1
	} else if c.rules.computedGap && e.Price > 90 {
		gap *= 3
	}
	if latest := v.Start + c.rules.maxDuration*micros; c.rules.maxDuration > 0 && (e.Time+gap)*micros > latest {
		return latest, "max_duration"
	}
	return (e.Time + gap) * micros, "gap"
}

func (c *cutter) closeUpTo(second int) {
	for _, v := range slices.SortedFunc(maps.Values(c.current), func(a, b *visit) int { return cmp.Or(a.End-b.End, cmp.Compare(a.K, b.K)) }) {
		if v.End <= second*micros {
			c.finish(v, v.End, v.Why)
		}
	}
}

func (c *cutter) drain(expiry int) {
	slices.SortFunc(c.waiting, byTime)
	for ; len(c.waiting) > 0 && c.waiting[0].Time < expiry; c.waiting = c.waiting[1:] {
		e := c.waiting[0]
		r := c.rules
		c.closeUpTo(e.Time)
		is := func(n int) bool { return e.N != nil && *e.N == n }
		t := e.Time * micros
		watched := r.watch(e)
		switch v := c.current[e.Key]; {
		case v == nil:
		case r.startWhen && is(2):
			c.finish(v, t, "start_when")
		case watched[0] != "" && watched[0] != v.watched[0], watched[1] != "" && watched[1] != v.watched[1]:
			c.finish(v, t, "split_on")
		}
		v := cmp.Or(c.current[e.Key], &visit{K: e.Key, Start: t, watched: watched})
		c.current[e.Key] = v
		v.events = append(v.events, e)
		v.End, v.Why = c.endAfter(v, e)
		if r.maxEvents > 0 && len(v.events) >= r.maxEvents {
			c.finish(v, t+1, "max_events")
		} else if r.endWhen && is(1) {
			c.finish(v, t+1, "end_when")
		}
	}
	c.closeUpTo(expiry)
}

func (s scenario) cut() (sessions, late []string, counts engine.Counts) {
	c := &cutter{scenario: s, current: map[string]*visit{}}
	expiry := math.MinInt32
	life := s
	if s.rules.computedGap {
		life.gap = 0
	}
	var seen twins
	for _, e := range s.events {
		outcome := engine.Applied
		switch v := c.current[e.Key]; {
		case e.Hidden:
			outcome = engine.Filtered
		case s.repeats(seen, e, expiry):
			outcome = engine.Skipped
		case e.Time >= expiry:
			c.waiting = append(c.waiting, e)
		case v != nil && v.Start <= e.Time*micros:
			lengthens := e.Time >= slices.MaxFunc(v.events, byTime).Time && (s.rules.maxEvents == 0 || len(v.events) < s.rules.maxEvents)
			v.events = append(v.events, e)
			if end, why := c.endAfter(v, e); lengthens && (end > v.End || end == v.End && why != "gap") {
				v.End = end
				v.Why = why
			}
		default:
			outcome = engine.Late
			late = append(late, fmt.Sprint(e.offset, ":late"))
		}
		counts[outcome]++
		if outcome == engine.Applied {
			seen = life.remember(seen, e, expiry)
		}
		expiry = max(expiry, e.Time-s.delay-s.lateness)
		c.drain(expiry)
	}
	c.drain(math.MaxInt32)
	return c.done, late, counts
}

// readVisits leaves early panes out, and checks that each _id ends once.
func readVisits(t *testing.T, results []string) (sessions []string) {
	ended := map[string]bool{}
	for i, r := range readRows(t, results) {
		var v visit
		testbed.Must(t, json.Unmarshal([]byte(results[i]), &v))
		early := r.Pane != nil && r.Pane.Timing == "early"
		if ended[r.ID] || early != (v.Why == "") {
			t.Errorf("%s cannot come now", results[i])
		}
		ended[r.ID] = !early
		if !early {
			sessions = append(sessions, v.String())
		}
	}
	return sessions
}

func TestRulesCutAsTheContractSays(t *testing.T) {
	reasons := map[string]int{"gap": 0, "max_duration": 0, "max_events": 0, "end_when": 0, "start_when": 0, "split_on": 0}
	forSeeds(t, 150, func(t *testing.T, random *rand.Rand) {
		s := newLateScenario(random)
		s.rules, s.early = newRules(random), random.IntN(3) == 0
		if random.IntN(3) == 0 {
			s.addRetries(random)
		}
		d := s.run(t, random, visitColumns)
		want, late, counts := s.cut()
		testbed.SameLines(t, readVisits(t, d.results), want)
		if !slices.Equal(d.rejected, late) || d.counts != counts || counts.Total() != int64(len(s.events)) {
			t.Errorf("rejected %v, want %v; counted %v, want %v", d.rejected, late, d.counts, counts)
		}
		for reason := range reasons {
			reasons[reason] += strings.Count(fmt.Sprint(want), reason)
		}
	})
	if slices.Min(slices.Collect(maps.Values(reasons))) < 200 {
		t.Errorf("a rule was hardly tried: %v", reasons)
	}
}

func TestABotCostsBoundedMemory(t *testing.T) {
	t.Parallel()
	for _, rule := range []string{"max_duration => '1m'", "max_events => 3"} {
		d := newDriver(t, nil, "QUERY=SELECT array_agg(t) FROM e GROUP BY k, SESSION('1d', "+rule+")")
		for second := range int64(30_000) {
			d.feed(line("bot", second))
		}
		// A first checkpoint lists every slot that has ever been used.
		if size, whole := d.state.Size(), len(d.state.AppendChanges(nil)); size.Open > 1 || size.Waiting != 6 || whole > 1500 || len(d.results) < 499 {
			t.Errorf("with %s: %+v in %d bytes, after %d sessions", rule, size, whole, len(d.results))
		}
	}
}

func TestABotWithASlowClockDoesNotEscapeMaxEvents(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT count(*) FROM e WHERE k = 'bot' GROUP BY k, SESSION('30s', max_events => 3)")
	for second := range int64(1000) {
		d.feed(line("bot", second), line("clock", second+10))
	}
	testbed.Mentions(t, fmt.Sprint(d.results), `[{"count":28,`)
}

func TestTheClockAndAFlushGoOnlyAsFarAsTheRulesNeed(t *testing.T) {
	settings := []string{"ALLOWED_LATENESS=10s", "QUERY=SELECT k FROM e GROUP BY k, SESSION('1h', end_when => t = 120, max_duration => '30s')"}
	events := []string{line("a", 95), line("b", 100), line("b", 120)}
	newDriver(t, nil, settings...).feed(events...).flush().watermarkIs(135)

	d := newDriver(t, nil, settings...).feed(events...)
	for d.state.Idle(time.Second) {
		d.feed()
	}
	d.watermarkIs(135)
	testbed.SameLines(t, d.keys, []string{"b", "a"})
	testbed.SameLines(t, d.feed(line("c", 104), line("c", 124), line("c", 125)).rejected, []string{"3:late", "4:late_after_idle"})
}

func TestAComputedGapMustBeADuration(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT epoch(window_end) AS ends FROM e GROUP BY k, SESSION(gap)")
	for i, gap := range []string{`90`, `"1.5"`, `"2m"`, `null`, `0`, `-5`, `"soon"`, `true`, `1e18`} {
		d.feed(fmt.Sprintf(`{"k":%d,"t":%d,"gap":%s}`, i, 100*max(0, i-2), gap))
	}
	d.watermarkIs(-5)
	testbed.SameLines(t, d.rejected, []string{"3:bad_gap", "4:bad_gap", "5:bad_gap", "6:bad_gap", "7:bad_gap", "8:bad_gap"})
	testbed.Mentions(t, fmt.Sprint(d.flush().results), `"ends":90,`, `"ends":1.5,`, `"ends":120,`)
}

func TestLocalMidnightSplitsASession(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT close_reason() FROM e GROUP BY k, SESSION('2h', split_on => date_trunc('day', _time, 'Europe/Paris'))").
		feed(`{"k":1,"t":"2024-07-01T21:50:00Z"}`, `{"k":1,"t":"2024-07-01T22:10:00Z"}`, `{"k":1,"t":"2024-07-02T00:05:00Z"}`).flush()
	testbed.Mentions(t, fmt.Sprint(len(d.results), d.results), `2 [{"close_reason":"split_on"`, `"end":"2024-07-01T22:10:00Z"`, `"end":"2024-07-02T02:05:00Z"`)
}

package engine_test

import (
	"cmp"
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

// rules is a choice of session rules, over the members of event. A rule that is not chosen is zero.
type rules struct {
	computedGap, endWhen, startWhen bool
	maxDuration, maxEvents          int
	splitValues                     int // how many values split_on has
}

// newRules chooses one rule at least.
func newRules(random *rand.Rand) rules {
	zeroOrUpTo := func(n int) int { return random.IntN(2) * (1 + random.IntN(n)) }
	var r rules
	for r == (rules{}) {
		r = rules{
			computedGap: zeroOrUpTo(1) > 0,
			endWhen:     zeroOrUpTo(1) > 0,
			startWhen:   zeroOrUpTo(1) > 0,
			maxDuration: zeroOrUpTo(60),
			maxEvents:   zeroOrUpTo(6),
			splitValues: zeroOrUpTo(2),
		}
	}
	return r
}

// sql returns the arguments of SESSION. The order of the rules varies from call to call, and must not matter.
func (r rules) sql(gap int) string {
	parts := []string{fmt.Sprintf("'%ds'", gap)}
	if r.computedGap {
		parts[0] = fmt.Sprintf("CASE WHEN f < 20 THEN '1s' WHEN f > 90 THEN %d ELSE %s END", 3*gap, parts[0])
	}
	for rule, chosen := range map[string]bool{
		fmt.Sprintf("max_duration => '%ds'", r.maxDuration): r.maxDuration > 0,
		fmt.Sprint("max_events => ", r.maxEvents):           r.maxEvents > 0,
		"end_when => n = 1":                                 r.endWhen,
		"start_when => n = 2":                               r.startWhen,
		"split_on => if(n > 7, n)":                          r.splitValues == 1,
		"split_on => (if(n > 7, n), if(n < -8, p))":         r.splitValues == 2,
	} {
		if chosen {
			parts = append(parts, rule)
		}
	}
	return strings.Join(parts, ", ")
}

// gapAfter returns the gap that follows an event.
func (r rules) gapAfter(e event, gap int) int {
	switch {
	case r.computedGap && e.Price < 20:
		return 1
	case r.computedGap && e.Price > 90:
		return 3 * gap
	}
	return gap
}

// splitOn returns an event's values of split_on, with the empty string for NULL.
func (r rules) splitOn(e event) (values [2]string) {
	if e.N == nil {
		return values
	}
	if r.splitValues > 0 && *e.N > 7 {
		values[0] = fmt.Sprint(*e.N)
	}
	if r.splitValues > 1 && *e.N < -8 {
		values[1] = e.Page
	}
	return values
}

// ruledSession is a session as the model of the rules has it, and as the engine's result is read. Its times are
// in microseconds.
type ruledSession struct {
	K, Why     string
	Start, End int
	Offsets    []int

	events  []event
	splitOn [2]string // of its first event
}

const (
	micros       = 1_000_000
	ruledColumns = `close_reason() AS why, date_diff('microsecond', TIMESTAMP '1970-01-01', window_start) AS start,
		date_diff('microsecond', TIMESTAMP '1970-01-01', window_end) AS "end", array_agg(_offset) AS offsets`
)

func (s *ruledSession) String() string {
	return fmt.Sprint(s.K, " ", s.Start, s.End, " ", s.Why, s.Offsets)
}

func (s *ruledSession) isSplitBy(values [2]string) bool {
	for i, value := range values {
		if value != "" && value != s.splitOn[i] {
			return true
		}
	}
	return false
}

// rulesModel is the naive way to apply the rules: everything is in lists, which are sorted when needed.
type rulesModel struct {
	scenario
	waiting  []event
	open     map[string]*ruledSession
	finished []string
}

func (m *rulesModel) finish(s *ruledSession, end int, why string) {
	s.End = end
	s.Why = why
	for _, e := range slices.SortedFunc(slices.Values(s.events), byTime) {
		s.Offsets = append(s.Offsets, e.offset)
	}
	m.finished = append(m.finished, s.String())
	delete(m.open, s.K)
}

// endAfter returns where a session ends, and why, if an event is its last.
func (m *rulesModel) endAfter(s *ruledSession, e event) (end int, why string) {
	end = (e.Time + m.rules.gapAfter(e, m.gap)) * micros
	if latest := s.Start + m.rules.maxDuration*micros; m.rules.maxDuration > 0 && end > latest {
		return latest, "max_duration"
	}
	return end, "gap"
}

func (m *rulesModel) closeUpTo(second int) {
	inOrder := func(a, b *ruledSession) int { return cmp.Or(a.End-b.End, cmp.Compare(a.K, b.K)) }
	for _, s := range slices.SortedFunc(maps.Values(m.open), inOrder) {
		if s.End <= second*micros {
			m.finish(s, s.End, s.Why)
		}
	}
}

// drain applies the waiting events that are below the expiry, in order.
func (m *rulesModel) drain(expiry int) {
	slices.SortFunc(m.waiting, byTime)
	for len(m.waiting) > 0 && m.waiting[0].Time < expiry {
		m.apply(m.waiting[0])
		m.waiting = m.waiting[1:]
	}
	m.closeUpTo(expiry)
}

func (m *rulesModel) apply(e event) {
	m.closeUpTo(e.Time)
	at := e.Time * micros
	splitOn := m.rules.splitOn(e)
	if s := m.open[e.Key]; s != nil {
		if m.rules.startWhen && e.hasN(2) {
			m.finish(s, at, "start_when")
		} else if s.isSplitBy(splitOn) {
			m.finish(s, at, "split_on")
		}
	}

	if m.open[e.Key] == nil {
		m.open[e.Key] = &ruledSession{K: e.Key, Start: at, splitOn: splitOn}
	}
	s := m.open[e.Key]
	s.events = append(s.events, e)
	s.End, s.Why = m.endAfter(s, e)

	if m.isFull(s) {
		m.finish(s, at+1, "max_events")
	} else if m.rules.endWhen && e.hasN(1) {
		m.finish(s, at+1, "end_when")
	}
}

func (m *rulesModel) isFull(s *ruledSession) bool {
	return m.rules.maxEvents > 0 && len(s.events) >= m.rules.maxEvents
}

// join adds an event that is below the expiry to its open session. No rule cuts there, but it may lengthen the session.
func (m *rulesModel) join(s *ruledSession, e event) {
	mayLengthen := e.Time >= slices.MaxFunc(s.events, byTime).Time && !m.isFull(s)
	s.events = append(s.events, e)

	end, why := m.endAfter(s, e)
	endsLater := end > s.End || (end == s.End && why != "gap")
	if mayLengthen && endsLater {
		s.End = end
		s.Why = why
	}
}

func (s scenario) modelRules() (sessions []string, want *outcomes) {
	m := &rulesModel{scenario: s, open: map[string]*ruledSession{}}
	seen := seenEvents{window: s.dedupWindow, life: s.dedupWindow}
	if !s.rules.computedGap {
		seen.life = max(s.dedupWindow, s.gap)
	}

	want = &outcomes{}
	expiry := math.MinInt32
	for _, e := range s.events {
		outcome := engine.Applied
		switch open := m.open[e.Key]; {
		case e.Hidden:
			outcome = engine.Filtered
		case seen.has(e, expiry):
			outcome = engine.Skipped
		case e.Time >= expiry:
			m.waiting = append(m.waiting, e)
		case open != nil && open.Start <= e.Time*micros:
			m.join(open, e)
		default:
			outcome = engine.Late
		}
		want.add(e, outcome)
		if outcome == engine.Applied {
			seen.add(e, expiry)
		}

		expiry = max(expiry, e.Time-s.delay-s.lateness)
		m.drain(expiry)
	}
	m.drain(math.MaxInt32)
	return m.finished, want
}

// finalSessions leaves early panes out of the results, and checks that each _id ends once.
func finalSessions(t *testing.T, results []string) []string {
	var sessions []string
	ended := map[string]bool{}
	panes := parseResults[pane](t, results)
	for i, s := range parseResults[ruledSession](t, results) {
		p := panes[i]
		early := p.Pane != nil && p.Pane.Timing == "early"
		if ended[p.ID] || early != (s.Why == "") {
			t.Errorf("%s cannot come now", results[i])
		}
		if !early {
			ended[p.ID] = true
			sessions = append(sessions, s.String())
		}
	}
	return sessions
}

func TestRulesEndSessionsAsTheModelSays(t *testing.T) {
	reasons := map[string]int{}
	forSeeds(t, 150, func(t *testing.T, random *rand.Rand) {
		s := newLateScenario(random)
		s.rules = newRules(random)
		s.early = random.IntN(3) == 0
		if random.IntN(3) == 0 {
			s.addRetries(random)
		}
		d := s.run(t, random, ruledColumns)
		sessions, want := s.modelRules()
		testbed.SameLines(t, finalSessions(t, d.results), sessions)
		want.check(t, d)

		for _, reason := range []string{"gap", "max_duration", "max_events", "end_when", "start_when", "split_on"} {
			reasons[reason] += strings.Count(fmt.Sprint(sessions), reason)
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
		size := d.state().Size()
		bytes := d.changedBytes() // a first checkpoint lists every slot that has ever been used
		if size.Open > 1 || size.Waiting != 6 || bytes > 1500 || len(d.results) < 499 {
			t.Errorf("with %s: %+v in %d bytes, after %d sessions", rule, size, bytes, len(d.results))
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
	settings := []string{
		"ALLOWED_LATENESS=10s",
		"QUERY=SELECT k FROM e GROUP BY k, SESSION('1h', end_when => t = 120, max_duration => '30s')",
	}
	events := []string{line("a", 95), line("b", 100), line("b", 120)}
	newDriver(t, nil, settings...).feed(events...).flush().checkWatermark(135)

	d := newDriver(t, nil, settings...).feed(events...)
	for range 100 {
		d.idle(time.Second).settle()
	}
	d.checkWatermark(135)
	testbed.SameLines(t, d.keys, []string{"b", "a"})

	d.feed(line("c", 104), line("c", 124), line("c", 125))
	testbed.SameLines(t, d.rejected, []string{"3:late", "4:late_after_idle"})
}

func TestAComputedGapMustBeADuration(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT epoch(window_end) AS ends FROM e GROUP BY k, SESSION(gap)")
	for i, gap := range []string{`90`, `"1.5"`, `"2m"`, `null`, `0`, `-5`, `"soon"`, `true`, `1e18`} {
		d.feed(fmt.Sprintf(`{"k":%d,"t":%d,"gap":%s}`, i, 100*max(0, i-2), gap))
	}
	d.checkWatermark(-5)
	testbed.SameLines(t, d.rejected, strings.Fields("3:bad_gap 4:bad_gap 5:bad_gap 6:bad_gap 7:bad_gap 8:bad_gap"))
	testbed.Mentions(t, fmt.Sprint(d.flush().results), `"ends":90,`, `"ends":1.5,`, `"ends":120,`)
}

func TestLocalMidnightSplitsASession(t *testing.T) {
	d := newDriver(t, nil, `QUERY=SELECT close_reason() FROM e
		GROUP BY k, SESSION('2h', split_on => date_trunc('day', _time, 'Europe/Paris'))`)
	for _, at := range []string{"2024-07-01T21:50:00Z", "2024-07-01T22:10:00Z", "2024-07-02T00:05:00Z"} {
		d.feed(`{"k":1,"t":"` + at + `"}`)
	}
	results := d.flush().results
	testbed.Mentions(t, fmt.Sprint(len(results), results),
		`2 [{"close_reason":"split_on"`, `"end":"2024-07-01T22:10:00Z"`, `"end":"2024-07-02T02:05:00Z"`)
}

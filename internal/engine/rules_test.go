package engine_test

import (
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

	counted int       // its events, without those that came too far behind to trigger a rule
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

// closesAt returns the session's end. An empty session waits for the other events with its time.
func (s *ruledSession) closesAt() int { return max(s.End, s.Start+1) }

// ruledEvent is an accepted event.
type ruledEvent struct {
	event
	isTooFarBehind bool // to trigger a rule
}

// cutInOrder is the naive way to apply the rules: it sorts one key's events, and takes them one by one.
func (s scenario) cutInOrder(events []ruledEvent) (sessions []*ruledSession) {
	slices.SortFunc(events, func(a, b ruledEvent) int { return byTime(a.event, b.event) })
	current := &ruledSession{End: math.MinInt}
	for _, e := range events {
		at := e.Time * micros
		joins := at < current.End && (current.Why == "gap" || current.Why == "max_duration")
		if rule := s.ruleBefore(current, e); joins && rule != "" {
			current.End = at
			current.Why = rule
			joins = false
		}
		if !joins {
			current = &ruledSession{K: e.Key, Start: at, splitOn: s.rules.splitOn(e.event)}
			sessions = append(sessions, current)
		}

		current.Offsets = append(current.Offsets, e.offset)
		if !joins || !e.isTooFarBehind {
			current.counted++
			current.End, current.Why = s.endAfter(current, e)
		}
	}
	return sessions
}

// ruleBefore returns the rule by which an event does not join a session, or the empty string.
func (s scenario) ruleBefore(current *ruledSession, e ruledEvent) string {
	switch {
	case e.isTooFarBehind:
		return ""
	case s.rules.startWhen && e.hasN(2):
		return "start_when"
	case current.isSplitBy(s.rules.splitOn(e.event)):
		return "split_on"
	}
	return ""
}

// endAfter returns where a session ends, and why, if an event is its last.
func (s scenario) endAfter(current *ruledSession, e ruledEvent) (end int, why string) {
	end = (e.Time + s.rules.gapAfter(e.event, s.gap)) * micros
	latest := current.Start + s.rules.maxDuration*micros
	switch {
	case current.counted == s.rules.maxEvents:
		return e.Time*micros + 1, "max_events"
	case s.rules.endWhen && e.hasN(1) && !e.isTooFarBehind:
		return e.Time*micros + 1, "end_when"
	case s.rules.maxDuration > 0 && end > latest:
		return latest, "max_duration"
	}
	return end, "gap"
}

// isLateUnderRules has the three rules of lateness, as isLate does.
func (s scenario) isLateUnderRules(e event, sessions []*ruledSession, expiry int) bool {
	at := e.Time * micros
	isHeldAround := func(x *ruledSession) bool { return x.closesAt() > expiry*micros && x.Start <= at && at < x.End }
	expiredAfter := func(x *ruledSession) bool { return x.closesAt() <= expiry*micros && at < x.closesAt() }
	if slices.ContainsFunc(sessions, isHeldAround) {
		return false
	}
	return e.Time+s.rules.gapAfter(e, s.gap) <= expiry || slices.ContainsFunc(sessions, expiredAfter)
}

// modelRules returns the sorted sessions of the accepted events.
func (s scenario) modelRules() (sessions []string, want *outcomes) {
	seen := seenEvents{window: s.dedupWindow, life: max(s.dedupWindow, s.gap)}
	if s.rules.computedGap {
		seen.life = max(s.dedupWindow, 3*s.gap) // the longest gap
	}

	want = &outcomes{}
	accepted := map[string][]ruledEvent{}
	expiry := math.MinInt32
	for _, e := range s.events {
		switch {
		case e.Hidden:
			want.add(e, engine.Filtered)
		case seen.has(e, expiry):
			want.add(e, engine.Skipped)
		case s.isLateUnderRules(e, s.cutInOrder(accepted[e.Key]), expiry):
			want.add(e, engine.Late)
		default:
			want.add(e, engine.Applied)
			seen.add(e, expiry)
			isTooFarBehind := e.Time+s.rules.gapAfter(e, s.gap) < expiry
			accepted[e.Key] = append(accepted[e.Key], ruledEvent{event: e, isTooFarBehind: isTooFarBehind})
		}
		expiry = max(expiry, e.Time-s.delay-s.lateness)
	}

	for _, events := range accepted {
		for _, x := range s.cutInOrder(events) {
			sessions = append(sessions, x.String())
		}
	}
	slices.Sort(sessions)
	return sessions, want
}

// finalSessions returns the sorted sessions that a reader has after upserting the results by _id.
func finalSessions(t *testing.T, results []string) []string {
	byID := map[string]string{}
	panes := parseResults[pane](t, results)
	for i, s := range parseResults[ruledSession](t, results) {
		p := panes[i]
		isEarly := p.Pane != nil && p.Pane.Timing == "early"
		if _, isRepeated := byID[p.ID]; (isRepeated && p.Pane == nil) || isEarly != (s.Why == "") {
			t.Errorf("%s cannot come now", results[i])
		}
		byID[p.ID] = s.String()
		if p.Pane == nil {
			continue
		}
		for _, id := range p.Pane.Replaces {
			delete(byID, id)
		}
	}
	return slices.Sorted(maps.Values(byID))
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
	for rule, mostHeld := range map[string]int{"max_duration => '1m'": 65, "max_events => 3": 8} {
		d := newDriver(t, nil, "QUERY=SELECT array_agg(t) FROM e GROUP BY k, SESSION('1d', "+rule+")")
		for second := range int64(30_000) {
			d.feed(line("bot", second))
		}
		size := d.state().Size()
		bytes := d.changedBytes() // a first checkpoint lists every slot that has ever been used
		if size.Open > 3 || size.Waiting > mostHeld || bytes > 2500 || len(d.results) < 499 {
			t.Errorf("with %s: %+v in %d bytes, after %d sessions", rule, size, bytes, len(d.results))
		}
	}
}

func TestABotWithASlowClockDoesNotEscapeMaxEvents(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT count(*) FROM e WHERE k = 'bot' GROUP BY k, SESSION('30s', max_events => 3)")
	for second := range int64(1000) {
		d.feed(line("bot", second), line("clock", second+10))
	}
	if full := strings.Count(fmt.Sprint(d.results), `{"count":3,`); full != 333 || len(d.rejected) > 0 {
		t.Errorf("%d sessions have 3 events, and %d events were rejected", full, len(d.rejected))
	}
}

func TestTheClockAndAFlushGoOnlyAsFarAsTheRulesNeed(t *testing.T) {
	settings := []string{
		"ALLOWED_LATENESS=10s",
		"QUERY=SELECT k FROM e GROUP BY k, SESSION('1h', end_when => t = 120, max_duration => '30s')",
	}
	events := []string{line("a", 95), line("b", 100), line("b", 120)}
	newDriver(t, nil, settings...).feed(events...).flush().checkWatermark(115)

	d := newDriver(t, nil, settings...).feed(events...)
	for range 100 {
		d.idle(time.Second).settle()
	}
	d.checkWatermark(125)
	testbed.SameLines(t, d.keys, []string{"b", "a"})

	d.feed(line("c", 105-3600), line("c", 115-3600), line("c", 116-3600))
	testbed.SameLines(t, d.rejected, []string{"3:late", "4:late_after_idle"})
}

func TestAFlushedEventDoesNotComeBackFromACheckpoint(t *testing.T) {
	settings := []string{
		"WATERMARK_DELAY=1m",
		"QUERY=SELECT count(*), epoch(min(_time)) AS at FROM e GROUP BY k, SESSION('30s', end_when => t = 99)",
	}
	d := newDriver(t, nil, settings...).feed(line("a", 100)).restart(settings...).flush()
	d.feed(line("a", 98), line("a", 101)).restart(settings...).feed(line("a", 99)).flush()
	testbed.Mentions(t, fmt.Sprint(d.results), `{"count":1,"at":100,`, `{"count":2,"at":98,`, `{"count":1,"at":101,`)
}

func TestAGapFromTheDataReachesBackAnHour(t *testing.T) {
	d := newDriver(t, nil, "WATERMARK_DELAY=0s", "QUERY=SELECT k FROM e GROUP BY k, SESSION(coalesce(gap, '10s'))")
	d.feed(`{"k":"clock","t":10000}`, `{"k":"a","t":6401,"gap":"1d"}`, `{"k":"b","t":6400,"gap":"1d"}`)
	d.feed(`{"k":"c","t":9991}`, `{"k":"d","t":9990}`)
	testbed.SameLines(t, d.rejected, []string{"2:late", "4:late"})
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

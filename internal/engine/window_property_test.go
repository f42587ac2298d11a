package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// anyWindow is a session window. Its times are in seconds, and a gap of 0 is the field g.
type anyWindow struct {
	gap, maxDuration, maxEvents int
	endWhen, startWhen, splitOn bool
}

func newAnyWindow(random *rand.Rand) anyWindow {
	if random.IntN(3) == 0 {
		return anyWindow{gap: 2 + random.IntN(20)}
	}
	sometimes := func() bool { return random.IntN(3) == 0 }
	return anyWindow{
		gap:         pick(random, 0, 3, 8, 20),
		maxDuration: pick(random, 0, 0, 6, 25),
		maxEvents:   pick(random, 0, 0, 2, 5),
		endWhen:     sometimes(),
		startWhen:   sometimes(),
		splitOn:     sometimes(),
	}
}

func (w anyWindow) String() string {
	text := "g"
	if w.gap > 0 {
		text = fmt.Sprintf("'%ds'", w.gap)
	}
	add := func(isSet bool, rule string) {
		if isSet {
			text += ", " + rule
		}
	}
	add(w.maxDuration > 0, fmt.Sprintf("max_duration => '%ds'", w.maxDuration))
	add(w.maxEvents > 0, fmt.Sprint("max_events => ", w.maxEvents))
	add(w.endWhen, "end_when => bye")
	add(w.startWhen, "start_when => hi")
	add(w.splitOn, "split_on => c")
	return text
}

// anyEvent has a field for each rule. A campaign of 0 is NULL.
type anyEvent struct {
	key                       string
	id, second, gap, campaign int
	bye, hi                   bool
}

func newAnyEvent(random *rand.Rand, id, second int) anyEvent {
	return anyEvent{
		key:      pick(random, "a", "a", "b", "c"),
		id:       id,
		second:   second,
		gap:      1 + random.IntN(15),
		campaign: pick(random, 0, 1, 1, 1, 1, 2),
		bye:      random.IntN(8) == 0,
		hi:       random.IntN(8) == 0,
	}
}

func (e anyEvent) String() string {
	line := fmt.Sprintf(`{"k":%q,"id":%d,"t":%d,"g":%d,"bye":%t,"hi":%t,"c":%d}`,
		e.key, e.id, e.second, e.gap, e.bye, e.hi, e.campaign)
	return strings.Replace(line, `"c":0`, `"c":null`, 1)
}

// naiveSessions follows events that come in order of time, no two at once.
type naiveSessions struct {
	window anyWindow
	open   map[string]*naiveSession
	closed []changedResult
}

type naiveSession struct {
	events   []anyEvent
	lastGap  int
	campaign int // or unknownCampaign
}

const unknownCampaign = -1

func atSecond(second int) time.Time { return time.Unix(int64(second), 0) }

// endOf returns where a session ends if no event follows, and why.
func (m *naiveSessions) endOf(s *naiveSession) (end time.Time, why string) {
	w := m.window
	last := s.events[len(s.events)-1].second
	justAfter := atSecond(last).Add(time.Microsecond)
	longest := s.events[0].second + w.maxDuration
	switch {
	case w.maxEvents > 0 && len(s.events) >= w.maxEvents:
		return justAfter, "max_events"
	case w.maxDuration == 0 || last+s.lastGap <= longest:
		return atSecond(last + s.lastGap), "gap"
	case longest <= last:
		return justAfter, "max_duration"
	}
	return atSecond(longest), "max_duration"
}

func (m *naiveSessions) close(key string, end time.Time, why string) {
	var ids []int
	for _, e := range m.open[key].events {
		ids = append(ids, e.id)
	}
	result := changedResult{K: key, IDs: ids, Why: why}
	result.Window.Start = atSecond(m.open[key].events[0].second)
	result.Window.End = end
	m.closed = append(m.closed, result)
	delete(m.open, key)
}

func (m *naiveSessions) passTime(second int) {
	for key, s := range m.open {
		if end, why := m.endOf(s); !end.After(atSecond(second)) {
			m.close(key, end, why)
		}
	}
}

func (m *naiveSessions) take(e anyEvent) {
	w := m.window
	m.passTime(e.second)
	switch s := m.open[e.key]; {
	case s == nil:
	case w.startWhen && e.hi:
		m.close(e.key, atSecond(e.second), "start_when")
	case w.splitOn && e.campaign != 0 && s.campaign == unknownCampaign:
		s.campaign = e.campaign
	case w.splitOn && e.campaign != 0 && s.campaign != e.campaign:
		m.close(e.key, atSecond(e.second), "split_on")
	}

	if m.open[e.key] == nil {
		m.open[e.key] = &naiveSession{campaign: e.campaign}
	}
	s := m.open[e.key]
	s.events = append(s.events, e)
	s.lastGap = e.gap
	if w.gap > 0 {
		s.lastGap = w.gap
	}
	if _, why := m.endOf(s); w.endWhen && e.bye && why != "max_events" {
		m.close(e.key, atSecond(e.second).Add(time.Microsecond), "end_when")
	}
}

func (m *naiveSessions) change(next anyWindow) {
	for _, s := range m.open {
		if next.gap > 0 {
			s.lastGap = next.gap
		}
		if !m.window.splitOn {
			s.campaign = unknownCampaign
		}
	}
	m.window = next
}

// runWithModel feeds a query and the model the same events, and changes their window now and then.
func runWithModel(t *testing.T, random *rand.Rand, query string) (results []string, want []changedResult) {
	story := windowStory{query: query}
	m := naiveSessions{window: newAnyWindow(random), open: map[string]*naiveSession{}}
	d := newDriver(t, random, story.settingsFor(m.window.String())...)
	second := 100
	for range 6 {
		var lines []string
		for range random.IntN(20) {
			second += 1 + random.IntN(3)
			e := newAnyEvent(random, int(d.offset)+len(lines), second)
			m.take(e)
			lines = append(lines, e.String())
		}
		second += 1 + random.IntN(3)
		m.passTime(second)
		d.feed(append(lines, fmt.Sprintf(`{"k":"z","t":%d,"g":1}`, second))...)

		for range 1 + random.IntN(2) {
			m.change(newAnyWindow(random))
			d.restart(story.settingsFor(m.window.String())...)
		}
	}
	m.passTime(second + 100)
	isTimeOnly := func(result string) bool { return strings.Contains(result, `"k":"z"`) }
	return slices.DeleteFunc(d.flush().results, isTimeOnly), m.closed
}

func TestChangedWindowsGiveWhatANaiveModelDoes(t *testing.T) {
	for name, query := range map[string]string{"aggregates": groupedSessions, "functions": rankedSessions} {
		t.Run(name, func(t *testing.T) {
			forSeeds(t, windowSeeds, func(t *testing.T, random *rand.Rand) {
				results, want := runWithModel(t, random, query)
				got := parseResults[changedResult](t, results)
				testbed.SameLines(t, sorted(describePanes(got)), sorted(describePanes(want)))
			})
		})
	}
}

func TestRowsThatComeOutAtOnceAreNumberedAsInANaiveModel(t *testing.T) {
	forSeeds(t, windowSeeds, func(t *testing.T, random *rand.Rand) {
		const query = "SELECT k, id, count(*) OVER (PARTITION BY k, SESSION(%s) ORDER BY t) AS n FROM e"
		results, sessions := runWithModel(t, random, query)
		var want []string
		for _, s := range sessions {
			for i, id := range s.events() {
				want = append(want, fmt.Sprintf(`{"k":%q,"id":%d,"n":%d}`, s.K, id, i+1))
			}
		}
		testbed.SameLines(t, sorted(strings.Fields(withoutStamps(strings.Join(results, " ")))), sorted(want))
	})
}

// anyLines returns events that have ties, and of which some are far behind. Their ids start at the given one.
func anyLines(random *rand.Rand, firstID, count int) []string {
	return manyLines(count, func(i int) string {
		behind := random.IntN(1 + pick(random, 0, 0, 4, 30))
		return newAnyEvent(random, firstID+i, 100+(firstID+i)/2*2-behind).String()
	})
}

// liveResults returns what a reader has who upserts by _id. It checks that each pane follows from those before it.
func liveResults(t *testing.T, results []string) map[string]changedResult {
	t.Helper()
	live := map[string]changedResult{}
	for _, r := range parseResults[changedResult](t, results) {
		earlier, isRepeated := live[r.ID]
		if isRepeated && (r.Pane == nil || r.Pane.Index <= earlier.Pane.Index) {
			t.Errorf("%v has the _id of %v, and does not supersede it", r, earlier)
		}
		if r.Pane != nil {
			for _, id := range r.Pane.Replaces {
				if _, isLive := live[id]; !isLive {
					t.Errorf("%v replaces a pane that is not there", r)
				}
				delete(live, id)
			}
		}
		live[r.ID] = r
	}
	return live
}

// checkEachEventOnce takes a driver whose events have their offsets as ids.
func checkEachEventOnce(t *testing.T, d *driver, events int) {
	t.Helper()
	times := make([]int, events)
	for _, r := range liveResults(t, d.results) {
		if r.Pane != nil && r.Pane.Timing == "early" {
			t.Errorf("the early pane %v is never superseded", r)
		}
		for _, id := range r.events() {
			times[id]++
		}
	}
	for _, rejection := range d.rejected {
		id, err := strconv.Atoi(strings.TrimSuffix(rejection, ":late"))
		if err != nil || id < 0 {
			t.Fatalf("a row has been refused: %s %s", rejection, d.letterValues())
		}
		times[id]++
	}
	if id := slices.IndexFunc(times, func(n int) bool { return n != 1 }); id >= 0 {
		t.Errorf("event %d counts %d times", id, times[id])
	}
}

func unrulySettings(random *rand.Rand) string {
	return fmt.Sprintf("WATERMARK_DELAY=%ds ALLOWED_LATENESS=%ds EARLY_INTERVAL=%ds",
		pick(random, 0, 3, 40), pick(random, 0, 25), random.IntN(2))
}

var changingQueries = map[string]string{
	"sessions":       groupedSessions,
	"functions":      rankedSessions,
	"then minutes":   sessionsByMinute,
	"then inherited": inheritedSessions,
	"after rows":     sessionsOfRows,
	"held with hi":   heldSessions,
	"two sessions": "SELECT array_agg(ids) AS ids FROM (SELECT k, count(*) AS g, array_agg(id) AS ids, " +
		"bool_or(bye) AS bye, bool_or(hi) AS hi, min(c) AS c FROM e GROUP BY k, SESSION(%[1]s)) GROUP BY SESSION(%[1]s)",
	"held": "SELECT k, array_agg(ids) AS ids FROM (SELECT k, array_agg(id) AS ids, max(next) FROM (" +
		"SELECT k, id, g, c, bye, hi, lead(id) OVER (PARTITION BY k ORDER BY t) AS next FROM e) " +
		"GROUP BY k, SESSION(%s)) GROUP BY k, TUMBLE('10s')",
}

const windowSeeds = 4

// The changes come at any moment, with backlogs, unread shuffles and bases in progress.
func TestNoChangeOfTheWindowLosesOrRepeatsAnEvent(t *testing.T) {
	for name, query := range changingQueries {
		t.Run(name, func(t *testing.T) {
			forSeeds(t, windowSeeds, func(t *testing.T, random *rand.Rand) {
				story := windowStory{query: query, settings: unrulySettings(random)}
				settings := func() []string {
					changed := story.settingsFor(newAnyWindow(random).String())
					changed[0] = strings.Replace(changed[0], "count(*), ", pick(random, "count(*), ", "max(id), ", ""), 1)
					return changed
				}
				d := newTieredDriver(t, random, settings()...)
				if !d.layout.Shuffled() && random.IntN(2) == 0 {
					d = newShuffler(t, random, 1, 2, settings()...)
				}

				for range 6 {
					d.feed(anyLines(random, int(d.offset), random.IntN(15))...).tick(0).tick(time.Second)
					d.produce(anyLines(random, int(d.offset), random.IntN(15))...)
					for range random.IntN(8) {
						if busy := d.set.BeginRound(); len(busy) > 0 {
							d.stepAtRandom(pick(random, busy...).Partition())
						}
					}
					d.restart(settings()...)
				}
				checkEachEventOnce(t, d.flush(), int(d.offset))
			})
		})
	}
}

// A restore converts the state again, so its outcome must not depend on when, or under what later query, it does so.
func TestCrashesAfterAChangeOfTheWindowChangeNoResult(t *testing.T) {
	forSeeds(t, 2*windowSeeds, func(t *testing.T, random *rand.Rand) {
		story := windowStory{query: pick(random, groupedSessions, uncounted, rankedSessions, sessionsOfRows)}
		story.settings = unrulySettings(random)
		settings := story.settingsFor(newAnyWindow(random).String())
		rebased := newDriver(t, nil, settings...)
		crashing := newDriver(t, nil, settings...)
		for range 6 {
			for range 3 {
				lines := anyLines(random, int(rebased.offset), random.IntN(10))
				rebased.feed(lines...).tick(0).tick(time.Second)
				crashing.feed(lines...).tick(0).tick(time.Second).restart(settings...)
			}
			settings = story.settingsFor(newAnyWindow(random).String())
			rebased.restart(settings...).storeBase(rebased.set.Task(clicks))
			crashing.restart(settings...).restart(settings...)
		}

		final := func(d *driver) []string {
			return sorted(describeLive(t, d.flush().results))
		}
		testbed.SameLines(t, final(crashing), final(rebased))
		testbed.SameLines(t, crashing.rejected, rebased.rejected)
	})
}

// describeLive returns a line with the _id of each result that no pane has superseded.
func describeLive(t *testing.T, results []string) (lines []string) {
	live := liveResults(t, results)
	for _, id := range slices.Sorted(maps.Keys(live)) {
		lines = append(lines, fmt.Sprint(live[id], " ", id))
	}
	return lines
}

func TestChangesThatMoveNoCutChangeNoResult(t *testing.T) {
	forSeeds(t, 2*windowSeeds, func(t *testing.T, random *rand.Rand) {
		story := windowStory{query: groupedSessions, settings: unrulySettings(random)}
		same := func() []string {
			idle := pick(random, "", "", ", max_events => 999", ", max_duration => '1h'", ", end_when => id < 0")
			return story.settingsFor("'6s'" + idle)
		}
		unchanged := newDriver(t, nil, story.settingsFor("'6s'")...)
		changing := newDriver(t, random, same()...)
		for range 8 {
			lines := anyLines(random, int(unchanged.offset), random.IntN(25))
			unchanged.feed(lines...)
			changing.feed(lines...).restart(same()...)
		}
		testbed.SameLines(t, describeLive(t, changing.flush().results), describeLive(t, unchanged.flush().results))
		testbed.SameLines(t, changing.rejected, unchanged.rejected)
	})
}

func TestALongerGapGivesWhatItWouldHaveFromTheStartWhileNoSessionHasClosed(t *testing.T) {
	forSeeds(t, windowSeeds, func(t *testing.T, random *rand.Rand) {
		story := windowStory{query: groupedSessions, settings: "WATERMARK_DELAY=1h EARLY_INTERVAL=1s"}
		always := newDriver(t, nil, story.settingsFor("'7s'")...)
		growing := newDriver(t, random, story.settingsFor("'1s'")...)
		for _, window := range []string{"'3s', max_events => 999", "'4s'", "'7s', end_when => id < 0", "'7s'"} {
			lines := anyLines(random, int(always.offset), 25)
			always.feed(lines...)
			growing.feed(lines...).tick(0).tick(time.Second).restart(story.settingsFor(window)...)
		}
		testbed.SameLines(t, describeLive(t, growing.flush().results), describeLive(t, always.flush().results))
	})
}

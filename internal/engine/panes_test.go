package engine_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// pane is a result with its _id and _pane. A retraction has no ID.
type pane struct {
	session
	ID   string `json:"_id"`
	Pane *struct {
		Index    int
		Timing   string
		Replaces []string
	} `json:"_pane"`
}

// upserted returns the table that a reader of the results is left with, in the order of batchSessions. It checks
// that no two of a key's sessions overlap in that table at any moment.
func upserted(t *testing.T, results []string) []session {
	table := map[string]pane{}
	for _, next := range parseResults[pane](t, results) {
		if next.Pane != nil {
			for _, id := range next.Pane.Replaces {
				replaced, live := table[id]
				if !live || id == next.ID || replaced.Pane.Index >= next.Pane.Index {
					t.Errorf("%+v cannot replace %+v", next, replaced)
				}
				delete(table, id)
			}
		}
		if next.ID == "" {
			continue
		}

		if before, live := table[next.ID]; live && before.Pane.Index >= next.Pane.Index {
			t.Errorf("%+v cannot follow %+v", next, before)
		}
		delete(table, next.ID)
		for _, other := range table {
			if other.K == next.K && other.Start < next.End && next.Start < other.End {
				t.Errorf("%+v overlaps %+v", next.session, other.session)
			}
		}
		table[next.ID] = next
	}

	var all []session
	for _, live := range table {
		all = append(all, live.session)
	}
	slices.SortFunc(all, byEnd)
	return all
}

func TestUpsertedPanesAreTheBatchSessionsOfTheAcceptedEvents(t *testing.T) {
	var replacing, retracting, early, skipped int
	forSeeds(t, 120, func(t *testing.T, random *rand.Rand) {
		s := newLateScenario(random)
		s.early = random.IntN(2) == 0
		s.oddOnly = random.IntN(2) == 0
		if random.IntN(2) == 0 {
			s.addRetries(random)
		}
		d := s.run(t, random, sessionColumns)
		if size := d.state().Size(); size.Held() > 0 {
			t.Errorf("%+v is held after the flush", size)
		}

		want := s.modelOutcomes()
		want.check(t, d)
		sessions := slices.DeleteFunc(batchSessions(want.accepted, s.gap), func(x session) bool {
			return s.oddOnly && x.Count%2 == 0
		})
		compareSessions(t, upserted(t, d.results), sessions)

		revises := s.early || s.lateness > 0
		for _, result := range parseResults[pane](t, d.results) {
			switch hasPane := result.Pane != nil; {
			case hasPane != revises:
				t.Errorf("%+v, with lateness %d", result, s.lateness)
			case !hasPane:
				continue
			case result.ID == "":
				retracting++
			case len(result.Pane.Replaces) > 0:
				replacing++
			case result.Pane.Timing == "early":
				early++
			}
		}
		skipped += int(d.counts[engine.Skipped])
	})
	if min(replacing, retracting, early, skipped) < 200 {
		t.Errorf("only %d replacing, %d retracting and %d early panes, and %d duplicates",
			replacing, retracting, early, skipped)
	}
}

// paneModel is the naive way to emit panes, with a list in place of any structure.
type paneModel struct {
	windows []*modelWindow
	panes   []string
}

type modelWindow struct {
	key               string
	start, end, count int
	nextIndex         int
	closed            bool
}

func (m *paneModel) emit(w *modelWindow, timing string) {
	m.panes = append(m.panes, fmt.Sprint(w.key, " ", w.start, w.end, w.count, w.nextIndex, " ", timing))
	w.nextIndex++
	w.closed = true
}

// add returns the window of an event, into which it has merged every window that the event overlaps.
func (m *paneModel) add(e event, gap int) *modelWindow {
	merged := &modelWindow{key: e.Key, start: e.Time, end: e.Time + gap, count: 1}
	var others []*modelWindow
	for _, w := range m.windows {
		if w.key != e.Key || w.start >= e.Time+gap || e.Time >= w.end {
			others = append(others, w)
			continue
		}
		merged.start = min(merged.start, w.start)
		merged.end = max(merged.end, w.end)
		merged.count += w.count
		merged.nextIndex = max(merged.nextIndex, w.nextIndex)
	}
	m.windows = append(others, merged)
	return merged
}

func (m *paneModel) closeUpTo(watermark int) {
	slices.SortFunc(m.windows, func(a, b *modelWindow) int { return cmp.Or(a.end-b.end, cmp.Compare(a.key, b.key)) })
	for _, w := range m.windows {
		if !w.closed && w.end <= watermark {
			m.emit(w, "on_time")
		}
	}
}

func (s scenario) modelPanes() []string {
	var m paneModel
	accepted := s.modelOutcomes().accepted
	watermark := math.MinInt
	for _, e := range s.events {
		if len(accepted) > 0 && accepted[0].offset == e.offset {
			accepted = accepted[1:]
			if merged := m.add(e, s.gap); merged.end <= watermark {
				m.emit(merged, "late")
			}
		}
		watermark = max(watermark, e.Time-s.delay)
		m.closeUpTo(watermark)
	}
	m.closeUpTo(math.MaxInt)
	return m.panes
}

func TestEveryPaneOfASessionIsAsTheModelSays(t *testing.T) {
	forSeeds(t, 80, func(t *testing.T, random *rand.Rand) {
		s := newLateScenario(random)
		s.lateness++
		var got []string
		for _, p := range parseResults[pane](t, s.run(t, random, sessionColumns).results) {
			got = append(got, fmt.Sprint(p.K, " ", p.Start, p.End, p.Count, p.Pane.Index, " ", p.Pane.Timing))
		}
		testbed.SameLines(t, got, s.modelPanes())
	})
}

func TestChangingTheLatenessLeavesATrueTable(t *testing.T) {
	forSeeds(t, 60, func(t *testing.T, random *rand.Rand) {
		s := newLateScenario(random)
		d := newDriver(t, random, s.settings(sessionColumns)...)
		for part := range slices.Chunk(s.lines(t), 40) {
			s.lateness = random.IntN(1 << random.IntN(8))
			s.early = random.IntN(3) == 0
			d.feed(part...).tick(time.Second).tick(time.Second).restart(s.settings(sessionColumns)...)
		}
		d.flush()

		accepted := slices.DeleteFunc(s.events, func(e event) bool {
			return e.Hidden || slices.Contains(d.rejected, fmt.Sprint(e.offset, ":late"))
		})
		compareSessions(t, upserted(t, d.results), batchSessions(accepted, s.gap))
	})
}

// checkPanes compares the results since the last call, each as "key:count timing+index-replaced".
func (d *driver) checkPanes(want ...string) {
	d.t.Helper()
	var got []string
	for _, p := range parseResults[pane](d.t, d.results) {
		got = append(got, fmt.Sprintf("%s:%d %s%d-%d", p.K, p.Count, p.Pane.Timing, p.Pane.Index, len(p.Pane.Replaces)))
	}
	testbed.SameLines(d.t, got, want)
	d.results = nil
}

const countQuery = "QUERY=SELECT k, count(*) FROM e GROUP BY k, SESSION('30s')"

func TestAnEarlyPaneNeedsAChangeAndTheInterval(t *testing.T) {
	settings := []string{countQuery, "EARLY_INTERVAL=10s"}
	d := newDriver(t, nil, settings...).tick(0).feed(line("a", 100), line("b", 100))
	d.tick(9 * time.Second).checkPanes()
	d.tick(time.Second).checkPanes("a:1 early0-0", "b:1 early0-0")

	d.feed(line("a", 99)).tick(9 * time.Second).checkPanes()
	d.tick(time.Second).checkPanes("a:2 early1-1")
	d.tick(time.Hour).checkPanes()

	d.feed(line("b", 101)).restart(settings...).tick(0).tick(time.Hour).checkPanes("b:2 early1-0")
	d.flush().checkPanes("a:2 on_time2-0", "b:2 on_time2-0")
}

func TestLatenessOfAGapLosesNothingToAnOutage(t *testing.T) {
	d := newDriver(t, nil, countQuery, "ALLOWED_LATENESS=30s").feed(line("a", 100))
	d.idle(time.Hour).settle().checkWatermark(130)
	d.feed(line("b", 100), line("a", 101), line("a", 120)).flush().checkWatermark(130)
	d.checkPanes("a:1 on_time0-0", "b:1 late0-0", "a:3 on_time1-0")
	testbed.SameLines(t, d.rejected, nil)
}

func TestExpiryNeverGoesBack(t *testing.T) {
	d := newDriver(t, nil, countQuery).feed(line("a", 100), line("clock", 205))
	d.restart(countQuery, "ALLOWED_LATENESS=1h").feed(line("a", 101), line("b", 170), line("b", 171))
	testbed.SameLines(t, d.rejected, []string{"2:late", "3:late"})
}

func TestExpiredSessionsLeaveNothing(t *testing.T) {
	d := newDriver(t, nil, countQuery, "ALLOWED_LATENESS=1m", "DEDUP_BY=t", "DEDUP_WINDOW=1m")
	for second := range int64(20_000) {
		d.feed(line(fmt.Sprint(second), second))
	}
	size := d.state().Size()
	ids := d.state().SeenIDs()
	if size.Open != 35 || size.Closed != 60 || ids > 3*60+5 {
		t.Errorf("%+v and %d ids are held", size, ids)
	}

	if base := d.feed(line("clock", 30_000)).baseBytes(); base > 150 {
		t.Errorf("a base of one session takes %d bytes", base)
	}
}

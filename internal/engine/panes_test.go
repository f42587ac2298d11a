package engine_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// row is a result with its _id and _pane.
type row struct {
	session
	ID   string `json:"_id"`
	Pane *struct {
		Index    int
		Timing   string
		Replaces []string
	} `json:"_pane"`
}

func readRows(t *testing.T, results []string) (rows []row) {
	for _, result := range results {
		var r row
		testbed.Must(t, json.Unmarshal([]byte(result), &r))
		rows = append(rows, r)
	}
	return rows
}

// upserted returns the table that a reader is left with, in batchSessions' order.
// It checks that no two of a key's sessions overlap there at any moment.
func upserted(t *testing.T, results []string) (all []session) {
	table := map[string]row{}
	for _, r := range readRows(t, results) {
		if r.Pane != nil {
			for _, id := range r.Pane.Replaces {
				if void, live := table[id]; !live || id == r.ID || void.Pane.Index >= r.Pane.Index {
					t.Errorf("%+v cannot replace %+v", r, void)
				}
				delete(table, id)
			}
		}
		if before, live := table[r.ID]; live && before.Pane.Index >= r.Pane.Index {
			t.Errorf("%+v cannot follow %+v", r, before)
		}
		delete(table, r.ID)
		if r.ID == "" {
			continue
		}
		for _, other := range table {
			if other.K == r.K && other.Start < r.End && r.Start < other.End {
				t.Errorf("%+v overlaps %+v", r.session, other.session)
			}
		}
		table[r.ID] = r
	}
	for r := range maps.Values(table) {
		all = append(all, r.session)
	}
	slices.SortFunc(all, func(a, b session) int { return cmp.Or(a.End-b.End, cmp.Compare(a.K, b.K)) })
	return all
}

func newLateScenario(random *rand.Rand) scenario {
	s := newScenario(random, false)
	s.lateness = random.IntN(1 << random.IntN(8))
	return s
}

func (s scenario) checkOutcomes(t *testing.T, d *driver) (accepted []event) {
	t.Helper()
	accepted, late, counts := s.judge()
	if !slices.Equal(d.rejected, late) || d.counts != counts || d.counts.Total() != int64(len(s.events)) {
		t.Errorf("rejected %v, want %v; counted %v, want %v", d.rejected, late, d.counts, counts)
	}
	if size := d.state.Size(); size.Open+size.Closed+size.Waiting > 0 {
		t.Errorf("%+v is held after the flush", size)
	}
	return accepted
}

func TestUpsertedPanesAreTheBatchSessionsOfTheAcceptedEvents(t *testing.T) {
	var replacing, retracting, early, skipped int
	forSeeds(t, 120, func(t *testing.T, random *rand.Rand) {
		s := newLateScenario(random)
		s.early, s.oddOnly = random.IntN(2) == 0, random.IntN(2) == 0
		if random.IntN(2) == 0 {
			s.addRetries(random)
		}
		d := s.run(t, random, sessionColumns)
		want := batchSessions(s.checkOutcomes(t, d), s.gap)
		want = slices.DeleteFunc(want, func(x session) bool { return s.oddOnly && x.Count%2 == 0 })
		if len(want) == 0 {
			want = nil
		}
		compareSessions(t, upserted(t, d.results), want)
		for _, r := range readRows(t, d.results) {
			switch {
			case (r.Pane != nil) != (s.early || s.lateness > 0):
				t.Errorf("%+v, with lateness %d", r, s.lateness)
			case r.Pane == nil:
			case r.ID == "":
				retracting++
			case len(r.Pane.Replaces) > 0:
				replacing++
			case r.Pane.Timing == "early":
				early++
			}
		}
		skipped += int(d.counts[engine.Skipped])
	})
	if min(replacing, retracting, early, skipped) < 200 {
		t.Errorf("only %d replacing, %d retracting and %d early panes, and %d duplicates", replacing, retracting, early, skipped)
	}
}

// modelPanes follows the contract's words, with lists in place of any structure.
func (s scenario) modelPanes() (panes []string) {
	type window struct {
		key                     string
		start, end, count, next int
		closed                  bool
	}
	var held []*window
	emit := func(w *window, timing string) {
		panes = append(panes, fmt.Sprint(w.key, " ", w.start, w.end, w.count, w.next, " ", timing))
		w.next = w.next + 1
		w.closed = true
	}
	advance := func(watermark int) {
		slices.SortFunc(held, func(a, b *window) int { return cmp.Or(a.end-b.end, cmp.Compare(a.key, b.key)) })
		for _, w := range held {
			if !w.closed && w.end <= watermark {
				emit(w, "on_time")
			}
		}
	}
	accepted, _, _ := s.judge()
	watermark := math.MinInt
	for _, e := range s.events {
		if len(accepted) > 0 && accepted[0].offset == e.offset {
			merged := &window{key: e.Key, start: e.Time, end: e.Time + s.gap, count: 1}
			held = append(slices.DeleteFunc(held, func(w *window) bool {
				overlaps := w.key == e.Key && w.start < e.Time+s.gap && e.Time < w.end
				if overlaps {
					*merged = window{key: e.Key, start: min(merged.start, w.start), end: max(merged.end, w.end), count: merged.count + w.count, next: max(merged.next, w.next), closed: false}
				}
				return overlaps
			}), merged)
			accepted = accepted[1:]
			if merged.end <= watermark {
				emit(merged, "late")
			}
		}
		watermark = max(watermark, e.Time-s.delay)
		advance(watermark)
	}
	advance(math.MaxInt)
	return panes
}

func TestEveryPaneIsAsTheContractSays(t *testing.T) {
	forSeeds(t, 80, func(t *testing.T, random *rand.Rand) {
		s := newLateScenario(random)
		s.lateness++
		var got []string
		for _, r := range readRows(t, s.run(t, random, sessionColumns).results) {
			got = append(got, fmt.Sprint(r.K, " ", r.Start, r.End, r.Count, r.Pane.Index, " ", r.Pane.Timing))
		}
		testbed.SameLines(t, got, s.modelPanes())
	})
}

func TestChangingTheLatenessLeavesATrueTable(t *testing.T) {
	forSeeds(t, 60, func(t *testing.T, random *rand.Rand) {
		s := newLateScenario(random)
		d := newDriver(t, random, s.settings(sessionColumns)...)
		for part := range slices.Chunk(s.lines(t), 40) {
			s.lateness, s.early = random.IntN(1<<random.IntN(8)), random.IntN(3) == 0
			d.feed(part...).tick(time.Second).tick(time.Second).restart(s.settings(sessionColumns)...)
		}
		d.flush()
		accepted := slices.DeleteFunc(s.events, func(e event) bool { return e.Hidden || slices.Contains(d.rejected, fmt.Sprint(e.offset, ":late")) })
		compareSessions(t, upserted(t, d.results), batchSessions(accepted, s.gap))
	})
}

func (d *driver) newPanes() (panes []string) {
	for _, r := range readRows(d.t.(*testing.T), d.results) {
		panes = append(panes, fmt.Sprint(r.K, ":", r.Count, " ", r.Pane.Timing, r.Pane.Index, "-", len(r.Pane.Replaces)))
	}
	d.results = nil
	return panes
}

const countQuery = "QUERY=SELECT k, count(*) FROM e GROUP BY k, SESSION('30s')"

func TestAnEarlyPaneNeedsAChangeAndTheInterval(t *testing.T) {
	settings := []string{countQuery, "EARLY_INTERVAL=10s"}
	d := newDriver(t, nil, settings...).tick(0).feed(line("a", 100), line("b", 100))
	testbed.SameLines(t, d.tick(9*time.Second).newPanes(), nil)
	testbed.SameLines(t, d.tick(time.Second).newPanes(), []string{"a:1 early0-0", "b:1 early0-0"})
	testbed.SameLines(t, d.feed(line("a", 99)).tick(9*time.Second).newPanes(), nil)
	testbed.SameLines(t, d.tick(time.Second).newPanes(), []string{"a:2 early1-1"})
	testbed.SameLines(t, d.tick(time.Hour).newPanes(), nil)
	testbed.SameLines(t, d.feed(line("b", 101)).restart(settings...).tick(0).tick(time.Hour).newPanes(), []string{"b:2 early1-0"})
	testbed.SameLines(t, d.flush().newPanes(), []string{"a:2 on_time2-0", "b:2 on_time2-0"})
}

func TestLatenessOfAGapLosesNothingToAnOutage(t *testing.T) {
	d := newDriver(t, nil, countQuery, "ALLOWED_LATENESS=30s").feed(line("a", 100))
	d.state.Idle(time.Hour)
	d.feed().watermarkIs(130)
	d.feed(line("b", 100), line("a", 101), line("a", 120)).flush().watermarkIs(180)
	testbed.SameLines(t, d.newPanes(), []string{"a:1 on_time0-0", "b:1 late0-0", "a:3 on_time1-0"})
	testbed.SameLines(t, d.rejected, nil)
}

func TestExpiryNeverGoesBack(t *testing.T) {
	d := newDriver(t, nil, countQuery).feed(line("a", 100), line("clock", 205)).restart(countQuery, "ALLOWED_LATENESS=1h")
	testbed.SameLines(t, d.feed(line("a", 101), line("b", 170), line("b", 171)).rejected, []string{"2:late", "3:late"})
}

func TestExpiredSessionsLeaveNothing(t *testing.T) {
	d := newDriver(t, nil, countQuery, "ALLOWED_LATENESS=1m", "DEDUP_BY=t", "DEDUP_WINDOW=1m")
	for second := range int64(20_000) {
		d.feed(line(fmt.Sprint(second), second))
	}
	if size := d.state.Size(); size.Open != 35 || size.Closed != 60 || d.state.SeenIDs() > 3*60+5 {
		t.Errorf("%+v and %d ids are held", size, d.state.SeenIDs())
	}
	d.feed(line("clock", 30_000)).state.AppendChanges(nil)
	d.state.BeginBase()
	d.state.SweepBase(math.MaxInt32)
	if base := len(d.state.AppendChanges(nil)); base > 150 {
		t.Errorf("a base of one session takes %d bytes", base)
	}
}

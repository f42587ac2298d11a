package engine_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// liveMirror is what Redis would hold for a driver's only task.
type liveMirror struct {
	*driver
	renderer *engine.LiveRenderer
	tracked  *engine.LiveKeys
	values   map[string]string
	rendered int // how many keys have been set or removed
}

func newLiveMirror(t *testing.T, settings ...string) *liveMirror {
	m := &liveMirror{driver: newDriver(t, nil, settings...), values: map[string]string{}}
	m.renderer = engine.NewLiveRenderer(m.job)
	m.tracked = m.state().TrackLiveKeys()
	return m
}

// barrier takes a checkpoint with so many bytes of any base, and renders about maxBytes of each kind of keys.
func (m *liveMirror) barrier(baseBytes, maxBytes int) {
	m.commit(m.set.Tasks())
	m.checkpoint(clicks, baseBytes)
	sink := func(key, object []byte) {
		m.rendered++
		m.values[string(key)] = string(object)
		if len(object) == 0 {
			delete(m.values, string(key))
		}
	}
	m.renderer.RenderChanged(m.tracked, maxBytes, sink)
	m.renderer.RenderSwept(m.tracked, maxBytes, sink)
}

func (m *liveMirror) after(lines ...string) map[string]string {
	m.feed(lines...)
	m.barrier(math.MaxInt32, math.MaxInt32)
	return m.values
}

// rewrite forgets every value, and has them all rendered again in small steps.
func (m *liveMirror) rewrite(between func()) {
	clear(m.values)
	m.tracked = m.state().TrackLiveKeys()
	for m.stores[clicks].inBase {
		m.barrier(200, 500)
	}
	m.beginBase(clicks)
	for !m.tracked.IsRewritten() {
		between()
		m.barrier(200, 500)
	}
}

var livePane = regexp.MustCompile(`,"_pane":.*}}$`)

// checkAgainstInspect compares each key's value with the last open window that the status page would show.
func (m *liveMirror) checkAgainstInspect(keys []string) (open int) {
	m.t.Helper()
	for _, key := range keys {
		want := ""
		for _, held := range m.state().Inspect(key) {
			if held.Status == engine.StatusOpen && held.Stage == len(m.job.Plan.Stages) {
				want = strings.Replace(string(held.Object), fmt.Sprintf(`"_key":%q,`, key), "", 1)
			}
		}
		if got := livePane.ReplaceAllString(m.values[key], "}"); got != want {
			m.t.Fatalf("%s has the live value\n%s\nand the state holds\n%s", key, got, want)
		}
	}
	return len(m.values)
}

const liveSelect = "QUERY=SELECT k, count(*) AS n, max(t) AS last, count(DISTINCT t) AS times FROM e GROUP BY k"

var liveJobs = map[string][]string{
	"sessions":       {liveSelect + ", SESSION('10s')"},
	"late sessions":  {liveSelect + ", SESSION('10s')", "ALLOWED_LATENESS=20s", "EARLY_INTERVAL=1s"},
	"ruled sessions": {liveSelect + ", SESSION('10s', max_events => 3)", "ALLOWED_LATENESS=5s"},
	"tumbling":       {liveSelect + ", TUMBLE('10s')"},
	"late tumbling":  {liveSelect + ", TUMBLE('10s')", "ALLOWED_LATENESS=20s"},
	"sliding":        {liveSelect + ", HOP('2s', '21s')", "ALLOWED_LATENESS=10s"},
	"running":        {liveSelect, "STATE_TTL=15s"},
	"two stages": {"QUERY=SELECT k, sum(n) AS n FROM (SELECT k, count(*) AS n FROM e GROUP BY k, SESSION('3s')) " +
		"GROUP BY k, TUMBLE('30s')"},
}

func TestLiveValuesFollowTheStateAndChangeNoResult(t *testing.T) {
	t.Parallel()
	keys := manyLines(12, func(i int) string { return fmt.Sprint("k", i) })
	for name, settings := range liveJobs {
		t.Run(name, func(t *testing.T) {
			forSeeds(t, 4, func(t *testing.T, random *rand.Rand) {
				m := newLiveMirror(t, settings...)
				plain := newDriver(t, nil, settings...)
				second := int64(1000)
				feed := func() {
					second += pick[int64](random, 0, 1, 1, 3, 12)
					lines := manyLines(random.IntN(8), func(int) string {
						return line(pick(random, keys...), second-random.Int64N(12))
					})
					m.feed(lines...).tick(time.Second)
					plain.feed(lines...).tick(time.Second)
				}

				open := 0
				for range 60 {
					feed()
					if random.IntN(15) == 0 {
						m.rewrite(feed)
					} else if random.IntN(5) == 0 && !m.stores[clicks].inBase {
						m.beginBase(clicks)
					}
					m.barrier(100, 1<<random.IntN(14))
					for m.tracked.Changes() > 0 {
						m.barrier(100, 1<<random.IntN(14))
					}
					open += m.checkAgainstInspect(keys)
					if random.IntN(10) == 0 {
						m.state().Compact()
					}
				}
				testbed.SameLines(t, sorted(m.flush().results), sorted(plain.flush().results))
				if open == 0 {
					t.Error("no key ever had a value")
				}
			})
		})
	}
}

func TestALiveValueIsTheWindowsFirstEarlyPane(t *testing.T) {
	for _, window := range []string{", SESSION('10s')", ", SESSION('10s', max_events => 3)", ", TUMBLE('10s')", ""} {
		lines := []string{line("a", 1), line("a", 2)}
		early := newDriver(t, nil, liveSelect+window, "EARLY_INTERVAL=1s").feed(lines...).tick(time.Hour).tick(time.Hour)
		testbed.SameLines(t, []string{newLiveMirror(t, liveSelect+window).after(lines...)["a"]}, early.results)
	}
}

func TestABaseRendersNoKeyThatIsUnchanged(t *testing.T) {
	m := newLiveMirror(t, liveJobs["sessions"]...)
	m.feed(manyLines(100, func(i int) string { return line(fmt.Sprint(i), 1) })...)
	m.rewrite(func() {})
	m.rendered = 0
	m.beginBase(clicks)
	if values := m.after(line("7", 2)); m.rendered != 1 || len(values) != 100 || m.stores[clicks].inBase {
		t.Errorf("%d of %d keys were rendered", m.rendered, len(values))
	}
}

func TestChangedLiveKeysCountTowardsTheBarrier(t *testing.T) {
	lines := manyLines(100, func(i int) string { return line(fmt.Sprint(i), 1) })
	without := newDriver(t, nil, liveJobs["sessions"]...).feed(lines...).state().PendingBytes()
	m := newLiveMirror(t, liveJobs["sessions"]...)
	if with := m.feed(lines...).state().PendingBytes(); with < without+100*200 {
		t.Errorf("the barrier has %d bytes with live keys, and %d without", with, without)
	}
	m.barrier(0, 3000)
	if m.rendered == 0 || m.rendered > 12 || m.tracked.Changes() != 100-m.rendered {
		t.Errorf("%d keys were rendered for 3,000 bytes", m.rendered)
	}
}

func TestAWindowThatHavingRemovesHasNoLiveValue(t *testing.T) {
	m := newLiveMirror(t, liveSelect+", SESSION('10s') HAVING count(*) = 2")
	for i, want := range []int{0, 1, 0} {
		if values := m.after(line("a", 1)); len(values) != want {
			t.Errorf("after %d events the values are %v", i+1, values)
		}
	}
}

func TestLiveKeysAreWrittenAsKafkaKeysAre(t *testing.T) {
	const count = "QUERY=SELECT count(*) AS n FROM e GROUP BY "
	check := func(values map[string]string, want ...string) {
		t.Helper()
		testbed.SameLines(t, slices.Sorted(maps.Keys(values)), want)
	}
	check(newLiveMirror(t, count+"k, TUMBLE('1m')").after(`{"t":1,"k":42}`, `{"t":1}`, line("{a}", 1)),
		"42", "null", "{a}")
	check(newLiveMirror(t, count+"k, j, TUMBLE('1m')").after(`{"t":1,"k":"a","j":1}`, line("b", 1)),
		`["a","1"]`, `["b",null]`)
	check(newLiveMirror(t, count+"TUMBLE('1m')").after(line("a", 1)), "")

	m := newLiveMirror(t)
	m.feedRecords(record.Record{Key: []byte("\xff\x01"), Value: []byte(`{"t":1}`), Time: record.NoTime})
	check(m.after(), "\xff\x01")

	// The window of NULL closes, and the text null still has one.
	m = newLiveMirror(t, count+"k, TUMBLE('10s')")
	m.after(`{"t":9}`, line("null", 11))
	check(m.after(line("a", 16)), "a", "null")
}

func TestAShuffleGivesAKeyOneHome(t *testing.T) {
	d := newShuffler(t, nil, 2, 5, "QUERY=SELECT count(*) FROM e GROUP BY k, j, SESSION('1m')")
	d.feed(manyLines(20, func(i int) string { return fmt.Sprintf(`{"t":1,"k":%d,"j":"x"}`, i) })...)
	for i := range 20 {
		key := fmt.Sprintf(`["%d","x"]`, i)
		if homes := d.config.Homes(key); len(homes) != 1 || len(d.set.Task(homes[0]).State().Inspect(key)) != 1 {
			t.Errorf("%s is said to be in %v", key, homes)
		}
	}
}

func TestAnErasedKeyHasNoLiveValue(t *testing.T) {
	for name, settings := range liveJobs {
		t.Run(name, func(t *testing.T) {
			m := newLiveMirror(t, with(settings, "FORGET_WHEN=forget")...)
			before := m.after(line("a", 1), line("b", 1), line("a", 10), line("b", 10))
			testbed.SameLines(t, slices.Sorted(maps.Keys(before)), []string{"a", "b"})
			after := m.after(`{"k":"a","t":10,"forget":true}`)
			testbed.SameLines(t, slices.Sorted(maps.Keys(after)), []string{"b"})
		})
	}
}

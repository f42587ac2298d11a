package engine_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// These queries take the arguments of SESSION. Each result has the ids of its events.
const (
	groupedSessions = "SELECT k, count(*), array_agg(id) AS ids, close_reason() AS why FROM e GROUP BY k, SESSION(%s)"
	uncounted       = "SELECT k, array_agg(id) AS ids, close_reason() AS why FROM e GROUP BY k, SESSION(%s)"
	rankedSessions  = `SELECT k, array_agg(id) AS ids, max(why) AS why FROM (
		SELECT k, id, close_reason() AS why, row_number() OVER (PARTITION BY k, SESSION(%s) ORDER BY t) FROM e)
		GROUP BY k, window`
	sessionsByMinute  = "SELECT array_agg(ids) AS ids FROM (" + groupedSessions + ") GROUP BY TUMBLE('1m')"
	inheritedSessions = "SELECT k, array_agg(ids) AS ids FROM (" + groupedSessions + ") GROUP BY k, window"
	sessionsOfRows    = `SELECT k, count(*), array_agg(id) AS ids, close_reason() AS why FROM (
		SELECT *, row_number() OVER (PARTITION BY k ORDER BY t) FROM (SELECT k, t, id, g, c, bye, hi FROM e))
		GROUP BY k, SESSION(%s)`
	// Each key's last row waits for its next, and holds that key back in both later stages.
	heldSessions = `SELECT k, array_agg(ids) AS ids, max(next), bool_or(hi) FROM (
		SELECT k, count(*), array_agg(id) AS ids, max(next) AS next, bool_or(hi) AS hi FROM (
		SELECT k, id, g, c, bye, hi, lead(id) OVER (PARTITION BY k ORDER BY t) AS next FROM e)
		GROUP BY k, SESSION(%s)) GROUP BY k, TUMBLE('10s')`
)

// changedResult is a result of one of those queries.
type changedResult struct {
	K      string
	IDs    any
	Why    string
	Window struct{ Start, End time.Time }
	ID     string `json:"_id"`
	Pane   *struct {
		Index    int
		Timing   string
		Replaces []string
	} `json:"_pane"`
}

// events returns the ids of a result's events, in order.
func (r changedResult) events() []int {
	var ids []int
	isSeparator := func(c rune) bool { return c < '0' || c > '9' }
	for _, id := range strings.FieldsFunc(fmt.Sprint(r.IDs), isSeparator) {
		number, _ := strconv.Atoi(id)
		ids = append(ids, number)
	}
	slices.Sort(ids)
	return ids
}

func (r changedResult) String() string {
	second := func(t time.Time) string { return strconv.FormatFloat(float64(t.UnixMicro())/1e6, 'f', -1, 64) }
	text := fmt.Sprintf("%s %s-%s %v %s", r.K, second(r.Window.Start), second(r.Window.End), r.events(), r.Why)
	return strings.TrimSpace(text)
}

// describePanes gives each pane a letter for its _id, in order of appearance, its index and what it replaces.
func describePanes(results []changedResult) (lines []string) {
	letters := map[string]string{}
	letterOf := func(id string) string {
		if letters[id] == "" {
			letters[id] = string(rune('A' + len(letters)))
		}
		return letters[id]
	}
	for _, r := range results {
		line := r.String()
		if r.Pane != nil {
			line += fmt.Sprintf(" %s%d %s", letterOf(r.ID), r.Pane.Index, r.Pane.Timing)
			for _, id := range r.Pane.Replaces {
				line += " -" + letterOf(id)
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// windowStory is a query whose session window changes. Its steps have semicolons between them:
//
//	= '5s', max_events => 3   restarts with these arguments of SESSION
//	a 7 bye c=2               is an event of the key a at second 7, with more fields; the events' ids count from 0
//	tick                      brings early panes
//	unread                    has the shuffle's receivers read nothing until the next restart
//	flush                     closes every window, as the end of each story does
//
// The results of the key z, which only moves time on, are left out.
type windowStory struct {
	name, query, settings, steps string
	want                         []string
	late                         []int // the ids of the events that are late
}

func storyEvent(id int, step string) string {
	words := strings.Fields(step)
	line := fmt.Sprintf(`{"id":%d,"k":%q,"t":%s`, id, words[0], words[1])
	for _, field := range words[2:] {
		name, text, _ := strings.Cut(field, "=")
		line += fmt.Sprintf(",%q:%s", name, cmp.Or(text, "true"))
	}
	return line + "}"
}

func (s windowStory) settingsFor(window string) []string {
	query := "QUERY=" + fmt.Sprintf(cmp.Or(s.query, groupedSessions), window)
	return with([]string{query, "WATERMARK_DELAY=0s"}, strings.Fields(s.settings)...)
}

// tell takes every step but the last flush.
func (s windowStory) tell(t *testing.T, random *rand.Rand) (d *driver) {
	isUnread := false
	for _, step := range strings.Split(s.steps, ";") {
		step = strings.TrimSpace(step)
		window, isWindow := strings.CutPrefix(step, "=")
		switch {
		case d == nil && strings.Contains(s.steps, "unread"):
			d = newShuffler(t, random, 1, 1, s.settingsFor(window)...)
		case d == nil:
			d = newTieredDriver(t, random, s.settingsFor(window)...)
		case isWindow && isUnread:
			d.runSources().restart(s.settingsFor(window)...)
			isUnread = false
		case isWindow:
			d.restart(s.settingsFor(window)...)
		case step == "tick":
			d.settle().tick(0).tick(time.Second)
		case step == "unread":
			d.settle()
			isUnread = true
		case step == "flush":
			d.flush()
		case isUnread:
			d.produce(storyEvent(int(d.offset), step))
		default:
			d.feed(storyEvent(int(d.offset), step))
		}
	}
	return d
}

func (s windowStory) check(t *testing.T, d *driver) {
	results := parseResults[changedResult](t, d.flush().results)
	results = slices.DeleteFunc(results, func(r changedResult) bool { return r.K == "z" })
	testbed.SameLines(t, describePanes(results), s.want)

	var late []string
	for _, id := range s.late {
		late = append(late, fmt.Sprint(id, ":late"))
	}
	testbed.SameLines(t, d.rejected, late)
}

var windowStories = []windowStory{
	{
		name:  "a longer gap",
		steps: "= '5s'; a 10; a 12; = '20s'; a 25; a 45",
		want:  []string{"a 10-45 [0 1 2] gap", "a 45-65 [3] gap"},
	},
	{
		name:  "a shorter gap, which is behind the watermark",
		steps: "= '20s'; a 10; a 12; z 20; = '5s'; a 21",
		want:  []string{"a 10-17 [0 1] gap", "a 21-26 [3] gap"},
	},
	{
		name:  "a shorter gap cuts no session where it has been",
		steps: "= '20s'; a 10; a 25; = '5s'; a 28",
		want:  []string{"a 10-33 [0 1 2] gap"},
	},
	{
		name: "open sessions merge under a longer gap", settings: "WATERMARK_DELAY=1m EARLY_INTERVAL=1s",
		steps: "= '5s'; a 10; tick; a 20; tick; a 50; tick; = '15s'",
		want: []string{
			"a 10-15 [0] A0 early", "a 20-25 [1] B0 early", "a 50-55 [2] C0 early",
			"a 10-35 [0 1] gap A1 on_time -B", "a 50-65 [2] gap C1 on_time",
		},
	},
	{
		name: "a new end needs a new early pane", settings: "EARLY_INTERVAL=1s",
		steps: "= '5s'; a 10; tick; = '5s', max_events => 9; tick; = '8s'; tick",
		want:  []string{"a 10-15 [0] A0 early", "a 10-18 [0] A1 early", "a 10-18 [0] gap A2 on_time"},
	},
	{
		name: "a closed session stays closed", settings: "ALLOWED_LATENESS=1m",
		steps: "= '5s'; a 10; z 16; = '20s'; a 17; = '20s', max_events => 9; z 18",
		want:  []string{"a 10-15 [0] gap A0 on_time", "a 17-37 [2] gap B0 on_time"},
	},
	{
		name: "a late event joins closed sessions under the new gap", settings: "ALLOWED_LATENESS=1m",
		steps: "= '2s'; a 10; a 14; a 18; z 50; = '20s'; a 9",
		want: []string{
			"a 10-12 [0] gap A0 on_time", "a 14-16 [1] gap B0 on_time", "a 18-20 [2] gap C0 on_time",
			"a 9-29 [0 1 2 4] gap D1 late -A -B -C",
		},
	},
	{
		name:  "what was late stays late under a longer gap",
		steps: "= '5s'; a 10; b 42; z 50; = '1m'; a 10; b 46; c 46; = '1m', max_events => 9; a 12",
		want:  []string{"a 10-15 [0] gap", "b 42-47 [1] gap", "c 46-106 [5] gap"},
		late:  []int{3, 4, 6},
	},
	{
		name:  "max_events counts what a plain session has had",
		steps: "= '9s'; a 10; a 11; = '9s', max_events => 3; a 12; a 13",
		want:  []string{"a 10-12.000001 [0 1 2] max_events", "a 13-22 [3] gap"},
	},
	{
		name: "with no count, max_events counts from the last event", query: uncounted,
		steps: "= '9s'; a 10; a 11; = '9s', max_events => 3; a 12; a 13; a 14",
		want:  []string{"a 10-13.000001 [0 1 2 3] max_events", "a 14-23 [4] gap"},
	},
	{
		name: "a session that is past max_events ends with its last event", settings: "WATERMARK_DELAY=1m",
		steps: "= '9s'; a 10; a 12; a 14; = '9s', max_events => 2; a 15; a 11",
		want:  []string{"a 10-14.000001 [0 1 2 4] max_events", "a 15-24 [3] gap"},
	},
	{
		name:  "a session that is past max_duration ends with its last event",
		steps: "= '9s'; a 10; a 18; b 18; = '9s', max_duration => '5s'; a 19; b 20",
		want: []string{
			"a 10-18.000001 [0 1] max_duration", "b 18-23 [2 4] max_duration", "a 19-24 [3] max_duration",
		},
	},
	{
		name: "sessions do not merge beyond a limit", settings: "WATERMARK_DELAY=1m",
		steps: "= '2s'; a 10; a 11; a 15; a 16; a 20; = '9s', max_events => 3",
		want:  []string{"a 10-11.000001 [0 1] max_events", "a 15-20.000001 [2 3 4] max_events"},
	},
	{
		name: "sessions do not merge beyond max_duration", settings: "WATERMARK_DELAY=1m",
		steps: "= '3s'; a 10; a 15; a 17; a 19; = '9s', max_duration => '8s'; a 9",
		want:  []string{"a 9-15 [0 4] max_duration", "a 15-23 [1 2 3] max_duration"},
	},
	{
		name: "a straggler's session under max_duration is not behind a later stage", query: sessionsByMinute,
		steps: "= '12s'; a 57; a 65; = '12s', max_duration => '10s'; b 66.5; a 55; c 0",
		want:  []string{"60-120 [0 1 2 3]"},
		late:  []int{4},
	},
	{
		name: "cuts stay if their rules do", settings: "WATERMARK_DELAY=1m",
		steps: "= '5s', end_when => bye, start_when => hi; a 10; a 12 bye; a 14; a 17 hi; a 30 hi; " +
			"= '20s', end_when => bye, start_when => hi; a 11; a 15",
		want: []string{
			"a 10-12.000001 [0 1 5] end_when", "a 14-17 [2 6] start_when", "a 17-30 [3] start_when", "a 30-50 [4] gap",
		},
	},
	{
		name: "cuts go with their rules", settings: "WATERMARK_DELAY=1m",
		steps: "= '5s', end_when => bye, split_on => c; a 10 bye; a 11 c=1; a 12 c=2; = '5s'",
		want:  []string{"a 10-17 [0 1 2] gap"},
	},
	{
		name:  "a new split_on takes its value from the next event that has one",
		steps: "= '9s'; a 10 c=1; = '9s', split_on => c; a 11; a 12 c=2; a 13 c=2; a 14 c=3",
		want:  []string{"a 10-14 [0 1 2 3] split_on", "a 14-23 [4] gap"},
	},
	{
		name:  "split_on keeps the values that it had",
		steps: "= '9s', split_on => c; a 10 c=1; = '9s', split_on => (g, c); a 11 c=2",
		want:  []string{"a 10-11 [0] split_on", "a 11-20 [1] gap"},
	},
	{
		name:  "the last event keeps its gap if the new one is computed",
		steps: "= '9s'; a 10 g=1; b 10; = g; a 15 g=2; z 16 g=1; = g + 1; a 16 g=2; = '4s'",
		want:  []string{"b 10-14 [1] gap", "a 10-20 [0 2 4] gap"},
	},
	{
		name: "a session keeps the _id that a rule has given it", settings: "EARLY_INTERVAL=1s",
		steps: "= '5s', end_when => bye; a 10 bye; a 10; z 11; tick; = '5s'; a 12; tick; = '6s', max_events => 9",
		want: []string{
			"a 10-10.000001 [0] end_when A0 on_time", "a 10-15 [1] B0 early", "a 10-17 [1 3] B1 early",
			"a 10-18 [1 3] gap B2 on_time",
		},
	},
	{
		name: "sessions with one start void each other as they merge", settings: "EARLY_INTERVAL=1s",
		steps: "= '5s', max_events => 1; a 10; tick; a 10; tick; = '5s'",
		want: []string{
			"a 10-10.000001 [0] A0 early", "a 10-10.000001 [1] B0 early", "a 10-15 [0 1] gap A1 on_time -B",
		},
	},
	{
		name:  "changed twice, and changed back",
		steps: "= '9s'; a 10; a 11; = '9s', max_events => 1; = '2s', split_on => c; = '9s'; a 15",
		want:  []string{"a 10-24 [0 1 2] gap"},
	},
	{
		name:  "a change after a flush",
		steps: "= '5s'; a 10; flush; a 11; = '9s', end_when => bye; a 17 bye",
		want:  []string{"a 10-15 [0] gap", "a 11-17.000001 [1 2] end_when"},
	},
	{
		name: "a session ends after the watermark that a later stage has", query: sessionsByMinute,
		steps: "= '50s'; a 0; b 40; c 65; = '5s'; c 67",
		want:  []string{"0-60 [0]", "60-120 [1 2 3]"},
	},
	{
		name: "a straggler cuts no session behind a later stage", query: sessionsByMinute,
		steps: "= '50s'; a 0; b 40; c 65; = '50s', end_when => bye; b 45 bye; d 46 bye",
		want:  []string{"0-60 [0]", "60-120 [1 2 3 4]"},
	},
	{
		name: "a session whose end is put off still closes before the next", query: sessionsByMinute,
		steps: "= '50s'; a 0; b 40; b 41; c 65; = '50s', max_events => 2, end_when => bye; b 45 bye",
		want:  []string{"0-60 [0]", "60-120 [1 2 3 4]"},
	},
	{
		name: "a cut at a held row is not behind a later stage", query: heldSessions,
		steps: "= '5s'; a 0; a 8; a 10 hi; z 20; = '5s', start_when => hi",
		want:  []string{"a 0-10 [0]", "a 10-20 [1 2]"},
	},
	{
		name: "nor is it after a second change", query: heldSessions,
		steps: "= '5s'; a 0; a 8; a 10 hi; z 40; = '5s', max_events => 9; = '6s', start_when => hi",
		want:  []string{"a 0-10 [0]", "a 10-20 [1 2]"},
	},
	{
		name: "nor is a full session that a held row follows", query: heldSessions,
		steps: "= '5s'; a 0; a 7; a 8; a 10; z 20; = '5s', max_events => 2",
		want:  []string{"a 0-10 [0]", "a 10-20 [1 2 3]"},
	},
	{
		name: "an inherited window keeps its _id", query: inheritedSessions, settings: "EARLY_INTERVAL=1s",
		steps: "= '5s', end_when => bye; a 10 bye; z 12; tick; = '5s'",
		want:  []string{"a 10-10.000001 [0] A0 early", "a 10-10.000001 [0] A1 on_time"},
	},
	{
		name: "inherited windows with one start keep apart", query: rankedSessions, settings: "EARLY_INTERVAL=1s",
		steps: "= '5s', start_when => hi; a 10; a 10 hi; z 12; = '5s'; = '5s'",
		want:  []string{"a 10-10 [0] start_when A0 on_time", "a 10-15 [1] gap B0 on_time"},
	},
	{
		name:  "rows in the shuffle lack the new rules' values",
		steps: "= '5s'; unread; a 10 g=1 bye; a 14 c=1; a 20 c=1; = g, end_when => bye, split_on => c; a 24 g=2 c=2",
		want:  []string{"a 10-19 [0 1] gap", "a 20-26 [2 3] gap"},
	},
	{
		name: "window functions go on from their last row", query: rankedSessions,
		steps: "= '5s'; a 10; a 12; z 13; = '20s', max_events => 4; a 25; a 26; a 27; z 28; = '3s'; a 31",
		want:  []string{"a 10-26.000001 [0 1 3 4] max_events", "a 27-30 [5] gap", "a 31-34 [7] gap"},
	},
	{
		name: "the waiting rows of window functions lack the new values", query: rankedSessions,
		settings: "WATERMARK_DELAY=10s",
		steps:    "= '5s'; a 10 c=1; a 14 c=2 bye; z 22; = g, end_when => bye, split_on => c; a 18 g=3 c=3; a 19 g=1 c=4",
		want:     []string{"a 10-19 [0 1 3] split_on", "a 19-20 [4] gap"},
	},
	{
		name: "no session of window functions is empty at a later stage's watermark",
		query: `SELECT array_agg(id) AS ids FROM (
			SELECT id, row_number() OVER (PARTITION BY k, SESSION(%s) ORDER BY t) FROM e) GROUP BY window`,
		steps: "= '5s'; a 10; = '5s', start_when => hi; a 10 hi",
		want:  []string{"10-10.000001 [0]", "10-15 [1]"},
	},
	{
		name: "an earlier stage's rows lack what a later stage's rules read", query: sessionsOfRows,
		settings: "WATERMARK_DELAY=10s",
		steps:    "= '5s'; a 10; a 14 bye; z 22; = g, end_when => bye; a 18 g=9 bye; a 19 g=1",
		want:     []string{"a 10-18.000001 [0 1 3] end_when", "a 19-20 [4] gap"},
	},
}

func TestAnOpenSessionGoesOnUnderANewWindow(t *testing.T) {
	t.Parallel()
	for _, story := range windowStories {
		t.Run(story.name, func(t *testing.T) {
			story.check(t, story.tell(t, nil))
			story.check(t, story.tell(t, seeded(1)))
		})
	}
}

func TestAChangeInTheMidstOfAFlushLosesNoEvent(t *testing.T) {
	t.Parallel()
	for _, next := range []string{"'2s'", "'1m'", "'2s', end_when => bye"} {
		story := windowStory{query: sessionsByMinute, steps: "= '30s'; a 10; b 20; c 35; d 38"}
		d := story.tell(t, nil)
		d.state().Flush()
		d.worker.Engine().SetLimit(1)
		for d.state().Size().Open == 4 {
			d.step(clicks)
		}

		d.restart(story.settingsFor(next)...).settle().restart(story.settingsFor(next)...)
		d.feed(storyEvent(4, "a 39 bye")).flush()
		checkEachEventOnce(t, d, 5)
	}
}

func TestManySessionsAreConvertedInPieces(t *testing.T) {
	t.Parallel()
	const keys = 4200
	story := windowStory{query: "SELECT count(*) FROM e GROUP BY k, SESSION(%s)"}
	d := newDriver(t, nil, story.settingsFor("'5s'")...)
	for _, window := range []string{"'9s', max_events => 5", "'7s'"} {
		d.feed(manyLines(keys, func(i int) string { return line(fmt.Sprint(i), 10) })...)
		d.restart(story.settingsFor(window)...)
	}
	d.flush()
	if pairs := strings.Count(strings.Join(d.results, ""), `"count":2,`); pairs != keys || len(d.results) != keys {
		t.Errorf("%d of %d sessions have both their events, as in %s", pairs, len(d.results), d.results[0])
	}
}

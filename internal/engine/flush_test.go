package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// A night is what each input partition gets between two flushes.
type night [][]string

// newNights returns events that are in order within each partition. The partitions drift apart by up to the
// skew a night. With no skew, every night's events are later than all before them.
func newNights(random *rand.Rand, partitions, skew int) (nights []night) {
	times := slices.Repeat([]int{1000}, partitions)
	serial := 0
	for range 2 + random.IntN(3) {
		events := make(night, partitions)
		for number := range events {
			for range random.IntN(25) {
				times[number] += random.IntN(4) * random.IntN(4)
				serial++
				event := fmt.Sprintf(`{"k":"k%d","t":%d,"id":%d}`, random.IntN(4), times[number], serial)
				events[number] = append(events[number], event)
			}
		}
		nights = append(nights, events)

		latest := slices.Max(times)
		for number := range times {
			if skew == 0 {
				times[number] = latest + 1
			} else {
				times[number] += random.IntN(2) * random.IntN(skew)
			}
		}
	}
	return nights
}

// feedNight gives each input partition its events, and works until nothing is left to do.
func (d *driver) feedNight(events night) *driver {
	for number, lines := range events {
		records := recordsOf(lines...)
		for i := range records {
			records[i].Offset = d.offset
			d.offset++
		}
		d.appendTo(d.layout.Inputs[number], records...)
	}
	return d.settle()
}

// randomLayout returns a layout with a shuffle wherever the query needs one, and perhaps before the first stage.
func randomLayout(t *testing.T, random *rand.Rand, settings []string) task.Layout {
	partitions := 1 + random.IntN(3)
	layout := task.Layout{Inputs: record.Topic{Name: "clicks", Partitions: int32(partitions)}.AllPartitions()}
	for number, stage := range newJob(t, settings...).Plan.Stages {
		if (number == 0 && partitions > 1) || (number > 0 && stage.Exchange && random.IntN(4)+partitions > 1) {
			layout.Shuffles = append(layout.Shuffles, shuffleBefore(number, 1+random.IntN(3)))
		}
	}
	return layout
}

// stampedResult is a result, taken apart.
type stampedResult struct {
	ID     string `json:"_id"`
	Window struct{ Start, End time.Time }
	Pane   struct {
		Index    int
		Replaces []string
	} `json:"_pane"`

	content string // all but the ids and the pane; empty for a retraction
}

func parseStamped(t *testing.T, results []string) (all []stampedResult) {
	for _, text := range results {
		var result stampedResult
		testbed.Must(t, json.Unmarshal([]byte(text), &result))
		if !strings.HasPrefix(text, `{"_pane"`) {
			content, _, _ := strings.Cut(strings.TrimSuffix(text, "}"), `,"_pane"`)
			result.content = idPattern.ReplaceAllString(content, "ID")
		}
		all = append(all, result)
	}
	return all
}

// upsert does what a reader of panes does, and returns what that reader ends up with, by _id.
func upsert(t *testing.T, results []stampedResult) map[string]stampedResult {
	table := map[string]stampedResult{}
	for _, result := range results {
		for _, replaced := range result.Pane.Replaces {
			if _, found := table[replaced]; !found {
				t.Errorf("%s replaces %s, which is no pane since the last flush", result.content, replaced)
			}
			delete(table, replaced)
		}
		if result.content != "" {
			table[result.ID] = result
		}
	}
	return table
}

func contentsOf(results []stampedResult) (contents []string) {
	for _, result := range results {
		contents = append(contents, result.content)
	}
	return sorted(contents)
}

const sessionsOfKeys = "(SELECT k, count(*) AS n FROM e GROUP BY k, SESSION('10s'))"

// windowedQueries have results with an _id, and remember nothing beyond their windows.
var windowedQueries = []string{
	"SELECT k, count(*) FROM e GROUP BY k, SESSION('10s')",
	"SELECT k, count(*) FROM e GROUP BY k, SESSION('10s') HAVING count(*) <> 3",
	"SELECT k, count(*) FROM e GROUP BY k, SESSION('20s', max_events => 3, max_duration => '30s')",
	"SELECT k, count(*) FROM e GROUP BY k, TUMBLE('1m')",
	"SELECT k, count(*) FROM e GROUP BY k, TUMBLE('1h')",
	"SELECT k, count(*) FROM e GROUP BY k, HOP('20s', '50s')",
	"SELECT k, sum(n) FROM " + sessionsOfKeys + " GROUP BY k, SESSION('1m')",
	"SELECT sum(n) FROM " + sessionsOfKeys + " GROUP BY TUMBLE('1m')",
	"SELECT sum(m) FROM (SELECT n, count(*) AS m FROM " + sessionsOfKeys +
		" GROUP BY n, HOP('10s', '30s')) GROUP BY TUMBLE('2m')",
	"SELECT k, count(*) AS n FROM e GROUP BY k, TUMBLE('1m') QUALIFY rank() OVER (PARTITION BY window ORDER BY n) = 1",
	`SELECT k, max(size) FROM (SELECT k, count(*) OVER (PARTITION BY k, SESSION('10s')) AS size FROM e)
		GROUP BY k, SESSION('30s')`,
}

// The model of a flush is a new group for each night: the results are the same, and only their ids may differ.
func TestAfterAFlushEveryWindowIsNew(t *testing.T) {
	renumbered := 0
	forSeeds(t, 200, func(t *testing.T, random *rand.Rand) {
		settings := []string{
			"QUERY=" + pick(random, windowedQueries...),
			"TIME_FORMAT=unix_s",
			pick(random, "WATERMARK_DELAY=0", "WATERMARK_DELAY=7s"),
			pick(random, "ALLOWED_LATENESS=0", "ALLOWED_LATENESS=25s"),
		}
		layout := randomLayout(t, random, settings)
		d := startDriver(t, random, newJob(t, settings...), layout)

		flushedIDs := map[string]bool{}
		var lastEnd time.Time // of the flushed windows
		for _, events := range newNights(random, len(layout.Inputs), pick(random, 1, 200)) {
			d.results = nil
			got := upsert(t, parseStamped(t, d.feedNight(events).flush().results))
			model := startDriver(t, nil, newJob(t, settings...), layout).feedNight(events).flush()
			want := upsert(t, parseStamped(t, model.results))
			testbed.SameLines(t, contentsOf(slices.Collect(maps.Values(got))), contentsOf(slices.Collect(maps.Values(want))))

			nextLastEnd := lastEnd
			for id, result := range got {
				_, keptID := want[id]
				if flushedIDs[id] || (!keptID && !result.Window.Start.Before(lastEnd.Add(time.Minute))) {
					t.Errorf("under %v, %s has the id %s", settings, result.content, id)
				}
				if !keptID {
					renumbered++
				}
				flushedIDs[id] = true
				if result.Window.End.After(nextLastEnd) {
					nextLastEnd = result.Window.End
				}
			}
			lastEnd = nextLastEnd
		}
		testbed.SameLines(t, d.rejected, nil)
	})
	if renumbered < 300 {
		t.Errorf("only %d windows had a new id, so flushed windows were hardly reopened", renumbered)
	}
}

// The model of a query that never waits for later rows is the same query with no flush.
func TestAFlushForgetsNoKeyAndNoEventID(t *testing.T) {
	const byTime = " OVER (PARTITION BY k ORDER BY t"
	queries := []string{
		"SELECT k, count(*) FROM e GROUP BY k",
		"SELECT k, id FROM e",
		"SELECT id, row_number()" + byTime + "), lag(id)" + byTime + "), sum(id)" + byTime + ") FROM e",
		"SELECT id, count(*)" + byTime + " RANGE INTERVAL '20' SECOND PRECEDING) FROM e",
		"SELECT k, max(n) FROM (SELECT k, row_number()" + byTime + ") AS n FROM e) GROUP BY k",
		"SELECT k, sum(n) FROM (SELECT k, count(*) AS n FROM e GROUP BY k, TUMBLE('1d')) GROUP BY k",
	}
	forSeeds(t, 90, func(t *testing.T, random *rand.Rand) {
		query := pick(random, queries...)
		settings := []string{
			"QUERY=" + query, "TIME_FORMAT=unix_s", "DEDUP_BY=id", "DEDUP_WINDOW=1h",
			pick(random, "WATERMARK_DELAY=0", "WATERMARK_DELAY=7s"),
			pick(random, "STATE_TTL=2h", "STATE_TTL=1000h"),
		}
		layout := randomLayout(t, random, settings)
		d := startDriver(t, random, newJob(t, settings...), layout)
		model := startDriver(t, nil, newJob(t, settings...), layout)
		for _, events := range newNights(random, len(layout.Inputs), 0) {
			d.feedNight(events).flush().feedNight(events) // a producer sends them all again
			model.feedNight(events)
		}

		latest := func(d *driver) []string {
			results := parseStamped(t, d.flush().results)
			if strings.HasSuffix(query, "GROUP BY k") {
				results = slices.Collect(maps.Values(upsert(t, results)))
			}
			var rows []string
			for _, result := range results {
				rows = append(rows, result.ID+result.content)
			}
			return sorted(rows)
		}
		testbed.SameLines(t, latest(d), latest(model))
		testbed.SameLines(t, d.rejected, nil)
	})
}

// After a flush, a key can get rows that are earlier than those that it has had. They follow those rows.
func TestAKeyTakesASlowerPartitionsRowsAfterAFlush(t *testing.T) {
	const query = `QUERY=SELECT k, row_number() OVER w AS n, lead(t) OVER w,
		count(*) OVER (w RANGE BETWEEN INTERVAL '9' SECOND PRECEDING AND INTERVAL '9' SECOND FOLLOWING)
		FROM e WINDOW w AS (PARTITION BY k ORDER BY t)`
	forSeeds(t, 40, func(t *testing.T, random *rand.Rand) {
		d := newShuffler(t, random, 3, 2, query, "TIME_FORMAT=unix_s", "WATERMARK_DELAY=0")
		events := 0
		for _, tonight := range newNights(random, 3, 200) {
			events += len(slices.Concat(tonight...))
			if got := len(d.feedNight(tonight).flush().results); got != events {
				t.Fatalf("%d events have given %d rows", events, got)
			}
		}

		rowsOf := map[string]int{}
		for _, text := range d.results {
			var row struct {
				K string
				N int
			}
			testbed.Must(t, json.Unmarshal([]byte(text), &row))
			rowsOf[row.K]++
			if row.N != rowsOf[row.K] {
				t.Errorf("row %d of its key is %s", rowsOf[row.K], text)
			}
		}
	})
}

// With no flush, an event inside a held session is accepted however old it is. That session is gone after a flush.
func TestAnOldEventIsJudgedAsIfThereHadBeenNoFlush(t *testing.T) {
	queries := []string{
		"SELECT k, count(*) FROM e GROUP BY k, SESSION('10s')",
		"SELECT k, count(*) FROM e GROUP BY k, SESSION('10s', max_events => 1000)",
		"SELECT k, count(*) FROM e GROUP BY k, TUMBLE('25s')",
		"SELECT k, count(*) FROM e GROUP BY k, HOP('5s', '10s')",
		"SELECT k, row_number() OVER (PARTITION BY k ORDER BY t) FROM e",
		"SELECT sum(n) FROM " + sessionsOfKeys + " GROUP BY TUMBLE('1m')",
	}
	var late, accepted int
	forSeeds(t, 60, func(t *testing.T, random *rand.Rand) {
		lateness := random.Int64N(2) * 4
		settings := []string{
			"QUERY=" + pick(random, queries...), "TIME_FORMAT=unix_s", "WATERMARK_DELAY=0",
			fmt.Sprintf("ALLOWED_LATENESS=%ds", lateness),
		}
		// The sessions of the keys expire one after another, and none is held at the end.
		history := manyLines(20, func(i int) string { return line(fmt.Sprint("k", i), 100+int64(i)) })
		history = append(history, line("clock", 130+lateness))
		probes := manyLines(30, func(int) string { return line(fmt.Sprint("k", random.IntN(25)), 112+random.Int64N(19)) })

		sources := random.IntN(2)
		run := func(random *rand.Rand, flushes bool) *driver {
			d := newDriver(t, random, settings...)
			if sources > 0 {
				d = newShuffler(t, random, sources, 2, settings...)
			}
			d.feed(history...)
			if flushes {
				d.flush()
			}
			return d.feed(probes...)
		}
		got := run(random, true)
		want := run(nil, false)
		late += len(want.rejected)
		accepted += len(probes) - len(want.rejected)
		if !slices.Equal(sorted(got.letterValues()), sorted(want.letterValues())) {
			t.Errorf("under %v, these are late:\n got %v\nwant %v", settings, got.letterValues(), want.letterValues())
		}
	})
	if min(late, accepted) < 300 {
		t.Errorf("%d events were late and %d accepted, so one outcome was hardly tried", late, accepted)
	}
}

func TestAPaneAfterAFlushReplacesOnlyPanesOfItsOwnWindow(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT k, count(*) FROM e GROUP BY k, SESSION('10s')",
		"TIME_FORMAT=unix_s", "WATERMARK_DELAY=20s", "EARLY_INTERVAL=1s")
	d.tick(0).feed(line("a", 100)).flush()
	// The session's start moves from beyond the flushed session's start to that start, and then before it.
	for _, second := range []int64{104, 100, 97} {
		d.feed(line("a", second)).tick(time.Second)
	}

	panes := parseStamped(t, d.results)
	if len(panes) != 4 || panes[2].ID == panes[0].ID {
		t.Fatalf("the results are %v", d.results)
	}
	testbed.SameLines(t, panes[1].Pane.Replaces, nil)
	testbed.SameLines(t, panes[2].Pane.Replaces, []string{panes[1].ID})
	testbed.SameLines(t, panes[3].Pane.Replaces, []string{panes[2].ID})
	testbed.Mentions(t, string(d.state().Inspect("a")[0].Object), panes[3].ID)
}

func TestASessionIDIsNewAfterAFlush(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT session_id() OVER (PARTITION BY k, SESSION('10s')) AS s FROM e",
		"TIME_FORMAT=unix_s", "WATERMARK_DELAY=0")
	for range 3 {
		d.feed(line("a", 100), line("a", 100)).flush()
	}
	ids := slices.Compact(idPattern.FindAllString(strings.Join(d.results, ""), -1))
	if len(d.results) != 6 || len(ids) != 3 || ids[0] == ids[2] {
		t.Errorf("the results are %v", d.results)
	}
}

// The state is restored in mid-flush by a run that does not flush, and that has an event to read at once.
func TestAFlushThatHasBegunEndsBeforeTheNextEvent(t *testing.T) {
	settings := []string{"QUERY=SELECT k, count(*) AS n FROM e GROUP BY k, TUMBLE('1m')", "WATERMARK_DELAY=0"}
	d := newDriver(t, nil, settings...).feed(line("a", 1e9), line("b", 1e9), line("c", 1e9))
	d.state().Flush()
	d.worker.Engine().SetLimit(1)
	d.step(clicks)
	if len(d.results) != 1 {
		t.Fatalf("the flush has given %v", d.results)
	}
	d.checkWatermark(1e9)

	d.restart(settings...).feed(line("c", 1e9), line("c", 1e9)).flush()
	want := `{"k":"a","n":1} {"k":"b","n":1} {"k":"c","n":1} {"k":"c","n":2}`
	if got := d.summary(); got != want || len(upsert(t, parseStamped(t, d.results))) != 4 {
		t.Errorf("the results are %v", d.results)
	}
}

package replay_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/replay"
	"github.com/sessionizer/sessionizer/internal/tools/replay/timesort"
)

// tightLimits give a few thousand events several runs, and a further pass of merging.
var tightLimits = timesort.Limits{RunBytes: 1, OpenRuns: 2}

// runFiles is runWith for regular files. It also returns the phases that the replay has shown.
func runFiles(t *testing.T, settings []string, limits timesort.Limits, files ...string) (*outcome, []replay.Phase) {
	t.Helper()
	o := &outcome{}
	var phases []replay.Phase
	o.summary, o.err = replay.Run(loadJob(t, settings...), asRegularFiles(files...), replay.Options{
		Results:     &o.results,
		DeadLetters: &o.deadLetters,
		Log:         notice.New(slog.New(slog.NewTextHandler(&o.log, nil))),
		Progress:    func(s replay.Summary) { phases = append(phases, s.Phase) },
		SortLimits:  limits,
	})
	return o, slices.Compact(phases)
}

func asRegularFiles(files ...string) []replay.Input {
	var inputs []replay.Input
	for i, file := range files {
		inputs = append(inputs, replay.Input{
			Name:      fmt.Sprint("file", i+1),
			Open:      func() (io.ReadCloser, error) { return io.NopCloser(text(file)), nil },
			IsRegular: true,
		})
	}
	return inputs
}

// click is an event in JSON, and its time in seconds.
type click struct {
	time int
	json string
}

// randomClicks returns events in order of time, whose results depend on that order in every way: they have ties,
// copies that differ, fractions that round, and keys that are spelt in two ways.
func randomClicks(count int, random *rand.Rand) []click {
	var clicks []click
	now := 1_000_000_000
	for i := range count {
		now += random.IntN(2)
		if random.IntN(200) == 0 {
			now += 100
		}
		key := fmt.Sprint(random.IntN(12))
		if random.IntN(4) == 0 {
			key = `"` + key + `"`
		}
		values := []string{"null", "true", "0", "-7", "1.50", `""`, `"é"`, `{"a":[1]}`, "1e300"}
		clicks = append(clicks, click{
			time: now,
			json: fmt.Sprintf(`{"k":%s,"t":%d,"n":%d,"id":%d,"v":%s}`,
				key, now, i, i/20, values[random.IntN(len(values))]),
		})
	}
	return clicks
}

func sortedByTime(clicks []click) []click {
	return slices.SortedStableFunc(slices.Values(clicks), func(a, b click) int { return cmp.Compare(a.time, b.time) })
}

// displaced moves each click later in the input, by up to the given number of seconds.
func displaced(clicks []click, seconds int, random *rand.Rand) []click {
	arrivals := map[click]int{}
	for _, c := range clicks {
		arrivals[c] = c.time + random.IntN(seconds+1)
	}
	return slices.SortedStableFunc(slices.Values(clicks), func(a, b click) int {
		return cmp.Compare(arrivals[a], arrivals[b])
	})
}

func jsonOf(clicks []click) []string {
	var objects []string
	for _, c := range clicks {
		objects = append(objects, c.json)
	}
	return objects
}

func asLines(clicks []click) string { return strings.Join(jsonOf(clicks), "\n") + "\n" }

// inBatches writes a line for each few clicks, by a layout that takes the clicks with commas between them.
func inBatches(layout string, size int, clicks []click) string {
	var file strings.Builder
	for batch := range slices.Chunk(clicks, size) {
		fmt.Fprintf(&file, layout+"\n", strings.Join(jsonOf(batch), ","))
	}
	return file.String()
}

const (
	aggregates = "SELECT k, count(*) AS c, sum(sqrt(n)) AS s, first(v) AS f, last(n) AS l, array_agg(n) AS a FROM e "
	sessions   = aggregates + "GROUP BY k, SESSION('10s')"
	visit      = " OVER (PARTITION BY k, SESSION('10s') ORDER BY _time)"
	numbered   = "SELECT k, v, row_number()" + visit + " AS i, lead(n)" + visit + " AS next FROM e"
)

// orderedJobs have every kind of stage.
var orderedJobs = map[string][]string{
	"sessions":         {"QUERY=" + sessions},
	"lateness":         {"QUERY=" + sessions, "ALLOWED_LATENESS=20s"},
	"duplicates":       {"QUERY=" + sessions, "DEDUP_BY=id"},
	"a filter":         {"QUERY=" + aggregates + "WHERE n % 3 = 0 GROUP BY k, SESSION('10s')"},
	"rules":            {"QUERY=" + aggregates + "GROUP BY k, SESSION('10s', max_duration => '25s')"},
	"tumbling":         {"QUERY=" + aggregates + "GROUP BY k, n % 2, TUMBLE('30s')"},
	"hopping":          {"QUERY=" + aggregates + "GROUP BY k, HOP('10s', '30s')"},
	"instants":         {"QUERY=" + aggregates + "GROUP BY k, INSTANT()"},
	"running":          {"QUERY=" + aggregates + "GROUP BY k"},
	"forgotten keys":   {"QUERY=" + aggregates + "WHERE n % 5 = 0 GROUP BY k", "STATE_TTL=30s"},
	"window functions": {"QUERY=" + numbered, "DEDUP_BY=id"},
	"top rows":         {"QUERY=" + numbered + " QUALIFY i <= 2"},
	"a later stage":    {"QUERY=SELECT c, sum(s) AS s FROM (" + sessions + ") GROUP BY c, TUMBLE('1m')"},
	"no stage":         {"QUERY=SELECT * FROM e WHERE n % 7 > 0"},
	"a computed time":  {"QUERY=" + sessions, "TIME=coalesce(absent, t * 1000)"},
}

// expectSame compares a replay with the stream of the same events in order.
func (o *outcome) expectSame(t *testing.T, input string, want *outcome) {
	t.Helper()
	if want.err != nil || want.summary.Results < 10 || want.summary.Counts[engine.Late] > 0 {
		t.Fatalf("the sorted stream gave %v, %v", want.summary, want.err)
	}
	if o.err != nil || o.summary.Counts != want.summary.Counts || o.summary.Waiting != 0 {
		t.Errorf("%s gave %v, %v; want %v", input, o.summary, o.err, want.summary)
	}
	if o.results.String() != want.results.String() {
		t.Errorf("%s gave other results than the sorted stream", input)
	}
}

func streamSorted(t *testing.T, settings []string, clicks []click) *outcome {
	t.Helper()
	return runWith(t, append([]string{"WATERMARK_DELAY=5s"}, settings...), text(asLines(sortedByTime(clicks))))
}

func TestFilesInAnyOrderGiveTheBytesOfTheSortedStream(t *testing.T) {
	random := rand.New(rand.NewPCG(19, 0))
	ordered := randomClicks(3000, random)
	inputs := map[string][]click{
		"in order":         ordered,
		"nearly in order":  displaced(ordered, 3, random),
		"in no order":      displaced(ordered, 1_000_000, random),
		"early at the end": slices.Concat(ordered[1:], ordered[:1]),
	}

	for name, settings := range orderedJobs {
		t.Run(name, func(t *testing.T) {
			settings := append([]string{"TIME=t"}, settings...)
			for order, clicks := range inputs {
				want := streamSorted(t, settings, clicks)
				whole, _ := runFiles(t, settings, timesort.DefaultLimits, asLines(clicks))
				whole.expectSame(t, "one file "+order, want)

				parts, _ := runFiles(t, settings, tightLimits,
					asLines(clicks[:700]), "", gzipped(asLines(clicks[700:2000])), inBatches("[%s]", 9, clicks[2000:]))
				parts.expectSame(t, "four files "+order, want)
			}
		})
	}
}

func TestEachEventOfARecordIsSortedOnItsOwn(t *testing.T) {
	random := rand.New(rand.NewPCG(20, 0))
	clicks := displaced(randomClicks(20_000, random), 1_000_000, random)
	const query = "QUERY=SELECT x.k, sum(sqrt(x.n)) AS s, first(x.v) AS f FROM %s GROUP BY x.k, SESSION(x.t, '10s')"

	var wrapped []click
	for _, c := range clicks {
		wrapped = append(wrapped, click{time: c.time, json: `{"x":` + c.json + `}`})
	}
	plain := fmt.Sprintf(query, "e")
	want := streamSorted(t, []string{plain}, wrapped)

	// The largest records take several batches each.
	for _, size := range []int{7, 19_000} {
		unnest := []string{fmt.Sprintf(query, "e, UNNEST(batch) AS x")}
		got, _ := runFiles(t, unnest, tightLimits, inBatches(`{"batch":[%s]}`, size, clicks))
		got.expectSame(t, fmt.Sprint("UNNEST of ", size), want)

		got, _ = runFiles(t, []string{plain, "FRAMING=array"}, tightLimits, inBatches(`[[%s]]`, size, wrapped))
		got.expectSame(t, fmt.Sprint("arrays of ", size), want)
	}
}

func TestFilesOfEveryFormatAreSorted(t *testing.T) {
	const (
		query     = "QUERY=SELECT k, count(*) FROM e GROUP BY k, SESSION(t, '3s')"
		textQuery = "QUERY=SELECT split_part(value, ' ', 1) AS k, count(*) FROM e " +
			"GROUP BY k, SESSION(split_part(value, ' ', 2), '3s')"
		jsonLine = "{\"k\":%q,\"t\":%d}\n"
	)
	var events []event
	for i := range int64(3000) {
		events = append(events, event{Key: fmt.Sprint("k", i*i%97), Time: i / 10})
	}
	want := runWith(t, []string{query, "WATERMARK_DELAY=5s"}, text(printed(jsonLine, events)))
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.Key, b.Key) })

	got, _ := runFiles(t, []string{query}, tightLimits, avroContainer(t, keyFirst, events[:1000]...),
		printed(jsonLine, events[1000:2000]), gzipped(avroContainer(t, timeFirst, events[2000:]...)))
	got.expectSame(t, "Avro and JSON", want)

	protobuf := append(protobufSettings(t, "string k = 1; optional int64 t = 2;"), query)
	got, _ = runFiles(t, protobuf, tightLimits, delimitedProtobuf(events))
	got.expectSame(t, "Protobuf", want)

	got, _ = runFiles(t, []string{textQuery, "FORMAT=raw_string"}, tightLimits, printed("%s %d\n", events))
	got.expectSame(t, "text", want)
}

func TestSortingGivesTheSameOutputOnOneCore(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	random := rand.New(rand.NewPCG(21, 0))
	clicks := displaced(randomClicks(3000, random), 500, random)
	settings := []string{"TIME=t", "QUERY=" + numbered}
	got, _ := runFiles(t, settings, tightLimits, asLines(clicks))
	got.expectSame(t, "one core", streamSorted(t, settings, clicks))
}

var simpleSessions = []string{"KEY=k", "TIME=t", "GAP=10s"}

func TestOnlyFilesThatAreOutOfOrderAreSorted(t *testing.T) {
	for _, c := range []struct {
		settings []string
		files    []string
		want     []replay.Phase
	}{
		{nil, []string{first + first + second, later}, []replay.Phase{replay.Trying, replay.Writing}},
		{nil, []string{second + first}, []replay.Phase{replay.Reading, replay.Merging, replay.Applying}},
		{nil, []string{later, first}, []replay.Phase{replay.Trying, replay.Reading, replay.Merging, replay.Applying}},
		{[]string{"WATERMARK_DELAY=5s"}, []string{later, first}, []replay.Phase{replay.Streaming}},
	} {
		o, phases := runFiles(t, append(c.settings, simpleSessions...), timesort.DefaultLimits, c.files...)
		if o.err != nil || !slices.Equal(phases, c.want) {
			t.Errorf("%v on %q went through %v, want %v; %v", c.settings, c.files, phases, c.want, o.err)
		}
	}
}

func TestBadRecordsAreReportedOnceWithTheirLinesWhateverTheOrder(t *testing.T) {
	settings := []string{"QUERY=SELECT k, sum(p) FROM e GROUP BY k, SESSION(t, '10s')"}
	huge := strings.Repeat("x", record.MaxBytes+1)
	flawed := first + "oops\n" + `{"k":"c","t":6,"p":"free"}` + "\n" + huge + "\n"

	for name, last := range map[string]string{"in order": later, "out of order": first} {
		o, _ := runFiles(t, settings, tightLimits, flawed, "[\n"+`{"t":7},`+"\n"+last+"]")
		testbed.Must(t, o.err)
		want := []string{"file1:2 invalid_json oops", "file1:4 too_large " + huge, `file2:2 null_key {"t":7}`}
		if got := o.rejected(t); !slices.Equal(got, want) {
			t.Errorf("%s: got %.80q", name, got)
		}
		for _, origin := range []string{"origin=file1:2", "origin=file1:3", "origin=file2:2"} {
			if strings.Count(o.log.String(), origin) != 1 {
				t.Errorf("%s: %s is not once in:\n%s", name, origin, &o.log)
			}
		}
		if o.summary.Counts != (engine.Counts{engine.Applied: 3, engine.Bad: 3}) || o.summary.Losses != 1 {
			t.Errorf("%s: got %+v", name, o.summary)
		}
	}
}

func TestAFailureInReadingFilesLeavesNoResults(t *testing.T) {
	packed := gzipped(later + later)
	for _, start := range []string{first + later, later + first} {
		for says, c := range map[string]struct{ policy, file string }{
			"file2:2":          {"fail", later + "oops\n" + second},
			"file is cut off":  {"drop", packed[:len(packed)-3]},
			"no record in it ": {"drop", "oops\n"},
		} {
			settings := append([]string{"BAD_DATA=" + c.policy}, simpleSessions...)
			o, _ := runFiles(t, settings, timesort.DefaultLimits, start, c.file, second)
			testbed.Mentions(t, fmt.Sprint(o.err), says)
			testbed.Mentions(t, o.summary.String(), "gave no results")
			if o.results.Len() > 0 || o.summary.Results > 0 {
				t.Errorf("%v came after %s", o.err, &o.results)
			}
		}
	}
}

func TestAnUnusableTemporaryFolderIsExplained(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "absent")
	t.Setenv("TMPDIR", folder)
	large := fmt.Sprintf(`{"t":100,"k":%q}`+"\n", strings.Repeat("x", 2<<20))

	for _, file := range []string{first + large, large + first} {
		o, _ := runFiles(t, []string{"TIME=t", "QUERY=SELECT k FROM e"}, tightLimits, file)
		testbed.Mentions(t, fmt.Sprint(o.err), "temporary file in "+folder, "TMPDIR", "SESSIONIZER_WATERMARK_DELAY")
		if o.results.Len() > 0 {
			t.Errorf("%d bytes of results came out", o.results.Len())
		}
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestAnOutputThatFailsEndsAReplayOfFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(22, 0))
	ordered := randomClicks(10_000, random)
	for _, clicks := range [][]click{ordered, displaced(ordered, 100, random)} {
		options := replay.Options{Results: fullDisk{}, Log: notice.New(slog.New(slog.DiscardHandler))}
		_, err := replay.Run(loadJob(t, simpleSessions...), asRegularFiles(asLines(clicks)), options)
		if !errors.Is(err, syscall.ENOSPC) || !strings.HasPrefix(err.Error(), "writing results") {
			t.Errorf("got %v", err)
		}
	}
}

func TestNoEventOfAFileIsTooManyForItsKey(t *testing.T) {
	t.Parallel()
	const events = operator.MaxHeldEvents + 1
	settings := []string{
		"QUERY=SELECT row_number() OVER (PARTITION BY k ORDER BY _time) AS i FROM e QUALIFY i >= 1000000",
		"TIME=t", "TIME_FORMAT=unix_us",
	}

	// All these events are within the delay of the last, so a stream would hold them all.
	var dense strings.Builder
	for i := range events {
		fmt.Fprintf(&dense, `{"t":%d}`+"\n", i)
	}
	o, _ := runFiles(t, settings, timesort.DefaultLimits, dense.String())
	o.expectApplied(t, "dense events", events)

	const stuck = `{"t":1}` + "\n"
	o, _ = runFiles(t, settings, timesort.DefaultLimits, `{"k":"b","t":9}`, strings.Repeat(stuck, events), "")
	o.expectApplied(t, "a stuck clock", events+1)
}

package engine_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var newFixture = flag.String("new-fixture", "",
	"write testdata/NAME-*.json from this version, for each job that has no fixture")

// fixture is what a release stored after the first storedLines. A released fixture must never change.
type fixture struct {
	Settings []string
	Results  []string   // that had come out
	Chains   [][][]byte // of the one task, or of each receiver
	Sources  [][]byte   // each source's checkpoint, if there is a shuffle
	Unread   [][][]byte // the records in each partition of the shuffle
	Stored   storedIdentity
}

// storedIdentity is a plan's identity, byte for byte as a checkpoint had it: Lines in version 1, and Encoded since.
type storedIdentity struct {
	Lines   []string `json:",omitempty"`
	Encoded []byte   `json:",omitempty"`
}

func (s storedIdentity) read(t testing.TB) plan.Identity {
	identity, err := plan.ParseIdentityV1(s.Lines)
	if s.Encoded != nil {
		identity, err = plan.DecodeIdentity(s.Encoded)
	}
	testbed.Must(t, err)
	return identity
}

const (
	storedLines = 60
	allLines    = 100
)

// fixtureLines returns the events [from, to). They have disorder, ties, duplicates, and keys of two parts.
func fixtureLines(from, to int) []string {
	return manyLines(to, func(i int) string {
		key := i%5%3 + i/45
		second := 100 + i/2*3 - i%7/5*25
		return fmt.Sprintf(`{"s":"x","k":%d,"t":%d,"n":%d,"id":%d}`, key, second, i%11, i%31)
	})[from:]
}

// packedRecord has the stored lines twice over, with a bad event amid the second. BAD_DATA=fail stops there.
func packedRecord() string {
	lines := fixtureLines(0, storedLines)
	envelope := `{"a":[` + strings.Join(lines, ",") + "]}\n"
	return envelope + strings.Replace(envelope, lines[9], "{}", 1)
}

const (
	sessionSelect = `QUERY=SELECT k, count(*), sum(n), max(n * 2) FILTER (WHERE n > 3), close_reason()
		FROM e GROUP BY s, k, `
	respeltSelect = `QUERY=SELECT k, sum(n * 0.25), sum(id * 1.0), sum(CAST(n / 4 AS DECIMAL(9, 2))),
		sum(n * 900000000000000000), max(CAST(s AS VARCHAR(5))), count("true") FROM e GROUP BY k, `

	elapsed     = "n * 100 + 1700000000000 - (id + 1700000000000)"
	exactSelect = "QUERY=SELECT k, sum(n * 0.01), sum(n + 0.5 + 10000000000000000000000), sum(n / 4), " +
		"sum(" + elapsed + ") > INTERVAL '1' SECOND AS long, " +
		"max(" + elapsed + ") > INTERVAL '1' SECOND AS longest, " +
		"stddev(" + elapsed + ") > INTERVAL '1' SECOND AS uneven, " +
		"approx_quantile(" + elapsed + ", 0.5) > INTERVAL '1' SECOND AS slow, " +
		"max(CAST('2026-03-01 10:00:0' || n % 9 AS TIMESTAMP)) AT TIME ZONE 'UTC' AS wall FROM e GROUP BY k, "
)

// ofFixtureLines turns the fields of a scenario's events into expressions over the fixtureLines.
var ofFixtureLines = strings.NewReplacer("(p", "(s || id", " p)", " s || id)", "(f", "(n / 4", " f)", " n / 4)")

// flushedTwice stands among the settings of a fixture that has had one flush, and is in the midst of another.
const flushedTwice = "FLUSHED=twice"

// fixtureJobs has the settings for each fixture. A name that ends in "shuffle" has a shuffle. A last setting BEFORE
// is an earlier query, from which the state has been migrated.
var fixtureJobs = map[string][]string{
	"panes": {
		sessionSelect + "SESSION('8s') HAVING count(*) <> 3",
		"ALLOWED_LATENESS=30s", "EARLY_INTERVAL=1s", "DEDUP_BY=id",
	},
	"rules": {
		sessionSelect + `SESSION(if(n = 1, '5s', '20s'), max_duration => '25s', max_events => 4,
			end_when => n = 2, start_when => n = 3, split_on => (s, n > 8))`,
		"ALLOWED_LATENESS=10s",
	},
	"cuts": { // some events are folded, and late ones have cut sessions that had come out
		sessionSelect + `SESSION(if(n = 1, '5s', '12s'), max_duration => '60s', max_events => 9,
			end_when => n = 2 AND k = 0, split_on => (s, n > 9)) HAVING count(*) <> 3`,
		"ALLOWED_LATENESS=22s", "EARLY_INTERVAL=1s",
	},
	"shuffle": {sessionSelect + "SESSION('8s')", "WATERMARK_DELAY=25s", "DEDUP_BY=t, n"},
	"tumbling": {
		"QUERY=SELECT k, sum(n) FROM e GROUP BY k, TUMBLE('10s')",
		"ALLOWED_LATENESS=30s", "EARLY_INTERVAL=1s",
	},
	"sliding": {
		"QUERY=SELECT k, sum(n) FROM e GROUP BY k, HOP('3s', '26s')",
		"ALLOWED_LATENESS=10s", "EARLY_INTERVAL=1s",
	},
	"running": {"QUERY=SELECT k, sum(n) FROM e GROUP BY k HAVING sum(n) % 3 > 0", "STATE_TTL=20s"},
	"totals":  {"QUERY=SELECT k, count(DISTINCT n) FROM e GROUP BY k", "STATE_TTL=20s", "DEDUP_BY=id"},
	"collected": {
		`QUERY=SELECT k, count_if(n > 3), median(n), quantile_cont(n, [0.1, 0.9]), mode(n), histogram(n),
			string_agg(s ORDER BY n DESC, id), last(id ORDER BY s NULLS FIRST), collect_set(n), count(DISTINCT (n, s))
		FROM e GROUP BY k, SESSION('8s')`,
		"ALLOWED_LATENESS=10s",
	},
	"passing": {"QUERY=SELECT *, n + 1 FROM e", "DEDUP_BY=id"},
	"top":     {"QUERY=SELECT id FROM e QUALIFY row_number() OVER (PARTITION BY k, TUMBLE('1m') ORDER BY n DESC, s) < 3"},
	"stages": {
		`QUERY=WITH tagged AS (
			SELECT k, lead(n) OVER s AS n,
				sum(n) OVER s + avg(n) OVER (s ROWS 12 PRECEDING) + nth_value(n, 2) OVER s AS x
			FROM e WINDOW s AS (PARTITION BY k, SESSION('30s', split_on => s) ORDER BY t))
		SELECT k, sum(x) AS x FROM tagged GROUP BY k, HOP('10s', '40s')
		QUALIFY rank() OVER (PARTITION BY window ORDER BY x) < 3`,
		"WATERMARK_DELAY=25s",
	},
	"adaptive": {sessionSelect + "SESSION('8s')", "WATERMARK_DELAY="},
	"held": { // the second stage parks rows, and the third closes each key's windows at its own pace
		`QUERY=WITH ahead AS (SELECT k, lead(n, 1, 0) OVER (PARTITION BY k ORDER BY t) AS n
			FROM (SELECT k, t, sum(n) OVER (PARTITION BY k, HOP('10s', '30s')) AS n FROM e))
		SELECT k, sum(n) FROM ahead GROUP BY k, HOP('4s', '12s')`,
		"WATERMARK_DELAY=25s",
	},
	"packed": {
		"QUERY=SELECT x.k, array_agg(x.n) FROM e, UNNEST(a) AS x GROUP BY x.k, SESSION('8s')",
		"FRAMING=newline", "TIME=x.t", "WATERMARK_DELAY=25s",
	},
	"accumulators": {
		"QUERY=SELECT " + ofFixtureLines.Replace(everyAggregate) +
			", variance(n), stddev_pop(n), min(s) FROM e GROUP BY k, SESSION('1m')",
	},
	"carried": {
		"QUERY=SELECT k, count(*), sum(id) FROM e GROUP BY k, SESSION('20s', max_events => 4)",
		"WATERMARK_DELAY=25s",
		"BEFORE=SELECT k, max(n) FROM e GROUP BY k, SESSION('20s', max_events => 4)",
	},
	"flushed": {
		"QUERY=SELECT k, sum(n) FROM (SELECT k, count(*) AS n FROM e GROUP BY k, SESSION('8s')) GROUP BY k, TUMBLE('1h')",
		"ALLOWED_LATENESS=10s", flushedTwice,
	},
	"capped": {
		`QUERY=SELECT *, sum(n) OVER w, array_agg(n) OVER w, lead(ids) OVER w FROM (
			SELECT k, count(DISTINCT n) AS n, array_agg(id) AS ids, count(DISTINCT lpad(s, 20 + n % 2, 'x'))
			FROM e GROUP BY k, TUMBLE('15s'))
		WINDOW w AS (PARTITION BY k ORDER BY window_end)`,
		"CAP=2/19", "WATERMARK_DELAY=25s",
	},

	// These have what version 2 of the checkpoint spells or stores in another way than version 1.
	"respelt":         {strings.Replace(respeltSelect, "0.25", "0.07", 1) + "SESSION('1m')"},
	"respelt-rules":   {respeltSelect + "SESSION('1m', end_when => n * 1.0 = 7.0)", "WATERMARK_DELAY=25s"},
	"respelt-shuffle": {respeltSelect + "SESSION('8s')", "WATERMARK_DELAY=25s"},
	"respelt-ids":     {"QUERY=SELECT k, count(*) FROM e GROUP BY k, TUMBLE('1h')", "DEDUP_BY=CAST(id AS VARCHAR(36))"},
	"respelt-rows": {
		`QUERY=SELECT id, lag(n * 2.0) RESPECT NULLS OVER w, lead(n * 2 + 0) OVER w, lag("true") OVER w,
			sum(CAST(n / 4 AS DECIMAL(9, 2))) OVER w
		FROM e WINDOW w AS (PARTITION BY k, SESSION('1m') ORDER BY t)`,
		"WATERMARK_DELAY=25s",
	},
	"exact":         {exactSelect + "SESSION('1m')", "TIME_ZONE=Asia/Tokyo"},
	"exact-shuffle": {exactSelect + "SESSION('8s')", "TIME_ZONE=Asia/Tokyo", "WATERMARK_DELAY=25s"},

	"additions": { // a later checkpoint has only what the accumulators have gained
		"QUERY=SELECT k, first(s || id), last(s || n), count(DISTINCT s || id) FROM e GROUP BY k, TUMBLE('1h')",
	},

	"funnels": { // short and long lists, additions to each, and steps that have passed the cap
		`QUERY=SELECT funnel(n > 5, n < 2, k = 1), funnel(n >= 0, n = 3, k = 2, within => '9s'),
			funnel(n = 0, n > 8, k = 2, within => '9s') FROM e GROUP BY TUMBLE('1h')`,
		"CAP=150/0",
	},

	"erasures": {sessionSelect + "SESSION('8s')", "WATERMARK_DELAY=25s", "FORGET_WHEN=n = 7"},

	"stitched": {
		`QUERY=SELECT person, count(*), sum(n), last(person_user), first(s || id)
		FROM STITCH(e, device => k, user => if(n > 8, id % 3, NULL), lookback => '20s', remember => '1m',
			reset_when => n = 4)
		GROUP BY person, SESSION('8s')`,
		"WATERMARK_DELAY=10s", "ALLOWED_LATENESS=10s", "FORGET_WHEN=id = 20",
	},

	"fragment-shuffle":  {sessionSelect + "SESSION('8s')", "WATERMARK_DELAY=25s"},
	"inherited-shuffle": {sessionSelect + "SESSION('8s')", "WATERMARK_DELAY=25s"},
}

// runStoredLines returns a driver that has just been restored after the stored lines. It has changes from both
// before and after early panes. After a setting BEFORE, its chain is a base.
func runStoredLines(t *testing.T, settings []string) *driver {
	const linesBeforePanes = storedLines - 5
	first := settings
	earlierQuery, migrates := strings.CutPrefix(settings[len(settings)-1], "BEFORE=")
	if migrates {
		first = with(settings, "QUERY="+earlierQuery)
	}

	d := newDriver(t, nil, first...).tick(0).feed(fixtureLines(0, linesBeforePanes)...).tick(time.Second)
	d.restart(settings...)
	if migrates {
		d.beginBase(clicks)
		d.checkpoint(clicks, math.MaxInt32)
	}
	if !slices.Contains(settings, flushedTwice) {
		return d.feed(fixtureLines(linesBeforePanes, storedLines)...).restart(settings...)
	}

	d.flush().restart(settings...).feed(fixtureLines(linesBeforePanes, storedLines)...)
	d.state().Flush()
	d.worker.Engine().SetLimit(1)
	for before := len(d.results); len(d.results) == before; {
		d.step(clicks)
	}
	return d.restart(settings...)
}

// newFixtureShuffler returns a driver with two sources and two receivers, as every fixture with a shuffle has.
func newFixtureShuffler(t testing.TB, settings []string) *driver {
	return newShuffler(t, seeded(1), 2, 2, settings...)
}

func writeFixture(t *testing.T, name string, settings []string) {
	var d *driver
	switch {
	case name == "fragment-shuffle": // each receiver has read the first fragment of a record
		d = newShuffler(t, nil, 2, 2, settings...)
		d.maxRecordBytes = 150
		d.produce(fixtureLines(0, storedLines)...).runSources()
		for _, receiver := range d.layout.Receivers() {
			d.step(receiver)
		}
		d.restart(settings...)
	case name == "inherited-shuffle":
		d = storedBeforeAShuffle(t, settings)
	case strings.HasSuffix(name, "shuffle"):
		d = newFixtureShuffler(t, settings).produce(fixtureLines(0, storedLines)...).readInput().restart(settings...)
	case name == "packed":
		d = newDriver(t, nil, with(settings, "BAD_DATA=fail")...).feed(packedRecord()).restart(settings...)
	default:
		d = runStoredLines(t, settings)
	}

	f := fixture{Settings: settings, Results: d.results}
	f.Stored.Encoded = d.identity.Append(nil)
	for _, partition := range d.layout.Stateful() {
		f.Chains = append(f.Chains, d.stores[partition].chain)
	}
	if d.layout.Shuffled() {
		for _, source := range d.layout.Inputs {
			chain := d.stores[source].chain
			f.Sources = append(f.Sources, chain[len(chain)-1])
		}
	}
	for _, receiver := range d.layout.Receivers() {
		var values [][]byte
		for _, shuffled := range d.unread(receiver) {
			values = append(values, shuffled.Value)
		}
		f.Unread = append(f.Unread, values)
	}

	text, err := json.MarshalIndent(f, "", "  ")
	testbed.Must(t, err)
	testbed.Must(t, os.WriteFile(filepath.Join("testdata", *newFixture+"-"+name+".json"), append(text, '\n'), 0o600))
}

func fixturePaths(t testing.TB) []string {
	paths, err := filepath.Glob("testdata/*.json")
	testbed.Must(t, err)
	if len(paths) < len(fixtureJobs) {
		t.Fatalf("there are only %d fixtures", len(paths))
	}
	return paths
}

func readFixture(t testing.TB, path string) *fixture {
	f := &fixture{}
	testbed.Must(t, json.Unmarshal([]byte(testbed.Content(t, path)), f))
	return f
}

// open returns a driver that goes on from the fixture, with its settings and then any more.
func (f *fixture) open(t testing.TB, more ...string) *driver {
	var d *driver
	if f.Sources == nil {
		d = newDriver(t, nil, with(f.Settings, more...)...)
	} else {
		d = newFixtureShuffler(t, with(f.Settings, more...))
	}

	stored := f.Stored.read(t)
	chains := f.Chains
	for _, checkpoint := range slices.Backward(f.Sources) {
		chains = append([][][]byte{{checkpoint}}, chains...)
	}
	for i, partition := range d.layout.Partitions() {
		d.stores[partition].chain = slices.Clip(chains[i])
		d.stores[partition].identities = slices.Repeat([]plan.Identity{stored}, len(chains[i]))
		d.restore(partition)
	}
	for i, receiver := range d.layout.Receivers() {
		for _, value := range f.Unread[i] {
			d.appendShuffled(receiver, value)
		}
	}
	d.results = slices.Clip(f.Results)
	d.offset = storedLines
	return d
}

func (f *fixture) checkIdentity(t *testing.T) {
	query := newJob(t, f.Settings...).Plan
	if difference := query.Compare(f.Stored.read(t)); difference.Text != "" {
		t.Errorf("the state does not fit its own query: %s", difference.Text)
	}
	if encoded := query.Identity().Append(nil); f.Stored.Encoded != nil && !bytes.Equal(encoded, f.Stored.Encoded) {
		t.Errorf("the identity was stored as %x, and is now %x", f.Stored.Encoded, encoded)
	}
}

func finishFixture(d *driver) []string {
	return sorted(d.tick(0).tick(time.Second).feed(fixtureLines(storedLines, allLines)...).flush().results)
}

func (f *fixture) checkDirect(t *testing.T) {
	testbed.SameLines(t, finishFixture(f.open(t)), finishFixture(runStoredLines(t, f.Settings)))
}

// checkClosingPanes is checkDirect for a fixture whose release repeated some early panes, and so counted more panes.
func (f *fixture) checkClosingPanes(t *testing.T) {
	index := regexp.MustCompile(`"index":\d+`)
	closingPanes := func(d *driver) (panes []string) {
		for _, result := range finishFixture(d) {
			if !strings.Contains(result, `"early"`) {
				panes = append(panes, index.ReplaceAllString(result, ""))
			}
		}
		return sorted(panes)
	}
	testbed.SameLines(t, closingPanes(f.open(t)), closingPanes(runStoredLines(t, f.Settings)))
}

func (f *fixture) checkShuffled(t *testing.T) {
	got := f.open(t).feed(fixtureLines(storedLines, allLines)...).flush().results
	want := newDriver(t, nil, f.Settings...).feed(fixtureLines(0, allLines)...).flush().results
	testbed.SameLines(t, sorted(got), sorted(want))
}

// checkPacked goes on inside the record at offset 0.
func (f *fixture) checkPacked(t *testing.T) {
	d := f.open(t)
	d.offset = 0
	d.feed(packedRecord()).flush()
	want := newDriver(t, nil, f.Settings...).feed(packedRecord()).flush().results
	testbed.SameLines(t, sorted(d.results), sorted(want))
	testbed.Mentions(t, d.rejected[0], "0.70:bad_time")
}

func writeMissingFixtures(t *testing.T) {
	if !regexp.MustCompile(`^v\d+$`).MatchString(*newFixture) {
		t.Fatal("-new-fixture takes v and a number, such as v7")
	}
	paths, _ := filepath.Glob("testdata/*.json")
	for name, settings := range fixtureJobs {
		isOfJob := regexp.MustCompile(`\bv\d+-` + name + `\.json$`).MatchString
		if !slices.ContainsFunc(paths, isOfJob) {
			writeFixture(t, name, settings)
		}
	}
}

func TestWhatEveryReleaseStoredStillOpens(t *testing.T) {
	if *newFixture != "" {
		writeMissingFixtures(t)
	}

	for _, path := range fixturePaths(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			f := readFixture(t, path)
			f.checkIdentity(t)
			switch {
			case strings.HasSuffix(path, "v2-rules.json"), strings.HasSuffix(path, "v5-carried.json"):
				f.open(t) // see bufferedFixtures
			case strings.HasSuffix(path, "v3-sliding.json"):
				f.checkClosingPanes(t)
			case f.Sources != nil:
				f.checkShuffled(t)
			case strings.HasSuffix(path, "-packed.json"):
				f.checkPacked(t)
			default:
				f.checkDirect(t)
			}
		})
	}
}

func TestEverySectionAndAccumulatorHasAFixture(t *testing.T) {
	sectionKinds := map[byte]bool{}
	shuffleVersions := map[byte]bool{}
	aggregates := map[string]bool{}
	for _, path := range fixturePaths(t) {
		f := readFixture(t, path)
		for _, checkpoint := range slices.Concat(slices.Concat(f.Chains...), f.Sources) {
			for r := wire.NewReader(checkpoint); r.Len() > 0; {
				sectionKinds[r.Section().Kind] = true
			}
		}
		for _, value := range slices.Concat(f.Unread...) {
			shuffleVersions[value[0]] = true
		}
		for _, spec := range newJob(t, f.Settings...).Plan.Stages[0].Aggregates {
			aggregates[spec.Name] = true
		}
	}

	if !shuffleVersions[1] || !shuffleVersions[3] { // package exchange has the fixture of version 2
		t.Errorf("the fixtures have only these versions of the shuffle record: %v", shuffleVersions)
	}
	sectionKinds[wire.WaitingRows] = sectionKinds[wire.BufferedSessions] // it lies inside that section
	for _, kind := range wire.Kinds {
		if !sectionKinds[kind] {
			t.Errorf("no fixture has a section of kind %d", kind)
		}
	}
	for _, name := range aggregate.Names() {
		if spec, _ := aggregate.NewSpec(name, false, nil, nil); !aggregates[spec.Name] {
			t.Errorf("no fixture has %s", name)
		}
	}
}

func TestAReleasedCheckpointMigratesToOtherAggregates(t *testing.T) {
	f := readFixture(t, "testdata/v2-rules.json")
	finish := func(more ...string) []string {
		return f.open(t, more...).feed(fixtureLines(storedLines, allLines)...).flush().results[len(f.Results):]
	}
	got := finish(strings.Replace(f.Settings[0], "max(n * 2) FILTER (WHERE n > 3)", "min(id) AS added", 1))
	first := got[0]
	last := got[len(got)-1]
	if !strings.Contains(first, `"added":null`) || strings.Contains(last, `"added":null`) {
		t.Errorf("the results go from %s to %s", first, last)
	}

	changedColumn := regexp.MustCompile(`"(added|max_n)":\w+`)
	otherColumns := func(results []string) []string {
		return strings.Fields(changedColumn.ReplaceAllString(strings.Join(results, " "), ""))
	}
	testbed.SameLines(t, otherColumns(got), otherColumns(finish()))
}

package engine_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var newFixture = flag.String("new-fixture", "", "write testdata/NAME-*.json from this version, for each job that has no fixture")

// fixture is what a release stored after the first fixtureLines.
type fixture struct {
	Settings []string
	Results  []string   // that it had given
	Chains   [][][]byte // of the one task, or of each receiver
	Sources  [][]byte   // each one's checkpoint
	Unread   [][][]byte // the records in each partition of the shuffle
	// Stored is the fingerprint, letter for letter as its release wrote it.
	Stored storedIdentity
}

// storedIdentity is a plan's identity as a checkpoint has it: Lines in version 1, and otherwise Encoded.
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

// fixtureLines has disorder, ties, duplicates, and keys of two parts.
func fixtureLines(from, to int) (lines []string) {
	for i := from; i < to; i++ {
		lines = append(lines, fmt.Sprintf(`{"s":"x","k":%d,"t":%d,"n":%d,"id":%d}`, i%5%3+i/45, 100+i/2*3-i%7/5*25, i%11, i%31))
	}
	return lines
}

const (
	storedLines, allLines = 60, 100
	fixtureSelect         = "QUERY=SELECT k, count(*), sum(n), max(n * 2) FILTER (WHERE n > 3), close_reason() FROM e GROUP BY s, k, "
	respeltSelect         = `QUERY=SELECT k, sum(n * 0.25), sum(id * 1.0), sum(CAST(n / 4 AS DECIMAL(9, 2))), sum(n * 900000000000000000), ` +
		`max(CAST(s AS VARCHAR(5))), count("true") FROM e GROUP BY k, `
	exactSelect = "QUERY=SELECT k, sum(n * 0.01), sum(n + 0.5 + 10000000000000000000000), sum(n / 4), " +
		"sum(n * 100 + 1700000000000 - (id + 1700000000000)) > INTERVAL '1' SECOND AS long, max(n * 100 + 1700000000000 - (id + 1700000000000)) > INTERVAL '1' SECOND AS longest, " +
		"stddev(n * 100 + 1700000000000 - (id + 1700000000000)) > INTERVAL '1' SECOND AS uneven, " +
		"approx_quantile(n * 100 + 1700000000000 - (id + 1700000000000), 0.5) > INTERVAL '1' SECOND AS slow, " +
		"max(CAST('2026-03-01 10:00:0' || n % 9 AS TIMESTAMP)) AT TIME ZONE 'UTC' AS wall FROM e GROUP BY k, "
)

var fixtureJobs = map[string][]string{
	"panes": {fixtureSelect + "SESSION('8s') HAVING count(*) <> 3", "ALLOWED_LATENESS=30s", "EARLY_INTERVAL=1s", "DEDUP_BY=id"},
	"rules": {fixtureSelect + "SESSION(if(n = 1, '5s', '20s'), max_duration => '25s', max_events => 4, end_when => n = 2, start_when => n = 3, " +
		"split_on => (s, n > 8))", "ALLOWED_LATENESS=10s"},
	"shuffle":  {fixtureSelect + "SESSION('8s')", "WATERMARK_DELAY=25s", "DEDUP_BY=t, n"},
	"tumbling": {"QUERY=SELECT k, sum(n) FROM e GROUP BY k, TUMBLE('10s')", "ALLOWED_LATENESS=30s", "EARLY_INTERVAL=1s"},
	"sliding":  {"QUERY=SELECT k, sum(n) FROM e GROUP BY k, HOP('3s', '26s')", "ALLOWED_LATENESS=10s", "EARLY_INTERVAL=1s"},
	"running":  {"QUERY=SELECT k, sum(n) FROM e GROUP BY k HAVING sum(n) % 3 > 0", "STATE_TTL=20s"},
	"passing":  {"QUERY=SELECT *, n + 1 FROM e", "DEDUP_BY=id"},
	"stages": {"QUERY=WITH tagged AS (SELECT k, lead(n) OVER s AS n, sum(n) OVER s + avg(n) OVER (s ROWS 12 PRECEDING) + nth_value(n, 2) OVER s AS x FROM e " +
		"WINDOW s AS (PARTITION BY k, SESSION('30s', split_on => s) ORDER BY t)) SELECT k, sum(x) AS x FROM tagged GROUP BY k, HOP('10s', '40s') " +
		"QUALIFY rank() OVER (PARTITION BY window ORDER BY x) < 3", "WATERMARK_DELAY=25s"},
	"packed": {"FRAMING=newline", "TIME=x.t", "QUERY=SELECT x.k, array_agg(x.n) FROM e, UNNEST(a) AS x GROUP BY x.k, SESSION('8s')", "WATERMARK_DELAY=25s"},
	"accumulators": {"QUERY=SELECT " + strings.NewReplacer("(p", "(s || id", " p)", " s || id)", "(f", "(n / 4", " f)", " n / 4)").Replace(everyAggregate) +
		", variance(n), stddev_pop(n), min(s) FROM e GROUP BY k, SESSION('1m')"},
	"carried": {"QUERY=SELECT k, count(*), sum(id) FROM e GROUP BY k, SESSION('20s', max_events => 4)", "WATERMARK_DELAY=25s",
		"BEFORE=SELECT k, max(n) FROM e GROUP BY k, SESSION('20s', max_events => 4)"},
	"capped": {"QUERY=SELECT *, sum(n) OVER w, array_agg(n) OVER w, lead(ids) OVER w FROM (SELECT k, count(DISTINCT n) AS n, array_agg(id) AS ids, " +
		"count(DISTINCT lpad(s, 20 + n % 2, 'x')) FROM e GROUP BY k, TUMBLE('15s')) WINDOW w AS (PARTITION BY k ORDER BY window_end)", "CAP=2/19", "WATERMARK_DELAY=25s"},

	// These have what version 2 of the checkpoint spells or stores in another way than version 1.
	"respelt":         {strings.Replace(respeltSelect, "0.25", "0.07", 1) + "SESSION('1m')"},
	"respelt-rules":   {respeltSelect + "SESSION('1m', end_when => n * 1.0 = 7.0)", "WATERMARK_DELAY=25s"},
	"respelt-shuffle": {respeltSelect + "SESSION('8s')", "WATERMARK_DELAY=25s"},
	"respelt-ids":     {"QUERY=SELECT k, count(*) FROM e GROUP BY k, TUMBLE('1h')", "DEDUP_BY=CAST(id AS VARCHAR(36))"},
	"respelt-rows": {`QUERY=SELECT id, lag(n * 2.0) RESPECT NULLS OVER w, lead(n * 2 + 0) OVER w, lag("true") OVER w, sum(CAST(n / 4 AS DECIMAL(9, 2))) OVER w ` +
		"FROM e WINDOW w AS (PARTITION BY k, SESSION('1m') ORDER BY t)", "WATERMARK_DELAY=25s"},
	"exact":         {exactSelect + "SESSION('1m')", "TIME_ZONE=Asia/Tokyo"},
	"exact-shuffle": {exactSelect + "SESSION('8s')", "TIME_ZONE=Asia/Tokyo", "WATERMARK_DELAY=25s"},

	"top": {"QUERY=SELECT id FROM e QUALIFY row_number() OVER (PARTITION BY k, TUMBLE('1m') ORDER BY n DESC, s) < 3"},
}

// firstPart stops with changes both before and after early panes. A setting BEFORE is the query
// until then, and the checkpoints after it are a base.
func firstPart(t *testing.T, settings []string) *driver {
	before, changes := strings.CutPrefix(settings[len(settings)-1], "BEFORE=")
	first := settings
	if changes {
		first = append(slices.Clip(settings), "QUERY="+before)
	}
	d := newDriver(t, nil, first...).tick(0).feed(fixtureLines(0, storedLines-5)...).tick(time.Second)
	d.restart(settings...)
	if changes {
		d.state.BeginBase()
		d.state.SweepBase(1 << 20)
		d.chain = nil
		d.earlier = nil
	}
	return d.feed(fixtureLines(storedLines-5, storedLines)...).restart(settings...)
}

// packedRecord has the lines twice over, with a bad event amid the second. There a run with BAD_DATA=fail stops.
func packedRecord() []record.Record {
	lines := fixtureLines(0, storedLines)
	line := `{"a":[` + strings.Join(lines, ",") + "]}\n"
	return []record.Record{{Value: []byte(line + strings.Replace(line, lines[9], "{}", 1)), Time: record.NoTime}}
}

func stoppedInsideARecord(t *testing.T, settings []string) *driver {
	d := newDriver(t, nil, append(slices.Clip(settings), "BAD_DATA=fail")...)
	d.worker.Process(d.state, record.Partition{}, packedRecord(), clock, d)
	return d.restart(settings...)
}

func (f *fixture) restore(d *driver, chain int) {
	d.chain = f.Chains[chain]
	d.earlier = slices.Repeat([]plan.Identity{f.Stored.read(d.t)}, len(d.chain))
	d.restore()
}

func (f *fixture) checkPacked(t *testing.T) {
	d := newDriver(t, nil, f.Settings...)
	d.results = f.Results
	f.restore(d, 0)
	want := newDriver(t, nil, f.Settings...).feedRecords(packedRecord()...).flush().results
	testbed.SameLines(t, slices.Sorted(slices.Values(d.feedRecords(packedRecord()...).flush().results)), slices.Sorted(slices.Values(want)))
	testbed.Mentions(t, d.rejected[0], "0.70:bad_time")
}

// fixtureShuffler always has two sources and two receivers.
func fixtureShuffler(t *testing.T, settings []string) *shuffler {
	return newShuffler(t, rand.New(rand.NewPCG(1, 0)), 2, 2, settings...)
}

func writeFixture(t *testing.T, name string, settings []string) {
	f := fixture{Settings: settings}
	f.Stored.Encoded = newJob(t, settings...).Plan.Identity().Append(nil)
	switch {
	case strings.HasSuffix(name, "shuffle"):
		x := fixtureShuffler(t, settings).deal(fixtureLines(0, storedLines)).readInput()
		for source, sender := range x.senders {
			x.commit(source)
			f.Sources = append(f.Sources, sender.AppendChanges(nil))
		}
		for partition, d := range x.receivers {
			f.Chains = append(f.Chains, d.restart(settings...).chain)
			f.Unread = append(f.Unread, nil)
			for _, record := range x.topic[partition] {
				f.Unread[partition] = append(f.Unread[partition], record.Value)
			}
		}
		f.Results = x.results
	case name == "packed":
		d := stoppedInsideARecord(t, settings)
		f.Results = d.results
		f.Chains = [][][]byte{d.chain}
	default:
		d := firstPart(t, settings)
		f.Results = d.results
		f.Chains = [][][]byte{d.chain}
	}
	text, err := json.MarshalIndent(f, "", "  ")
	testbed.Must(t, err)
	testbed.Must(t, os.WriteFile(filepath.Join("testdata", *newFixture+"-"+name+".json"), append(text, '\n'), 0o600))
}

func (f *fixture) checkDirect(t *testing.T) {
	finish := func(d *driver) []string {
		return d.tick(0).tick(time.Second).feed(fixtureLines(storedLines, allLines)...).flush().results
	}
	d := newDriver(t, nil, f.Settings...)
	d.results = f.Results
	d.offset = storedLines
	f.restore(d, 0)
	testbed.SameLines(t, slices.Sorted(slices.Values(finish(d))), slices.Sorted(slices.Values(finish(firstPart(t, f.Settings)))))
}

func (f *fixture) checkShuffled(t *testing.T) {
	x := fixtureShuffler(t, f.Settings)
	for source, sender := range x.senders {
		testbed.Must(t, sender.Restore(f.Sources[source]))
	}
	for partition, d := range x.receivers {
		f.restore(d, partition)
		for _, rec := range f.Unread[partition] {
			x.topic[partition] = append(x.topic[partition], record.Record{Value: rec})
		}
	}
	x.results = f.Results
	x.offset = storedLines
	x.deal(fixtureLines(storedLines, allLines)).run()
	want := newDriver(t, nil, f.Settings...).feed(fixtureLines(0, allLines)...).flush().results
	testbed.SameLines(t, slices.Sorted(slices.Values(x.results)), slices.Sorted(slices.Values(want)))
}

func readFixture(t *testing.T, path string) (f *fixture) {
	text, err := os.ReadFile(path)
	testbed.Must(t, err)
	testbed.Must(t, json.Unmarshal(text, &f))
	return f
}

func TestWhatEveryReleaseStoredStillOpens(t *testing.T) {
	if *newFixture != "" {
		for name, settings := range fixtureJobs {
			if old, _ := filepath.Glob("testdata/*-" + name + ".json"); len(old) == 0 {
				writeFixture(t, name, settings)
			}
		}
	}
	paths, _ := filepath.Glob("testdata/*.json")
	if len(paths) < len(fixtureJobs) {
		t.Fatalf("there are only %d fixtures", len(paths))
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			switch f := readFixture(t, path); {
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
	kinds := map[byte]bool{}
	shuffleVersions := map[byte]bool{}
	functions := map[string]bool{}
	paths, _ := filepath.Glob("testdata/*.json")
	for _, path := range paths {
		f := readFixture(t, path)
		for _, checkpoint := range slices.Concat(append(f.Chains, f.Sources)...) {
			for r := wire.NewReader(checkpoint); r.Len() > 0; {
				kinds[r.Section().Kind] = true
			}
		}
		for _, record := range slices.Concat(f.Unread...) {
			shuffleVersions[record[0]] = true
		}
		for _, a := range newJob(t, f.Settings...).Plan.Stages[0].Aggregates {
			functions[a.Name] = true
		}
	}
	if !shuffleVersions[1] || !shuffleVersions[3] {
		t.Errorf("the fixtures have only these versions of the shuffle record: %v", shuffleVersions)
	}
	kinds[wire.WaitingRows] = kinds[wire.RuledSessions]
	for kind := byte(1); kind <= wire.LastKind; kind++ {
		if !kinds[kind] {
			t.Errorf("no fixture has a section of kind %d", kind)
		}
	}
	for _, name := range aggregate.Names() {
		if spec, _ := aggregate.NewSpec(name, false, nil, nil); !functions[spec.Name] {
			t.Errorf("no fixture has %s", name)
		}
	}
}

func TestAReleasedCheckpointCarriesOverToOtherAggregates(t *testing.T) {
	f := readFixture(t, "testdata/v2-rules.json")
	const window = "SessionWindow(if((n = 1), INTERVAL '5' SECOND, INTERVAL '20' SECOND), max_duration => 25s, max_events => 4, end_when => (n = 2), " +
		"start_when => (n = 3), split_on => (s, (n > 8)))"
	stored := []string{"key s, k", "window " + window, "aggregate count(*)", "aggregate max((n * 2)) FILTER (WHERE (n > 3))", "aggregate sum(n)"}
	finish := func(settings []string) (results []string) {
		d := newDriver(t, nil, settings...)
		d.chain, d.earlier, d.offset = f.Chains[0], slices.Repeat([]plan.Identity{storedIdentity{Lines: stored}.read(t)}, len(f.Chains[0])), storedLines
		d.restore()
		return d.feed(fixtureLines(storedLines, allLines)...).flush().results
	}
	got := finish(append(f.Settings, strings.Replace(f.Settings[0], "max(n * 2) FILTER (WHERE n > 3)", "min(id) AS added", 1)))
	if !strings.Contains(got[0], `"added":null`) || strings.Contains(got[len(got)-1], `"added":null`) {
		t.Errorf("the results go from %s to %s", got[0], got[len(got)-1])
	}
	changed := regexp.MustCompile(`"(added|max_n)":\w+`)
	testbed.SameLines(t, strings.Fields(changed.ReplaceAllString(strings.Join(got, " "), "")), strings.Fields(changed.ReplaceAllString(strings.Join(finish(f.Settings), " "), "")))
}

package statestore_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var newFixture = flag.String("new-fixture", "",
	"write testdata/NAME.json from this version; never replace a released fixture")

// fixture is what a release stored after it had read fixtureEvents up to fixtureOffset.
type fixture struct {
	Metadata string            `json:"offset_metadata"`
	Redis    map[string][]byte `json:"redis"`
	Journal  []journalRecord   `json:"journal"`
	Marker   statestore.Chunk  `json:"journal_marker"` // the last record, had the journal not mirrored the chunks
}

type journalRecord struct {
	statestore.Chunk
	Pointer string // the value of statestore.PointerHeader
}

const fixtureOffset = 60

var (
	fixturePipeline = statestore.PipelineID{Output: "sessions", Plan: "0123456789abcdef"}
	fixtureTopics   = []record.Topic{{Name: "clicks", ID: [16]byte{1, 2}, Partitions: 3}}
)

// fixtureQuery has every accumulator, and every way of spelling an expression.
const fixtureQuery = `SELECT site, u.id, count(*), count(DISTINCT p), sum(n), sum(n * 1000000000000000000), avg(f),
	min(p), max(concat(n)), max_by(p, f), first(f), last(_time), array_agg(p), array_agg(DISTINCT n), stddev(f),
	bool_or(p LIKE '/1%' AND NOT n IN (1, 2)), approx_distinct(p), approx_quantile(f, 0.5),
	sum(CASE WHEN _time + INTERVAL '1' SECOND > TIMESTAMP '1970-01-01' THEN CAST("f" AS INT) END)
		FILTER (WHERE header('h') IS NULL)
	FROM e GROUP BY site, u.id, SESSION('30s')`

func fixtureJob(t *testing.T) *engine.Job {
	loaded, _, err := pipeline.Load(testbed.Environ("TIME=t", "WATERMARK_DELAY=5s", "QUERY="+fixtureQuery))
	testbed.Must(t, err)
	return &loaded.Job
}

// fixtureEvents returns the records with the offsets [from, to).
func fixtureEvents(from, to int) []record.Record {
	var records []record.Record
	for i := from; i < to; i++ {
		user := i%3 + i/20*(i%2)
		second := 100 + 2*i - i%5*9
		text := fmt.Sprintf(`{"site":"s","u":{"id":%d},"t":%d,"n":%d,"f":%d.50,"p":"/%d"}`, user, second, i%10, i, i%13)
		records = append(records, record.Record{Value: []byte(text), Offset: int64(i), Time: record.NoTime})
	}
	return records
}

// output is an engine.Sink that keeps the results and the reasons for rejections.
type output []string

func (o *output) Results(results *format.Results) {
	for i := range results.Len() {
		object := results.Object(i)
		*o = append(*o, strings.Clone(object.JSON()))
	}
}

func (o *output) Reject(_ record.Partition, _ *record.Record, why record.Rejection) {
	*o = append(*o, why.Detail)
}

func (o *output) Warn(record.Partition, *record.Record, record.Warning) {}

func process(job *engine.Job, state *engine.State, records []record.Record) output {
	var out output
	worker := engine.NewWorker(job)
	for len(records) > 0 || state.Backlog() {
		progress := worker.Process(state, partition, records, time.Now(), &out)
		records = records[progress.Records:]
	}
	return out
}

// finish reads the rest of the events. It also repeats old events, which are late only because
// expired sessions are remembered.
func finish(job *engine.Job, state *engine.State) output {
	out := process(job, state, fixtureEvents(30, 90))
	state.Flush()
	return append(out, process(job, state, nil)...)
}

func writeFixture(t *testing.T, job *engine.Job) {
	const eventsPerCheckpoint = 20
	state := engine.NewState(job)
	chain := statestore.NewChain("group", partition, 2)
	f := fixture{Redis: map[string][]byte{}}
	for offset := eventsPerCheckpoint; offset <= fixtureOffset; offset += eventsPerCheckpoint {
		process(job, state, fixtureEvents(offset-eventsPerCheckpoint, offset))
		chain.Freeze(state, statestore.Cut{
			Offset:     int64(offset),
			Identity:   statestore.Identity{Topics: fixtureTopics, Plan: job.Plan.Identity()},
			PipelineID: fixturePipeline,
			Mirrored:   true,
			Memory:     1000,
			Status:     task.Status{Open: 3, Watermark: 7},
		})

		chunk := chain.Chunks()[0]
		chunk.Value = slices.Clone(chunk.Value)
		f.Redis[chunk.Key] = chunk.Value
		f.Journal = append(f.Journal, journalRecord{Chunk: chunk, Pointer: chain.Pointer().String()})
		chain.Journaled(int64(offset), int64(offset))
	}
	f.Metadata = chain.Pointer().String()
	f.Marker = chain.Marker()

	text, err := json.MarshalIndent(f, "", "  ")
	testbed.Must(t, err)
	path := filepath.Join("testdata", *newFixture+".json")
	if _, err := os.Stat(path); err == nil {
		t.Fatalf("%s exists, and a release may have written it", path)
	}
	testbed.Must(t, os.WriteFile(path, append(text, '\n'), 0o600))
}

// readFixtures returns the fixtures by their paths.
func readFixtures(t testing.TB) map[string]fixture {
	paths, err := filepath.Glob("testdata/*.json")
	testbed.Must(t, err)
	if len(paths) == 0 {
		t.Fatal("there are no fixtures")
	}

	fixtures := map[string]fixture{}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		testbed.Must(t, err)
		var f fixture
		testbed.Must(t, json.Unmarshal(text, &f))
		fixtures[path] = f
	}
	return fixtures
}

func restore(t *testing.T, job *engine.Job, loaded wholeChain) *engine.State {
	state := engine.NewState(job)
	testbed.Must(t, state.Restore(loaded.Identities, slices.Values(loaded.Changes)))
	return state
}

// loadFromJournal finds the chain as the service does when Redis and the committed offset are both gone.
func (f fixture) loadFromJournal(t *testing.T) wholeChain {
	var chunks []statestore.Chunk
	for _, mirrored := range f.Journal {
		chunks = append(chunks, mirrored.Chunk)
	}
	last := f.Journal[len(f.Journal)-1]
	pointer, err := statestore.ParsePointer(last.Pointer)
	testbed.Must(t, err)
	if pointer.PipelineID != fixturePipeline || pointer.Memory != 1000 || pointer.Watermark != 7 {
		t.Errorf("the journal names %+v", pointer)
	}
	if marked, _ := statestore.TaskOf(f.Marker.Key); marked != partition {
		t.Errorf("the marker is of %s", marked)
	}

	store, _ := openStore(t)
	if owner, _ := statestore.TaskOf(last.Key); owner != partition {
		t.Errorf("the journal is of %s", owner)
	}
	loaded, err := loadWhole(t, store, pointer, statestore.LoadOptions{Journal: journalOf(chunks...)})
	testbed.Must(t, err)
	return loaded
}

func (f fixture) loadFromRedis(t *testing.T) wholeChain {
	store, server := openStore(t)
	for key, value := range f.Redis {
		testbed.Must(t, server.Set(key, string(value)))
	}
	pointer, err := statestore.ParsePointer(f.Metadata)
	testbed.Must(t, err)
	loaded, err := loadWhole(t, store, pointer, statestore.LoadOptions{})
	testbed.Must(t, err)
	return loaded
}

func TestWhatEveryReleaseStoredStillOpens(t *testing.T) {
	job := fixtureJob(t)
	if *newFixture != "" {
		writeFixture(t, job)
	}
	uninterrupted := engine.NewState(job)
	process(job, uninterrupted, fixtureEvents(0, fixtureOffset))
	want := finish(job, uninterrupted)
	if len(want) < 5 {
		t.Fatalf("there are only %d results", len(want))
	}

	for path, f := range readFixtures(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			if len(f.Journal) > 0 {
				testbed.SameLines(t, finish(job, restore(t, job, f.loadFromJournal(t))), want)
			}

			loaded := f.loadFromRedis(t)
			if difference := job.Plan.Compare(loaded.Identity.Plan); difference.Text != "" {
				t.Error(difference.Text)
			}
			testbed.SameLines(t, loaded.Identity.Plan.Signature(), job.Plan.Identity().Signature())
			if loaded.Offset != fixtureOffset || !slices.Equal(loaded.Identity.Topics, fixtureTopics) {
				t.Errorf("the chain is of offset %d in %v", loaded.Offset, loaded.Identity.Topics)
			}
			state := restore(t, job, loaded)

			// After an upgrade, this release's checkpoints continue the chain.
			loaded.Changes = append(loaded.Changes, state.AppendChanges(nil))
			loaded.Identities = append(loaded.Identities, job.Plan.Identity())
			testbed.SameLines(t, finish(job, restore(t, job, loaded)), want)
			testbed.SameLines(t, finish(job, state), want)
		})
	}
}

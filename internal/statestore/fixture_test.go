package statestore_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var newFixture = flag.String("new-fixture", "", "write testdata/NAME.json from this version; never replace a released one")

// fixture is what a release stored after reading fixtureEvents up to fixtureOffset.
type fixture struct {
	Metadata string            `json:"offset_metadata"`
	Redis    map[string][]byte `json:"redis"`
	Journal  []journalRecord   `json:"journal"`
	Marker   statestore.Chunk  `json:"journal_marker"` // the last record, had there been no backup
}

type journalRecord struct {
	statestore.Chunk
	Pointer string // the header
}

var fixturePurpose = statestore.PipelineID{Output: "sessions", Plan: "0123456789abcdef"}

// The query has every accumulator, and every way of spelling an expression.
const fixtureQuery = `SELECT site, u.id, count(*), count(DISTINCT p), sum(n), sum(n * 1000000000000000000), avg(f), min(p), max(concat(n)), max_by(p, f),
	first(f), last(_time), array_agg(p), array_agg(DISTINCT n), stddev(f), bool_or(p LIKE '/1%' AND NOT n IN (1, 2)), approx_distinct(p),
	approx_quantile(f, 0.5), sum(CASE WHEN _time + INTERVAL '1' SECOND > TIMESTAMP '1970-01-01' THEN CAST("f" AS INT) END) FILTER (WHERE header('h') IS NULL)
	FROM e GROUP BY site, u.id, SESSION('30s')`

func fixtureEvents(from, to int) (records []record.Record) {
	for i := from; i < to; i++ {
		text := fmt.Sprintf(`{"site":"s","u":{"id":%d},"t":%d,"n":%d,"f":%d.50,"p":"/%d"}`, i%3+i/20*(i%2), 100+2*i-i%5*9, i%10, i, i%13)
		records = append(records, record.Record{Value: []byte(text), Offset: int64(i), Time: record.NoTime})
	}
	return records
}

type lines []string

func (l *lines) Result(r *engine.Result) { *l = append(*l, string(r.Object)) }

func (l *lines) Reject(_ record.Partition, _ *record.Record, why record.Rejection) {
	*l = append(*l, why.Detail)
}

func (l *lines) Warn(record.Partition, *record.Record, record.Warning) {}

func process(job *engine.Job, state *engine.State, records []record.Record) (out lines) {
	for worker := engine.NewWorker(job); len(records) > 0 || state.Backlog(); {
		records = records[worker.Process(state, partition, records, time.Now(), &out).Records:]
	}
	return out
}

const fixtureOffset = 60

// finish also repeats old events, which only the traces of expired sessions make late.
func finish(job *engine.Job, state *engine.State) lines {
	out := process(job, state, slices.Concat(fixtureEvents(30, fixtureOffset), fixtureEvents(fixtureOffset, 90)))
	state.Flush()
	return append(out, process(job, state, nil)...)
}

func writeFixture(t *testing.T, job *engine.Job, identity statestore.Identity) {
	state := engine.NewState(job)
	chain := statestore.NewChain("group", partition, 2)
	f := fixture{Redis: map[string][]byte{}}
	for offset := 20; offset <= fixtureOffset; offset += 20 {
		process(job, state, fixtureEvents(offset-20, offset))
		chain.Freeze(state, statestore.Cut{Offset: int64(offset), Identity: identity, PipelineID: fixturePurpose, Mirrored: true,
			Memory: 1000, Status: task.Status{Open: 3, Watermark: 7}})
		f.Redis[chain.Chunks()[0].Key] = slices.Clone(chain.Chunks()[0].Value)
		key := chain.Chunks()[0].Key
		f.Journal = append(f.Journal, journalRecord{statestore.Chunk{Key: key, Value: f.Redis[key]}, chain.Pointer().String()})
		chain.Journaled(int64(offset), int64(offset))
	}
	f.Metadata, f.Marker = chain.Pointer().String(), chain.Marker()
	text, err := json.MarshalIndent(f, "", "  ")
	testbed.Must(t, err)
	testbed.Must(t, os.WriteFile(filepath.Join("testdata", *newFixture+".json"), append(text, '\n'), 0o600))
}

func restoreFromJournal(t *testing.T, job *engine.Job, store *statestore.Store, f fixture) *engine.State {
	backup := statestore.Backup{}
	last := f.Journal[len(f.Journal)-1]
	for _, r := range f.Journal {
		backup[r.Key] = r.Value
	}
	pointer, err := statestore.ParsePointer(last.Pointer)
	testbed.Must(t, err)
	of, _ := statestore.TaskOf(last.Key)
	if marked, _ := statestore.TaskOf(f.Marker.Key); marked != partition || pointer.PipelineID != fixturePurpose || pointer.Memory != 1000 || pointer.Watermark != 7 {
		t.Errorf("the journal is of %s, and names %+v", marked, pointer)
	}
	loaded, err := store.LoadBackup(t.Context(), of, pointer, backup)
	testbed.Must(t, err)
	state := engine.NewState(job)
	testbed.Must(t, state.Restore(loaded.Changes, loaded.Fingerprints))
	return state
}

func TestWhatEveryReleaseStoredStillOpens(t *testing.T) {
	cfg, _, err := pipeline.Load(testbed.Environ("TIME=t", "QUERY="+fixtureQuery))
	testbed.Must(t, err)
	job := &cfg.Job
	identity := statestore.Identity{Topics: []record.Topic{{Name: "clicks", ID: [16]byte{1, 2}, Partitions: 3}}, Fingerprint: plan.Identity{Lines: job.Plan.Fingerprint()}}
	if *newFixture != "" {
		writeFixture(t, job, identity)
	}
	unbroken := engine.NewState(job)
	process(job, unbroken, fixtureEvents(0, fixtureOffset))
	want := finish(job, unbroken)

	paths, _ := filepath.Glob("testdata/*.json")
	if len(paths) == 0 || len(want) < 5 {
		t.Fatalf("%d fixtures, %d results", len(paths), len(want))
	}
	for _, path := range paths {
		var f fixture
		text, err := os.ReadFile(path)
		testbed.Must(t, err)
		testbed.Must(t, json.Unmarshal(text, &f))
		store, server := open(t)
		if len(f.Journal) > 0 {
			testbed.SameLines(t, finish(job, restoreFromJournal(t, job, store, f)), want)
		}
		for key, value := range f.Redis {
			testbed.Must(t, server.Set(key, string(value)))
		}
		pointer, err := statestore.ParsePointer(f.Metadata)
		testbed.Must(t, err)
		loaded, err := store.Load(t.Context(), partition, pointer)
		testbed.Must(t, err)
		testbed.SameLines(t, loaded.Identity.Fingerprint.Lines, identity.Fingerprint.Lines)
		if loaded.Offset != fixtureOffset || !slices.Equal(loaded.Identity.Topics, identity.Topics) {
			t.Errorf("%s is of offset %d in %v", path, loaded.Offset, loaded.Identity.Topics)
		}
		state := engine.NewState(job)
		testbed.Must(t, state.Restore(loaded.Changes, loaded.Fingerprints))
		// After an upgrade, this release's checkpoints continue the chain.
		upgraded := engine.NewState(job)
		testbed.Must(t, upgraded.Restore(append(loaded.Changes, state.AppendChanges(nil)), append(loaded.Fingerprints, identity.Fingerprint)))
		testbed.SameLines(t, finish(job, state), want)
		testbed.SameLines(t, finish(job, upgraded), want)
	}
}

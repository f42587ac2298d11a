package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var clock = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// driver runs a job over one partition, as the service would.
type driver struct {
	t        testing.TB
	job      *engine.Job
	state    *engine.State
	worker   *engine.Worker
	newState func() *engine.State
	commit   func() // unless nil, it goes with each checkpoint

	// random, unless nil, varies batch sizes, and checkpoints and restores between them.
	random    *rand.Rand
	chain     [][]byte
	baseStart int             // in chain, or -1
	earlier   []plan.Identity // the fingerprints of the first checkpoints, up to the last change

	now      time.Time
	offset   int64
	results  []string
	keys     []string
	rejected []string // offset:reason, or offset.event:reason
	letters  []string // their values
	warned   []string // offset:concern subject value, with "row" for no offset
	counts   engine.Counts
}

func newDriver(t testing.TB, random *rand.Rand, settings ...string) *driver {
	t.Helper()
	d := &driver{t: t, job: newJob(t, settings...), random: random, baseStart: -1, now: clock}
	d.newState = func() *engine.State { return engine.NewState(d.job) }
	d.state, d.worker = d.newState(), engine.NewWorker(d.job)
	return d
}

// newJob also takes CAP=values/bytes, which replaces the cap of every collection.
func newJob(t testing.TB, settings ...string) *engine.Job {
	t.Helper()
	cfg, _, err := pipeline.Load(testbed.Environ(append([]string{"TIME=t"}, settings...)...))
	testbed.Must(t, err)
	for _, setting := range settings {
		var limit aggregate.Cap
		if _, err := fmt.Sscanf(setting, "CAP=%d/%d", &limit.Values, &limit.Bytes); err == nil {
			setCap(cfg.Job.Plan, limit)
		}
	}
	return &cfg.Job
}

func setCap(plan *plan.Plan, limit aggregate.Cap) {
	for _, stage := range plan.Stages {
		for i := range stage.Aggregates {
			stage.Aggregates[i].Cap = limit
		}
		for _, call := range stage.Over.Calls() {
			call.Cap = limit
		}
	}
}

// restart goes on from a checkpoint with other settings.
func (d *driver) restart(settings ...string) *driver {
	d.chain = append(d.chain, d.state.AppendChanges(nil))
	before := d.job.Plan.Identity()
	d.job = newJob(d.t, settings...)
	if !before.Equal(d.job.Plan.Identity()) {
		d.earlier = d.fingerprints(before)
	}
	d.worker = engine.NewWorker(d.job)
	d.restore()
	return d
}

// fingerprints returns one for each checkpoint.
func (d *driver) fingerprints(latest plan.Identity) []plan.Identity {
	return slices.Concat(d.earlier, slices.Repeat([]plan.Identity{latest}, len(d.chain)-len(d.earlier)))
}

// tick lets time pass, for early panes.
func (d *driver) tick(elapsed time.Duration) *driver {
	d.now = d.now.Add(elapsed)
	d.state.Tick(d.now)
	return d.feed()
}

func (d *driver) Result(r *engine.Result) {
	d.keys = append(d.keys, string(r.Key))
	d.results = append(d.results, string(r.Object))
}

func (d *driver) Reject(_ record.Partition, record *record.Record, why record.Rejection) {
	origin := strings.TrimSuffix(fmt.Sprintf("%d.%d", record.Offset, record.Event), ".0")
	d.rejected = append(d.rejected, origin+":"+string(why.Reason))
	d.letters = append(d.letters, string(record.Value))
}

func (d *driver) Warn(_ record.Partition, rec *record.Record, w record.Warning) {
	text := fmt.Sprintf("%d:%s", rec.Offset, w.Concern)
	if rec.Offset == record.NoOffset {
		text = "row:" + string(w.Concern)
	}
	if w.Concern.IsLoss() {
		text += " " + w.Subject
	}
	d.warned = append(d.warned, text+" "+w.Excerpt())
}

func (d *driver) feed(lines ...string) *driver {
	var records []record.Record
	for _, line := range lines {
		records = append(records, record.Record{Value: []byte(line), Time: record.NoTime})
	}
	return d.feedRecords(records...)
}

func (d *driver) feedRecords(records ...record.Record) *driver {
	for i := range records {
		records[i].Offset = d.offset
		d.offset++
	}
	for len(records) > 0 || d.state.Backlog() {
		batch := records
		if d.random != nil {
			batch = records[:min(len(records), d.random.IntN(1<<d.random.IntN(8)+1))]
			d.worker.SetLimit(1 << d.random.IntN(16))
		}
		progress := d.worker.Process(d.state, record.Partition{Topic: "clicks", Number: 3}, batch, d.now, d)
		d.counts.Add(progress.Counts)
		records = records[progress.Records:]
		if d.random != nil && len(d.keys) > 0 && (len(records)+len(d.keys))%5 == 0 {
			d.state.Inspect(d.keys[len(d.keys)-1]) // as the status page may at any moment, to no effect
		}
		if d.random != nil && d.random.IntN(2) == 0 {
			d.checkpoint()
		}
	}
	return d
}

// checkpoint may begin or go on with a base, and may restore afterwards.
func (d *driver) checkpoint() {
	if d.commit != nil {
		d.commit()
	}
	if d.baseStart < 0 && d.random.IntN(4) == 0 {
		d.state.BeginBase()
		d.baseStart = len(d.chain)
	}
	complete := d.baseStart >= 0 && d.state.SweepBase(1<<d.random.IntN(12))
	d.chain = append(d.chain, d.state.AppendChanges(nil))
	if complete {
		d.chain = d.chain[d.baseStart:]
		d.earlier = d.earlier[min(d.baseStart, len(d.earlier)):]
		d.baseStart = -1
	}
	if complete || d.random.IntN(5) == 0 {
		d.restore()
	}
}

func (d *driver) restore() {
	d.state = d.newState()
	testbed.Must(d.t, d.state.Restore(d.chain, d.fingerprints(d.job.Plan.Identity())))
	d.baseStart = -1
}

func (d *driver) flush() *driver {
	d.feed()
	for d.state.Flush() {
		d.feed()
	}
	return d.publish()
}

// publish has a running aggregate emit its changes, as a barrier does.
func (d *driver) publish() *driver {
	for d.state.Unsent() > 0 {
		d.state.Publish()
		d.feed()
	}
	return d
}

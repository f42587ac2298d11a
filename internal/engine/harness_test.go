package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// The tests run the engine through the task core, as the service does. The core decides what a flush, a tick and
// idleness do. A driver only stands in for the stores: it keeps each partition's records and checkpoints in memory.
// It cannot leave that to a task.Loopback, which keeps nothing from which to restore a task.

// clock is the time of day at which every test starts.
var clock = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// driver runs every task of a job, and collects what they yield.
type driver struct {
	output
	t testing.TB
	// random, unless it is nil, varies the batches and the order of the tasks. It also commits, checkpoints and
	// restores tasks between batches.
	random *rand.Rand

	layout         task.Layout
	maxRecordBytes int // of the shuffle topics
	stores         map[record.Partition]*partitionStore
	commits        task.Commits

	// These are made anew at each restart.
	job      *engine.Job
	identity plan.Identity
	config   *task.Config
	set      *task.Set
	worker   *task.Worker
	packers  []*exchange.Packer

	now          time.Time // as early panes see it; only tick moves it
	brokerTime   time.Time // as idleness sees it; only idle moves it
	offset       int64     // of the next input record, in whichever partition
	shuffledRows int
}

// partitionStore is what Kafka and Redis hold for one task.
type partitionStore struct {
	records []record.Record // the processed ones may have been dropped
	end     int64

	chain      [][]byte
	identities []plan.Identity // one for each checkpoint
	inBase     bool
	baseStart  int // in the chain
}

var clicks = record.Partition{Topic: "clicks", Number: 3}

// newDriver returns a driver of one input partition, with no shuffle.
func newDriver(t testing.TB, random *rand.Rand, settings ...string) *driver {
	t.Helper()
	return startDriver(t, random, newJob(t, settings...), task.Layout{Inputs: []record.Partition{clicks}})
}

// newShuffler returns a driver with a shuffle before the first stage.
func newShuffler(t testing.TB, random *rand.Rand, sources, receivers int, settings ...string) *driver {
	t.Helper()
	layout := task.Layout{
		Inputs:   record.Topic{Name: "clicks", Partitions: int32(sources)}.AllPartitions(),
		Shuffles: []task.Shuffle{shuffleBefore(0, receivers)},
	}
	return startDriver(t, random, newJob(t, settings...), layout)
}

// newTieredDriver returns a driver of one input partition, with a shuffle wherever the plan has an exchange.
func newTieredDriver(t testing.TB, random *rand.Rand, settings ...string) *driver {
	t.Helper()
	job := newJob(t, settings...)
	layout := task.Layout{Inputs: []record.Partition{clicks}}
	for number, stage := range job.Plan.Stages {
		if !stage.Exchange {
			continue
		}
		receivers := 1
		if random != nil {
			receivers += random.IntN(3)
		}
		layout.Shuffles = append(layout.Shuffles, shuffleBefore(number, receivers))
	}
	return startDriver(t, random, job, layout)
}

func shuffleBefore(stage, receivers int) task.Shuffle {
	return task.NewShuffle(record.Topic{Name: fmt.Sprint("shuffle-", stage), Partitions: int32(receivers)}, stage)
}

func startDriver(t testing.TB, random *rand.Rand, job *engine.Job, layout task.Layout) *driver {
	d := &driver{
		t:              t,
		random:         random,
		layout:         layout,
		maxRecordBytes: 1 << 20,
		stores:         map[record.Partition]*partitionStore{},
		commits:        task.Commits{},
		now:            clock,
		brokerTime:     clock,
	}
	if random != nil && layout.Shuffled() {
		least := 16 << 10
		if layout.Shuffles[0].Stage > 0 { // later stages have more columns, with longer names
			least = 64 << 10
		}
		d.maxRecordBytes = least + 1<<random.IntN(20)
	}
	d.start(job)
	return d
}

// start makes the tasks of a job, from whatever the stores hold.
func (d *driver) start(job *engine.Job) {
	d.job = job
	d.identity = job.Plan.Identity()
	d.config = &task.Config{
		Job:         job,
		Layout:      d.layout,
		Shapes:      d.layout.Shapes(job, func(string) int { return d.maxRecordBytes }),
		IdleTimeout: idleTimeout,
	}
	d.set = task.NewSet(d.config)
	d.worker = task.NewWorker(job)
	d.packers = nil
	for _, shape := range d.config.Shapes {
		d.packers = append(d.packers, exchange.NewPacker(shape))
	}

	for _, partition := range d.layout.Partitions() {
		if d.stores[partition] == nil {
			d.stores[partition] = &partitionStore{}
		}
		d.restore(partition)
	}
}

// restart commits and checkpoints every task, and goes on from there with other settings.
func (d *driver) restart(settings ...string) *driver {
	d.checkpointAll()
	d.start(newJob(d.t, settings...))
	return d
}

// state returns the state of the first task that runs a stage.
func (d *driver) state() *engine.State { return d.set.Task(d.layout.Stateful()[0]).State() }

// feed produces a record for each line, and works until nothing is left to do.
func (d *driver) feed(lines ...string) *driver { return d.produce(lines...).settle() }

// feedRecords is feed for whole records. It gives them their offsets.
func (d *driver) feedRecords(records ...record.Record) *driver {
	return d.produceRecords(records...).settle()
}

func (d *driver) produce(lines ...string) *driver { return d.produceRecords(recordsOf(lines...)...) }

// recordsOf returns a record with no timestamp for each line.
func recordsOf(lines ...string) []record.Record {
	var records []record.Record
	for _, line := range lines {
		records = append(records, record.Record{Value: []byte(line), Time: record.NoTime})
	}
	return records
}

// produceRecords deals records out to the input's partitions. A record's offset is its number among all of them.
func (d *driver) produceRecords(records ...record.Record) *driver {
	inputs := d.layout.Inputs
	dealt := make([][]record.Record, len(inputs))
	for _, next := range records {
		number := int(d.offset) % len(inputs)
		if d.random != nil && len(inputs) > 1 {
			number = d.random.IntN(len(inputs))
		}
		next.Offset = d.offset
		d.offset++
		dealt[number] = append(dealt[number], next)
	}
	for number, partition := range inputs {
		d.appendTo(partition, dealt[number]...)
	}
	return d
}

// appendTo adds records that have their offsets to a partition, and fetches them.
func (d *driver) appendTo(partition record.Partition, records ...record.Record) {
	if len(records) == 0 {
		return
	}
	store := d.stores[partition]
	store.records = append(store.records, records...)
	store.end = records[len(records)-1].Offset + 1
	d.fetch(partition, records)
}

// fetch gives records to their task. A batch never spans two runs, so runs of random sizes vary the batches.
func (d *driver) fetch(partition record.Partition, records []record.Record) {
	for len(records) > 0 {
		size := len(records)
		if d.random != nil {
			size = min(size, 1+d.random.IntN(1<<d.random.IntN(8)))
		}
		d.set.Push(partition, &record.Slice{Records: records[:size]}, d.brokerTime)
		records = records[size:]
	}
}

// settle steps and commits the tasks until none has work.
func (d *driver) settle() *driver {
	for {
		d.workUntil(func(*task.Task) bool { return true })
		d.commit(d.set.Changed())
		d.set.Ready(clock) // no early panes are ever due at that time, so they come only at a tick
		d.set.CommitDeferred()
		if !d.set.HasWork() && len(d.set.Changed()) == 0 {
			return d
		}
	}
}

// readInput steps the tasks until the sources have no work. The receivers may be left with some.
func (d *driver) readInput() *driver {
	d.workUntil(isSource)
	return d
}

// runSources steps only the sources, until they have no work, and commits them.
func (d *driver) runSources() *driver {
	for _, source := range d.layout.Inputs {
		for d.set.Task(source).HasWork() {
			d.step(source)
		}
	}
	d.commit(d.set.Changed())
	return d
}

func isSource(t *task.Task) bool { return t.Role() == task.Source }

// workUntil steps any tasks that have work, until none of the awaited tasks has work.
func (d *driver) workUntil(isAwaited func(*task.Task) bool) {
	for {
		busy := d.set.BeginRound()
		if !slices.ContainsFunc(busy, isAwaited) {
			return
		}
		if d.random == nil {
			d.step(busy[0].Partition())
		} else {
			d.stepAtRandom(busy[d.random.IntN(len(busy))].Partition())
		}
	}
}

// step does one batch of a task's work.
func (d *driver) step(partition record.Partition) task.StepResult {
	outcome := d.worker.Step(d.set.Task(partition), d.now, &d.output)
	testbed.Must(d.t, outcome.Corrupt)
	d.counts.Add(outcome.Counts)
	return outcome
}

func (d *driver) stepAtRandom(partition record.Partition) {
	d.worker.Engine().SetLimit(1 << d.random.IntN(16))
	d.step(partition)

	state := d.set.Task(partition).State()
	if state != nil && len(d.keys) > 0 && d.random.IntN(5) == 0 {
		state.Inspect(d.keys[len(d.keys)-1]) // as the status page may at any moment, to no effect
	}
	if d.random.IntN(2) == 0 {
		d.checkpointAtRandom(partition)
	}
}

// checkpointAtRandom commits a task along with some others, and checkpoints it. The checkpoint may begin a base or
// go on with one, and the task may be restored or compacted afterwards.
func (d *driver) checkpointAtRandom(partition record.Partition) {
	d.commit(slices.DeleteFunc(d.set.Changed(), func(other *task.Task) bool {
		return other.Partition() != partition && d.random.IntN(3) > 0
	}))

	if !d.stores[partition].inBase && d.random.IntN(4) == 0 {
		d.beginBase(partition)
	}
	completesBase := d.checkpoint(partition, 1<<d.random.IntN(12))
	if completesBase || d.random.IntN(5) == 0 {
		d.restore(partition)
	}
	if d.random.IntN(5) == 0 {
		d.set.Task(partition).Compact()
	}
}

// commit writes what some tasks have for their shuffles, and commits their offsets. It takes no checkpoints, so
// that a test can measure what has changed.
func (d *driver) commit(tasks []*task.Task) {
	parcels := make([][]exchange.Parcel, len(d.packers))
	for _, t := range tasks {
		if t.Sends() {
			d.shuffledRows += t.Stats().ShuffleRows
		}
		cut := t.Freeze()
		t.Committed()
		d.commits[t.Partition()] = task.Commit{Offset: cut.Offset, HasStatus: true, Status: cut.Status}
		if t.Sends() {
			parcels[t.Tier()] = append(parcels[t.Tier()], cut.Parcel)
		}
	}

	for tier, reached := range d.set.ShuffleTimes() {
		for _, packed := range exchange.Fit(d.packers[tier].Pack(parcels[tier], reached), d.maxRecordBytes) {
			if len(packed.Value) > d.maxRecordBytes {
				d.t.Errorf("a record has %d bytes, over the limit of %d", len(packed.Value), d.maxRecordBytes)
			}
			d.appendShuffled(d.layout.Shuffles[tier].Receivers[packed.Partition], packed.Value)
		}
	}
	d.observe()
}

func (d *driver) appendShuffled(receiver record.Partition, value []byte) {
	d.appendTo(receiver, record.Record{Value: value, Offset: d.stores[receiver].end, Time: record.NoTime})
}

func (d *driver) ends() map[record.Partition]int64 {
	ends := map[record.Partition]int64{}
	for partition, store := range d.stores {
		ends[partition] = store.end
	}
	return ends
}

func (d *driver) observe() {
	d.set.Observe(task.Observation{Commits: d.commits, Asked: d.brokerTime, Ends: d.ends()})
}

func (d *driver) beginBase(partition record.Partition) {
	d.set.Task(partition).Checkpointer().BeginBase()
	store := d.stores[partition]
	store.inBase = true
	store.baseStart = len(store.chain)
}

// checkpoint adds a checkpoint to the chain of a task that has just been committed. During a base, the checkpoint
// carries about the given bytes of the base.
func (d *driver) checkpoint(partition record.Partition, baseBytes int) (completesBase bool) {
	state := d.set.Task(partition).Checkpointer()
	store := d.stores[partition]
	if store.inBase {
		completesBase = state.SweepBase(baseBytes)
	}
	store.chain = append(store.chain, state.AppendChanges(nil))
	store.identities = append(store.identities, d.identity)

	if completesBase {
		store.chain = store.chain[store.baseStart:]
		store.identities = store.identities[store.baseStart:]
		store.inBase = false
	}
	return completesBase
}

func (d *driver) checkpointAll() {
	d.commit(d.set.Tasks())
	for _, t := range d.set.Tasks() {
		d.checkpoint(t.Partition(), 0)
	}
}

// restore replaces a task with one that is made from its chain. The task's last checkpoint must be of its last
// commit, and the task must not have been stepped since.
func (d *driver) restore(partition record.Partition) {
	store := d.stores[partition]
	store.inBase = false
	restored := task.New(d.config, partition)
	if len(store.chain) > 0 {
		testbed.Must(d.t, restored.Restore(store.identities, slices.Values(store.chain)))
	}
	restored.Begin(d.commits[partition].Offset, nil)

	d.set.Remove(partition)
	d.set.Add(restored)
	d.fetch(partition, d.unread(partition))
}

// unread returns a partition's records from its committed offset on, and drops the others.
func (d *driver) unread(partition record.Partition) []record.Record {
	store := d.stores[partition]
	for len(store.records) > 0 && store.records[0].Offset < d.commits[partition].Offset {
		store.records = store.records[1:]
	}
	return store.records
}

// tick lets time pass for early panes.
func (d *driver) tick(elapsed time.Duration) *driver {
	d.now = d.now.Add(elapsed)
	d.set.Ready(d.now)
	return d.settle()
}

// idleTimeout is too short to move any watermark, so that idle can wait it out again at each call.
const idleTimeout = time.Nanosecond

// idle has the broker confirm that the input is idle for so long. It leaves any backlog to the caller.
func (d *driver) idle(elapsed time.Duration) *driver {
	confirmAfter := func(wait time.Duration) {
		d.brokerTime = d.brokerTime.Add(wait)
		d.observe()
	}
	confirmAfter(0)
	confirmAfter(idleTimeout)
	for range elapsed / time.Second {
		confirmAfter(time.Second)
	}
	return d
}

// publish has running aggregates emit their changes, as a barrier does.
func (d *driver) publish() *driver {
	for len(d.set.Publish()) > 0 {
		d.settle()
	}
	return d
}

// flush reads the input to its end and closes every window, as --until-end --flush does.
func (d *driver) flush() *driver {
	d.settle()
	d.set.StopAt(d.ends(), true)
	for round := 0; !d.set.Finished(); round++ {
		if round == 1000 {
			d.t.Fatal("the flush does not finish")
		}
		d.settle().publish()
	}
	d.set.StopAt(nil, false)
	return d
}

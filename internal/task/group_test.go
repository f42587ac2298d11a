package task_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// fetchRecords is the most records in one fetch of a partition.
const fetchRecords = 4096

// group is a model of Kafka, of the checkpoints and of the clock, with the replicas that use them.
// A commit is atomic and immediate. The simulation in package service tests the protocol that makes it so.
type group struct {
	settings []string
	config   *task.Config // nil until the settings are complete
	now      time.Time

	logs        map[record.Partition][]record.Record
	stalled     map[record.Partition]bool
	commits     task.Commits
	checkpoints map[record.Partition][][]byte

	commitCounts map[record.Partition]int

	replicas []*replica
	printed  []string // by the command in progress
}

func newGroup() *group {
	return &group{
		settings: []string{
			"GROUP=g", "TIME=t", "TIME_FORMAT=unix_s", "WATERMARK_DELAY=0", "IDLE_TIMEOUT=3s", "SHUFFLE_PARTITIONS=1",
			"QUERY=SELECT k, count(*) AS n FROM e GROUP BY k, SESSION('10s')",
		},
		now:         time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC),
		logs:        map[record.Partition][]record.Record{},
		stalled:     map[record.Partition]bool{},
		commits:     task.Commits{},
		checkpoints: map[record.Partition][][]byte{},

		commitCounts: map[record.Partition]int{},
	}
}

func (g *group) configure(inputPartitions int) error {
	pipe, warnings, err := pipeline.Load(testbed.Environ(g.settings...))
	if err != nil {
		return err
	}
	if len(warnings) > 0 {
		return errors.New(warnings[0])
	}

	layout := task.Layout{Inputs: record.Topic{Name: "in", Partitions: int32(inputPartitions)}.AllPartitions()}
	for _, stage := range pipe.ShuffledStages(inputPartitions) {
		name := strings.TrimPrefix(pipe.ShuffleTopic(stage), "g-")
		topic := record.Topic{Name: name, Partitions: int32(pipe.ShufflePartitions)}
		layout.Shuffles = append(layout.Shuffles, task.NewShuffle(topic, stage))
	}
	g.config = pipe.TaskConfig(layout, func(string) int { return record.MaxBytes })
	return nil
}

func (g *group) print(format string, args ...any) {
	g.printed = append(g.printed, fmt.Sprintf(format, args...))
}

func (g *group) append(partition record.Partition, value []byte) {
	offset := int64(len(g.logs[partition]))
	g.logs[partition] = append(g.logs[partition], record.Record{Value: value, Offset: offset, Time: record.NoTime})
}

// observation returns what the brokers say now, except for the leaders of the silent partitions.
func (g *group) observation(silent []record.Partition) task.Observation {
	ends := map[record.Partition]int64{}
	for _, partition := range g.config.Layout.Partitions() {
		if !slices.Contains(silent, partition) {
			ends[partition] = int64(len(g.logs[partition]))
		}
	}
	return task.Observation{Commits: maps.Clone(g.commits), Asked: g.now, Ends: ends}
}

func (g *group) replica(name string) *replica {
	for _, r := range g.replicas {
		if r.name == name {
			return r
		}
	}
	return nil
}

// assign starts the replica if it is new. As in a cooperative rebalance, it commits before it gives a partition up.
func (g *group) assign(name string, partitions []record.Partition) error {
	r := g.replica(name)
	if r == nil {
		r = g.newReplica(name)
		g.replicas = append(g.replicas, r)
	}

	r.set.CommitDeferred()
	r.commit()
	for _, t := range slices.Clone(r.set.Tasks()) {
		if !slices.Contains(partitions, t.Partition()) {
			r.set.Remove(t.Partition())
		}
	}
	for _, partition := range partitions {
		if r.set.Task(partition) != nil {
			continue
		}
		t, err := g.restore(partition)
		if err != nil {
			return err
		}
		r.set.Add(t)
	}
	return nil
}

func (g *group) restore(partition record.Partition) (*task.Task, error) {
	t := task.New(g.config, partition)
	commit, hasRun := g.commits[partition]
	if !hasRun {
		t.Begin(0, nil)
		return t, nil
	}
	chain := g.checkpoints[partition]
	err := t.Restore(slices.Repeat([]plan.Identity{g.config.Job.Plan.Identity()}, len(chain)), slices.Values(chain))
	t.Begin(commit.Offset, &commit.Status)
	return t, err
}

func (g *group) run(replicas ...*replica) {
	for progress := true; progress; {
		progress = false
		for _, r := range replicas {
			r.process()
			if r.commit() {
				progress = true
			}
		}
	}
	for _, r := range replicas {
		if r.set.Finished() && !r.finished {
			r.finished = true
			g.print("%s has finished", r.name)
		}
	}
}

// replica is a driver of one task.Set.
type replica struct {
	group   *group
	name    string
	set     *task.Set
	worker  *task.Worker
	packers []*exchange.Packer

	fetching    map[record.Partition]int64 // the next offset of each partition that is fetched
	paused      map[record.Partition]bool
	answer      task.Observation // that is on its way
	output      []string         // since the last commit
	wantsCommit bool             // as of the last Ready
	finished    bool
}

func (g *group) newReplica(name string) *replica {
	var packers []*exchange.Packer
	for _, shape := range g.config.Shapes {
		packers = append(packers, exchange.NewPacker(shape))
	}
	return &replica{
		packers:  packers,
		group:    g,
		name:     name,
		set:      task.NewSet(g.config),
		worker:   task.NewWorker(g.config.Job),
		fetching: map[record.Partition]int64{},
		paused:   map[record.Partition]bool{},
	}
}

// process fetches and works until there is nothing more to do without a commit.
func (r *replica) process() {
	for {
		for _, t := range r.set.BeginRound() {
			for t.HasWork() {
				r.step(t)
			}
		}
		ready := r.set.Ready(r.group.now)
		r.wantsCommit = ready.Commit
		for _, fetch := range ready.Fetches {
			r.applyFetch(fetch)
		}
		if !r.set.HasWork() && !r.fetch() {
			return
		}
	}
}

func (r *replica) step(t *task.Task) {
	result := r.worker.Step(t, r.group.now, r)
	if result.Rejection != nil || result.Corrupt != nil {
		r.group.print("%s stops before %s", r.name, result.Record.Origin(t.Partition()))
	}
}

func (r *replica) applyFetch(fetch task.Fetch) {
	switch fetch.Action {
	case task.StartFetching:
		r.fetching[fetch.Partition] = fetch.Offset
	case task.StopFetching:
		delete(r.fetching, fetch.Partition)
	case task.PauseFetching:
		r.paused[fetch.Partition] = true
		r.group.print("%s pauses the fetching of %s", r.name, fetch.Partition)
	case task.ResumeFetching:
		r.paused[fetch.Partition] = false
		r.group.print("%s resumes the fetching of %s", r.name, fetch.Partition)
	}
}

// fetch reports whether any records came.
func (r *replica) fetch() (came bool) {
	for partition, next := range r.fetching {
		log := r.group.logs[partition]
		if next >= int64(len(log)) || r.paused[partition] || r.group.stalled[partition] {
			continue
		}
		unread := log[next:]
		if r.set.Task(partition) == nil {
			r.group.print("%s fetches %s, which it has given up", r.name, partition)
		}
		fetched := unread[:min(len(unread), fetchRecords)]
		r.fetching[partition] += int64(len(fetched))
		r.set.Push(partition, &record.Slice{Records: fetched}, r.group.now)
		came = true
	}
	return came
}

// commit prints the output that it commits, and reports whether any task had changed.
func (r *replica) commit() bool {
	g := r.group
	for _, t := range r.set.Publish() {
		for t.HasBacklog() {
			r.step(t)
		}
	}

	changed := r.set.Changed()
	parcels := make([][]exchange.Parcel, len(g.config.Shapes))
	for _, t := range changed {
		cut := t.Freeze()
		partition := t.Partition()
		g.checkpoints[partition] = append(g.checkpoints[partition], t.Checkpointer().AppendChanges(nil))
		g.commits[partition] = task.Commit{Offset: cut.Offset, HasStatus: true, Status: cut.Status}
		if t.Sends() {
			parcels[t.Tier()] = append(parcels[t.Tier()], cut.Parcel)
		}
		t.Committed()
		g.commitCounts[partition]++
	}
	for tier, reached := range r.set.ShuffleTimes() {
		for _, packed := range r.packers[tier].Pack(parcels[tier], reached) {
			g.append(g.config.Layout.Shuffles[tier].Receivers[packed.Partition], packed.Value)
		}
	}

	g.printed = append(g.printed, r.output...)
	r.output = nil
	return len(changed) > 0
}

// Results implements engine.Sink.
func (r *replica) Results(results *format.Results) {
	for i := range results.Len() {
		r.output = append(r.output, describe(results, i))
	}
}

// describe spells a result of a query that has the columns k and n.
func describe(results *format.Results, i int) string {
	var columns struct {
		K string
		N int
	}
	object := results.Object(i)
	if err := json.Unmarshal([]byte(object.JSON()), &columns); err != nil {
		return err.Error()
	}
	text := fmt.Sprintf("result %s=%d", cmp.Or(columns.K, "all"), columns.N)
	if stamp := results.Stamp(i); stamp.HasWindow {
		text += fmt.Sprintf(" in [%s, %s)", seconds(stamp.Start), seconds(stamp.End))
		if columns.K != "" && stamp.ID != groupkey.WindowID(columns.K, stamp.Start, 0) {
			text += fmt.Sprintf(" with the new id %x", stamp.ID[:2])
		}
	}
	return strings.TrimSpace(text + " " + results.Pane(i).Timing)
}

// Reject implements engine.Sink.
func (r *replica) Reject(from record.Partition, rejected *record.Record, why record.Rejection) {
	r.output = append(r.output, fmt.Sprintf("%s: %s, from %s", why.Reason, rejected.Value, rejected.Origin(from)))
}

// Warn implements engine.Sink.
func (*replica) Warn(record.Partition, *record.Record, record.Warning) {}

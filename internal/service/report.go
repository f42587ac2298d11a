package service

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/service/status"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/task"
)

// stuckAfter is when a barrier in flight becomes the reason that nothing comes out.
const stuckAfter = 5 * time.Second

// throttledFor is how long after a wait the replica counts as throttled. A broker allows a burst between two waits.
const throttledFor = 10 * time.Second

// reporter tells the metrics and the status page about the tasks. Only the main loop calls it.
type reporter struct {
	env        *environment
	tasks      *task.Set
	watcher    *watcher
	diagnoser  *status.Diagnoser
	last       observation
	throttling status.Throttling // as of the last report
}

// loopState is what the reporter needs to know of the main loop.
type loopState struct {
	phase        status.Phase
	assigned     map[record.Partition]bool
	waiting      map[record.Partition]*waitingTask
	barrierAge   time.Duration // 0 if no barrier is in flight
	memoryShort  bool
	barrierLimit int    // the bytes that a barrier may gather
	awaitedTable string // see tableset.Set.Awaited
}

func newReporter(env *environment, tasks *task.Set, watcher *watcher) *reporter {
	pipe := env.pipe
	diagnoser := status.NewDiagnoser(status.Timing{
		WatermarkDelay: pipe.Job.WatermarkDelay,
		IdleTimeout:    pipe.IdleTimeout,
		CommitInterval: pipe.CommitInterval,
		FetchWait:      pipe.Kafka.Fetch.MaxWait,
		Eager:          !pipe.Job.Plan.WaitsForTime(),
		Lookback:       pipe.Job.Plan.Stages[0].Stitch.Lookback,
	})
	return &reporter{env: env, tasks: tasks, watcher: watcher, diagnoser: diagnoser}
}

// report sets the gauges, and posts a snapshot for the status page.
func (r *reporter) report(loop loopState) {
	r.reportThrottling(loop)
	if r.watcher.hung() {
		r.last = observation{}
		r.env.warnings.Warn("the brokers keep their answers waiting; the input is not idle meanwhile")
	} else if r.last.Asked.IsZero() {
		return
	}
	r.watcher.hasRemoteTasks.Store(len(r.tasks.Tasks()) < r.env.topology.TaskCount())

	now := time.Now()
	all := r.env.topology.Layout.Partitions()
	partitions := make([]status.Partition, len(all))
	for i, partition := range all {
		partitions[i] = r.describe(partition, loop)
		partitions[i].Watermark = max(partitions[i].Watermark, status.Instant(r.tasks.FlooredWatermark(i)))
	}
	for number, mayTrail := range r.tasks.MayTrail() {
		partitions[number].MayTrail = mayTrail
	}
	diagnosis := r.diagnoser.Diagnose(now, partitions)
	diagnosis = r.diagnoser.WithHoldingKey(diagnosis, r.holdingKey())

	totals := r.totals(loop)
	r.env.telemetry.Metrics.SetTotals(totals)
	r.env.telemetry.Metrics.SetHoldingKey(diagnosis.HoldingKey)
	r.env.telemetry.Metrics.SetSplitKeys(r.tasks.SplitKeys())
	for i, partition := range all {
		if t := r.tasks.Task(partition); t != nil {
			r.setGauges(t, partitions[i].HoldsTime, now)
		} else if loop.waiting[partition] != nil {
			r.setWaitingGauges(&partitions[i])
		}
	}

	r.env.telemetry.Page.SetSnapshot(status.Snapshot{
		Taken:      status.At(now),
		Phase:      loop.phase,
		Time:       diagnosis,
		Throttling: r.throttling,
		Partitions: partitions,
		State: status.State{
			OpenWindows:   totals.Open,
			ClosedWindows: totals.Closed,
			WaitingEvents: totals.Waiting,
			RunningKeys:   totals.Keys,
			SplitKeys:     r.tasks.SplitKeys(),
			Bytes:         totals.StateBytes,
			MemoryLimit:   totals.MemoryLimit,
			MemoryShort:   totals.MemoryShort,
		},
	})
}

// reportThrottling sets the metrics of the brokers' throttles, and notes which throttles are going on.
func (r *reporter) reportThrottling(loop loopState) {
	metrics := r.env.telemetry.Metrics
	metrics.SetBarrierLimit(loop.barrierLimit)
	r.throttling = status.Throttling{Traffic: []string{}, BarrierLimit: loop.barrierLimit}
	for _, traffic := range broker.Traffics {
		throttle := r.env.throttles.Of(traffic)
		metrics.SetThrottled(traffic, throttle.Total)
		if throttle.Within(throttledFor, time.Now()) {
			r.throttling.Traffic = append(r.throttling.Traffic, traffic.String())
		}
	}
}

// holdingKey returns the key of this replica that holds a later stage furthest back, or nil if none does.
func (r *reporter) holdingKey() (furthest *status.HoldingKey) {
	for _, t := range r.tasks.Tasks() {
		if t.State() == nil {
			continue
		}
		hold, found := t.State().HoldingKey()
		if found && (furthest == nil || status.Instant(hold.Time) < furthest.Since) {
			furthest = status.NewHoldingKey(t.Partition(), hold)
		}
	}
	return furthest
}

func (r *reporter) setGauges(t *task.Task, holdsTime bool, now time.Time) {
	metrics := r.env.telemetry.Metrics
	stats := t.Stats()
	if stats.Lag >= 0 {
		metrics.SetLag(t.Partition(), stats.Lag)
	}
	if watermark := t.Time().Watermark; watermark != operator.NoWatermark {
		metrics.SetWatermark(t.Partition(), watermark, now)
	}
	if t.Role() != task.Receiver {
		metrics.SetTiming(t.Partition(), t.Delay(), t.IdleTimeout())
	}
	metrics.SetFlow(t.Partition(), telemetry.Flow{
		Records:   stats.QueuedRecords,
		Bytes:     stats.QueuedBytes,
		Idle:      stats.Idle,
		Paused:    stats.Paused || stats.WaitsForSchema,
		HoldsTime: holdsTime,
	})
}

// setWaitingGauges shows a task that waits for memory as it last committed.
func (r *reporter) setWaitingGauges(p *status.Partition) {
	metrics := r.env.telemetry.Metrics
	if p.Lag != status.Unknown {
		metrics.SetLag(p.ID(), int64(p.Lag))
	}
	metrics.SetFlow(p.ID(), telemetry.Flow{Paused: true, HoldsTime: p.HoldsTime})
}

func (r *reporter) totals(loop loopState) telemetry.Totals {
	totals := telemetry.Totals{
		Tasks:          len(r.tasks.Tasks()),
		WaitingTasks:   len(loop.waiting),
		MemoryLimit:    r.env.budget.Limit,
		MemoryShort:    loop.memoryShort,
		KafkaReachable: r.last.complete,
		BarrierAge:     loop.barrierAge,
	}
	for _, t := range r.tasks.Tasks() {
		stats := t.Stats()
		totals.Size = totals.Plus(stats.Size)
		totals.StateBytes += int64(stats.StateBytes)
		totals.SeenIDs += stats.SeenIDs
		totals.ShuffleRows += stats.ShuffleRows
		totals.ShuffleBytes += stats.ShuffleBytes
	}
	return totals
}

// describe gives this replica's own tasks as they are now, and the others as they last committed.
func (r *reporter) describe(partition record.Partition, loop loopState) status.Partition {
	layout := &r.env.topology.Layout
	described := status.Partition{
		Topic:     partition.Topic,
		Number:    partition.Number,
		Shuffle:   layout.TierOf(partition.Topic) > 0,
		Local:     loop.assigned[partition],
		Offset:    status.Unknown,
		End:       status.Unknown,
		Watermark: status.Never,
		Throttled: len(r.throttling.Traffic) > 0,
	}
	end, answered := r.last.Ends[partition]
	if limit, limited := r.env.limits[partition]; limited {
		end = limit
	}
	if answered {
		described.End = status.Count(end)
	}

	var commit task.Commit
	commits := r.watcher.lastCommits.Load()
	if commits != nil {
		commit = (*commits)[partition]
	}
	var stats task.Stats
	t := r.tasks.Task(partition)
	switch {
	case t != nil:
		stats = t.Stats()
		described.Offset = status.Count(t.Position())
		described.Watermark = status.Instant(t.Time().Watermark)
		described.Held = stats.Size.Held()
		r.describeTime(&described, t.TimeStatus())
	case commit.HasStatus:
		stats.Idle = commit.Idle && commit.Offset >= end
		described.Offset = status.Count(commit.Offset)
		described.Held = commit.Open
		r.describeTime(&described, commit.TimeStatus)
		if commit.Watermark != 0 {
			described.Watermark = status.Instant(commit.Watermark)
		}
	}

	switch {
	case !answered:
		described.Known = status.Unreachable
	case loop.waiting[partition] != nil:
		described.Known = status.NoMemory
		described.Cause = loop.waiting[partition].reason
	case t == nil && described.Local:
		described.Known = status.Loading
	case t == nil && commits == nil:
		described.Known = status.Unseen
	case t != nil && loop.barrierAge > stuckAfter && r.env.throttles.Of(broker.Writes).Within(stuckAfter, time.Now()):
		described.Known = status.Throttled
	case t != nil && loop.barrierAge > stuckAfter:
		described.Known = status.CommitStuck
	case stats.WaitsForSchema:
		described.Known = status.NeedsSchema
	case stats.Paused:
		described.Known = status.Paused
	case t != nil && loop.awaitedTable != "" && r.waitsForTables(t):
		described.Known = status.NeedsTable
		described.Cause = loop.awaitedTable
	case described.Shuffle && commit.HasStatus && end-commit.Offset > layout.MaxUnread():
		described.Known = status.Congested
	case stats.Idle:
		described.Known = status.Idle
	}
	return described
}

// waitsForTables reports whether a task has nothing to read but records that wait until the tables have caught up.
func (r *reporter) waitsForTables(t *task.Task) bool {
	looksUp := t.Role() != task.Receiver || r.env.pipe.Job.Plan.LooksUpAfterInput()
	return looksUp && t.HasUnread() && !t.HasWork()
}

// describeTime adds how a partition's delay and idle timeout have adapted.
func (r *reporter) describeTime(described *status.Partition, adapted task.TimeStatus) {
	described.Delay = time.Duration(adapted.Delay) * time.Microsecond
	described.IdleTimeout = r.env.tasks.IdleTimeoutAfter(adapted.Traffic)
	described.Silence = time.Duration(adapted.Traffic.Silence) * time.Second
	described.Unconfirmed = adapted.Unconfirmed
}

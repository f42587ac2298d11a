package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/service/live"
	"github.com/sessionizer/sessionizer/internal/service/pace"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/service/status"
	"github.com/sessionizer/sessionizer/internal/task"
)

const (
	// lastCommitTimeout bounds the commit before a hand-over or a stop. It is within Kubernetes' default grace period.
	lastCommitTimeout = 15 * time.Second
	// slowCommitTimeout replaces it where the brokers are slow, unless a signal has asked for the stop. It is within
	// the group's rebalance timeout, and the patience of /healthz.
	slowCommitTimeout = 45 * time.Second
	// failurePause precedes the restore after a failed barrier. It gives a replica that has been
	// replaced the time to hear so, before it would fence its successor.
	failurePause   = time.Second
	reportInterval = time.Second
)

// replica is the main loop. Only the loop's goroutine uses it, except for feed.
type replica struct {
	env    *environment
	group  membership
	reader fetcher

	assignment consume.Assignment
	tasks      *taskTable // each assigned partition has a task here or a restore, or waits, but for a moment
	restores   *restoreQueue
	waiting    waitingTasks
	workers    *workerPool

	// While a barrier is in flight, the producer and the packers are the barrier's.
	barrier   *barrier // nil if none is in flight
	producer  transactor
	packers   []*exchange.Packer
	commitDue bool
	pacer     *pace.Pacer

	watcher  *watcher
	auditor  *auditor
	purger   *purger
	live     *live.Keeper
	governor *memoryGovernor
	reporter *reporter
	drained  <-chan struct{} // closed once a Drainer's tasks have no more to do; otherwise nil
	fields   notice.FieldCheck

	discoveries int // the decoders' count when the missing fields were last reported

	isShrinking bool // some task has yet to give back what a peak has left
	leftovers   leftovers

	background sync.WaitGroup // all goroutines but the barrier's
}

func newReplica(env *environment, group membership, reader fetcher, producer transactor) *replica {
	r := &replica{
		env:      env,
		group:    group,
		reader:   reader,
		producer: producer,
		tasks:    newTaskTable(env),
		waiting:  waitingTasks{byPartition: map[record.Partition]*waitingTask{}},
		workers:  newWorkerPool(env),
		pacer:    pace.New(env.maxBarrierBytes),
	}
	r.restores = newRestoreQueue(env, &r.background)
	r.watcher = newWatcher(env, r.tasks.set.NeedsCommits())
	r.auditor = newAuditor(env, &r.background)
	r.live = newLiveKeeper(env, r.tasks, &r.background)
	r.purger = newPurger(env, r.tasks, &r.waiting)
	r.governor = &memoryGovernor{env: env, tasks: r.tasks}
	r.reporter = newReporter(env, r.tasks.set, r.watcher)
	for _, shape := range env.tasks.Shapes {
		r.packers = append(r.packers, exchange.NewPacker(shape))
	}
	r.workers.limitResults(producer.MaxRecordBytes(env.pipe.OutputTopic))
	r.fitSteps()
	return r
}

func (r *replica) run(ctx context.Context) error {
	watching, stopWatching := context.WithCancel(ctx)
	r.background.Go(func() { r.watcher.run(watching) })
	r.background.Go(func() { r.watcher.pollPeerCommits(watching) })

	err := r.loop(ctx)
	r.env.telemetry.SetReady(false)
	r.fields.Run(r.env.warnings, r.workers.seenFields()...)
	if err == nil || errors.Is(err, resume.ErrOutgrown) {
		// The loop has ended for a signal, --until-end or added partitions, or before a record that a task cannot take.
		err = errors.Join(err, r.commitBeforeStop(ctx), r.tasks.failure())
		r.purgeBeforeStop(ctx)
	}

	r.abandonBarrier()
	r.dropAllTasks()
	stopWatching()
	r.live.Close()
	r.background.Wait()
	if errors.Is(err, errNoTimeToCommit) {
		r.env.logger.Warn("stopped without a last commit, since the brokers are throttling or slow; " +
			"its records will be read again")
		return nil
	}
	if err != nil {
		return err
	}
	r.watcher.trimShuffles(context.WithoutCancel(ctx))
	r.env.logger.Info("committed and stopped")
	return nil
}

// alwaysReady is a closed channel, which keeps a select from waiting.
var alwaysReady = func() <-chan struct{} {
	closed := make(chan struct{})
	close(closed)
	return closed
}()

func (r *replica) loop(ctx context.Context) error {
	commitTicker := time.NewTicker(r.env.pipe.CommitInterval)
	defer commitTicker.Stop()
	reportTicker := time.NewTicker(reportInterval)
	defer reportTicker.Stop()

	for ctx.Err() == nil && !r.finished() {
		if err := r.governMemory(); err != nil {
			return err
		}
		if err := r.advance(); err != nil {
			return err
		}
		if r.tasks.failure() != nil {
			return nil
		}
		if err := r.handleNext(ctx, commitTicker.C, reportTicker.C); err != nil {
			return err
		}
	}
	return nil
}

// advance does all that needs no waiting.
func (r *replica) advance() error {
	set := r.tasks.set
	r.env.telemetry.Heartbeat()
	err := r.workers.runRound(r.tasks, r.allowance(), r.feed)
	if errors.Is(err, errRecordsGone) {
		err = r.restoreAll()
	}
	if err != nil {
		return err
	}

	ready := set.Ready(time.Now())
	r.reader.Apply(ready.Fetches)
	r.watcher.schedule.plan(ready.Attention)
	if ready.Attention == task.Urgent {
		r.reader.NextCommit(time.Time{}) // records then gather only briefly, until the next tick
	}
	r.env.warnings.SplitKeys(ready.SplitKeys)
	r.pollLiveKeys()
	if r.barrier == nil && (r.commitDue || ready.Commit || r.barrierFull() || r.purger.wantsBarrier(time.Now())) {
		r.commitDue = false
		r.beginBarrier()
	}
	r.env.telemetry.SetReady(r.phase() == status.Running && !set.Starting())
	return nil
}

// handleNext waits for one thing to happen, unless a task has work, and acts on it.
func (r *replica) handleNext(ctx context.Context, commitTicks, reportTicks <-chan time.Time) error {
	var (
		moreWork  <-chan struct{}
		committed <-chan error
	)
	switch {
	case r.barrierFull(): // nothing is processed until the barrier in flight is over
	case r.workers.wasCut || r.tasks.set.HasWork():
		moreWork = alwaysReady
	default:
		moreWork = r.reader.Arrived()
	}
	if r.barrier != nil {
		committed = r.barrier.done
	}

	select {
	case <-ctx.Done():
	case <-moreWork:
	case tick := <-commitTicks:
		r.commitDue = true
		r.reader.NextCommit(tick.Add(r.env.pipe.CommitInterval))
	case outcome := <-committed:
		return r.recoverFrom(r.endBarrier(outcome))
	case assignment := <-r.group.Assignments():
		return r.reassign(assignment)
	case err := <-r.group.Failures():
		return err
	case err := <-r.env.tables.Failed():
		return err
	case restore := <-r.restores.done:
		return r.adoptAll(restore)
	case o := <-r.watcher.observations:
		return r.observe(o)
	case <-r.env.pipe.Registry.Answered():
		r.tasks.set.SchemaArrived()
	case <-reportTicks:
		r.reportMissingFields()
		r.report()
		return r.reviewMemory()
	case lookup := <-r.env.telemetry.Page.Lookups():
		r.lookUp(lookup)
	case listing := <-r.env.telemetry.Page.Listings():
		r.listOpenWindows(listing)
	case <-r.live.Idle():
	}
	return nil
}

func (r *replica) phase() status.Phase {
	switch {
	case !r.assignment.Joined:
		return status.Joining
	case r.restores.activeBesides(r.waiting.has):
		return status.Restoring
	}
	return status.Running
}

// finished waits for the restores too, since they check that the state is sound.
func (r *replica) finished() bool {
	isDone := r.tasks.set.Finished()
	select {
	case <-r.drained:
		isDone = true
	default:
	}
	return isDone && r.phase() == status.Running && r.hasSettledLiveKeys()
}

// errRecordsGone means that a partition no longer has the records that its task reads next.
var errRecordsGone = errors.New("the next records are gone")

// feed gives fetched records to the tasks that want them. A round calls it while workers have other tasks.
func (r *replica) feed() error {
	now := time.Now()
	for _, fetched := range r.reader.Take(r.tasks.wantsRecords) {
		switch {
		case errors.Is(fetched.Err, kerr.OffsetOutOfRange):
			// A shuffle partition may have a new owner, which has got further and trimmed it.
			// If not, the restore says what is wrong.
			r.env.warnings.Warn("a partition no longer has the records that come next; going on from the last commit",
				"partition", fetched.Partition.String())
			return errRecordsGone
		case retry.IsFatal(fetched.Err):
			return fetched.Err
		case fetched.Err != nil:
			r.env.warnings.Warn("cannot read the input; trying again", "error", fetched.Err)
		}

		t := r.tasks.set.Task(fetched.Partition)
		if t == nil || fetched.Records.Len() == 0 {
			continue
		}
		if topic := r.env.topology.Topic(fetched.Partition.Topic); fetched.FromOtherTopic(topic.ID) {
			topic.ID = fetched.TopicID
			return r.env.policy().CheckUnchanged(topic)
		}
		r.tasks.set.Push(fetched.Partition, fetched.Records, now)
		if t.Role() != task.Receiver {
			r.fields.NoteRecord(now)
		}
	}
	return nil
}

// observe acts on what the brokers have said.
func (r *replica) observe(o observation) error {
	if o.failure != nil {
		return o.failure
	}
	r.watcher.schedule.observed(o.Commits)
	r.tasks.set.Observe(o.Observation)
	r.reporter.last = o
	r.report()
	if r.fields.Due(time.Now()) {
		r.fields.Run(r.env.warnings, r.workers.seenFields()...)
	}
	return nil
}

func (r *replica) report() {
	state := loopState{
		phase:        r.phase(),
		assigned:     r.assignment.Partitions,
		waiting:      r.waiting.byPartition,
		memoryShort:  r.governor.pressure != memoryAmple,
		barrierLimit: r.pacer.Limit(),
		awaitedTable: r.env.tables.Awaited(),
	}
	if r.barrier != nil {
		state.barrierAge = time.Since(r.barrier.frozenAt)
	}
	r.reporter.report(state)
}

// beginBarrier starts a barrier, unless no task has changed. No barrier may be in flight.
func (r *replica) beginBarrier() {
	r.auditor.poll(r.tasks)
	r.purger.prepare(time.Now())
	r.workers.publish(r.tasks, 2*barrierRoom(r.pacer, r.tasks, false))
	r.markPending()
	r.markShrinking()
	changed := r.tasks.lookUp(r.tasks.set.Changed())
	if len(changed) == 0 {
		return
	}

	ctx, cancel := context.WithCancel(context.Background())
	term := r.assignment.Term
	b := &barrier{
		env:      r.env,
		producer: r.producer,
		packers:  r.packers,
		member:   func() (consume.Member, error) { return r.group.Member(term) },
		stats:    r.workers.takeStats(),
		live:     r.live.NewBatch(),
		cancel:   cancel,
		done:     make(chan error, 1),
	}
	b.freeze(changed, r.baseBytes(), r.workers)
	b.attempt.Timeout = r.pacer.Timeout(time.Now(), b.attempt.Bytes)
	b.times = r.tasks.set.ShuffleTimes()
	for shuffle, packer := range r.packers {
		packer.SetOldReceivers(r.env.topology.OldReceivers(shuffle, r.watcher.lastCommits.Load()))
	}
	r.barrier = b
	compactions := dueCompactions(changed)
	go func() { b.done <- b.run(ctx) }()
	r.compactFrozen(compactions)
}

// endBarrier takes the barrier's outcome, and passes it on. After a failure the tasks' memory is
// ahead of what is known to be committed, so it drops them all.
func (r *replica) endBarrier(outcome error) error {
	b := r.barrier
	b.cancel()
	r.barrier = nil
	r.learnFrom(b.attempt, outcome)
	if outcome != nil {
		r.env.telemetry.Metrics.FailedCommits.Inc()
		r.dropAllTasks()
		r.workers.limitResults(r.producer.MaxRecordBytes(r.env.pipe.OutputTopic)) // the barrier may have lowered it
		return outcome
	}
	for i, t := range b.tasks {
		b.outputs[i].Outbox.Release()
		t.chain.DropChunks()
		t.Committed()
	}
	if r.tasks.set.AwaitsSightOf(b.commits) {
		r.watcher.schedule.committed(b.commits)
	}
	r.noteBarrier(b)
	return nil
}

// awaitBarrier waits for the barrier in flight, if any, and cancels it when ctx ends.
func (r *replica) awaitBarrier(ctx context.Context) error {
	if r.barrier == nil {
		return nil
	}
	stop := context.AfterFunc(ctx, r.barrier.cancel)
	defer stop()
	return r.endBarrier(<-r.barrier.done)
}

// abandonBarrier ends the barrier in flight, if any, whose tasks are about to be dropped.
func (r *replica) abandonBarrier() {
	if r.barrier != nil {
		r.barrier.cancel()
		_ = r.endBarrier(<-r.barrier.done) // the restores will find out whether it committed
	}
}

// commitAll commits all that has been processed, and waits for that.
func (r *replica) commitAll() error {
	if r.pacer.Slow(time.Now()) {
		return r.commitWithin(slowCommitTimeout)
	}
	return r.commitWithin(lastCommitTimeout)
}

func (r *replica) commitWithin(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	err := r.awaitBarrier(ctx)
	if err == nil {
		r.tasks.set.CommitDeferred()
		r.beginBarrier()
		err = r.awaitBarrier(ctx)
	}
	if err != nil {
		return fmt.Errorf("the last commit failed, so its records will be read again: %w", err)
	}
	return nil
}

// recoverFrom restores the tasks if a commit has failed. It returns the failure only if that is fatal.
func (r *replica) recoverFrom(failure error) error {
	if failure == nil || retry.IsFatal(failure) {
		return failure
	}
	r.env.warnings.Warn("a commit failed; going on from the last one", "error", failure)
	r.restoreMissing(failurePause)
	return nil
}

// restoreAll commits, and then restores every task.
func (r *replica) restoreAll() error {
	if err := r.commitAll(); err != nil {
		return r.recoverFrom(err)
	}
	r.dropAllTasks()
	r.restoreMissing(failurePause)
	return nil
}

// reassign makes the replica's tasks match a new assignment. The group's rebalance waits meanwhile.
func (r *replica) reassign(next consume.Assignment) error {
	defer next.Done()
	sameTerm := next.Term == r.assignment.Term
	leaves := func(partition record.Partition) bool { return !sameTerm || !next.Partitions[partition] }
	taskLeaves := func(t *task.Task) bool { return leaves(t.Partition()) }

	var commitErr error
	if !sameTerm {
		r.abandonBarrier() // the tasks may have had another owner, so they must not be committed
	} else if slices.ContainsFunc(r.tasks.set.Tasks(), taskLeaves) {
		commitErr = r.commitAll()
	}
	r.dropTasks(leaves)
	r.stopWaiting(leaves)
	if len(r.waiting.byPartition) > 0 {
		r.leftovers.releaseDue = true // only a collection shows the room that other tasks have left
	}

	if !maps.Equal(next.Partitions, r.assignment.Partitions) || next.Joined != r.assignment.Joined {
		r.env.telemetry.Metrics.Rebalances.Inc()
		r.env.logger.Info("the group has rebalanced", "partitions", len(next.Partitions), "member", next.Joined)
	}
	r.assignment = next
	if commitErr != nil {
		return r.recoverFrom(commitErr)
	}
	r.restoreMissing(0)
	return nil
}

// dropTasks forgets the tasks and the restores of some partitions. No barrier in flight may hold such a task.
func (r *replica) dropTasks(chosen func(record.Partition) bool) {
	for _, t := range slices.Backward(r.tasks.set.Tasks()) {
		if partition := t.Partition(); chosen(partition) {
			r.tasks.remove(partition)
			r.env.telemetry.Metrics.Forget(partition)
		}
	}
	// If some tasks stay, the others have committed, so the statistics hold nothing of theirs.
	if len(r.tasks.set.Tasks()) == 0 {
		r.workers.takeStats()
	}
	r.restores.cancel(chosen)
	r.live.Follow(r.tasks.set.Tasks())
	r.governor.measureTasks()
	r.continueShrinking()
}

func (r *replica) dropAllTasks() { r.dropTasks(func(record.Partition) bool { return true }) }

// restoreMissing restores, after a pause, each assigned partition that has no task and does not wait.
func (r *replica) restoreMissing(pause time.Duration) {
	for partition := range r.assignment.Partitions {
		if r.tasks.set.Task(partition) == nil && !r.waiting.has(partition) {
			r.restores.start(partition, pause)
		}
	}
}

// adoptAll adopts a finished restore, and the others that have finished, so that they do not each wait for a round.
func (r *replica) adoptAll(restore *restore) error {
	for {
		if err := r.adopt(restore); err != nil {
			return err
		}
		select {
		case restore = <-r.restores.done:
		default:
			return nil
		}
	}
}

// adopt runs the task of a finished restore, unless the restore has been cancelled meanwhile.
func (r *replica) adopt(restore *restore) error {
	if !r.restores.finish(restore) {
		return nil
	}
	if noMemory, isLarge := errors.AsType[*resume.NoMemoryError](restore.err); isLarge {
		r.governor.freshRoom() // the part that was restored is garbage
		r.wait(restore.partition, noMemory.Needed, noMemory.Error(), noMemory.HoldsErased)
		return nil
	}
	if restore.err != nil {
		return restore.err
	}
	r.stopWaiting(func(partition record.Partition) bool { return partition == restore.partition })
	r.tasks.add(restore.result)
	pointer := restore.result.Chain.Pointer()
	r.leftovers.trafficBytes += pointer.BaseBytes + pointer.DeltaBytes

	t := restore.result.Task
	r.env.telemetry.Metrics.RestoreSeconds.Observe(time.Since(restore.began).Seconds())
	r.env.logger.Info("task is ready",
		"partition", t.Partition().String(), "offset", t.Position(), "open_sessions", t.Stats().Size.Open)
	return nil
}

package service

import (
	"context"
	"maps"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// A task's first purge starts at once, and its next waits for a pause. So frequent erasures share a base.
const (
	minPurgePause = 5 * time.Second
	maxPurgePause = 3 * time.Minute
	// purgeBytesPerSecond is what all of a replica's purges may write, as far as the longest pause allows.
	purgeBytesPerSecond = 256 << 10

	// lastPurgeTimeout bounds the purge before a stop. With the last commit, it is within Kubernetes' grace period.
	lastPurgeTimeout = 10 * time.Second
)

// purger takes erased keys out of Redis and the journal, by a base and a trim of each chain that owes that.
// No barrier may be in flight during its calls.
type purger struct {
	env         *environment
	tasks       *taskTable
	waiting     *waitingTasks
	pausedUntil map[record.Partition]time.Time
}

func newPurger(env *environment, tasks *taskTable, waiting *waitingTasks) *purger {
	return &purger{env: env, tasks: tasks, waiting: waiting, pausedUntil: map[record.Partition]time.Time{}}
}

// owing returns the tasks that owe a purge.
func (p *purger) owing() (tasks []*runningTask) {
	for _, t := range p.tasks.set.Tasks() {
		if running := p.tasks.running[t]; running.chain.OwesPurge() {
			tasks = append(tasks, running)
		}
	}
	return tasks
}

// isDue reports whether a task that owes a purge belongs in the next barrier.
func (p *purger) isDue(t *runningTask, now time.Time) bool {
	return t.chain.InBase() || !now.Before(p.pausedUntil[t.Partition()])
}

// wantsBarrier reports whether the next barrier should not wait for its interval. A large base takes many barriers.
func (p *purger) wantsBarrier(now time.Time) bool {
	for _, t := range p.owing() {
		if p.isDue(t, now) {
			return true
		}
	}
	return false
}

// prepare puts the purges that are due into the next barrier. Any commit of a task repeats a trim that has failed.
func (p *purger) prepare(now time.Time) {
	maps.DeleteFunc(p.pausedUntil, func(_ record.Partition, until time.Time) bool { return !now.Before(until) })
	owing := p.owing()
	p.env.telemetry.Metrics.PurgesOwed.Set(float64(len(owing) + p.waiting.purgesOwed()))

	for _, t := range owing {
		if !p.isDue(t, now) {
			continue
		}
		t.MarkChanged()
		if t.chain.InBase() {
			continue
		}
		if t.chain.HoldsErased() {
			t.chain.Rebase()
		}
		p.pausedUntil[t.Partition()] = now.Add(p.pauseOf(t))
	}
}

// pauseOf returns the time from the start of a task's purge to that of its next, if all tasks are as large.
func (p *purger) pauseOf(t *runningTask) time.Duration {
	pointer := t.chain.Pointer()
	bytes := (pointer.BaseBytes + pointer.DeltaBytes) * int64(len(p.tasks.set.Tasks()))
	return min(minPurgePause+time.Duration(bytes/purgeBytesPerSecond)*time.Second, maxPurgePause)
}

// purgeBeforeStop follows the last commit, and pays the purges that are owed. At the end of the input it takes as long
// as it needs, unless a signal ends ctx.
func (r *replica) purgeBeforeStop(ctx context.Context) {
	deadline := time.Now().Add(lastPurgeTimeout)
	for owing := r.purger.owing(); len(owing) > 0; owing = r.purger.owing() {
		timeout := time.Until(deadline)
		onlyTrims := true
		for _, t := range owing {
			onlyTrims = onlyTrims && !t.chain.HoldsErased()
		}
		if r.finished() && ctx.Err() == nil {
			timeout = lastCommitTimeout
			deadline = time.Now().Add(lastPurgeTimeout)
		}

		r.env.telemetry.Heartbeat()
		clear(r.purger.pausedUntil)
		hasFailed := timeout <= 0 || r.commitWithin(timeout) != nil
		if hasFailed || onlyTrims && len(r.purger.owing()) > 0 {
			r.warnOfUnpaidPurges()
			return
		}
	}

	unpaid := r.waiting.purgesOwed()
	r.env.telemetry.Metrics.PurgesOwed.Set(float64(unpaid))
	if unpaid > 0 {
		r.warnOfUnpaidPurges()
	}
}

func (r *replica) warnOfUnpaidPurges() {
	r.env.logger.Warn("stopped while Redis or the journal may still have erased keys; " +
		"the next replica to run these tasks deletes them")
}

// Erase implements engine.ErasureSink.
func (w *worker) Erase(parts []string) {
	if w.env.pipe.Telemetry.ShowSessions {
		w.stats.Erase(parts)
	}
}

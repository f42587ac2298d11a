package service

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/service/budget"
	"github.com/sessionizer/sessionizer/internal/task"
)

// A task that does not fit in memory waits: the replica keeps its partition, and holds none of its state. If the
// replica exited, the task would go to the next replica and end that one too.

const (
	// waitingPause is the least time between two attempts at a task that waits.
	waitingPause = 2 * time.Second
	// waitingWarningInterval is the time between the warnings of one task.
	waitingWarningInterval = time.Minute
	// stuckUntilEnd is for how long --until-end must have had nothing else to do before it gives up on such a task.
	stuckUntilEnd = 3 * time.Second

	// moreRoom is by how much the room must have grown before a task that is not expected to fit is tried again.
	moreRoom budget.Percent = 12
)

// waitingTask is an assigned partition whose state does not fit.
type waitingTask struct {
	reason string // for a person, with what to do
	// retryRoom is the room at which the task may fit.
	retryRoom int64
	// triedRoom is the room with which the last attempt began, or 0 before any.
	triedRoom     int64
	since, warned time.Time
	owesPurge     bool
}

// waitingTasks has the tasks that wait, also while they are being tried again. Only the main loop uses it.
type waitingTasks struct {
	byPartition map[record.Partition]*waitingTask

	// Under --until-end, the other tasks' positions have added up to this since this time.
	positions  int64
	quietSince time.Time
}

func (w *waitingTasks) has(partition record.Partition) bool { return w.byPartition[partition] != nil }

func (w *waitingTasks) partitions() []record.Partition {
	return slices.SortedFunc(maps.Keys(w.byPartition), record.Partition.Compare)
}

// purgesOwed counts the tasks that owe a purge, which they cannot pay until they run.
func (w *waitingTasks) purgesOwed() (count int) {
	for _, t := range w.byPartition {
		if t.owesPurge {
			count++
		}
	}
	return count
}

// anyFits reports whether some task may fit in so many bytes.
func (w *waitingTasks) anyFits(room int64) bool {
	for _, t := range w.byPartition {
		if t.retryRoom <= room {
			return true
		}
	}
	return false
}

// wait makes a partition that has no task wait. Whatever its task has held must have been collected.
// needed is about how many bytes the restore takes.
func (r *replica) wait(partition record.Partition, needed int64, reason string, owesPurge bool) {
	t := r.waiting.byPartition[partition]
	if t == nil {
		t = &waitingTask{}
		r.waiting.byPartition[partition] = t
	}
	t.reason = reason
	if owesPurge {
		t.reason += ". Redis and the journal keep erased keys until the task runs"
	}
	t.owesPurge = owesPurge
	t.since = time.Now()

	// The need is an estimate. So much more room is worth a try, and the room that has failed is not.
	step := r.env.budget.Share(moreRoom)
	t.retryRoom = min(needed, max(r.governor.room()+step, needed/2))
	if t.triedRoom > 0 {
		t.retryRoom = max(t.retryRoom, t.triedRoom+step/2)
	}

	r.tasks.set.SetAbsent(r.waiting.partitions())
	r.leftovers.releaseDue = true
	r.warnOfWaiting(partition, t.since)
	r.report()
}

// stopWaiting forgets that some partitions wait.
func (r *replica) stopWaiting(chosen func(record.Partition) bool) {
	for _, partition := range r.waiting.partitions() {
		if chosen(partition) {
			delete(r.waiting.byPartition, partition)
			r.env.telemetry.Metrics.Forget(partition)
		}
	}
	r.tasks.set.SetAbsent(r.waiting.partitions())
}

func (r *replica) warnOfWaiting(partition record.Partition, now time.Time) {
	t := r.waiting.byPartition[partition]
	if now.Sub(t.warned) >= waitingWarningInterval {
		t.warned = now
		r.env.logger.Warn("a task waits for memory, and the others go on",
			"partition", partition.String(), "cause", t.reason)
	}
}

// reviewWaiting tries one task again, if it may fit by now.
func (r *replica) reviewWaiting(now time.Time) error {
	if len(r.waiting.byPartition) == 0 {
		return nil
	}
	room := r.governor.room()
	for _, partition := range r.waiting.partitions() {
		r.warnOfWaiting(partition, now)
		t := r.waiting.byPartition[partition]
		if t.retryRoom <= room && now.Sub(t.since) >= waitingPause && !r.restores.active() {
			t.triedRoom = room
			r.restores.start(partition, 0)
		}
	}
	if r.env.limits == nil || !r.onlyWaits(now) {
		return nil
	}
	partition := r.waiting.partitions()[0]
	return retry.Fatal(fmt.Errorf("cannot reach the end of %s, since %s",
		partition, r.waiting.byPartition[partition].reason))
}

// onlyWaits reports whether the replica has long had nothing to do but wait, and no memory to give back.
func (r *replica) onlyWaits(now time.Time) bool {
	w := &r.waiting
	var positions int64
	for _, t := range r.tasks.set.Tasks() {
		positions += t.Position()
	}
	isBusy := func(t *task.Task) bool { return t.HasWork() || t.HasUnread() && !t.Stats().Paused }
	busy := r.restores.active() || r.isShrinking || slices.ContainsFunc(r.tasks.set.Tasks(), isBusy)
	if busy || positions != w.positions || w.quietSince.IsZero() {
		w.positions = positions
		w.quietSince = now
	}
	if now.Sub(w.quietSince) < stuckUntilEnd {
		return false
	}

	w.quietSince = now
	return !r.shrinkAtOnce() && !w.anyFits(r.governor.freshRoom())
}

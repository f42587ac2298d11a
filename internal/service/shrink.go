package service

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/service/budget"
	"github.com/sessionizer/sessionizer/internal/service/shrink"
)

// This file gives back what a peak has left, when package shrink says so. A task's chain belongs to the barrier in
// flight, and its state can be compacted only just after a freeze. So a review only notes what is due, and barriers
// then follow each other with no pause until it is done.

// maxCompactedBytes bounds what the main loop moves for one barrier, unless one task holds more.
const maxCompactedBytes = 64 << 20

// smallState is what a compaction may always take, since the limit lies that far beyond the budget.
const smallState budget.Percent = 5

// fetchedRecordBytes is about what a record takes on its way to its task.
const fetchedRecordBytes = 100

// taskShrinking is how far one task has got in giving memory back.
type taskShrinking struct {
	tracker   shrink.Tracker
	peakBytes int64 // see shrink.Usage

	compactDue bool
	rebaseDue  bool
	rebasing   bool // the base that was due has yet to be committed
	// reloadDue means that there is no room for a compaction, so the task is dropped and restored after any base.
	reloadDue bool
}

// needsBarrier reports whether the task's shrinking waits for a barrier.
func (s *taskShrinking) needsBarrier() bool { return s.compactDue || s.rebaseDue || s.rebasing }

func (t *runningTask) usage() shrink.Usage {
	stats := t.Stats()
	return shrink.Usage{
		Bytes:     int64(stats.StateBytes),
		Spare:     int64(stats.SpareBytes),
		Peak:      t.shrinking.peakBytes,
		HasHalved: t.State() != nil && t.State().HasHalved(),
	}
}

// noteRestored starts the task's shrinking.
func (t *runningTask) noteRestored() {
	t.shrinking.peakBytes = t.usage().Bytes // for a chain that does not know its peak
	t.noteCommitted()
	if usage := t.usage(); !usage.HasOldPeak(shrink.Now) {
		t.shrinking.tracker.Compacted(usage)
	}
}

// noteCommitted takes what the task's chain says now. No barrier in flight may hold the task.
func (t *runningTask) noteCommitted() {
	if peak := t.chain.Pointer().PeakMemory; peak > 0 {
		t.shrinking.peakBytes = peak
	}
	if !t.chain.InBase() {
		t.shrinking.rebasing = false
	}
}

// leftovers follows the memory that no task counts: garbage, buffers, and pages that the runtime has kept.
type leftovers struct {
	state, traffic shrink.Ebb
	trafficBytes   int64 // that have passed through since the last review
	releaseDue     bool
}

// reviewMemory runs once a second.
func (r *replica) reviewMemory() error {
	now := time.Now()
	total := r.governor.measureTasks()
	urgency := shrink.Calm
	wouldMakeRoom := len(r.waiting.byPartition) > 0 && r.waiting.anyFits(r.governor.room()+total.spare+total.debt)
	if wouldMakeRoom || r.env.budget.Exceeds(budget.Tight, total.debt) {
		urgency = shrink.Soon
	}
	r.planShrinking(urgency)

	stateEbbed := r.leftovers.state.Review(total.bytes, now)
	trafficEbbed := r.leftovers.traffic.Review(r.leftovers.trafficBytes, now)
	r.leftovers.trafficBytes = 0
	if stateEbbed || trafficEbbed {
		r.leftovers.releaseDue = true
	}
	r.releaseLeftovers()
	return r.reviewWaiting(now)
}

// planShrinking notes the work that is due for each task.
func (r *replica) planShrinking(urgency shrink.Urgency) {
	now := time.Now()
	for _, t := range r.tasks.all() {
		s := &t.shrinking
		work := s.tracker.Review(t.usage(), urgency, now)
		if work.Compact && !s.reloadDue {
			s.compactDue = true
		}
		if work.Rebase && !s.rebasing {
			s.rebaseDue = true
		}
	}
	r.continueShrinking()
}

// continueShrinking asks for a barrier if any task's shrinking needs one.
func (r *replica) continueShrinking() {
	r.isShrinking = false
	for _, t := range r.tasks.all() {
		if t.shrinking.needsBarrier() {
			r.commitDue = true
		}
		if t.shrinking.needsBarrier() || t.shrinking.reloadDue {
			r.isShrinking = true
		}
	}
}

// markShrinking puts the tasks whose shrinking is due into the next barrier. No barrier may be in flight.
func (r *replica) markShrinking() {
	if !r.isShrinking {
		return
	}
	for _, t := range r.tasks.all() {
		s := &t.shrinking
		if s.rebaseDue && !s.compactDue { // a compaction waits for the end of any base
			t.chain.Rebase()
			s.rebaseDue = false
			s.rebasing = true
		}
		if s.needsBarrier() {
			t.MarkChanged()
		}
	}
}

// dueCompactions returns those of a barrier's tasks that are to be compacted, before the barrier has their chains.
// It leaves out a task that is in a base. That base would start over, and a restore would hold twice the expired
// sessions that the base had passed.
func dueCompactions(frozen []*runningTask) (due []*runningTask) {
	for _, t := range frozen {
		if t.shrinking.compactDue && !t.chain.InBase() {
			due = append(due, t)
		}
	}
	return due
}

// compactFrozen compacts some of a barrier's tasks, on all cores. No task may have been stepped since its freeze.
func (r *replica) compactFrozen(due []*runningTask) {
	chosen := r.chooseCompactions(due)
	heldBytes := func(t *runningTask) int { return int(t.usage().Held()) }
	r.workers.forEach(chosen, heldBytes, func(i int) {
		t := chosen[i]
		if t.Compact() {
			r.env.telemetry.Metrics.Compactions.Inc()
		}
		t.shrinking.tracker.Compacted(t.usage())
	})
	if len(chosen) > 0 {
		r.leftovers.releaseDue = true
	}
}

// chooseCompactions returns as many of the due tasks as there is room to compact together. The others wait for the next
// barrier, except that a task for which there is no room even by itself is to be restored instead.
func (r *replica) chooseCompactions(due []*runningTask) (chosen []*runningTask) {
	var moved int64
	for _, t := range due {
		s := &t.shrinking
		usage := t.usage()
		held := usage.Held()
		if len(chosen) > 0 && (moved >= maxCompactedBytes || !r.hasRoomToCompact(moved+held)) {
			break
		}

		s.compactDue = false
		if len(chosen) == 0 && !r.hasRoomToCompact(held) && r.env.budget.StillExceeds(budget.All, held) {
			s.reloadDue = true
			s.rebaseDue = s.rebaseDue || !s.rebasing && usage.HasOldPeak(shrink.Now)
			continue
		}
		moved += held
		chosen = append(chosen, t)
	}
	return chosen
}

// hasRoomToCompact reports whether so much state fits once more, as of the last garbage collection.
func (r *replica) hasRoomToCompact(bytes int64) bool {
	limit := r.env.budget
	return bytes <= limit.Share(smallState) || !limit.Exceeds(budget.All, bytes)
}

// noteBarrier follows each barrier that has committed.
func (r *replica) noteBarrier(b *barrier) {
	for _, t := range b.tasks {
		if t.shrinking.rebasing && !t.chain.InBase() {
			r.leftovers.releaseDue = true // for the buffers of the base
		}
		t.noteCommitted()
	}
	r.leftovers.trafficBytes += int64(b.attempt.Bytes) + fetchedRecordBytes*b.counts.Total()
	if r.env.budget.Limit > 0 {
		r.governor.measureTasks()
	}
	if r.isShrinking {
		r.continueShrinking()
	}
	r.releaseLeftovers()
}

// reloadTask drops one task for which that is due, and restores it.
func (r *replica) reloadTask() error {
	if !r.isShrinking || r.restores.active() {
		return nil
	}
	for _, t := range r.tasks.all() {
		if !t.shrinking.reloadDue || t.shrinking.needsBarrier() {
			continue
		}
		if err := r.commitAll(); err != nil {
			return r.recoverFrom(err)
		}
		partition := t.Partition()
		r.env.logger.Info("restoring a task, to give back the memory of a peak", "partition", partition.String())
		r.env.telemetry.Metrics.Compactions.Inc()
		r.dropTasks(func(p record.Partition) bool { return p == partition })
		r.leftovers.releaseDue = true
		r.restores.start(partition, 0)
		break
	}
	return nil
}

// releaseLeftovers returns free memory to the system, if that is due and no barrier is in flight. The runtime would
// take minutes to do so in a process that has fallen quiet.
func (r *replica) releaseLeftovers() {
	if !r.leftovers.releaseDue || r.barrier != nil {
		return
	}
	r.leftovers.releaseDue = false
	r.background.Go(memory.Release)
}

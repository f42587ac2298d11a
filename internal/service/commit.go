package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/service/status"
)

// lastCommitTimeout bounds the commit before a hand-over or a stop. It is within
// the group's rebalance timeout, and Kubernetes' default grace period.
const lastCommitTimeout = 15 * time.Second

// beginBarrier starts a barrier, unless no task has changed. None is in flight.
func (s *service) beginBarrier() {
	s.audit()
	s.publish()
	changed := slices.DeleteFunc(slices.Clone(s.tasks), func(t *runningTask) bool { return !t.changed })
	if len(changed) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	term := s.assignment.Term
	b := &barrier{
		setup: s.setup, producer: s.producer, packers: s.packers, member: func() (consume.Member, error) { return s.group.Member(term) },
		tally: s.takeTally(), cancel: cancel, done: make(chan error, 1),
	}
	b.freeze(changed)
	s.barrier = b
	go func() { b.done <- b.run(ctx) }()
}

// takeTally returns what the workers have noted of all tasks, and has them start anew.
func (s *service) takeTally() *status.Tally {
	taken := s.workers[0].tally
	next := new(status.Tally)
	for _, w := range s.workers {
		w.tally = next
	}
	return taken
}

// endBarrier takes the barrier's outcome, and passes it on. After a failure the
// tasks' memory is ahead of what is known to be committed, so it drops them all.
func (s *service) endBarrier(outcome error) error {
	b := s.barrier
	b.cancel()
	s.barrier = nil
	if outcome != nil {
		s.Telemetry.Metrics.FailedCommits.Inc()
		s.dropAllTasks()
		s.limitResults()
		return outcome
	}
	for i, t := range b.tasks {
		b.shares[i].Outbox.Release()
		t.started = true
	}
	return nil
}

// failurePause precedes the restore after a failed barrier. It gives a replica
// that has been replaced time to hear so, before it would fence its successor.
const failurePause = time.Second

// resumeAfter restores the tasks if a commit has failed, unless that is fatal.
func (s *service) resumeAfter(failure error) error {
	if failure == nil || retry.IsFatal(failure) {
		return failure
	}
	s.warnings.Warn("a commit failed; going on from the last one", "error", failure)
	s.restoreMissing(failurePause)
	return nil
}

// awaitBarrier waits for the barrier in flight, if any, and cancels it when ctx ends.
func (s *service) awaitBarrier(ctx context.Context) error {
	if s.barrier == nil {
		return nil
	}
	defer context.AfterFunc(ctx, s.barrier.cancel)()
	return s.endBarrier(<-s.barrier.done)
}

// abandonBarrier ends the barrier in flight, whose tasks are about to be dropped.
func (s *service) abandonBarrier() {
	if s.barrier != nil {
		s.barrier.cancel()
		_ = s.endBarrier(<-s.barrier.done)
	}
}

// commitAll commits all that has been processed, and waits for it.
func (s *service) commitAll() error {
	ctx, cancel := context.WithTimeout(context.Background(), lastCommitTimeout)
	defer cancel()
	err := s.awaitBarrier(ctx)
	if err == nil {
		s.beginBarrier()
		err = s.awaitBarrier(ctx)
	}
	if err != nil {
		return fmt.Errorf("the last commit failed, so its records will be read again: %w", err)
	}
	return nil
}

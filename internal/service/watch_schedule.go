package service

import (
	"context"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/task"
)

const (
	// observeInterval is the time between observations, unless the tasks are calm.
	observeInterval = 200 * time.Millisecond
	// calmsPerIdleTimeout keeps a silence from being noticed late by more than a small part of the idle timeout.
	calmsPerIdleTimeout = 30

	// The coordinator shows a commit only once the transaction's markers are written, which is soon after the
	// producer has had its answer. An urgent observation is tried after markerDelay, and then ever less often.
	markerDelay = 5 * time.Millisecond
	// calmMarkerDelay makes it rare that a calm observation must be repeated.
	calmMarkerDelay = 50 * time.Millisecond
	// maxUnseen ends the wait for a commit that never shows, since its tasks have moved or the coordinator is away.
	maxUnseen = 2 * time.Second
)

// watchSchedule times the watcher's rounds of questions. The watcher calls await, and the main loop all the rest.
type watchSchedule struct {
	timer        *time.Timer
	calmInterval time.Duration

	observedAt time.Time // when the last observation arrived
	planned    time.Time // what the timer was last set to

	unseen      task.Commits // of the last barrier that the tasks wait to observe; nil once they have
	committedAt time.Time    // of that barrier
}

func newWatchSchedule(env *environment) *watchSchedule {
	calm := min(task.MaxCalm, 2*env.pipe.CommitInterval)
	if timeout := env.pipe.IdleTimeout; timeout > 0 {
		calm = min(calm, timeout/calmsPerIdleTimeout)
	}
	return &watchSchedule{timer: time.NewTimer(0), calmInterval: max(calm, observeInterval)}
}

// await waits until an observation is due, and reports false if ctx ends first.
func (s *watchSchedule) await(ctx context.Context) bool {
	select {
	case <-s.timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// observed notes an observation that has just arrived.
func (s *watchSchedule) observed(commits task.Commits) {
	s.observedAt = time.Now()
	s.planned = time.Time{}
	if s.observedAt.Sub(s.committedAt) < maxUnseen {
		for partition, want := range s.unseen {
			if seen := commits[partition]; seen.Offset != want.Offset || seen.Status != want.Status {
				return
			}
		}
	}
	s.unseen = nil
}

// committed notes commits of this replica that its tasks wait to observe.
func (s *watchSchedule) committed(commits task.Commits) {
	s.unseen = commits
	s.committedAt = time.Now()
}

// plan sets the time of the next observation.
func (s *watchSchedule) plan(attention task.Attention) {
	if s.observedAt.IsZero() {
		return // the first is under way
	}
	if next := s.next(attention); !next.Equal(s.planned) {
		s.planned = next
		s.timer.Reset(time.Until(next))
	}
}

func (s *watchSchedule) next(attention task.Attention) time.Time {
	usual := s.observedAt.Add(observeInterval)
	calm := s.observedAt.Add(s.calmInterval)
	switch {
	case attention == task.Urgent && s.unseen != nil:
		unseenFor := max(0, s.observedAt.Sub(s.committedAt))
		return earlier(usual, s.committedAt.Add(markerDelay+2*unseenFor))
	case attention == task.Calm && s.unseen != nil:
		return earlier(calm, later(usual, s.committedAt.Add(calmMarkerDelay)))
	case attention == task.Calm:
		return calm
	}
	return usual
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }

func later(a, b time.Time) time.Time { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

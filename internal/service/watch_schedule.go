package service

import (
	"context"
	"time"

	"github.com/sessionizer/sessionizer/internal/task"
)

const (
	// observeInterval is the time between observations, unless the tasks are calm.
	observeInterval = 200 * time.Millisecond
	// calmsPerIdleTimeout keeps a silence from being noticed late by more than a small part of the idle timeout.
	calmsPerIdleTimeout = 30
)

// watchSchedule times the watcher's rounds of questions. The watcher calls await, and the main loop all the rest.
type watchSchedule struct {
	timer        *time.Timer
	calmInterval time.Duration

	began, ended time.Time // of the last observation
	committedAt  time.Time // of the last barrier that an observation should follow
	planned      time.Time // what the timer was last set to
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
func (s *watchSchedule) observed(began time.Time) {
	s.began = began
	s.ended = time.Now()
	s.planned = time.Time{}
}

// committed notes a barrier that the tasks learn of only from an observation.
func (s *watchSchedule) committed() { s.committedAt = time.Now() }

// plan sets the time of the next observation.
func (s *watchSchedule) plan(attention task.Attention) {
	if s.ended.IsZero() {
		return // the first is under way
	}
	isCommitUnseen := s.committedAt.After(s.began)
	next := s.ended.Add(observeInterval)
	switch {
	case attention == task.Urgent && isCommitUnseen:
		next = s.ended
	case attention == task.Calm && !isCommitUnseen:
		next = s.ended.Add(s.calmInterval)
	}
	if !next.Equal(s.planned) {
		s.planned = next
		s.timer.Reset(time.Until(next))
	}
}

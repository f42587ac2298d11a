package task

import (
	"maps"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine/watermark"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Observations are most of what a quiet replica costs, and most of them change nothing. No rule depends on how often
// they come, within maxConfirmationGap, but a result may wait for one. So the Set says when that can be.

// Attention says how soon the tasks need the next observation.
type Attention uint8

const (
	// Prompt means that time may be waiting for an observation. The driver should make several a second.
	Prompt Attention = iota
	// Urgent is Prompt, and work is waiting too. So a commit should be observed at once; see AwaitsSightOf. Nor should
	// records be left to gather in the brokers.
	Urgent
	// Calm means that an observation in each MaxCalm will do, and one soon after a commit; see AwaitsSightOf.
	Calm
)

const (
	// MaxCalm is the longest time that a driver should leave between two observations.
	MaxCalm = time.Second
	// soon is how far the Set looks ahead, so that it is no longer calm by the time that the clock has an effect.
	soon = 2 * MaxCalm
)

// stir follows when the group's commits last changed.
type stir struct {
	commits Commits
	at      time.Time
}

// attention returns the Attention for a Ready.
func (s *Set) attention() Attention {
	isHeldUp := func(t *Task) bool { return t.paused || t.end == unknownEnd || t.silence.wasMissed }
	switch {
	case s.end != nil || s.catchUp.isActive || slices.ContainsFunc(s.tasks, isHeldUp):
		return Urgent
	case s.isCalm:
		return Calm
	}
	return Prompt
}

// AwaitsSightOf reports whether the tasks wait for an observation that shows some of their own commits.
func (s *Set) AwaitsSightOf(commits Commits) bool {
	if s.NeedsCommits() && s.attention() == Urgent {
		return true
	}
	return slices.ContainsFunc(s.tasks, func(t *Task) bool { return t.Sends() && commits[t.partition].HasStatus })
}

// reviewCalm follows each observation, once that has had its effects.
func (s *Set) reviewCalm(o Observation) {
	if !maps.Equal(o.Commits, s.stir.commits) {
		s.stir = stir{commits: o.Commits, at: o.Asked}
	}
	s.isCalm = !s.followsOthers(o) && !slices.ContainsFunc(s.tasks, (*Task).awaitsClock)
}

// followsOthers reports whether time may reach a shuffle's receivers otherwise than by the events and commits of this
// replica: from another replica, or through an idle source.
func (s *Set) followsOthers(o Observation) bool {
	layout := &s.config.Layout
	if !layout.Shuffled() {
		return false
	}
	sources := s.sources()
	hasIdleSource := slices.ContainsFunc(sources, func(source sourceView) bool { return source.idle })
	hasRemoteTasks := len(s.tasks) < len(layout.Partitions())
	if o.Commits == nil || o.Asked.Sub(s.stir.at) < soon && (hasIdleSource || hasRemoteTasks) {
		return true
	}
	return hasIdleSource && isSoon(s.group.dueAfter(0), summarize(sources).highest.Watermark)
}

// awaitsClock reports whether more silence would soon change something in an input's task.
func (t *Task) awaitsClock() bool {
	switch {
	case t.role == Receiver:
		return false
	case t.idle:
		return t.state != nil && isSoon(t.state.Due(), t.state.InputWatermark())
	case t.TimeStatus().Unconfirmed && t.durable.Generator().Front() == watermark.None:
		return true // see settleFirstEvents
	}
	timeout := t.IdleTimeout()
	return timeout > 0 && timeout-t.silence.silence < soon
}

// isSoon reports whether the clock would soon take a watermark to a time at which something is due.
func isSoon(due, reached int64) bool { return due <= operator.Shift(reached, soon.Microseconds()) }

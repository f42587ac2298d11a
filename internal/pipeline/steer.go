package pipeline

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/exchange"
)

// What moves time apart from events is here: idleness, --flush and early panes.
// So is what makes a source wait.

// observe acts on what the brokers have said.
func (s *service) observe(o observation) error {
	if o.group != nil {
		s.view, s.groupDone = o.group, s.groupDone || o.group.finished
	}
	elapsed := make([]time.Duration, len(s.tasks))
	for i, t := range s.tasks {
		t.end = endOf(o.ends, t.partition)
		elapsed[i] = t.idleness.Observe(o.asked, t.queue.Position() >= t.end)
		s.setIdle(t, elapsed[i] > 0)
	}
	survey := s.survey()
	for i, t := range s.tasks {
		switch {
		case elapsed[i] == 0:
		case t.role == source:
			t.moveSource(func() { t.sender.Follow(survey, elapsed[i], s.view.horizon.Close) })
		case t.state.Idle(elapsed[i]):
			t.changed = true
		}
	}
	s.measure()
	if !s.firstRecord.IsZero() && time.Since(s.firstRecord) >= fieldsGrace {
		s.checkFields()
	}
	return o.failure
}

// flushing reports whether --flush has read all that it will of a task's partition.
func (s *service) flushing(t *task) bool { return s.Flush && t.queue.Position() == t.limit }

// setIdle takes a source that is to be flushed for idle too, since waiting for it
// would only pile windows up.
func (s *service) setIdle(t *task, idle bool) {
	if idle = idle || t.role == source && s.flushing(t); idle != t.idle {
		t.idle, t.changed = idle, t.changed || t.role == source
	}
}

func (t *task) moveSource(move func()) {
	before := t.sender.Time()
	move()
	t.changed = t.changed || t.sender.Time() != before
}

// survey has this replica's own sources as they are now. If one of them moves
// another, the same barrier commits both.
func (s *service) survey() exchange.Survey {
	s.peers = append(s.peers[:0], s.view.sources...)
	for _, t := range s.tasks {
		if t.role == source {
			s.peers[t.number] = exchange.Peer{Time: t.sender.Time(), Idle: t.idle, Unread: t.unread()}
		}
	}
	return exchange.NewSurvey(s.peers)
}

// steer follows each round of processing.
func (s *service) steer() {
	now := time.Now()
	for _, t := range s.tasks {
		if t.role == source {
			s.setIdle(t, t.idle)
			continue
		}
		if t.state.Tick(now); s.flushing(t) && t.state.Flush() {
			t.changed = true
		}
	}
	if !s.layout.shuffled() {
		return
	}
	survey := s.survey()
	for _, t := range s.tasks {
		if t.role != source {
			continue
		}
		if t.held = t.sender.Ahead(survey) || s.view.congested; s.flushing(t) {
			t.moveSource(func() {
				if t.sender.Follow(survey, 0, s.view.horizon.Close); s.view.flushDue {
					t.sender.Flush(s.view.horizon.Expire)
				}
			})
		}
	}
}

// othersWait reports whether the group needs this replica's next commit before
// its interval is up: its sources are all held, or a receiver has got far.
func (s *service) othersWait() bool {
	some := func(is func(*task) bool) bool { return slices.ContainsFunc(s.tasks, is) }
	return some(func(t *task) bool {
		return t.role == receiver && t.queue.Position()-t.frozenAt > s.layout.maxUnread()/2
	}) ||
		some(func(t *task) bool { return t.held && t.queue.Position() > t.frozenAt }) &&
			!some(func(t *task) bool { return t.role == source && !t.held && t.unread() })
}

// atEnd reports whether --until-end has nothing more for a task to do, for now.
func (s *service) atEnd(t *task) bool {
	return s.UntilEnd && !t.unread() && !t.hasWork() && (t.role != receiver || s.view.sourcesDone)
}

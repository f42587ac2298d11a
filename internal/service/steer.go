package service

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine/exchange"
)

// What moves time apart from events is here: idleness, --flush and early panes.
// So is what makes a source wait.

// observe acts on what the brokers have said.
func (s *service) observe(o observation) error {
	s.lastEnds = o
	if o.group != nil {
		s.view = o.group
		s.groupDone = s.groupDone || o.group.finished
	}
	elapsed := make([]time.Duration, len(s.tasks))
	for i, t := range s.tasks {
		t.end = endOf(o.ends, t.partition)
		elapsed[i] = t.idleness.Observe(o.asked, t.queue.Position() >= t.end)
		// Waiting for a source that is to be flushed would only pile windows up.
		t.setIdle(elapsed[i] > 0 || t.role == source && s.flushing(t) && t.queue.Position() >= t.end)
	}
	// An idle source may follow another only to where that was before the broker
	// was asked. A record may have come since.
	now := s.peers()
	before := slices.Clone(s.view.sources)
	for _, t := range s.tasks {
		if t.role == source {
			before[t.number] = now[t.number].Before(s.observed[t.number])
		}
	}
	s.observed = now
	survey := s.survey(before)
	// After an outage upstream, partitions do not all come back at once. Lateness is
	// meant to cover that, so each gets the idle timeout anew.
	resumed := s.silence.Ends(survey) && s.cfg.Job.Lateness > 0
	for i, t := range s.tasks {
		switch {
		case !t.idle:
		case resumed:
			t.idleness.Arrived(o.asked)
			t.setIdle(false)
		case t.role == source:
			t.raise(survey.Follow(t.clock.Time(), elapsed[i], s.view.horizon.Close))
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
func (s *service) flushing(t *runningTask) bool { return s.Flush && t.queue.Position() == t.limit }

func (t *runningTask) setIdle(idle bool) {
	t.changed = t.changed || t.role == source && idle != t.idle
	t.idle = idle
}

func (t *runningTask) raise(to exchange.Time) {
	before := t.clock.Time()
	t.clock.Raise(to)
	t.changed = t.changed || t.clock.Time() != before
}

// peers has this replica's own sources as they are now. If one of them moves
// another, the same barrier commits both.
func (s *service) peers() []exchange.Peer {
	if !s.layout.shuffled() {
		return nil
	}
	peers := slices.Clone(s.view.sources)
	for _, t := range s.tasks {
		if t.role == source {
			peers[t.number] = exchange.Peer{Time: t.clock.Time(), Idle: t.idle, Unread: t.unread(), AtEnd: t.queue.Position() >= t.end}
		}
	}
	return peers
}

func (s *service) survey(peers []exchange.Peer) exchange.Survey {
	return exchange.NewSurvey(peers, s.cfg.IdleTimeout)
}

// steer follows each round of processing.
func (s *service) steer() {
	now := time.Now()
	survey := s.survey(s.peers())
	for _, t := range s.tasks {
		if t.state != nil {
			t.state.Tick(now)
		}
		switch t.role {
		case direct:
			t.changed = s.flushing(t) && t.state.Flush() || t.changed
		case source:
			t.paused = t.lead.Ahead(survey) || s.view.congested
			if s.flushing(t) && s.view.flushDue {
				t.raise(exchange.Time{Watermark: s.view.horizon.Expire, EventWatermark: s.view.horizon.Expire})
			}
		}
	}
}

// othersWait reports whether the group needs this replica's next commit before
// its interval is up: its sources are all paused, or a receiver has got far.
func (s *service) othersWait() bool {
	var waiting, reading bool
	for _, t := range s.tasks {
		progress := t.queue.Position() - t.frozenAt
		if t.role == receiver && progress > s.layout.maxUnread()/2 {
			return true
		}
		waiting = waiting || t.paused && progress > 0
		reading = reading || t.role == source && !t.paused && t.unread()
	}
	return waiting && !reading
}

// atEnd reports whether --until-end has nothing more for a task to do, for now.
func (s *service) atEnd(t *runningTask) bool {
	return s.UntilEnd && !t.unread() && !t.hasWork() && (t.role != receiver || s.view.sourcesDone)
}

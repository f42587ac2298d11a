package engine

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/dedup"
	"github.com/sessionizer/sessionizer/internal/exchange"
	"github.com/sessionizer/sessionizer/internal/session"
)

// State is all that the engine remembers of the keys in one partition, of the
// input or of the shuffle.
type State struct {
	job      *Job
	sessions session.Operator
	seen     *dedup.Set      // or nil
	inbox    *exchange.Inbox // after a shuffle
	// earned is the watermark as it would be if the clock had never moved it.
	// It is at most the operator's.
	earned int64

	nextEarly    time.Time // zero until the first Tick
	sendingEarly bool
}

// NewState returns the State of an input partition of which nothing has been read.
func NewState(job *Job) *State {
	s, stage := &State{job: job, sessions: session.New(job.sessions()), earned: session.NoWatermark}, job.stage()
	if len(stage.EventID) > 0 {
		// For a gap, a retry could still start a session of its own.
		s.seen = dedup.New(job.DedupWindow, max(job.DedupWindow, stage.Window.Gap))
	}
	return s
}

// NewShuffledState is NewState for a partition of the shuffle.
func NewShuffledState(job *Job, shape exchange.Shape) *State {
	s := NewState(job)
	s.inbox = exchange.NewInbox(shape)
	return s
}

// Watermark returns W in microseconds, or session.NoWatermark.
func (s *State) Watermark() int64 { return s.sessions.Watermark() }

// Horizon says how far W must go.
func (s *State) Horizon() session.Horizon { return s.sessions.Horizon() }

// Size counts the windows and the waiting events.
func (s *State) Size() session.Size { return s.sessions.Size() }

// SeenIDs returns the number of event ids that are remembered.
func (s *State) SeenIDs() int {
	if s.seen == nil {
		return 0
	}
	return s.seen.Len()
}

// Backlog reports whether a Worker has work to do even with no records. A jump
// of the watermark is acted on in steps, so that no call yields too much.
func (s *State) Backlog() bool { return s.sessions.Backlog() }

// Idle moves W on by time that an input partition has spent idle, but no further
// than the waiting results need. It reports whether W moved.
func (s *State) Idle(elapsed time.Duration) bool {
	before := s.Watermark()
	s.sessions.Raise(min(before+elapsed.Microseconds(), s.Horizon().Close))
	return s.Watermark() > before
}

// Flush raises an input partition's W toward where every window has expired, and
// no further. Call it again after the backlog, until it reports that W has not moved.
func (s *State) Flush() bool {
	before := s.Watermark()
	s.sessions.Raise(s.Horizon().Expire)
	s.earned = s.Watermark()
	return s.earned > before
}

// Tick leaves early panes as a backlog, if it is time for them.
func (s *State) Tick(now time.Time) {
	switch {
	case s.job.EarlyInterval == 0 || s.Backlog():
	case s.nextEarly.IsZero():
		s.nextEarly = now.Add(s.job.EarlyInterval)
	case !now.Before(s.nextEarly):
		s.sessions.BeginEarly()
		s.sendingEarly = s.Backlog()
	}
}

// applied follows each call of the operator. The interval runs from the last
// early pane of a round, so that it holds for each window.
func (s *State) applied(now time.Time) {
	if s.sendingEarly && !s.Backlog() {
		s.sendingEarly, s.nextEarly = false, now.Add(s.job.EarlyInterval)
	}
	if s.seen != nil {
		s.seen.Expire(s.sessions.Expiry())
	}
}

package engine

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/dedup"
	"github.com/sessionizer/sessionizer/internal/operator/running"
)

// Part is the stages [From, To) of a job, which lie between two shuffles.
type Part struct {
	From, To int
	// In is nil where they read the input, and Out where they write the results.
	In, Out *exchange.Shape
}

// State is all that the engine remembers of the keys in one partition, of the
// input or of a shuffle.
type State struct {
	Part
	job       *Job
	operators []operator.Operator
	seen      *dedup.Set       // or nil
	inbox     *exchange.Inbox  // after a shuffle
	sender    *exchange.Sender // before one
	cursor    record.Cursor    // in an input partition
	// eventWatermark is the watermark as it would be if the clock had never moved it.
	eventWatermark int64
	sweptOperators          int // the operators that the base in progress has finished

	nextEarly    time.Time // zero until the first Tick
	sendingEarly bool
}

// NewState returns the State of an input partition of which nothing has been read, with all stages.
func NewState(job *Job) *State { return NewPartState(job, Part{To: len(job.Plan.Stages)}, 0) }

// NewPartState is NewState for some stages. number counts the partitions that they run on.
func NewPartState(job *Job, part Part, number int) *State {
	s := &State{Part: part, job: job, eventWatermark: operator.NoWatermark}
	for stage := part.From; stage < part.To; stage++ {
		s.operators = append(s.operators, job.newOperator(stage))
	}
	if stage := job.stage(part.From); len(stage.EventID) > 0 {
		// For a gap, a retry could still start a session of its own.
		s.seen = dedup.New(job.DedupWindow, max(job.DedupWindow, stage.Session.Gap))
	}
	if part.In != nil {
		s.inbox = exchange.NewInbox(*part.In)
	}
	if part.Out != nil {
		s.sender = exchange.NewSender(*part.Out, number)
	}
	return s
}

func (s *State) operator(stage int) operator.Operator { return s.operators[stage-s.From] }

// Sender returns what holds the rows for the next shuffle, or nil if there is none.
func (s *State) Sender() *exchange.Sender { return s.sender }

// Watermark returns the first stage's W in microseconds, or operator.NoWatermark.
func (s *State) Watermark() int64 { return s.operators[0].Watermark() }

// Time returns how far the state has got.
func (s *State) Time() exchange.Time {
	return exchange.Time{Watermark: s.Watermark(), EventWatermark: s.eventWatermark}
}

// Raise moves the time on, if that is later. It leaves a backlog.
func (s *State) Raise(t exchange.Time) {
	s.operators[0].Raise(t.Watermark)
	s.eventWatermark = max(s.eventWatermark, t.EventWatermark)
	s.propagateWatermarks()
}

// Rewind is for reading that has got to the offset from, and goes on at another. It forgets
// a record that is half done. Rows to come still sort after those with the same time.
func (s *State) Rewind(from, to int64) {
	if s.inbox != nil {
		s.inbox.Rewind()
	} else {
		s.cursor.Rewind(from, to)
	}
}

// propagateWatermarks gives each stage the watermark of the one before, whose results it must have had.
func (s *State) propagateWatermarks() {
	for i, next := range s.operators[1:] {
		next.Raise(s.operators[i].Passed())
	}
	if s.sender != nil {
		passed := s.operator(s.To - 1).Passed()
		s.sender.Raise(exchange.Time{Watermark: passed, EventWatermark: passed})
	}
}

// Horizon says how far the input's W must go.
func (s *State) Horizon() operator.Horizon {
	horizon := operator.Horizon{Close: operator.NoWatermark, Expire: operator.NoWatermark}
	for i, o := range s.operators {
		horizon = horizon.Further(o.Horizon().Shift(s.job.lag(s.From + i)))
	}
	return horizon
}

// Size counts the windows, the waiting rows and the keys.
func (s *State) Size() (size operator.Size) {
	for _, o := range s.operators {
		size = size.Plus(o.Size())
	}
	return size
}

// SeenIDs returns the number of event ids that are remembered.
func (s *State) SeenIDs() int {
	if s.seen == nil {
		return 0
	}
	return s.seen.Len()
}

// Backlog reports whether a Worker has work to do even with no records. A jump
// of the watermark is acted on in steps, so that no call yields too much.
func (s *State) Backlog() bool { return slices.ContainsFunc(s.operators, operator.Operator.Backlog) }

// Idle moves W on by time that an input partition has spent idle, but no further
// than the waiting results need. It reports whether W moved.
func (s *State) Idle(elapsed time.Duration) bool {
	before := s.Watermark()
	s.Raise(exchange.Time{Watermark: min(before+elapsed.Microseconds(), s.Horizon().Close), EventWatermark: s.eventWatermark})
	return s.Watermark() > before
}

// Flush raises an input partition's W toward where every window has expired, and
// no further. Call it again after the backlog, until it reports that W has not moved.
func (s *State) Flush() bool {
	before := s.Watermark()
	expire := max(before, s.Horizon().Expire)
	s.Raise(exchange.Time{Watermark: expire, EventWatermark: expire})
	return expire > before
}

// Unsent returns how many keys of a running aggregate have changed since they last came out.
func (s *State) Unsent() int {
	if o, ok := s.operator(s.To - 1).(*running.Operator); ok {
		return o.Unsent()
	}
	return 0
}

// Publish leaves the Unsent keys as a backlog.
func (s *State) Publish() {
	if s.Unsent() > 0 {
		s.operator(s.To - 1).BeginEarly()
	}
}

// Tick leaves early panes, or a running aggregate's changes, as a backlog, if it is time for them.
func (s *State) Tick(now time.Time) {
	switch {
	case s.job.EarlyInterval == 0 || s.Backlog():
	case s.nextEarly.IsZero():
		s.nextEarly = now.Add(s.job.EarlyInterval)
	case !now.Before(s.nextEarly):
		s.operator(s.To - 1).BeginEarly()
		s.sendingEarly = s.Backlog()
	}
}

// worked follows each call of a Worker. The interval runs from the last early pane
// of a round, so that it holds for each window.
func (s *State) worked(now time.Time) {
	if s.sendingEarly && !s.Backlog() {
		s.sendingEarly, s.nextEarly = false, now.Add(s.job.EarlyInterval)
	}
	if s.seen != nil {
		s.seen.Expire(s.expiry())
	}
}

func (s *State) expiry() int64 { return s.operators[0].Expiry() }

package engine

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/engine/watermark"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/dedup"
	"github.com/sessionizer/sessionizer/internal/operator/erased"
	"github.com/sessionizer/sessionizer/internal/operator/running"
)

// Part is the stages [From, To) of a job, which one tier of tasks runs.
type Part struct {
	From, To int
	// In is the shuffle that feeds the stages, or nil if they read the input.
	In *exchange.Shape
	// Out is the shuffle that the stages feed, or nil if they write the results.
	Out *exchange.Shape
}

// State is all that the engine remembers of the keys in one partition, of the input or of a shuffle.
type State struct {
	Part
	job       *Job
	operators []operator.Operator // operators[i] runs the stage From + i
	keyed     []keyedStage        // one for each operator
	seen      *dedup.Set          // nil without DEDUP_BY
	erased    *erased.Set         // empty unless the state runs the first stage or the judging stage
	inbox     *exchange.Inbox     // nil unless a shuffle feeds the stages
	sender    *exchange.Sender    // nil unless the stages feed a shuffle
	cursor    record.Cursor       // only of an input partition
	generator watermark.Generator // only of an input partition, under an adaptive delay

	// eventWatermark is the watermark as it would be if the clock had never moved it.
	eventWatermark int64
	inherited      inheritedTimes
	flush          flushState
	isSaved        bool // whether there has been no batch since the last checkpoint, or the restore
	hasErased      bool // see HasErased
	sweptOperators int  // how many the base in progress has finished
	peakCount      int  // see HasHalved

	live *LiveKeys // nil unless the keys' live values are written

	// AdmitConverted is operator.Stored.Admit for Restore. Under new rules a state may take much more than it did.
	AdmitConverted func(bytes int) error

	nextEarlyPanes    time.Time // zero until the first Tick
	sendingEarlyPanes bool      // a round of early panes is in the backlog
}

// NewState returns the State of an input partition of which nothing has been read, with all stages.
func NewState(job *Job) *State {
	return NewPartState(job, Part{To: len(job.Plan.Stages)}, 0)
}

// NewPartState is NewState for some of the stages. number is the index of the partition in its tier.
func NewPartState(job *Job, part Part, number int) *State {
	s := &State{Part: part, job: job, generator: watermark.New(), eventWatermark: operator.NoWatermark}
	s.flush = newFlushState(part.To - part.From)
	s.erased = newErasedSet(job)
	s.makeOperators()
	if first := job.stage(part.From); len(first.EventID) > 0 {
		// An id lives for a gap at least, since until then a retry could start a session of its own.
		s.seen = dedup.New(job.DedupWindow, max(job.DedupWindow, job.judge().Session.Reach()+job.lookback()))
	}
	if part.In != nil {
		s.inbox = exchange.NewInbox(*part.In)
	}
	if part.Out != nil {
		s.sender = exchange.NewSender(*part.Out, number)
	}
	return s
}

// makeOperators gives each stage a new operator, with no state.
func (s *State) makeOperators() {
	s.operators = nil
	for stage := s.From; stage < s.To; stage++ {
		s.operators = append(s.operators, s.job.newOperator(s.Part, stage))
	}
	s.followHolds()
}

// processor returns what takes the rows of one of the state's stages.
func (s *State) processor(stage int) operator.Processor { return s.operators[stage-s.From] }

// inspector returns what shows the contents of one of the state's stages.
func (s *State) inspector(stage int) operator.Inspector { return s.operators[stage-s.From] }

func (s *State) lastOperator() operator.Operator { return s.operators[len(s.operators)-1] }

// Sender returns what holds the rows for the next shuffle, or nil if there is none.
func (s *State) Sender() *exchange.Sender { return s.sender }

// Generator returns what derives the input partition's watermark, under an adaptive delay.
func (s *State) Generator() *watermark.Generator { return &s.generator }

// Watermark returns the first stage's watermark in microseconds, or operator.NoWatermark.
func (s *State) Watermark() int64 {
	watermark := s.firstStageTime().Watermark
	if s.job.stage(s.From).StartLag == 0 || s.eventWatermark == operator.NoWatermark {
		return watermark
	}
	// Such a stage stores its watermark less the lag, so a longer max_duration would put that watermark in the future.
	// After the judging stage, the event watermark is all that the shuffle has told.
	return min(watermark, s.eventWatermark)
}

func (s *State) expiry() int64 { return s.firstStageTime().Expiry }

// Time returns the state's watermark and event watermark.
func (s *State) Time() exchange.Time {
	return exchange.Time{Watermark: s.Watermark(), EventWatermark: s.eventWatermark}
}

// Raise moves the state's time on, if the given time is later. It may leave a backlog. During a flush it
// does nothing.
func (s *State) Raise(t exchange.Time) {
	if s.flush.active {
		return
	}
	s.operators[0].Raise(t.Watermark)
	s.eventWatermark = max(s.eventWatermark, t.EventWatermark)
	s.propagateWatermarks()
	s.expireIDs()
}

// propagateWatermarks gives each stage, and then the Sender, the watermark of the stage before. Each must have
// had the results of that stage so far.
func (s *State) propagateWatermarks() {
	for i := 1; i < len(s.operators); i++ {
		s.passWatermark(i)
	}
	if s.sender != nil && !s.flush.active {
		passed := s.lastOperator().OutputWatermark()
		byEvents := passed
		if s.To == s.job.judgingStage() { // which tells late from late_after_idle
			byEvents = min(passed, s.eventWatermark)
		}
		s.sender.Raise(exchange.Time{Watermark: passed, EventWatermark: byEvents})
	}
}

// Rewind prepares a state that has read up to the offset from to go on at the offset to. It forgets a record
// that is half done. The rows to come still sort after earlier rows with the same time.
func (s *State) Rewind(from, to int64) {
	if s.inbox != nil {
		s.inbox.Rewind()
	} else {
		s.cursor.Rewind(from, to)
	}
}

// Horizon says how far the input's watermark must go to release what the state holds.
func (s *State) Horizon() operator.Horizon {
	horizon := operator.Horizon{Close: operator.NoWatermark, Expire: operator.NoWatermark}
	for i, op := range s.operators {
		inInputTime := op.Horizon().Shift(s.job.watermarkLag(s.From + i))
		horizon = horizon.Further(inInputTime)
	}
	return horizon
}

// Due returns an input watermark below which time alone gives the state no work, or operator.NotDue.
func (s *State) Due() int64 {
	due := int64(operator.NotDue)
	for i, op := range s.operators {
		due = min(due, operator.Postpone(op.Due(), s.job.watermarkLag(s.From+i)))
	}
	return due
}

// InputWatermark returns the lowest watermark of the input that can have given the state its own watermark.
func (s *State) InputWatermark() int64 {
	return operator.Shift(s.Watermark(), s.job.watermarkLag(s.From))
}

// Backlog reports whether a Worker has work to do even with no records. A jump of the watermark is acted on in
// steps, so that no call yields too much.
func (s *State) Backlog() bool { return s.flush.active || s.operatorsHaveBacklog() }

func (s *State) operatorsHaveBacklog() bool {
	return slices.ContainsFunc(s.operators, operator.Operator.Backlog)
}

// Idle moves the watermark on by the time that an input partition has spent idle, but no further than the
// waiting results need. It reports whether the watermark moved.
func (s *State) Idle(elapsed time.Duration) bool {
	before := s.Watermark()
	byClock := min(operator.Shift(before, elapsed.Microseconds()), s.Horizon().Close)
	s.Raise(exchange.Time{Watermark: byClock, EventWatermark: s.eventWatermark})
	return s.Watermark() > before
}

// Unsent returns how many keys of a running aggregate have changed since they last came out.
func (s *State) Unsent() int {
	if aggregate, isRunning := s.lastOperator().(*running.Operator); isRunning {
		return aggregate.Unsent()
	}
	return 0
}

// Publish leaves the Unsent keys as a backlog.
func (s *State) Publish() {
	if s.Unsent() > 0 {
		s.lastOperator().BeginEarly()
	}
}

// Tick leaves early panes, or a running aggregate's changes, as a backlog, if it is time for them.
func (s *State) Tick(now time.Time) {
	if s.job.EarlyInterval == 0 || s.Backlog() {
		return
	}
	if s.nextEarlyPanes.IsZero() {
		s.nextEarlyPanes = now.Add(s.job.EarlyInterval)
		return
	}
	if !now.Before(s.nextEarlyPanes) {
		s.lastOperator().BeginEarly()
		s.sendingEarlyPanes = s.Backlog()
	}
}

// afterBatch follows each batch of a Worker.
func (s *State) afterBatch(now time.Time) {
	s.isSaved = false
	s.notePeak()
	s.continueFlush()
	s.dropPassedInheritance()

	// The interval runs from the last early pane of a round, so that it holds for each window.
	if s.sendingEarlyPanes && !s.Backlog() {
		s.sendingEarlyPanes = false
		s.nextEarlyPanes = now.Add(s.job.EarlyInterval)
	}
	s.expireIDs()
}

func (s *State) expireIDs() {
	s.erased.Expire(s.expiry())
	if s.seen != nil {
		s.seen.Expire(s.expiry())
	}
}

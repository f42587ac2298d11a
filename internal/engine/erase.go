package engine

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/erased"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/windowfn"
)

// An erasure takes its turn among the rows of a batch. The rows before it are applied, and every stage works off its
// backlog. What the stages then hold does not depend on where batches end, so neither does what they lose. The erasure
// then follows their results into the next shuffle.

// ErasureSink is a Sink that keeps something of what it has had.
type ErasureSink interface {
	// Erase takes the texts of the parts that a request names, as results show them.
	Erase(parts []string)
}

// erasureMemory is how long a first stage goes on skipping the events from before an erasure, besides the time for
// which its windows could take them.
const erasureMemory = time.Hour

func newErasedSet(job *Job) *erased.Set {
	layout := job.subjectLayout()
	if job.Plan.Stitches() {
		layout = 1 // the person
	}
	judge := job.judge()
	return erased.New(layout, erasureMemory+job.lookback()+judge.Session.Reach()+judge.Fixed.Longest())
}

func (j *Job) subjectLayout() groupkey.Layout { return groupkey.Layout(len(j.Plan.SubjectParts())) }

// HasErased reports whether the next checkpoint, or an earlier one, may have a key that has been erased since the
// last checkpoint. Only a base that begins after the next checkpoint is free of that key.
func (s *State) HasErased() bool { return s.hasErased }

// batchCutter shows a batch as a series of shorter batches, each of which ends before an erasure.
type batchCutter struct {
	batch *operator.Events
	// These are of the whole batch.
	rows  []uint32
	times []int64

	hasCut bool
	shown  int // how many of the rows have been in a shorter batch
}

func newBatchCutter(batch *operator.Events) batchCutter {
	return batchCutter{batch: batch, rows: batch.Rows, times: batch.Times}
}

// showUpTo makes the batch end before a row, and list only the rows that it has not listed yet.
func (c *batchCutter) showUpTo(row int) {
	end, _ := slices.BinarySearch(c.rows, uint32(row))
	c.batch.Rows = c.rows[c.shown:end]
	c.batch.Times = c.times[:row]
	c.batch.Continues = c.hasCut
	c.hasCut = true
	c.shown = end
}

// restore makes the batch whole again.
func (c *batchCutter) restore() {
	c.batch.Rows = c.rows
	c.batch.Times = c.times
	c.batch.Continues = false
}

// erasuresOfBatch returns the erasures among the rows of the stage's current batch, which may have been cut.
func (r *stageRunner) erasuresOfBatch() []exchange.Erasure {
	erasures := r.outcomes.erasures
	for len(erasures) > 0 && erasures[len(erasures)-1].Row >= len(r.batch.Times) {
		erasures = erasures[:len(erasures)-1]
	}
	return erasures
}

// sendWithErasures gives a Sender the first stage's current batch, with each erasure in its place.
func (w *Worker) sendWithErasures(sender *exchange.Sender, sink Sink) {
	stage := w.first
	events := w.splitter.last.events
	cutter := newBatchCutter(&stage.batch)
	defer cutter.restore()

	for _, erasure := range stage.erasuresOfBatch() {
		cutter.showUpTo(erasure.Row)
		sender.Send(&stage.batch, stage.columns, events)
		who := w.job.subjectOf(erasure)
		stage.passErasure(sender, who)
		who.tell(sink)
	}
	cutter.showUpTo(len(cutter.times))
	sender.Send(&stage.batch, stage.columns, events)
}

// applyWithErasures is applyRows for a batch that has erasures.
func (w *Worker) applyWithErasures(s *State, sink Sink) (done int) {
	stage := w.stages[s.From]
	var subjects []subject
	for _, erasure := range stage.erasuresOfBatch() {
		subjects = append(subjects, w.job.subjectOf(erasure))
	}
	cutter := newBatchCutter(&stage.batch)
	defer cutter.restore()
	defer w.dropMatches()

	room := stage.output.Limit
	for i, who := range subjects {
		cutter.showUpTo(who.Row)
		done = w.applyRows(s, sink)
		room -= w.outputWeight(s)
		w.writeResults(sink)
		for room > 0 && w.workOnLaterBacklog(s, sink) {
			room -= w.outputWeight(s)
			w.writeResults(sink)
		}
		if done < who.Row || s.Backlog() || i > 0 && room <= 0 {
			return done
		}

		w.erase(s, subjects[i:], sink)
		room -= w.outputWeight(s)
		w.writeResults(sink)
	}
	cutter.showUpTo(len(cutter.times))
	return w.applyRows(s, sink)
}

// outputWeight measures the latest output of each of a state's stages.
func (w *Worker) outputWeight(s *State) (weight int) {
	for _, stage := range w.stages[s.From:s.To] {
		weight += stage.output.Weight
	}
	return weight
}

// erase has every stage of a state with no backlog lose the first of the batch's remaining subjects.
func (w *Worker) erase(s *State, subjects []subject, sink Sink) {
	who := subjects[0]
	if len(who.named) == 0 {
		return // no Worker sends that, and it would match every key
	}
	if isNew := w.rememberErasure(s, who); !isNew {
		return
	}
	s.hasErased = true

	for number := s.From; number < s.To; number++ {
		stage := w.stages[number]
		stage.output.Reset()
		for _, encodedKey := range stage.keysOf(subjects, s.inspector(number)) {
			s.processor(number).Erase(encodedKey, stage.output)
		}
		functions, holdsRows := operator.Undelayed(s.processor(number)).(*windowfn.Operator)
		if holdsRows && stage.carries(stage.narrow(who)) {
			functions.EraseRows(stage.carrierOf(stage.narrow(who)))
		}
	}

	if s.sender == nil {
		w.forward(s, s.To-1, sink) // only the plan's last stage has panes to retract
	} else {
		w.stages[s.To].passErasure(s.sender, who)
	}
	s.propagateWatermarks()
	who.tell(sink)
}

// rememberErasure has a state skip the events from before an erasure, and reports whether the erasure is new to it.
func (w *Worker) rememberErasure(s *State, who subject) (isNew bool) {
	switch {
	case who.Time == operator.NoWatermark:
	case w.job.Plan.Stitches():
		return w.rememberPerson(s, who)
	case s.From == 0:
		s.erased.Add(who.Subject, who.Time, s.expiry())
	}
	return true
}

// passErasure sends an erasure into the shuffle that feeds the stage. It goes even to a stage that cannot find the
// subject, since that stage's older checkpoints and recent results may have it.
func (r *stageRunner) passErasure(sender *exchange.Sender, who subject) {
	isOnAnyDevice := r.stage.Kind == plan.Stitching && slices.Contains(who.named, plan.UserPart)
	if encodedKey, isOnly := r.onlyKeyOf(r.narrow(who)); isOnly && !isOnAnyDevice {
		sender.Erase(who.Erasure, encodedKey)
	} else {
		sender.EraseEverywhere(who.Erasure)
	}
}

// subject is an erasure, with what its Subject says.
type subject struct {
	exchange.Erasure
	layout groupkey.Layout
	named  []int // the indexes of the named parts
}

func (j *Job) subjectOf(erasure exchange.Erasure) subject {
	layout := j.subjectLayout()
	return subject{Erasure: erasure, layout: layout, named: layout.NamedParts(erasure.Subject)}
}

// part returns the text of a named part.
func (s subject) part(index int) string {
	text, _ := s.layout.Part(s.Subject, index)
	return text
}

// tell passes the subject on to a Sink that may have kept something of it.
func (s subject) tell(sink Sink) {
	keeper, keeps := sink.(ErasureSink)
	if !keeps {
		return
	}
	var parts []string
	for _, index := range s.named {
		parts = append(parts, groupkey.Shown(value.Bytes(s.part(index))))
	}
	keeper.Erase(parts)
}

package engine

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// maxFunctionTime is how long the user's functions may hold a batch up before the batch is cut short.
const maxFunctionTime = 500 * time.Millisecond

// Worker processes batches of records. It has one batch in hand at a time: the current batch.
type Worker struct {
	job *Job

	// These turn records into the rows of the first stage.
	splitter *splitter
	inputs   []column.Column // of the events: the time, the fields and the results of the unnests
	scope    *expr.Scope     // of the expressions over events
	times    eventTimes
	where    *expr.Evaluator
	requests *requestFinder // nil without FORGET_WHEN
	eventIDs eventIDs
	gate     gate

	// These serve the stage after STITCH; see stitched.go.
	personGate personGate
	shuffled   exchange.Rows // the first stage's current batch, if that has come through a shuffle
	handedOn   int64         // how many events of the current batch the next tier is to count

	stages  []*stageRunner // one for each stage of the plan
	first   *stageRunner   // stages[0]
	results *resultWriter

	// These carry work between Prepare, Advance and Report.
	prepared         bool // the current batch is decoded, and not yet applied
	hasResults       bool // the last stage has results that the Sink has not had
	unreportedEvents int  // how many of the batch's first events are done, and not yet counted
}

// NewWorker returns a Worker for the job.
func NewWorker(job *Job) *Worker {
	w := &Worker{job: job, scope: &expr.Scope{CallBudget: maxFunctionTime, CountsLookupsLater: true}}
	w.where = w.scope.NewCondition(job.Plan.Filter)
	w.times = newEventTimes(job, w.scope)
	w.requests = newRequestFinder(job.Plan, w.scope)
	w.eventIDs = newEventIDs(job.stage(0), w.scope)

	// Each stage reads the results of the stage before.
	scope := w.scope
	for number := range job.Plan.Stages {
		stage := newStageRunner(job, number, scope)
		w.stages = append(w.stages, stage)
		scope = stage.resultScope
	}
	w.first = w.stages[0]
	w.results = newResultWriter(job.Plan, scope)

	w.splitter = newSplitter(job, &w.first.outcomes)
	w.inputs = w.splitter.last.inputs
	w.gate.batch = &w.first.batch
	w.gate.outcomes = &w.first.outcomes
	if len(w.first.stage.EventID) > 0 {
		w.gate.duplicates = duplicateFilter{
			ids:      w.first.idColumn(),
			batch:    &w.first.batch,
			outcomes: &w.first.outcomes,
		}
	}
	return w
}

// LimitSteps makes each batch read, and yield, no more than about so many bytes. Results do not depend on it.
// No limit makes batches larger than they are at first.
func (w *Worker) LimitSteps(bytes int) {
	w.splitter.maxBytes = min(bytes, batchBytes)
	for _, stage := range w.stages {
		stage.output.Limit = min(bytes, operator.DefaultLimit)
	}
}

// SeenFields returns what the worker has seen of the plan's fields.
func (w *Worker) SeenFields() *decode.SeenFields { return w.splitter.decoder.SeenFields() }

// Process does a bounded amount of work: on the state's backlog if it has one, and otherwise on the first of
// the records, which continue the input partition. Call it until the records are used up and there is no backlog.
//
// Prepare, Advance and Report are its parts. Only Advance needs the State, so several Workers can take turns
// with one State, and do the rest in parallel.
func (w *Worker) Process(s *State, from record.Partition, records []record.Record, now time.Time, sink Sink) Progress {
	progress := w.Advance(s, from, records, now, sink)
	progress.Counts = w.Report(from, sink)
	progress.Rows = int(progress.Counts[Applied])
	return progress
}

// DropRecords ends the use of the current batch. Until then the Worker keeps alive all that its records point into,
// which may be far more than those records.
func (w *Worker) DropRecords() { w.splitter.dropEvents() }

// Prepare decodes the records that the next call of Advance must be given. By then the State must have no
// backlog, and no record that is half done. It reports false if the first record waits for its schema.
func (w *Worker) Prepare(from record.Partition, records []record.Record, now time.Time) bool {
	waiting := w.read(&record.Cursor{}, from, records, now)
	w.prepared = waiting == nil
	return w.prepared
}

// Advance is Process, except for the Counts, the Rows and most of what the Sink gets. Call Report after it.
func (w *Worker) Advance(s *State, from record.Partition, records []record.Record, now time.Time, sink Sink) Progress {
	defer s.afterBatch(now)
	if w.workOnLaterBacklog(s, sink) {
		return Progress{}
	}
	if s.Backlog() {
		records = nil
	}

	var waiting *format.Pending
	if w.prepared {
		w.prepared = false
		w.splitter.shiftPositions(s.cursor.Ahead)
	} else {
		waiting = w.read(&s.cursor, from, records, now)
	}

	events := w.first.outcomes.allowedRows(w.job.BadData)
	generator := s.generator
	w.listEvents(&generator, s.eventWatermark, events)
	done := w.apply(s, sink)
	if done == events {
		s.generator = generator
	} else if w.job.AdaptiveDelay {
		w.observeEvents(&s.generator, done)
	}
	s.eventWatermark = w.first.batch.Watermarks[done]

	progress := w.finishEvents(&s.cursor, done)
	progress.Waiting = waiting
	if s.Backlog() { // the results of the events before a bad record come out first
		progress.Failed = nil
	}
	return progress
}

// Report gives the Sink the results and the rejected records of the last Advance, and counts its events.
func (w *Worker) Report(from record.Partition, sink Sink) Counts {
	w.writeResults(sink)

	done := w.unreportedEvents
	w.unreportedEvents = 0
	events := w.splitter.last.events
	if row, found := w.splitter.decoder.EnvelopeRow(); found {
		sink.Warn(from, &w.splitter.frames.events[row], decode.EnvelopeWarning)
	}
	for _, warning := range w.first.outcomes.takeWarnings(done) {
		sink.Warn(from, &events[warning.row], warning.Warning)
	}
	return w.lessHandedOn(w.first.outcomes.report(done, func(row int, why record.Rejection) {
		sink.Reject(from, &events[row], why)
	}))
}

// apply gives the current batch to a state's first operator, and returns how many rows the operator dealt with.
func (w *Worker) apply(s *State, sink Sink) (done int) {
	if len(w.stages[s.From].outcomes.erasures) > 0 {
		return w.applyWithErasures(s, sink)
	}
	return w.applyRows(s, sink)
}

// applyRows is apply for a batch that has no erasures.
func (w *Worker) applyRows(s *State, sink Sink) (done int) {
	if w.stages[s.From].stage.Kind == plan.Stitching {
		return w.applyAroundStragglers(s, sink)
	}
	return w.applyOnce(s, sink)
}

// applyOnce is one call of a state's first operator, and the way of its results.
func (w *Worker) applyOnce(s *State, sink Sink) (done int) {
	stage := w.stages[s.From]
	stage.noteMatches()
	w.gate.open(s)
	w.personGate.open(s, stage)
	done = s.processor(s.From).Apply(&stage.batch, stage.output)
	w.personGate.close()
	w.gate.close()
	s.live.noteRows(stage)
	stage.noteRefusedRows(w.job.Lateness, s.inherited)
	w.deliver(s, s.From, sink)
	return done
}

// writeResults gives the Sink the last stage's results, unless it has had them.
func (w *Worker) writeResults(sink Sink) {
	if w.hasResults {
		w.hasResults = false
		w.results.write(w.stages[w.job.lastStage()], sink)
	}
}

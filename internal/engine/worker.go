package engine

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// patience is how long the user's functions may hold a batch up before it is cut short.
const patience = 500 * time.Millisecond

// Worker processes batches of records.
type Worker struct {
	job      *Job
	splitter *splitter

	// From records to rows:
	inputs  []column.Column
	scope   *expr.Scope
	times   eventTimes
	filter  *expr.Evaluator
	eventID eventID
	gate    gate

	first   *step
	steps   []*step // for each stage
	results *resultWriter

	// Between the parts of Process:
	prepared   bool
	unwritten  bool // the last stage's results
	unreported int  // events
}

// NewWorker returns a Worker for the job.
func NewWorker(job *Job) *Worker {
	plan := job.Plan
	scope := &expr.Scope{Patience: patience}
	w := &Worker{
		job: job, scope: scope, filter: scope.NewCondition(plan.Filter),
		times: newEventTimes(job, scope), eventID: eventID{parts: scope.NewList(job.stage(0).EventID), name: "the id, " + job.stage(0).EventIDText()},
	}
	for number := range plan.Stages {
		w.steps = append(w.steps, newStep(job, number, scope))
		scope = w.steps[number].results
	}
	w.splitter, w.results = newSplitter(job, &w.steps[0].verdicts), newResultWriter(plan, scope)
	w.inputs = w.splitter.last.inputs
	w.first = w.steps[0]
	if len(w.first.stage.EventID) > 0 {
		w.gate = gate{ids: &w.first.row[len(w.first.row)-1], events: &w.first.events, verdicts: &w.first.verdicts}
		w.first.events.Gate = &w.gate
	}
	return w
}

// Census returns what the worker has seen of the plan's fields.
func (w *Worker) Census() *decode.Census { return w.splitter.decoder.Census() }

// Process does a bounded amount of work: on the state's backlog if it has one,
// and otherwise on the first of the records, which continue the input partition.
// Call it until the records are used up and there is no backlog.
func (w *Worker) Process(s *State, from record.Partition, records []record.Record, now time.Time, sink Sink) Progress {
	progress := w.Advance(s, from, records, now, sink)
	progress.Counts = w.Report(from, sink)
	progress.Rows = int(progress.Counts[Applied])
	return progress
}

// Prepare, Advance and Report are the parts of Process. Only Advance needs the
// State, so several Workers can take turns with one, and do the rest in parallel.

// Prepare decodes the records that the next call of Advance must be given. By then
// the State must have no backlog, and no record that is half done.
func (w *Worker) Prepare(from record.Partition, records []record.Record, now time.Time) {
	w.prepared = w.read(&record.Cursor{}, from, records, now) == nil
}

// Advance is Process, but for the Counts, the Rows and most of what the Sink gets. Call Report after it.
func (w *Worker) Advance(s *State, from record.Partition, records []record.Record, now time.Time, sink Sink) Progress {
	defer s.worked(now)
	if w.resume(s, sink) {
		return Progress{}
	}
	if s.Backlog() {
		records = nil
	}
	var waiting *format.Pending
	if w.prepared {
		w.prepared = false
		w.splitter.shift(s.cursor.Ahead)
	} else {
		waiting = w.read(&s.cursor, from, records, now)
	}
	w.moveWatermark(s.eventWatermark, w.first.verdicts.limit(w.job.BadData))
	done := w.apply(s, sink)
	s.eventWatermark = w.first.events.Watermarks[done]

	progress := w.conclude(&s.cursor, done)
	progress.Waiting = waiting
	if s.Backlog() {
		progress.Failed = nil
	}
	return progress
}

// Report gives the Sink the results and the rejected records of the last Advance, and counts its events.
func (w *Worker) Report(from record.Partition, sink Sink) Counts {
	w.writeResults(sink)
	events := w.splitter.last.events
	done := w.unreported
	w.unreported = 0
	w.reportWarnings(from, done, sink)
	return w.first.verdicts.report(done, func(row int, why record.Rejection) { sink.Reject(from, &events[row], why) })
}

// reportWarnings gives the Sink those of the first so many events.
func (w *Worker) reportWarnings(from record.Partition, done int, sink Sink) {
	s := w.splitter
	if row, found := s.decoder.Enveloped(); found {
		sink.Warn(from, &s.frames.events[row], decode.InEnvelope)
	}
	for _, warned := range w.first.verdicts.takeWarnings(done) {
		sink.Warn(from, &s.last.events[warned.row], warned.Warning)
	}
}

func (w *Worker) writeResults(sink Sink) {
	if w.unwritten {
		w.unwritten = false
		w.results.write(w.steps[w.job.last()], sink)
	}
}

// apply gives the batch in hand to a state's first operator, and returns how many rows that dealt with.
func (w *Worker) apply(s *State, sink Sink) (done int) {
	p := w.steps[s.From]
	w.gate.seen = s.seen
	done = s.operator(s.From).Apply(&p.events, p.output)
	p.judge(w.job.Lateness)
	w.deliver(s, s.From, sink)
	return done
}

package engine

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/expr"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/query"
)

// A batch has at most BatchRecords, and ends with the record that takes it to
// batchBytes.
const (
	BatchRecords = 1024
	batchBytes   = 4 << 20
)

// Worker processes batches of records.
type Worker struct {
	job     *Job
	decoder *format.JSONDecoder

	// From records to rows:
	inputs    []column.Column
	eventTime *expr.Evaluator
	filter    *expr.Evaluator
	eventID   eventID
	gate      gate

	first   *step
	steps   []*step // for each stage
	results *resultWriter
}

// NewWorker returns a Worker for the job.
func NewWorker(job *Job) *Worker {
	plan := job.Plan
	w := &Worker{
		job:       job,
		decoder:   format.NewJSONDecoder(plan.Fields),
		inputs:    make([]column.Column, query.FirstField+len(plan.Fields)),
		eventTime: expr.NewEvaluator(plan.Time),
		filter:    expr.NewEvaluator(plan.Filter),
		eventID:   eventID{parts: expr.NewList(job.stage(0).EventID)},
		results:   newResultWriter(plan),
	}
	for number := range plan.Stages {
		w.steps = append(w.steps, newStep(job, number))
	}
	if w.first = w.steps[0]; len(w.first.stage.EventID) > 0 {
		w.gate = gate{ids: &w.first.row[len(w.first.row)-1], events: &w.first.events, verdicts: &w.first.verdicts}
		w.first.events.Gate = &w.gate
	}
	return w
}

// Census returns what the worker has seen of the plan's fields.
func (w *Worker) Census() *format.Census { return w.decoder.Census() }

// Process does a bounded amount of work: on the state's backlog if it has one,
// and otherwise on the first of the records, which continue the input partition.
// Call it until the records are used up and there is no backlog.
func (w *Worker) Process(s *State, from format.Partition, records []format.Record, now time.Time, sink Sink) Progress {
	defer s.worked(now)
	if w.resume(s, sink) {
		return Progress{}
	}
	if s.Backlog() {
		records = nil
	}
	records = w.read(from, records, now)
	rows, failed := w.first.verdicts.limit(w.job.BadData)
	w.moveWatermark(s.earned, records[:rows], now.UnixMicro())
	done := w.apply(s, sink)
	s.earned = w.first.events.Watermarks[done]

	progress := Progress{Records: done, Counts: w.first.verdicts.report(done, func(row int, why format.Rejection) { sink.Reject(from, &records[row], why) })}
	if progress.Rows = int(progress.Counts[Applied]); done == rows && !s.Backlog() {
		progress.Failed = failed
	}
	return progress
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

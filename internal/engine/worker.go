package engine

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/expr"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/groupkey"
	"github.com/sessionizer/sessionizer/internal/query"
	"github.com/sessionizer/sessionizer/internal/session"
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
	stage   *query.Stage
	decoder *format.JSONDecoder

	// From records to rows:
	inputs    []column.Column
	eventTime *expr.Evaluator
	filter    *expr.Evaluator
	projected *expr.List // the keys, then the values
	eventID   eventID
	nullKey   string // the detail of that rejection

	// The batch in hand. A row has the key's parts, the values and perhaps the event's id.
	row       []column.Column // views
	keyParts  []*column.Column
	events    session.Events
	positions []int64
	verdicts  verdicts
	gate      gate

	output  *session.Output
	results *resultWriter
}

// NewWorker returns a Worker for the job.
func NewWorker(job *Job) *Worker {
	plan, stage := job.Plan, job.stage()
	w := &Worker{
		job:       job,
		stage:     stage,
		decoder:   format.NewJSONDecoder(plan.Fields),
		inputs:    make([]column.Column, query.FirstField+len(plan.Fields)),
		eventTime: expr.NewEvaluator(plan.Time),
		filter:    expr.NewEvaluator(stage.Filter),
		projected: expr.NewList(slices.Concat(stage.Keys, stage.Values)),
		eventID:   eventID{parts: expr.NewList(stage.EventID)},
		nullKey:   "the key, " + stage.KeyText() + ", is missing or null",
		row:       make([]column.Column, len(job.rowNames())),
		output:    session.NewOutput(job.sessions()),
		results:   newResultWriter(stage),
	}
	for i := range stage.Keys {
		w.keyParts = append(w.keyParts, &w.row[i])
	}
	w.events = session.Events{Keys: new(groupkey.Batch), Values: w.row[len(stage.Keys):][:len(stage.Values)]}
	if stage.Having != nil {
		w.output.Having = w.results.passes
	}
	if len(stage.EventID) > 0 {
		w.gate = gate{ids: &w.row[len(w.row)-1], events: &w.events, verdicts: &w.verdicts}
		w.events.Gate = &w.gate
	}
	return w
}

// Census returns what the worker has seen of the plan's fields.
func (w *Worker) Census() *format.Census { return w.decoder.Census() }

// Process does a bounded amount of work: on the state's backlog if it has one,
// and otherwise on the first of the records, which continue the input partition.
// Call it until the records are used up and there is no backlog.
func (w *Worker) Process(s *State, from format.Partition, records []format.Record, now time.Time, sink Sink) Progress {
	if s.Backlog() {
		records = nil
	}
	records = w.read(from, records, now)
	rows, failed := w.verdicts.limit(w.job.BadData)
	w.moveWatermark(s.earned, records[:rows], now.UnixMicro())
	done := w.apply(s, now, sink)
	s.earned = w.events.Watermarks[done]

	progress := Progress{Records: done, Counts: w.verdicts.report(done, func(row int, why format.Rejection) { sink.Reject(from, &records[row], why) })}
	if done == rows && !s.Backlog() {
		progress.Failed = failed
	}
	return progress
}

// apply gives the batch in hand to the operator, and returns how many rows it dealt with.
func (w *Worker) apply(s *State, now time.Time, sink Sink) (done int) {
	w.gate.seen = s.seen
	done = s.sessions.Apply(&w.events, w.output)
	s.applied(now)
	w.rejectLate()
	w.results.write(w.output, sink)
	return done
}

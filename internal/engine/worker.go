package engine

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/aggregate"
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
	decoder *format.JSONDecoder

	// Over events:
	inputs    []column.Column
	eventTime *expr.Evaluator
	filter    *expr.Evaluator
	keys      *expr.List
	keyBatch  groupkey.Batch
	nullKey   string // the detail of that rejection
	positions []int64
	events    session.Events
	verdicts  verdicts

	// Over results:
	output  *session.Output
	having  *expr.Evaluator
	columns *expr.List
	layout  groupkey.Layout
	encoder *format.JSONEncoder
	text    []byte
}

// NewWorker returns a Worker for the job.
func NewWorker(job *Job) *Worker {
	plan, stage := job.Plan, job.Plan.Stages[0]
	w := &Worker{
		job:       job,
		decoder:   format.NewJSONDecoder(plan.Fields),
		inputs:    make([]column.Column, query.FirstField+len(plan.Fields)),
		eventTime: expr.NewEvaluator(plan.Time),
		filter:    expr.NewEvaluator(stage.Filter),
		keys:      expr.NewList(stage.Keys),
		nullKey:   "the key, " + stage.KeyText() + ", is missing or null",
		output:    session.NewOutput(len(stage.Keys), len(stage.Aggregates)),
		having:    expr.NewEvaluator(stage.Having),
		columns:   expr.NewList(stage.Columns),
		layout:    groupkey.Layout(len(stage.Keys)),
		encoder:   format.NewJSONEncoder(stage.Names),
	}
	w.events = session.Events{Keys: &w.keyBatch, Arguments: aggregate.NewArguments(stage.Aggregates)}
	return w
}

// Census returns what the worker has seen of the plan's fields.
func (w *Worker) Census() *format.Census { return w.decoder.Census() }

// Process does a bounded amount of work: on the state's backlog if it has one,
// and otherwise on the first of the records, which continue the partition.
// Call it until the records are used up and there is no backlog.
func (w *Worker) Process(s *State, from format.Partition, records []format.Record, now time.Time, sink Sink) Progress {
	if s.Backlog() {
		records = nil
	}
	records = firstBatch(records)
	batch, unread := w.decoder.Decode(from, records)
	for i, a := range batch.Columns() {
		w.inputs[query.FirstField+i] = column.View(a)
	}
	w.verdicts.reset(len(records), unread)
	w.readTimes(len(records), now.UnixMicro())
	w.selectRows(len(records))
	rows, failed := w.verdicts.limit(w.job.BadData)
	w.moveWatermark(s.earned, records[:rows], now.UnixMicro())

	w.events.Arguments.Load(w.inputs, w.events.Times, w.positions)
	done := s.sessions.Apply(&w.events, w.output)
	s.earned = w.events.Watermarks[done]
	s.textBytes += w.events.Arguments.Size()

	w.rejectLate()
	w.emit(sink)
	progress := Progress{Records: done, Counts: w.verdicts.report(done, sink)}
	if done == rows && !s.Backlog() {
		progress.Failed = failed
	}
	return progress
}

func firstBatch(records []format.Record) []format.Record {
	size := 0
	for i := range records {
		if size += len(records[i].Value); size >= batchBytes || i+1 == BatchRecords {
			return records[:i+1]
		}
	}
	return records
}

func (w *Worker) emit(sink Sink) {
	results, identities := w.output.Results, &w.output.Identities
	passing := w.having.Eval(results, identities.Len())
	columns := w.columns.Eval(results, identities.Len())
	for row := range identities.Len() {
		if passing != nil && !passing.At(row).IsTrue() {
			continue
		}
		window := format.Window{Start: results[query.WindowStart].Bits(row), End: results[query.WindowEnd].Bits(row)}
		window.ID = groupkey.WindowID(identities.Text(row), window.Start)
		w.text = w.layout.AppendText(w.text[:0], identities.Text(row))
		keyEnd := len(w.text)
		w.text = w.encoder.Append(w.text, columns, row, window)
		sink.Result(w.text[:keyEnd], w.text[keyEnd:])
	}
}

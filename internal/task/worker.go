package task

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
)

// Worker does tasks' work, a batch at a time. It holds only buffers, so it serves any task of its job.
// One goroutine uses a Worker at a time, and one Worker a task.
type Worker struct {
	engine *engine.Worker
}

// NewWorker returns a Worker for the tasks of a job.
func NewWorker(job *engine.Job) *Worker { return &Worker{engine: engine.NewWorker(job)} }

// Engine returns the engine's worker inside, for tests that set its limits.
func (w *Worker) Engine() *engine.Worker { return w.engine }

// SeenFields returns which of the plan's fields the worker has seen in records.
func (w *Worker) SeenFields() *decode.SeenFields { return w.engine.SeenFields() }

// StepResult is what one step did.
type StepResult struct {
	Counts engine.Counts

	// Record is the first record that the step left undone, if any. It is valid until the next step.
	// At most one of the fields below is set, and says why the task cannot take that record.
	Record *record.Record
	// Waiting means that the task has no work until Set.SchemaArrived.
	Waiting *format.Pending
	// Rejection means that the record is bad under BAD_DATA=fail. The task has stopped for good.
	Rejection *record.Rejection
	// Corrupt means that the record, of a shuffle, cannot be read. The task has stopped for good.
	Corrupt error
	// Unreadable means that the next batch cannot be unpacked, so Record is nil. The task has stopped for good.
	Unreadable error
}

// Step does one batch of a task's work: on its backlog if it has one, and otherwise on its queued records.
func (w *Worker) Step(t *Task, now time.Time, sink engine.Sink) StepResult {
	if t.role == Receiver {
		return w.receive(t, now, sink)
	}
	records, next := t.queue.peek(engine.BatchRecords)
	before := t.progress()
	var progress engine.Progress
	if t.state == nil {
		progress = w.engine.Send(t.sender, t.partition, records, now, sink)
	} else {
		progress = w.engine.Process(t.state, t.partition, records, now, sink)
	}
	if t.sightings.wanted() {
		t.sightings.note(t.partition, w.engine.Keys(progress))
	}
	result := t.finishStep(records, next, progress)
	if progress.Counts.Total() > 0 || progress.Rows > 0 {
		t.noteProgress(before, w.engine.NewestTime, now)
	}
	w.engine.DropRecords()
	return result
}

func (w *Worker) receive(t *Task, now time.Time, sink engine.Sink) StepResult {
	records, next := t.queue.peek(1) // one record of a shuffle holds many batches
	progress, err := w.engine.Receive(t.state, t.config.Layout.Sources(), records, now, sink)
	if err != nil {
		t.stopped = true
		return StepResult{Record: &records[0], Corrupt: err}
	}
	result := t.finishStep(records, next, progress)
	t.takeAwaitedTime()
	return result
}

// Prepare, Advance and Report are the parts of Step, for a Direct task. Only Advance touches the task,
// so several Workers can take turns with one task, and decode and encode in parallel. Such a task is never idle.

// Prepare decodes the records that the Worker's next Advance will find at the front of the task's
// queue: one run of at most engine.BatchRecords. By then the task must have no other work.
func (w *Worker) Prepare(from record.Partition, records []record.Record, now time.Time) {
	w.engine.Prepare(from, records, now)
}

// Advance is Step, except for the Counts and most of what the sink gets. Call Report after it.
func (w *Worker) Advance(t *Task, now time.Time, sink engine.Sink) StepResult {
	records, next := t.queue.peek(engine.BatchRecords)
	return t.finishStep(records, next, w.engine.Advance(t.state, t.partition, records, now, sink))
}

// Report gives the sink the results and the rejected records of the last Advance, and counts its events.
func (w *Worker) Report(from record.Partition, sink engine.Sink) engine.Counts {
	return w.engine.Report(from, sink)
}

// finishStep moves the task past the records that a step has dealt with. next is the position after all of them.
func (t *Task) finishStep(records []record.Record, next int64, progress engine.Progress) StepResult {
	result := StepResult{Counts: progress.Counts, Waiting: progress.Waiting, Rejection: progress.Failed}
	result.Unreadable = t.queue.unreadable
	if progress.Records < len(records) {
		result.Record = &records[progress.Records]
		next = result.Record.Offset
	}
	t.queue.advance(next)

	t.changed = true
	t.waitsForSchema = result.Waiting != nil
	if result.Rejection != nil || result.Unreadable != nil {
		t.stopped = true
	}
	if t.role == Source {
		t.alignment.noteRows(t.Time().Watermark, progress.Rows)
		t.paused = t.alignment.mustPause()
	}
	return result
}

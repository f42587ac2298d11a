package task

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
)

// A driver whose input has an end may sort the events by time before a Direct task gets them. It packs all the
// records, sorts the rows, and gives those to the task in place of pushing records. The task's backlog, its early
// panes and its flush work as they do with records. engine.Worker documents each of these methods.

// Pack turns the first of the records into rows that can be sorted. It touches no task. Call Report after it.
func (w *Worker) Pack(
	from record.Partition, input *engine.PackInput, now time.Time, rows *engine.PackedRows,
) StepResult {
	progress := w.engine.Pack(from, input, now, rows)
	result := StepResult{Waiting: progress.Waiting, Rejection: progress.Failed}
	if len(input.Records) > 0 {
		result.Record = &input.Records[0]
	}
	return result
}

// Unpack is Prepare for sorted rows.
func (w *Worker) Unpack(rows *engine.SortedRows) { w.engine.Unpack(rows) }

// AdvanceSorted applies some of the rows to a task that has no other work. Call ReportSorted after it.
func (w *Worker) AdvanceSorted(t *Task, rows *engine.SortedRows, now time.Time, sink engine.Sink) {
	w.engine.AdvanceSorted(t.state, rows, now, sink)
	t.changed = true
}

// ReportSorted is Report for each step of a task that takes sorted rows.
func (w *Worker) ReportSorted(sink engine.Sink) engine.Counts { return w.engine.ReportSorted(sink) }

// Measure adds the events of the last Advance to a gauge, which tells a driver whether they needed sorting.
func (w *Worker) Measure(gauge *engine.OrderGauge) { w.engine.Measure(gauge) }

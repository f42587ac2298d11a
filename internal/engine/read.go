package engine

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// The functions here decide, for each event of a batch, whether the first stage gets it, and under which
// watermark. Each step sees only the events that are still marked Applied.

// read makes the first events of the records the current batch. It returns what the schema registry must
// answer first, if no event can be read without that.
func (w *Worker) read(
	cursor *record.Cursor, from record.Partition, records []record.Record, now time.Time,
) *format.Pending {
	waiting := w.splitter.read(cursor, from, records)
	events := w.splitter.last.events
	outcomes := &w.first.outcomes
	if w.requests != nil {
		w.requests.begin(outcomes)
	}
	w.scope.Begin(len(events))
	outcomes.syncWith(w.scope)

	w.times.read(w.inputs, events, now.UnixMicro(), w.scope, outcomes)
	if w.requests != nil {
		w.findRequests(len(events))
	}
	passing := w.where.Eval(w.inputs, len(events))
	outcomes.syncWith(w.scope)
	w.times.rejectUntimed(&w.inputs[plan.EventTime], passing, outcomes)
	outcomes.filter(w.scope, passing)

	w.first.project(w.inputs, len(events))
	if len(w.first.stage.EventID) > 0 {
		*w.first.idColumn() = *w.eventIDs.eval(w.inputs, len(events), w.first)
	}
	return waiting
}

// finishEvents moves the cursor past the batch's first events, and leaves them to Report.
func (w *Worker) finishEvents(cursor *record.Cursor, done int) Progress {
	w.scope.CountLookups(done)
	w.unreportedEvents = done
	progress := Progress{Records: w.splitter.advance(cursor, done)}

	outcomes := &w.first.outcomes
	nextIsBad := done < len(outcomes.byRow) && outcomes.byRow[done] == Bad
	if nextIsBad && w.job.BadData == Fail {
		why := outcomes.rejections[done]
		if number := w.splitter.last.events[done].Event; number > 0 {
			why.Detail = fmt.Sprintf("in its event %d: %s", number, why.Detail)
		}
		progress.Failed = &why
	}
	return progress
}

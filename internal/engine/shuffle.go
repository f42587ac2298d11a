package engine

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// A shuffle before the first stage cuts Process in two. Send reads records as far as their rows, and counts the
// events that give no row. Receive applies the rows, and counts the other events. A shuffle before a later stage
// is fed by Process, and its Receive counts only the stragglers of STITCH.

const overShuffleLimit = "and a shuffle takes rows of under 64 MiB"

// Shape returns the schema and partition counts of the shuffle that feeds a stage.
func (j *Job) Shape(number, sources, partitions, recordBytes int) exchange.Shape {
	stage := j.stage(number)
	names := columnNames(stage)

	// The topic may hold rows from before an aggregate was added, or before session rules or DEDUP_BY changed.
	optional := map[string]value.Marks{}
	for _, index := range j.Plan.OptionalValues(number) {
		optional[names[len(stage.Keys)+index]] = value.Lacking
	}
	if len(stage.EventID) > 0 {
		optional[names[len(names)-1]] = 0
	}

	return exchange.Shape{
		Sources:     sources,
		Partitions:  partitions,
		RecordBytes: recordBytes,
		Columns:     names,
		Optional:    optional,
	}
}

// columnNames names the columns of the rows that a stage takes. Records of a shuffle store these names.
func columnNames(stage *plan.Stage) []string {
	var names []string
	for _, key := range stage.Keys {
		names = append(names, "key "+key.String())
	}
	for _, name := range stage.ValueNames() {
		names = append(names, "value "+name)
	}
	if len(stage.EventID) > 0 {
		names = append(names, "id "+stage.EventIDText())
	}
	return names
}

// Send is Process for a source that runs no stage. Such a source never has a backlog.
func (w *Worker) Send(
	sender *exchange.Sender, from record.Partition, records []record.Record, now time.Time, sink Sink,
) Progress {
	waiting := w.read(&sender.Cursor, from, records, now)
	events := w.splitter.last.events[:len(w.first.outcomes.byRow)]
	w.rejectOversizedEvents(events, sender.MaxRowText())

	done := w.first.outcomes.allowedRows(w.job.BadData)
	w.listEvents(sender.Generator(), sender.Time().EventWatermark, done)
	w.sendWithErasures(sender, sink)

	progress := w.finishEvents(&sender.Cursor, done)
	progress.Waiting = waiting
	progress.Counts = w.Report(from, sink)
	progress.Rows = int(progress.Counts[Applied])
	progress.Counts[Applied] = 0 // their receivers count them
	return progress
}

// rejectOversizedEvents rejects the events that a record of the shuffle cannot hold. It takes every row as if it
// were behind the watermark, and so carried its original record, so that the outcome does not depend on time.
func (w *Worker) rejectOversizedEvents(events []record.Record, maxText int) {
	// The text of the whole batch bounds the text of each row, and spares most rows a closer look.
	batchText := 0
	for i := range w.first.columns {
		batchText += w.first.columns[i].TextSize()
	}

	for row := range events {
		size := exchange.OriginalBytes(&events[row])
		if size+batchText <= maxText || w.first.outcomes.byRow[row] != Applied {
			continue
		}
		size += w.first.textSize(row)
		if size > maxText {
			detail := fmt.Sprintf("the record and what the query takes from it have %d bytes, %s", size, overShuffleLimit)
			w.first.outcomes.reject(row, record.TooLarge, detail)
		}
	}
}

// Receive is Process for a partition of a shuffle. sources lists the input partitions by their numbers. One
// record may take many calls. An error means that the first record cannot be read.
func (w *Worker) Receive(
	s *State, sources []record.Partition, records []record.Record, now time.Time, sink Sink,
) (Progress, error) {
	defer s.afterBatch(now)
	if w.workOnLaterBacklog(s, sink) {
		w.writeResults(sink)
		return Progress{}, nil
	}

	var rows exchange.Rows
	readsRecord := len(records) > 0 && !s.Backlog()
	if readsRecord {
		var err error
		rows, err = s.inbox.Next(records[0].Value, BatchRecords)
		if err != nil {
			return Progress{}, err
		}
	}
	w.stages[s.From].loadShuffled(rows, s.eventWatermark)
	w.shuffled = rows
	done := w.apply(s, sink)
	w.shuffled = exchange.Rows{}
	w.writeResults(sink)

	var progress Progress
	if s.From == 0 {
		progress.Counts = w.lessHandedOn(w.reportShuffledEvents(rows, done, sources, sink))
		progress.Counts[Erased] = 0 // their sources have counted them
	} else {
		progress.Counts = w.stages[s.From].reportStragglers(rows, done, sources, sink)
		w.reportRows(s.From, done, sink)
	}

	if readsRecord {
		if finished := s.inbox.Advance(done); finished {
			s.Raise(s.inbox.Time())
			progress.Records = 1
		}
	}
	return progress, nil
}

// reportShuffledEvents counts the first of the rows, and gives the Sink the original records of the rows that the
// first stage has refused.
func (w *Worker) reportShuffledEvents(rows exchange.Rows, done int, sources []record.Partition, sink Sink) Counts {
	return w.first.outcomes.report(done, func(row int, why record.Rejection) {
		source, original, carried := rows.Original(row)
		if !carried {
			original.Value = w.first.rowObject(row)
			why.Detail += describeMissingRecord(why.Reason)
		}
		sink.Reject(partitionOfSource(sources, source), &original, why)
	})
}

// partitionOfSource returns the zero Partition for a source that was added since this replica looked.
func partitionOfSource(sources []record.Partition, source int) record.Partition {
	if source < len(sources) {
		return sources[source]
	}
	return record.Partition{}
}

// loadShuffled makes rows from a shuffle the current batch, all under one event watermark.
func (r *stageRunner) loadShuffled(rows exchange.Rows, eventWatermark int64) {
	clear(r.columns)
	copy(r.columns, rows.Columns)
	r.batch.Keys.Load(r.keyParts, len(rows.Times))
	r.outcomes.reset(len(rows.Times), nil)
	r.outcomes.setErasures(rows.AppendErasures(nil))
	r.listRows(rows.Times, rows.Positions, eventWatermark)
}

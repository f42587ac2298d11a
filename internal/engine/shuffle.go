package engine

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// A shuffle before the first stage cuts Process in two. Send reads records as far
// as their rows, and counts those that give none. Receive applies the rows, and
// counts the others. A shuffle before a later stage has only Receive, and counts nothing.

// Shape returns that of a shuffle before a stage, between so many partitions.
func (j *Job) Shape(stage, sources, partitions, recordBytes int) exchange.Shape {
	s := j.stage(stage)
	names := rowNames(s)
	optional := map[string]value.Marks{}
	if s.Kind == plan.Aggregating { // rows may be from before an aggregate was added
		values := names[len(s.Keys):][:len(s.Values)]
		for _, name := range values {
			optional[name] = value.Lacking
		}
		for _, e := range s.WindowValues() {
			delete(optional, values[e.Input])
		}
	}
	if len(s.EventID) > 0 {
		optional[names[len(names)-1]] = 0
	}
	return exchange.Shape{Sources: sources, Partitions: partitions, RecordBytes: recordBytes, Columns: names, Optional: optional}
}

func rowNames(stage *plan.Stage) (names []string) {
	for _, key := range stage.Keys {
		names = append(names, "key "+key.String())
	}
	for _, e := range stage.Values {
		names = append(names, "value "+e.String())
	}
	if len(stage.EventID) > 0 {
		names = append(names, "id "+stage.EventIDText())
	}
	return names
}

// Send is Process for a source of the shuffle. It never has a backlog.
func (w *Worker) Send(s *exchange.Sender, from record.Partition, records []record.Record, now time.Time, sink Sink) Progress {
	waiting := w.read(&s.Cursor, from, records, now)
	events := w.splitter.last.events[:len(w.first.verdicts.outcomes)]
	w.rejectOversized(events, s.Room())
	rows := w.first.verdicts.limit(w.job.BadData)
	w.moveWatermark(s.Time().EventWatermark, rows)
	s.Send(&w.first.events, w.first.row, events)

	progress := w.conclude(&s.Cursor, rows)
	progress.Waiting, progress.Counts = waiting, w.Report(from, sink)
	progress.Rows = int(progress.Counts[Applied])
	progress.Counts[Applied] = 0
	return progress
}

// rejectOversized takes every row as if it were behind the watermark, and so
// carried its record, so that the outcome does not depend on time.
func (w *Worker) rejectOversized(records []record.Record, room int) {
	allText := 0
	for i := range w.first.row {
		allText += w.first.row[i].TextSize()
	}
	for row := range records {
		size := exchange.OriginalBytes(&records[row])
		if size+allText <= room || w.first.verdicts.outcomes[row] != Applied {
			continue
		}
		size += w.first.textSize(row)
		if size > room {
			w.first.verdicts.reject(row, record.TooLarge, fmt.Sprintf(
				"the record and what the query takes from it have %d bytes, which the max.message.bytes of the shuffle topic does not allow", size))
		}
	}
}

// Receive is Process for a partition of a shuffle. It may take many calls to
// deal with one record. An error means that the first record cannot be read.
func (w *Worker) Receive(s *State, sources []record.Partition, records []record.Record, now time.Time, sink Sink) (progress Progress, err error) {
	defer s.worked(now)
	if w.resume(s, sink) {
		w.writeResults(sink)
		return progress, nil
	}
	var rows exchange.Rows
	reads := len(records) > 0 && !s.Backlog()
	if reads {
		rows, err = s.inbox.Next(records[0].Value, BatchRecords)
		if err != nil {
			return progress, err
		}
	}
	p := w.steps[s.From]
	p.take(rows, s.eventWatermark)
	done := w.apply(s, sink)
	w.writeResults(sink)
	if s.From > 0 {
		w.reportRows(s.From, done, sink)
	} else {
		progress.Counts = p.verdicts.report(done, func(row int, why record.Rejection) {
			source, original, carried := rows.Original(row)
			if !carried {
				original.Value = p.rowObject(row)
				why.Detail += "; its partition was behind the shuffle, which has only what the query took from the record"
			}
			var from record.Partition
			if source < len(sources) { // else it was added since this replica looked
				from = sources[source]
			}
			sink.Reject(from, &original, why)
		})
	}
	if reads && s.inbox.Advance(done) {
		s.Raise(s.inbox.Time())
		progress.Records = 1
	}
	return progress, nil
}

// take makes shuffled rows the batch in hand.
func (p *step) take(rows exchange.Rows, earned int64) {
	clear(p.row)
	copy(p.row, rows.Columns)
	p.events.Keys.Load(p.keyParts, len(rows.Times))
	p.verdicts.reset(len(rows.Times), nil)
	p.offer(rows.Times, rows.Positions, earned)
}

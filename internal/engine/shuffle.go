package engine

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/exchange"
	"github.com/sessionizer/sessionizer/internal/format"
)

// A shuffle cuts Process in two. Send reads records as far as their rows, and
// counts those that give none. Receive applies the rows, and counts the others.

// Shape returns that of the job's shuffle between so many partitions.
func (j *Job) Shape(sources, partitions, recordBytes int) exchange.Shape {
	return exchange.Shape{
		Sources: sources, Partitions: partitions, RecordBytes: recordBytes,
		Columns: j.rowNames(), Required: len(j.stage().Keys) + len(j.stage().Values),
	}
}

func (j *Job) rowNames() (names []string) {
	stage := j.stage()
	for _, key := range stage.Keys {
		names = append(names, "key "+key.String())
	}
	for _, value := range stage.Values {
		names = append(names, "value "+value.String())
	}
	if len(stage.EventID) > 0 {
		names = append(names, "id "+stage.EventIDText())
	}
	return names
}

// Send is Process for a source of the shuffle. It never has a backlog.
func (w *Worker) Send(s *exchange.Sender, from format.Partition, records []format.Record, now time.Time, sink Sink) Progress {
	records = w.read(from, records, now)
	w.rejectOversized(records, s.Room())
	rows, failed := w.verdicts.limit(w.job.BadData)
	w.moveWatermark(s.Time().Earned, records[:rows], now.UnixMicro())
	s.Send(&w.events, w.row, records)

	counts := w.verdicts.report(rows, func(row int, why format.Rejection) { sink.Reject(from, &records[row], why) })
	counts[Applied] = 0
	return Progress{Records: rows, Counts: counts, Failed: failed}
}

// rejectOversized takes every row as if it were behind the watermark, and so
// carried its record, so that the outcome does not depend on time.
func (w *Worker) rejectOversized(records []format.Record, room int) {
	allText := 0
	for i := range w.row {
		allText += w.row[i].TextSize()
	}
	for row := range records {
		size := exchange.OriginalBytes(&records[row])
		if size+allText <= room || w.verdicts.outcomes[row] != Applied {
			continue
		}
		for i := range w.row {
			size += len(w.row[i].Text(row))
		}
		if size > room {
			w.verdicts.reject(row, format.TooLarge, fmt.Sprintf(
				"the record and what the query takes from it have %d bytes, which the max.message.bytes of the shuffle topic does not allow", size))
		}
	}
}

// Receive is Process for a partition of the shuffle. It may take many calls to
// deal with one record. An error means that the first record cannot be read.
func (w *Worker) Receive(s *State, sources []format.Partition, records []format.Record, now time.Time, sink Sink) (progress Progress, err error) {
	var rows exchange.Rows
	reads := len(records) > 0 && !s.Backlog()
	if reads {
		if rows, err = s.inbox.Next(records[0].Value, BatchRecords); err != nil {
			return progress, err
		}
	}
	w.take(rows, s.earned)
	done := w.apply(s, now, sink)
	progress.Counts = w.verdicts.report(done, func(row int, why format.Rejection) {
		source, original := rows.Original(row)
		sink.Reject(sources[source], &original, why)
	})
	if reads && s.inbox.Advance(done) {
		t := s.inbox.Time()
		s.sessions.Raise(t.Watermark)
		s.earned, progress.Records = t.Earned, 1
	}
	return progress, nil
}

// take makes shuffled rows the batch in hand.
func (w *Worker) take(rows exchange.Rows, earned int64) {
	in := &w.events
	for i := range w.row {
		if w.row[i] = (column.Column{}); rows.Columns != nil {
			w.row[i] = rows.Columns[i]
		}
	}
	in.Keys.Load(w.keyParts, len(rows.Times))
	in.Times, in.Positions, in.Rows, in.Watermarks = rows.Times, rows.Positions, in.Rows[:0], append(in.Watermarks[:0], earned)
	for row := range rows.Times {
		in.Rows, in.Watermarks = append(in.Rows, uint32(row)), append(in.Watermarks, earned)
	}
	w.verdicts.reset(len(rows.Times), nil)
}

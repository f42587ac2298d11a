package engine

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/query"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/timetext"
	"github.com/sessionizer/sessionizer/internal/value"
)

// The steps here decide, for each row of a batch, whether the operator gets it
// and which watermark it meets. Each sees only the rows still marked Applied.

// read makes the first of the records the batch in hand, and returns those.
func (w *Worker) read(from format.Partition, records []format.Record, now time.Time) []format.Record {
	records = firstBatch(records)
	batch, unread := w.decoder.Decode(from, records)
	for i, a := range batch.Columns() {
		w.inputs[query.FirstField+i] = column.View(a)
	}
	w.verdicts.reset(len(records), unread)
	w.readTimes(len(records), now.UnixMicro())
	for i, c := range w.projected.Eval(w.inputs, len(records)) {
		w.row[i] = *c
	}
	if len(w.stage.EventID) > 0 {
		w.row[len(w.row)-1] = *w.eventID.eval(w.inputs, len(records))
	}
	w.selectRows(len(records))
	w.checkGaps()
	return records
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

// readTimes fills the column _time.
func (w *Worker) readTimes(rows int, now int64) {
	raw, times := w.eventTime.Eval(w.inputs, rows), &w.inputs[query.EventTime]
	times.Reset()
	latest := int64(timetext.Latest)
	if w.job.MaxFuture > 0 {
		latest = now + w.job.MaxFuture.Microseconds()
	}
	for row := range rows {
		var t int64
		var ok bool
		if raw.Kind(row) == value.KindString { // the usual case, with two calls fewer
			t, ok = w.job.TimeFormat.Parse(raw.Text(row))
		} else {
			t, ok = raw.At(row).TimeIn(w.job.TimeFormat)
		}
		switch {
		case ok && t <= latest, w.verdicts.outcomes[row] != Applied:
		case ok:
			w.verdicts.reject(row, format.FutureTime, fmt.Sprintf("the event time %s is more than SESSIONIZER_MAX_FUTURE (%s) ahead of the clock",
				timetext.String(t), timetext.FormatDuration(w.job.MaxFuture)))
		default:
			w.verdicts.reject(row, format.BadTime, w.unreadableTime(raw.At(row)))
		}
		times.Append(value.Value{Kind: value.KindTime, Bits: t})
	}
}

func (w *Worker) unreadableTime(v value.Value) string {
	if v.IsNull() {
		return fmt.Sprintf("the event time, %s, is missing or null", w.job.Plan.Time)
	}
	return fmt.Sprintf("the event time, %s, is %.40q, which SESSIONIZER_TIME_FORMAT=%s does not read",
		w.job.Plan.Time, v.String(), w.job.TimeFormat)
}

// selectRows applies WHERE, and then refuses NULL keys.
func (w *Worker) selectRows(rows int) {
	passing := w.filter.Eval(w.inputs, rows)
	w.events.Keys.Load(w.keyParts, rows)
	for row, outcome := range w.verdicts.outcomes {
		switch {
		case outcome != Applied:
		case passing != nil && !passing.At(row).IsTrue():
			w.verdicts.outcomes[row] = Filtered
		case w.events.Keys.IsNull(row):
			w.verdicts.reject(row, format.NullKey, w.nullKey)
		}
	}
}

// checkGaps refuses the rows whose computed gap is no duration.
func (w *Worker) checkGaps() {
	gap := w.stage.Window.ComputedGap
	if gap == nil {
		return
	}
	for row, outcome := range w.verdicts.outcomes {
		v := w.events.Values[gap.Input].At(row)
		if _, ok := session.ReadGap(v); !ok && outcome == Applied {
			w.verdicts.reject(row, format.BadGap, fmt.Sprintf("the gap, %s, is %.40s, and must be a duration above zero: an interval, seconds, or text such as '5m'",
				gap, v.AppendJSON(nil)))
		}
	}
}

// moveWatermark lists the rows to apply, and the watermark before each row.
func (w *Worker) moveWatermark(watermark int64, records []format.Record, now int64) {
	in, delay, capped := &w.events, w.job.WatermarkDelay.Microseconds(), w.job.MaxFuture > 0
	in.Times, in.Rows, in.Watermarks, w.positions = w.inputs[query.EventTime].AllBits()[:len(records)], in.Rows[:0], in.Watermarks[:0], w.positions[:0]
	for row, t := range in.Times {
		record := &records[row]
		in.Watermarks, w.positions = append(in.Watermarks, watermark), append(w.positions, record.Offset)
		if outcome := w.verdicts.outcomes[row]; outcome == Applied {
			in.Rows = append(in.Rows, uint32(row))
		} else if outcome != Filtered {
			continue
		}
		if capped {
			if t = min(t, now); record.Time != format.NoTime {
				t = min(t, record.Time)
			}
		}
		watermark = max(watermark, t-delay)
	}
	in.Watermarks, in.Positions = append(in.Watermarks, watermark), w.positions
}

// rejectLate gives a reason to each row that the operator refused.
func (w *Worker) rejectLate() {
	limit := ", where its session ends"
	if w.stage.Window.HasRules() {
		limit = ", until which it could wait for the session rules"
	} else if w.job.Lateness > 0 {
		limit = ", where its session expires"
	}
	for _, late := range w.output.Late {
		reason, cause := format.Late, "the watermark had passed"
		if late.Since > w.events.Watermarks[late.Row] {
			reason, cause = format.LateAfterIdle, "while the input was idle the clock had moved the watermark past"
		}
		w.verdicts.reject(int(late.Row), reason, "the event time is "+timetext.String(w.events.Times[late.Row])+
			", and "+cause+" "+timetext.String(late.Since)+limit)
	}
}

package engine

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/query"
	"github.com/sessionizer/sessionizer/internal/timetext"
	"github.com/sessionizer/sessionizer/internal/value"
)

// The steps here decide, for each row of a batch, whether the operator gets it
// and which watermark it meets. Each sees only the rows still marked Applied.

// read makes the first events of the records the batch in hand.
func (w *Worker) read(at *format.Cursor, from format.Partition, records []format.Record, now time.Time) (waiting *format.Pending) {
	waiting = w.splitter.read(at, from, records)
	first, rows := w.first, len(w.splitter.positions)
	w.scope.Begin(rows)
	first.verdicts.share(w.scope)
	w.readTimes(rows, now.UnixMicro())
	w.capTimes(now.UnixMicro())
	first.project(w.inputs, rows, w.filter)
	if len(first.stage.EventID) > 0 {
		first.row[len(first.row)-1] = *w.eventID.eval(w.inputs, rows)
		first.verdicts.share(w.scope)
	}
	return waiting
}

// readTimes fills the column _time.
func (w *Worker) readTimes(rows int, now int64) {
	raw, times := w.eventTime.Eval(w.inputs, rows), &w.inputs[query.EventTime]
	w.first.verdicts.share(w.scope)
	times.Reset()
	latest := int64(timetext.Latest)
	if w.job.MaxFuture > 0 {
		latest = now + w.job.MaxFuture.Microseconds()
	}
	for row := range rows {
		var t int64
		var ok bool
		if raw.Kind(row) == value.KindString { // the usual case, with two calls fewer
			t, ok = w.times.Parse(raw.Text(row))
		} else {
			t, ok = raw.At(row).TimeIn(w.job.TimeFormat)
		}
		switch {
		case ok && t <= latest, row >= len(w.first.verdicts.outcomes), w.first.verdicts.outcomes[row] != Applied:
		case ok:
			w.first.verdicts.reject(row, format.FutureTime, fmt.Sprintf("the event time %s is more than SESSIONIZER_MAX_FUTURE (%s) ahead of the clock",
				timetext.String(t), timetext.FormatDuration(w.job.MaxFuture)))
		default:
			w.first.verdicts.reject(row, format.BadTime, w.unreadableTime(raw.At(row)))
		}
		times.Append(value.Value{Kind: value.KindTime, Bits: t})
	}
	w.first.verdicts.share(w.scope)
}

// capTimes finds how far each event may take the watermark, its delay aside.
func (w *Worker) capTimes(now int64) {
	if w.capped = append(w.capped[:0], w.inputs[query.EventTime].AllBits()...); w.job.MaxFuture == 0 {
		return
	}
	for row, t := range w.capped {
		if written := w.splitter.last.events[row].Time; written != format.NoTime {
			t = min(t, written)
		}
		w.capped[row] = min(t, now)
	}
}

func (w *Worker) unreadableTime(v value.Value) string {
	if v.IsNull() {
		return fmt.Sprintf("the event time, %s, is missing or null", w.job.Plan.Time)
	}
	return fmt.Sprintf("the event time, %s, is %.40q, which SESSIONIZER_TIME_FORMAT=%s does not read",
		w.job.Plan.Time, v.String(), w.job.TimeFormat)
}

// moveWatermark lists which of the first so many rows to apply, and the watermark before each.
func (w *Worker) moveWatermark(watermark int64, rows int) {
	in, delay := &w.first.events, w.job.WatermarkDelay.Microseconds()
	in.Times, in.Rows, in.Watermarks = w.inputs[query.EventTime].AllBits()[:rows], in.Rows[:0], in.Watermarks[:0]
	for row, t := range w.capped[:rows] {
		in.Watermarks = append(in.Watermarks, watermark)
		if outcome := w.first.verdicts.outcomes[row]; outcome == Applied {
			in.Rows = append(in.Rows, uint32(row))
		} else if outcome != Filtered {
			continue
		}
		watermark = max(watermark, t-delay)
	}
	in.Watermarks, in.Positions = append(in.Watermarks, watermark), w.splitter.positions[:rows]
}

// conclude moves past the first so many events, and leaves them to Report.
func (w *Worker) conclude(at *format.Cursor, done int) Progress {
	events, progress := w.splitter.last.events, Progress{Records: w.splitter.advance(at, done)}
	w.unreported = done
	if v := &w.first.verdicts; w.job.BadData == Fail && done < len(v.outcomes) && v.outcomes[done] == Bad {
		if progress.Failed = new(v.rejections[done]); events[done].Event > 0 {
			progress.Failed.Detail = fmt.Sprintf("in its event %d: %s", events[done].Event, progress.Failed.Detail)
		}
	}
	return progress
}

// judge gives an outcome to each row that the operator did not take.
func (p *step) judge(lateness time.Duration) {
	for _, row := range p.output.Missed {
		p.verdicts.outcomes[row] = Filtered
	}
	for _, late := range p.output.Late {
		reason, cause := format.Late, "the watermark had passed"
		if late.Since > p.events.Watermarks[late.Row] && p.isFirst {
			reason, cause = format.LateAfterIdle, "while the input was idle the clock had moved the watermark past"
		}
		p.verdicts.reject(int(late.Row), reason, "the event time is "+timetext.String(p.events.Times[late.Row])+
			", and "+cause+" "+timetext.String(late.Since)+lateLimit(p.stage, lateness))
	}
}

func lateLimit(stage *query.Stage, lateness time.Duration) string {
	window := "session"
	switch {
	case stage.Kind == query.Analyzing:
		return ", until which it could wait for the window functions"
	case stage.Session.HasRules():
		return ", until which it could wait for the session rules"
	case stage.Fixed.Slides():
		window = "last window"
	case stage.Fixed.IsSet():
		window = "window"
	}
	if lateness > 0 {
		return ", where its " + window + " expires"
	}
	return ", where its " + window + " ends"
}

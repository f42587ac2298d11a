package engine

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// The steps here decide, for each row of a batch, whether the operator gets it
// and which watermark it meets. Each sees only the rows still marked Applied.

// read makes the first events of the records the batch in hand.
func (w *Worker) read(at *record.Cursor, from record.Partition, records []record.Record, now time.Time) (waiting *format.Pending) {
	waiting = w.splitter.read(at, from, records)
	first := w.first
	events := w.splitter.last.events
	w.scope.Begin(len(events))
	first.verdicts.share(w.scope)
	w.times.read(w.inputs, events, now.UnixMicro(), w.scope, &first.verdicts)
	passing := w.filter.Eval(w.inputs, len(events))
	first.verdicts.share(w.scope)
	w.times.rejectUntimed(&w.inputs[plan.EventTime], passing, &first.verdicts)
	first.verdicts.filter(w.scope, passing)
	first.project(w.inputs, len(events))
	if len(first.stage.EventID) > 0 {
		first.row[len(first.row)-1] = *w.eventID.eval(w.inputs, len(events), first)
	}
	return waiting
}

// moveWatermark lists which of the first so many rows to apply, and the watermark before each.
func (w *Worker) moveWatermark(watermark int64, rows int) {
	in := &w.first.events
	in.Times = w.inputs[plan.EventTime].AllBits()[:rows]
	in.Rows = in.Rows[:0]
	in.Watermarks = in.Watermarks[:0]
	for row, allowed := range w.times.watermarks[:rows] {
		in.Watermarks = append(in.Watermarks, watermark)
		if outcome := w.first.verdicts.outcomes[row]; outcome == Applied {
			in.Rows = append(in.Rows, uint32(row))
		} else if outcome != Filtered {
			continue
		}
		watermark = max(watermark, allowed)
	}
	in.Watermarks = append(in.Watermarks, watermark)
	in.Positions = w.splitter.positions[:rows]
}

// conclude moves past the first so many events, and leaves them to Report.
func (w *Worker) conclude(at *record.Cursor, done int) Progress {
	events := w.splitter.last.events
	progress := Progress{Records: w.splitter.advance(at, done)}
	w.unreported = done
	if v := &w.first.verdicts; w.job.BadData == Fail && done < len(v.outcomes) && v.outcomes[done] == Bad {
		progress.Failed = new(v.rejections[done])
		if events[done].Event > 0 {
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
		t := p.events.Times[late.Row]
		reason := record.Late
		watermark := "the watermark, " + timetext.String(late.Watermark)
		if late.Since > p.events.Watermarks[late.Row] && p.isFirst {
			reason = record.LateAfterIdle
			watermark = watermark + ", which the clock had moved while the input was idle"
		}
		p.verdicts.reject(int(late.Row), reason, fmt.Sprintf("the event time, %s, is %s behind %s; it was late once that reached %s%s",
			timetext.String(t), lengthText(late.Watermark-t), watermark, timetext.String(late.Since), lateLimit(p.stage, lateness)))
	}
}

func lengthText(micros int64) string {
	if micros > timetext.LongestDuration.Microseconds() {
		return "over 100 years"
	}
	return timetext.FormatDuration(time.Duration(micros) * time.Microsecond)
}

func lateLimit(stage *plan.Stage, lateness time.Duration) string {
	window := "session"
	switch {
	case stage.Kind == plan.Analyzing:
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

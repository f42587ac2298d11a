package engine

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

var tooManyHeldDetail = fmt.Sprintf("its key has reached the limit of %d events or %d MiB that wait for the "+
	"watermark; the key's clock may be stuck", operator.MaxHeldEvents, operator.MaxHeldBytes>>20)

// noteRefusedRows gives an outcome to each row that the stage's operator did not take.
func (r *stageRunner) noteRefusedRows(lateness time.Duration, inherited inheritedTimes) {
	for _, row := range r.output.Missed {
		r.outcomes.byRow[row] = Filtered
	}

	for _, row := range r.output.Excess {
		r.outcomes.reject(int(row), record.TooManyHeld, tooManyHeldDetail)
	}

	if len(r.output.Hurried) > 0 {
		r.warnOfHurry(int(r.output.Hurried[0]))
	}

	for _, late := range r.output.Late {
		reason := record.Late
		watermark := "the watermark, " + timetext.String(late.Watermark)
		inheritedWatermark := operator.Shift(inherited.at(r.batch.Positions[late.Row]).Expiry, lateness.Microseconds())
		inTimeByEvents := late.Since > max(r.batch.Watermarks[late.Row], inheritedWatermark)
		if inTimeByEvents && r.isJudge {
			reason = record.LateAfterIdle
			watermark += ", which the clock had moved while the input was idle"
		}

		eventTime := r.batch.Times[late.Row]
		detail := fmt.Sprintf("the event time, %s, is %s behind %s; it was late once that reached %s, %s",
			timetext.String(eventTime), describeLength(late.Watermark-eventTime), watermark,
			timetext.String(late.Since), describeDeadline(r.stage, lateness))
		r.outcomes.reject(int(late.Row), reason, detail)
	}
}

func describeLength(micros int64) string {
	if micros > timetext.LongestDuration.Microseconds() {
		return "over 100 years"
	}
	return timetext.FormatDuration(time.Duration(micros) * time.Microsecond)
}

// describeDeadline says what sets the watermark from which an event is late for a stage.
func describeDeadline(stage *plan.Stage, lateness time.Duration) string {
	window := "session"
	switch {
	case stage.Kind == plan.Analyzing:
		return "until which it could wait for the window functions"
	case stage.Fixed.Slides():
		window = "last window"
	case stage.Fixed.IsSet():
		window = "window"
	}
	if lateness > 0 {
		return "where its " + window + " expires"
	}
	return "where its " + window + " ends"
}

// describeMissingRecord says why a row that came through a shuffle is refused without its record.
func describeMissingRecord(reason record.Reason) string {
	if reason.IsLate() {
		return "; its partition was behind the shuffle, which has only what the query took from the record"
	}
	return "; the shuffle has only what the query took from the record"
}

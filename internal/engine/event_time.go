package engine

import (
	"fmt"
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// eventTimes reads the time of each event of a batch, and finds the watermark that it allows.
type eventTimes struct {
	job       *Job
	evaluator *expr.Evaluator
	reader    timetext.Reader

	// Of the batch in hand:
	raw         *column.Column // before TIME_FORMAT
	losses      []expr.Loss    // of that
	untimed     []int          // the rows whose time is missing, unreadable or too far ahead
	watermarks  []int64        // by row
	unitChecked bool           // one row of a batch is enough for that
}

func newEventTimes(job *Job, scope *expr.Scope) eventTimes {
	return eventTimes{job: job, evaluator: scope.NewEvaluator(job.Plan.Time), reader: timetext.NewReader(job.TimeFormat)}
}

// read fills the column _time, with NULL where there is none. It rejects no row for that, since WHERE may yet remove it.
func (e *eventTimes) read(inputs []column.Column, events []record.Record, now int64, scope *expr.Scope, v *verdicts) {
	e.raw = e.evaluator.Eval(inputs, len(events))
	e.losses = append(e.losses[:0], scope.Losses()...)
	v.share(scope)

	times := &inputs[plan.EventTime]
	times.Reset()
	e.untimed = e.untimed[:0]
	e.watermarks = e.watermarks[:0]
	e.unitChecked = false
	latest := int64(timetext.Latest)
	delay := e.job.WatermarkDelay.Microseconds()
	if e.job.MaxFuture > 0 {
		latest = now + e.job.MaxFuture.Microseconds()
	}
	for row := range events {
		written := events[row].Time
		t, ok := e.timeAt(row, written)
		if ok {
			times.Append(value.Value{Kind: value.KindTime, Bits: t})
		} else {
			times.Append(value.Null)
		}
		if !ok || t > latest {
			e.untimed = append(e.untimed, row)
			e.watermarks = append(e.watermarks, math.MinInt64)
			continue
		}
		if t < endOf1970 && t >= 0 {
			e.checkUnit(row, written, now, v)
		}
		if e.job.MaxFuture > 0 {
			t = min(t, now)
			if written != record.NoTime {
				t = min(t, written)
			}
		}
		e.watermarks = append(e.watermarks, t-delay)
	}
}

// timeAt takes the record's Kafka timestamp, which decides for a local time that occurs twice.
func (e *eventTimes) timeAt(row int, written int64) (int64, bool) {
	var r timetext.Reading
	var ok bool
	if e.raw.Kind(row) == value.KindString { // the usual case, with two calls fewer
		r.First, r.Second, ok = e.reader.Read(e.raw.Text(row))
	} else {
		r, ok = e.raw.At(row).ReadTime(e.job.TimeFormat)
	}
	if r.First != r.Second && written != record.NoTime {
		return r.Nearest(written), ok
	}
	return r.First, ok
}

const (
	endOf1970   = 365 * timetext.Day
	startOf2000 = 946684800 * timetext.Second
)

// checkUnit warns of an event in 1970 that a larger unit than TIME_FORMAT's would put in our century. Its
// record must be of this century too, unless it has no timestamp.
func (e *eventTimes) checkUnit(row int, written, now int64, v *verdicts) {
	if !e.job.TimeFormat.IsEpoch() || written != record.NoTime && written < startOf2000 || e.unitChecked {
		return
	}
	e.unitChecked = true
	raw := e.raw.At(row)
	auto := e.job.TimeFormat.Auto()
	n, isNumber := raw.Integer()
	t, ok := raw.Timestamp()
	advice := "SESSIONIZER_TIME_FORMAT=" + e.job.TimeFormat.String() + " puts events in 1970"
	switch {
	case !isNumber:
		return
	case ok && t >= startOf2000 && t < now+timetext.Day:
		advice += "; they seem to be in " + timetext.EpochName(auto.Tick(n)) + ", which auto would find"
	case written == record.NoTime:
		return
	default:
		advice += ", although their records are recent"
	}
	v.warn(row, record.Warning{Concern: record.WrongEpochUnit, Subject: advice, Value: raw})
}

// rejectUntimed follows the evaluation of WHERE, which gave passing, or nil. It spares the rows that WHERE removes.
func (e *eventTimes) rejectUntimed(times, passing *column.Column, v *verdicts) {
	for _, row := range e.untimed {
		if row >= len(v.outcomes) || v.outcomes[row] != Applied {
			continue
		}
		// A WHERE that reads _time may give NULL only because the event has none.
		if passing != nil && !passing.At(row).IsTrue() && (passing.Kind(row) != value.KindNull || !e.job.Plan.FilterReadsTime) {
			continue
		}
		if times.Kind(row) == value.KindNull {
			v.reject(row, record.BadTime, e.unreadable(row))
		} else {
			v.reject(row, record.FutureTime, fmt.Sprintf("the event time %s is more than SESSIONIZER_MAX_FUTURE (%s) ahead of the clock",
				timetext.String(times.Bits(row)), timetext.FormatDuration(e.job.MaxFuture)))
		}
	}
}

func (e *eventTimes) unreadable(row int) string {
	if v := e.raw.At(row); !v.IsNull() {
		return fmt.Sprintf("the event time, %s, is %.40q, which SESSIONIZER_TIME_FORMAT=%s does not read", e.job.Plan.Time, v.String(), e.job.TimeFormat)
	}
	if i := slices.IndexFunc(e.losses, func(loss expr.Loss) bool { return loss.Row == row }); i >= 0 {
		return fmt.Sprintf("the event time, %s, is NULL, since %s: %s", e.job.Plan.Time, e.losses[i].Concern.Cause(), e.losses[i].Excerpt())
	}
	return fmt.Sprintf("the event time, %s, is missing or null", e.job.Plan.Time)
}

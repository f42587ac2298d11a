package engine

import (
	"fmt"
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// eventTimes reads the time of each event of a batch, and finds how far the event may move time.
// All times are in microseconds.
type eventTimes struct {
	job       *Job
	evaluator *expr.Evaluator
	reader    timetext.Reader

	// These hold the current batch.
	raw         *column.Column // the times before TIME_FORMAT is applied
	losses      []expr.Loss    // in computing raw
	untimed     []int          // the rows whose time is missing, unreadable or too far ahead
	reach       []int64        // by row: the time as far as it may move the watermark, or noReach
	maxReach    int64          // the clock, or the highest time if there is no such limit
	unitChecked bool           // one row of a batch is enough for checkUnit
}

// noReach is the reach of an event that moves no time.
const noReach = math.MinInt64

func newEventTimes(job *Job, scope *expr.Scope) eventTimes {
	return eventTimes{
		job:       job,
		evaluator: scope.NewEvaluator(job.Plan.Time),
		reader:    timetext.NewReader(job.TimeFormat),
	}
}

// read fills the input plan.EventTime, with NULL for an event that has no time. It rejects no event for that,
// since WHERE may yet remove the event.
func (e *eventTimes) read(
	inputs []column.Column, events []record.Record, now int64, scope *expr.Scope, outcomes *rowOutcomes,
) {
	e.raw = e.evaluator.Eval(inputs, len(events))
	e.losses = append(e.losses[:0], scope.Losses()...)
	outcomes.syncWith(scope)

	times := &inputs[plan.EventTime]
	e.readColumn(times, events)
	e.untimed = e.untimed[:0]
	e.reach = slices.Grow(e.reach[:0], len(events))[:len(events)]
	e.unitChecked = false

	e.maxReach = timetext.Latest
	latest := int64(timetext.Latest)
	if e.job.MaxFuture > 0 {
		e.maxReach = now
		latest = now + e.job.MaxFuture.Microseconds()
	}

	kinds := times.AllKinds()
	reach := e.reach
	for row, t := range times.AllBits() {
		kafkaTime := events[row].Time
		if kinds[row] == value.KindNull || t > latest {
			e.untimed = append(e.untimed, row)
			reach[row] = noReach
			continue
		}
		if t < endOf1970 && t >= 0 {
			e.checkUnit(row, kafkaTime, now, outcomes)
		}

		// A device with a fast clock must not make the events of other devices late.
		if kafkaTime < t && e.capsTime(kafkaTime, t) {
			t = kafkaTime
		}
		reach[row] = min(t, e.maxReach)
	}
}

// readColumn fills a column with timeAt of each event. Raw times of one kind are read together.
func (e *eventTimes) readColumn(times *column.Column, events []record.Record) {
	times.Reset()
	micros := times.Extend(value.KindTime, len(events))
	numbers := e.raw.AllBits()[:len(events)]
	kind, isTyped := e.raw.KindBesideNulls()
	hasAll := isTyped && !e.raw.HasNulls()
	// A time has text if it is a local one. Only a Kafka timestamp could then give it another instant.
	hasKafkaTime := func(event record.Record) bool { return event.Time != record.NoTime }
	if hasAll && kind == value.KindTime && (e.raw.TextSize() == 0 || !slices.ContainsFunc(events, hasKafkaTime)) {
		copy(micros, numbers)
		return
	}
	if hasAll && kind == value.KindInt && e.job.TimeFormat.ReadEpochs(micros, numbers) {
		return
	}

	isText := isTyped && kind == value.KindString
	offsets, text := e.raw.AllText()
	for row := 0; row < len(events); row++ {
		if isText {
			row += e.reader.ReadRun(micros[row:], offsets[row:], text)
		}
		if row == len(events) {
			return
		}
		if t, ok := e.timeAt(row, events[row].Time); ok {
			micros[row] = t
		} else {
			times.Set(row, value.KindNull, 0)
		}
	}
}

// capsTime reports whether a record's Kafka timestamp is to be believed over its event's time, which is later.
func (e *eventTimes) capsTime(kafkaTime, t int64) bool {
	if kafkaTime == record.NoTime || e.job.MaxFuture == 0 {
		return false
	}
	// Kafka did not exist then, so such a timestamp is zero, in seconds or from a clock that is not set.
	isImpossible := kafkaTime < startOf2010 && kafkaTime < t-year
	return !isImpossible
}

// timeAt reads a row's time. The record's Kafka timestamp decides for a local time that occurs twice.
func (e *eventTimes) timeAt(row int, kafkaTime int64) (int64, bool) {
	var reading timetext.Reading
	var ok bool
	if e.raw.Kind(row) == value.KindString {
		reading.First, reading.Second, ok = e.reader.Read(e.raw.Text(row))
		if !ok && e.raw.Bits(row) != 0 { // An epoch from a spreadsheet may have a decimal comma, or grouped digits.
			reading, ok = e.raw.At(row).Number().ReadTime(e.job.TimeFormat)
		}
		if ok && e.job.Input.Value.Format == format.CSV {
			ok = e.spreadsheetFlaw(e.raw.At(row)) == ""
		}
	} else {
		reading, ok = e.raw.At(row).ReadTime(e.job.TimeFormat)
	}
	if reading.First != reading.Second && kafkaTime != record.NoTime {
		return reading.Nearest(kafkaTime), ok
	}
	return reading.First, ok
}

const (
	year        = 365 * timetext.Day
	endOf1970   = year
	startOf2000 = 946684800 * timetext.Second
	startOf2010 = 1262304000 * timetext.Second
)

// checkUnit warns of an event in 1970 that a larger unit than TIME_FORMAT's would put in this century. The
// event's record must be of this century too, unless it has no timestamp.
func (e *eventTimes) checkUnit(row int, kafkaTime, now int64, outcomes *rowOutcomes) {
	recordIsOld := kafkaTime != record.NoTime && kafkaTime < startOf2000
	if e.unitChecked || recordIsOld || !e.job.TimeFormat.IsEpoch() {
		return
	}
	e.unitChecked = true

	raw := e.raw.At(row)
	number, isNumber := raw.Integer()
	if !isNumber {
		return
	}

	advice := "SESSIONIZER_TIME_FORMAT=" + e.job.TimeFormat.String() + " puts events in 1970"
	switch guess, ok := raw.Timestamp(); {
	case ok && guess >= startOf2000 && guess < now+timetext.Day:
		unit := timetext.EpochName(e.job.TimeFormat.Auto().Tick(number))
		advice += "; they seem to be in " + unit + ", which auto would find"
	case kafkaTime != record.NoTime:
		advice += ", although their records are recent"
	default:
		return
	}
	outcomes.warn(row, record.Warning{Concern: record.WrongEpochUnit, Subject: advice, Value: raw})
}

// rejectUntimed rejects the events that have no usable time, unless WHERE removes them. passing holds the values
// of WHERE, or is nil if there is none.
func (e *eventTimes) rejectUntimed(times, passing *column.Column, outcomes *rowOutcomes) {
	for _, row := range e.untimed {
		if !outcomes.isApplied(row) || e.isRemoved(row, passing) {
			continue
		}
		if times.Kind(row) == value.KindNull {
			outcomes.reject(row, record.BadTime, e.describeUnreadable(row))
			continue
		}
		detail := fmt.Sprintf("the event time %s is more than SESSIONIZER_MAX_FUTURE (%s) ahead of the clock",
			timetext.String(times.Bits(row)), timetext.FormatDuration(e.job.MaxFuture))
		outcomes.reject(row, record.FutureTime, detail)
	}
}

// isRemoved reports whether WHERE removes an untimed event. A WHERE that reads _time may give NULL only because
// the event has no time, so that NULL does not count.
func (e *eventTimes) isRemoved(row int, passing *column.Column) bool {
	if passing == nil || passing.At(row).IsTrue() {
		return false
	}
	mayLackTime := passing.Kind(row) == value.KindNull && e.job.Plan.FilterReadsTime
	return !mayLackTime
}

func (e *eventTimes) describeUnreadable(row int) string {
	subject := fmt.Sprintf("the event time, %s,", e.job.Plan.Time)
	if raw := e.raw.At(row); !raw.IsNull() {
		return fmt.Sprintf("%s is %.40q, which SESSIONIZER_TIME_FORMAT=%s does not read%s",
			subject, raw.String(), e.job.TimeFormat, e.adviceOn(raw))
	}
	for _, loss := range e.losses {
		if loss.Row == row {
			return fmt.Sprintf("%s is NULL, since %s: %s", subject, loss.Concern.Cause(), loss.Excerpt())
		}
	}
	return subject + " is missing or null"
}

package querytest

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/task"
)

// result is what came of the scripts in a file.
type result struct {
	differences []difference // which --update can mend
	faults      []finding    // which it cannot
	notes       []finding    // which fail no test
}

func (r *result) passes() bool { return len(r.differences) == 0 && len(r.faults) == 0 }

// findings returns the faults first, since they often cause the differences.
func (r *result) findings() []finding {
	all := slices.Clone(r.faults)
	for _, d := range r.differences {
		all = append(all, d.findings()...)
	}
	return append(all, r.notes...)
}

// runSource runs every script in a file. The error is a mistake in the file.
func runSource(text *source, now time.Time) (*result, error) {
	scripts, err := parseScripts(text.text)
	if err != nil {
		return nil, err
	}
	all := &result{}
	for _, s := range scripts {
		r := &scriptRun{script: s, result: all}
		if err := r.run(now); err != nil && !errors.Is(err, errStopped) {
			return nil, err
		}
	}
	return all, nil
}

// errStopped ends a script whose query has stopped. The fault has been noted.
var errStopped = errors.New("the query has stopped")

// scriptRun is one run of a script. It is the engine.Sink of its driver (outlets.go).
type scriptRun struct {
	*script
	*result
	driver *driver
	line   int // of the step that is running

	origins   []origin         // of every record, by offset
	queued    []record.Record  // which the driver has yet to get
	fileBatch format.FileBatch // what their file says of them

	resultType *format.Type
	unchecked  [outletCount][]row // what has come out since the last expectation of its outlet
	advice     []string           // the warnings so far that lose no value
}

// origin is where a record is written.
type origin struct {
	line int // in the script
	// These are set for a record that a step has read from a file.
	file  string
	place int64 // its line there, or its number
}

// describe returns the words that follow "the record".
func (o origin) describe() string {
	if o.file == "" {
		return ""
	}
	return fmt.Sprintf(" at %s:%d", o.file, o.place)
}

func (r *scriptRun) run(now time.Time) error {
	var log bytes.Buffer
	loaded, err := r.load(logging.Readable(&log, slog.LevelWarn, false))
	if err != nil {
		return err
	}
	for line := range strings.Lines(log.String()) {
		_, message, _ := strings.Cut(strings.TrimSpace(line), "WARN")
		r.note(r.queryLine(), strings.TrimSpace(message))
	}

	topic := ""
	if len(loaded.InputTopics) > 0 {
		topic = loaded.InputTopics[0]
	}
	r.driver = newDriver(&loaded.Job, topic, now, r)
	r.resultType, _ = loaded.ResultType()
	for _, next := range r.steps {
		if err := next.run(r); err != nil {
			return err
		}
	}

	r.checkFields()
	r.checkLeftovers()
	return nil
}

func (r *scriptRun) fail(line int, message string, args ...any) {
	r.faults = append(r.faults, findingAt(line, message, args...))
}

func (r *scriptRun) note(line int, message string) {
	r.notes = append(r.notes, finding{line: line, text: "warning: " + message})
}

// queue takes over a record, and gives it the next offset.
func (r *scriptRun) queue(rec record.Record, from origin) {
	rec.Offset = int64(len(r.origins))
	r.origins = append(r.origins, from)
	r.queued = append(r.queued, rec)
}

// sendQueued has the queued records processed, given their format.
func (r *scriptRun) sendQueued(input format.Input) error {
	records := r.queued
	r.queued = nil
	return r.checkStop(r.driver.send(records, input))
}

// checkStop returns errStopped if the task has stopped before a bad record.
func (r *scriptRun) checkStop(last task.StepResult) error {
	if last.Rejection == nil {
		return nil
	}
	return r.stop(*last.Rejection, r.originOf(last.Record))
}

// stop fails the test for a bad record under BAD_DATA=fail, and returns errStopped.
func (r *scriptRun) stop(why record.Rejection, from origin) error {
	r.fail(from.line, "%v", why.Stop("the record"+from.describe()))
	return errStopped
}

func (r *scriptRun) originOf(rec *record.Record) origin {
	if rec == nil || rec.Offset == record.NoOffset {
		return origin{line: r.line}
	}
	return r.origins[rec.Offset]
}

// checkFields fails a test in which no event has had a field that the query names, since either is likely misspelt.
func (r *scriptRun) checkFields() {
	missing, _ := decode.MissingFields(r.driver.seenFields...)
	for _, field := range missing {
		advice := "if that is meant, give one event the field, with the value null"
		if field.Nearest != "" {
			advice = "did you mean " + field.Nearest + "?"
		}
		r.fail(r.queryLine(), "the query names the field %s, which no event has; %s", field.Field, advice)
	}
	if len(missing) > 0 && r.wrapper != nil {
		r.fail(r.wrapper.Line, "%s is taken for a field of an event. Put the events right under send, as in "+
			"\"send: [{user: a, ts: 1}]\"; the step send_records takes a Kafka key and a value", r.wrapper.Value)
	}
}

// checkLeftovers follows the last step. It fails a test that has left something unchecked, or has checked nothing.
func (r *scriptRun) checkLeftovers() {
	r.failRows(r.unchecked[rejectedOutlet], rejectedOutlet)
	r.failRows(r.unchecked[warningOutlet], warningOutlet)
	if rows := r.unchecked[resultOutlet]; len(rows) > 0 {
		last := &expectation{outlet: resultOutlet, afterSteps: r.stepList, line: r.line}
		r.differences = append(r.differences, difference{expectation: last, unexpected: rows})
		return
	}

	expectsRows := slices.ContainsFunc(r.steps, func(s step) bool {
		e, isExpectation := s.(*expectation)
		return isExpectation && len(e.rows) > 0
	})
	hasAdvanced := slices.ContainsFunc(r.steps, isA[*advanceStep])
	switch {
	case !slices.ContainsFunc(r.steps, isA[*expectation]):
		r.fail(r.script.line, "the test expects nothing; end it with the steps \"advance: end\" and \"expect\"")
	case !expectsRows && !hasAdvanced && r.driver.waiting() > 0:
		r.fail(r.line, "the test expects no row, and its events still wait for the watermark, "+
			"so any query would pass; add a step such as \"advance: end\"")
	}
}

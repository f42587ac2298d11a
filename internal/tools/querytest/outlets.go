package querytest

import (
	stdjson "encoding/json"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

// outlet is a way in which something comes out of a query.
type outlet uint8

const (
	resultOutlet   outlet = iota
	rejectedOutlet        // bad and late records, whether or not BAD_DATA keeps them
	warningOutlet         // values that counted as NULL
	outletCount
)

// outletKeys has the key of the step that checks each outlet.
var outletKeys = [outletCount]string{"expect", "expect_rejected", "expect_warnings"}

// row is one thing that has come out.
type row struct {
	json string // an object
	// These say where a rejected record or a lost value came from, and what became of it.
	line  int
	story string
}

// Results implements engine.Sink.
func (r *scriptRun) Results(results *format.Results) {
	for i := range results.Len() {
		r.add(resultOutlet, row{json: string(json.AppendResult(nil, results, i))})
	}
}

// Reject implements engine.Sink.
func (r *scriptRun) Reject(_ record.Partition, rec *record.Record, why record.Rejection) {
	r.reject(rec.Value, why, r.originOf(rec))
}

func (r *scriptRun) reject(content []byte, why record.Rejection, from origin) {
	shown := quote(string(content))
	if stdjson.Valid(content) {
		shown = format.AppendCompact(nil, string(content))
	}
	r.add(rejectedOutlet, row{
		json:  fmt.Sprintf(`{"reason":"%s","detail":%s,"record":%s}`, why.Reason, quote(why.Detail), shown),
		line:  from.line,
		story: fmt.Sprintf("the record%s is rejected as %s: %s", from.describe(), why.Reason, why.Detail),
	})
}

// Warn implements engine.Sink.
func (r *scriptRun) Warn(_ record.Partition, rec *record.Record, warning record.Warning) {
	from := r.originOf(rec)
	if !warning.Concern.IsLoss() {
		if !slices.Contains(r.advice, warning.Subject) {
			r.advice = append(r.advice, warning.Subject)
			r.note(from.line, warning.Subject)
		}
		return
	}

	r.add(warningOutlet, row{
		json: fmt.Sprintf(`{"reason":"%s","expression":%s,"value":%s}`,
			warning.Concern, quote(warning.Subject), warning.Value.AppendJSON(nil)),
		line: from.line,
		story: fmt.Sprintf("in the record%s, %s, so it counts as NULL in %s: %s (%s)",
			from.describe(), warning.Concern.Cause(), warning.Subject, warning.Excerpt(), warning.Concern),
	})
}

func quote(text string) []byte { return value.AppendQuoted(nil, text) }

func (r *scriptRun) add(to outlet, next row) { r.unchecked[to] = append(r.unchecked[to], next) }

// failRows fails the test for the rejected records or the warnings that no step has looked at.
func (r *scriptRun) failRows(rows []row, from outlet) {
	if len(rows) == 0 {
		return
	}
	var found []finding
	for _, unchecked := range rows {
		found = append(found, finding{line: unchecked.line, text: unchecked.story})
	}
	found = abridge(found)
	found[len(found)-1].text += fmt.Sprintf("\nIf that is meant, list the reasons in a later step %s.", outletKeys[from])
	r.faults = append(r.faults, found...)
}

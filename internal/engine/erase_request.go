package engine

import (
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// requestFinder finds the events that meet FORGET_WHEN. A request needs nothing but its key: it counts without a
// time, whatever WHERE says, and even if an UNNEST finds no element in it.
type requestFinder struct {
	condition *expr.Evaluator // nil without FORGET_WHEN
	hasKey    bool
	required  []int // the parts of the key that a request must have
	optional  []plan.OptionalPart

	// The keys have a scope of their own, so that the user's functions get only the requests here.
	keyScope expr.Scope
	keyParts *expr.List
	keys     groupkey.Batch

	elementless []int // the rows of the current batch that are skipped unless they are requests
}

func newRequestFinder(query *plan.Plan, scope *expr.Scope) *requestFinder {
	if query.ForgetWhen == nil {
		return nil
	}
	f := &requestFinder{condition: scope.NewCondition(query.ForgetWhen), hasKey: len(query.SubjectParts()) > 0}
	f.required = query.RequiredParts
	f.optional = query.OptionalParts
	f.keyParts = f.keyScope.NewList(query.SubjectParts())
	return f
}

// begin has the events with no elements pass for Applied until findRequests.
func (f *requestFinder) begin(outcomes *rowOutcomes) {
	f.elementless = f.elementless[:0]
	for row, outcome := range outcomes.byRow {
		if outcome == noElements {
			outcomes.byRow[row] = Applied
			f.elementless = append(f.elementless, row)
		}
	}
}

// findRequests marks the requests among the current batch's events as Erased, and lists their erasures.
func (w *Worker) findRequests(events int) {
	f := w.requests
	outcomes := &w.first.outcomes
	meets := f.condition.Eval(w.inputs, events)
	outcomes.syncWith(w.scope)
	for _, row := range f.elementless {
		if row < len(outcomes.byRow) && !meets.At(row).IsTrue() {
			outcomes.byRow[row] = Skipped
		}
	}

	found := false
	for row, outcome := range outcomes.byRow {
		if outcome == Applied && meets.At(row).IsTrue() {
			outcomes.byRow[row] = Erased
			found = true
		}
	}
	if found && f.hasKey {
		w.scope.Cut(f.loadKeys(w.inputs, events, outcomes))
		outcomes.syncWith(w.scope)
		w.listErasures()
	}
	outcomes.syncWith(w.scope)
}

// loadKeys computes the keys of the requests, and returns how many of the batch's rows fit.
func (f *requestFinder) loadKeys(inputs []column.Column, events int, outcomes *rowOutcomes) (rows int) {
	f.keyScope.Begin(events)
	f.keyScope.Cut(len(outcomes.byRow))
	for row, outcome := range outcomes.byRow {
		if outcome != Erased && f.keyScope.HasBatchCalls() {
			f.keyScope.Drop(row)
		}
	}

	parts := f.keyParts.Eval(inputs, events)
	for _, failure := range f.keyScope.Failures() {
		outcomes.reject(failure.Row, record.FunctionFailed, failure.Message)
	}
	return f.keys.Load(parts, f.keyScope.Rows())
}

// lackingParts returns the optional parts for which a request has no field.
func (f *requestFinder) lackingParts(inputs []column.Column, row int) (parts []int) {
	has := func(field *expr.Expr) bool {
		v := inputs[field.Input].At(row)
		return !v.IsNull() && (v.Kind != value.KindString || v.Text != "")
	}
	for _, part := range f.optional {
		if !slices.ContainsFunc(part.Fields, has) {
			parts = append(parts, part.Index)
		}
	}
	return parts
}

// maxSubjectBytes bounds a subject that may be copied for every partition of a shuffle.
const maxSubjectBytes = 64 << 10

// mayEraseEverywhere reports whether a subject can fail to decide some stage's key.
func (j *Job) mayEraseEverywhere() bool {
	return j.Plan.Stitches() || len(j.Plan.Stages) > 1 || len(j.Plan.RequiredParts) < len(j.Plan.SubjectParts())
}

// listErasures gives each request an erasure, or rejects it if its key does not say whose data to erase.
func (w *Worker) listErasures() {
	keys := &w.requests.keys
	outcomes := &w.first.outcomes
	for row, outcome := range outcomes.byRow {
		if outcome != Erased {
			continue
		}
		refuse := func(reason record.Reason, flaw string) {
			outcomes.reject(row, reason, fmt.Sprintf("it meets SESSIONIZER_FORGET_WHEN, but erases nothing, since %s, %s",
				w.first.keyName, flaw))
		}

		lacked := slices.IndexFunc(w.requests.required, func(part int) bool { return keys.IsPartBlank(row, part) })
		switch {
		case keys.IsOversized(row):
			refuse(record.TooLarge, fmt.Sprintf("is over %d MiB", groupkey.MaxBytes>>20))
		case len(keys.EncodedKey(row)) > maxSubjectBytes && w.job.mayEraseEverywhere():
			refuse(record.TooLarge, fmt.Sprintf("is over %d KiB", maxSubjectBytes>>10))
		case keys.IsBlank(row):
			refuse(record.NullKey, "is missing, null or empty")
		case lacked >= 0:
			refuse(record.NullKey, fmt.Sprintf("lacks %s. To erase all the keys that have one part, add `AND` and "+
				"that part and `IS NOT NULL` to the condition", w.job.Plan.SubjectParts()[w.requests.required[lacked]]))
		case !keys.Repaired(row).IsNull():
			refuse(w.first.invalidReason, "comes from text that is not UTF-8")
		default:
			who := keys.Subject(row, w.requests.lackingParts(w.inputs, row))
			erasure := exchange.Erasure{Row: row, Subject: who, Time: operator.NoWatermark}
			if w.isTimed(row) {
				erasure.Time = w.inputs[plan.EventTime].Bits(row)
			}
			outcomes.erasures = append(outcomes.erasures, erasure)
		}
	}
}

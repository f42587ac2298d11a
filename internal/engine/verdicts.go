package engine

import (
	"cmp"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// verdicts holds the outcome of each row of a batch.
type verdicts struct {
	outcomes   []Outcome
	rejections []record.Rejection // by row; set where the outcome is Bad or Late
	warnings   []rowWarning
}

type rowWarning struct {
	row int
	record.Warning
}

func (v *verdicts) reset(rows int, unread []decode.Unread) {
	v.outcomes = slices.Grow(v.outcomes[:0], rows)[:rows]
	v.rejections = slices.Grow(v.rejections[:0], rows)[:rows]
	clear(v.outcomes)
	v.warnings = v.warnings[:0]
	for _, u := range unread {
		if u.Reason == "" {
			v.outcomes[u.Row] = Skipped
		} else {
			v.reject(u.Row, u.Reason, u.Detail)
		}
	}
}

func (v *verdicts) reject(row int, reason record.Reason, detail string) {
	v.outcomes[row] = Bad
	v.rejections[row] = record.Rejection{Reason: reason, Detail: detail}
	if reason.IsLate() {
		v.outcomes[row] = Late
	}
}

// warn notes a warning, unless its row is no longer marked Applied.
func (v *verdicts) warn(row int, w record.Warning) {
	if row < len(v.outcomes) && v.outcomes[row] == Applied {
		v.warnings = append(v.warnings, rowWarning{row, w})
	}
}

// takeWarnings returns those of the first so many rows, in order, and each once. They are valid until the next batch.
func (v *verdicts) takeWarnings(rows int) []rowWarning {
	taken := slices.DeleteFunc(v.warnings, func(w rowWarning) bool { return w.row >= rows })
	v.warnings = taken[:0]
	slices.SortFunc(taken, func(a, b rowWarning) int { return cmp.Or(cmp.Compare(a.row, b.row), cmp.Compare(a.Subject, b.Subject)) })
	return slices.Compact(taken)
}

// add appends a row of other verdicts.
func (v *verdicts) add(from *verdicts, row int) {
	v.outcomes = append(v.outcomes, from.outcomes[row])
	v.rejections = append(v.rejections, from.rejections[row])
}

// share rejects the rows for which a function has failed, forgets those beyond where the batch
// was cut, warns of the losses, and spares the functions all rows that are not marked Applied.
func (v *verdicts) share(scope *expr.Scope) {
	for _, f := range scope.Failures() {
		v.reject(f.Row, record.FunctionFailed, f.Message)
	}
	v.outcomes = v.outcomes[:scope.Rows()]
	for _, loss := range scope.Losses() {
		v.warn(loss.Row, loss.Warning)
	}
	if !scope.Calls() {
		return
	}
	for row, outcome := range v.outcomes {
		if outcome != Applied {
			scope.Drop(row)
		}
	}
}

// filter marks the rows that are not passing, unless that is nil.
func (v *verdicts) filter(scope *expr.Scope, passing *column.Column) {
	v.share(scope)
	if passing == nil {
		return
	}
	for row, outcome := range v.outcomes {
		if outcome == Applied && !passing.At(row).IsTrue() {
			v.outcomes[row] = Filtered
		}
	}
	v.share(scope)
}

// limit returns how many rows the policy lets through.
func (v *verdicts) limit(policy BadData) int {
	if policy == Fail {
		if row := slices.Index(v.outcomes, Bad); row >= 0 {
			return row
		}
	}
	return len(v.outcomes)
}

// report counts the first so many rows, and passes on those that were rejected.
func (v *verdicts) report(rows int, reject func(row int, why record.Rejection)) (counts Counts) {
	for row, outcome := range v.outcomes[:rows] {
		counts[outcome]++
		if outcome == Bad || outcome == Late {
			reject(row, v.rejections[row])
		}
	}
	return counts
}

package engine

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// rowOutcomes holds the Outcome of each row of a batch. Every row starts as Applied, and stays so unless some
// step gives it another outcome.
type rowOutcomes struct {
	byRow      []Outcome
	rejections []record.Rejection // by row; valid where the outcome is Bad or Late
	warnings   []rowWarning
	erasures   []exchange.Erasure // of the rows that are marked Erased, in order
}

type rowWarning struct {
	row int
	record.Warning
}

// reset starts a batch. The rows that the decoder has not read are rejected, or skipped if it gives no reason.
func (o *rowOutcomes) reset(rows int, unread []decode.Unread) {
	o.byRow = slices.Grow(o.byRow[:0], rows)[:rows]
	clear(o.byRow)
	o.rejections = slices.Grow(o.rejections[:0], rows)[:rows]
	o.warnings = o.warnings[:0]
	o.erasures = nil

	for _, event := range unread {
		if event.Reason == "" {
			o.byRow[event.Row] = Skipped
		} else {
			o.reject(event.Row, event.Reason, event.Detail)
		}
	}
}

// setErasures marks the rows that stand for requests which an earlier step has counted.
func (o *rowOutcomes) setErasures(erasures []exchange.Erasure) {
	for _, erasure := range erasures {
		if erasure.Row < len(o.byRow) {
			o.byRow[erasure.Row] = Erased
			o.erasures = append(o.erasures, erasure)
		}
	}
}

// appendFrom adds a row with the outcome of a row of another batch.
func (o *rowOutcomes) appendFrom(other *rowOutcomes, row int) {
	o.byRow = append(o.byRow, other.byRow[row])
	o.rejections = append(o.rejections, other.rejections[row])
}

func (o *rowOutcomes) reject(row int, reason record.Reason, detail string) {
	o.byRow[row] = Bad
	if reason.IsSound() {
		o.byRow[row] = Late
	}
	o.rejections[row] = record.Rejection{Reason: reason, Detail: detail}
}

// isApplied reports whether a row is still in the batch, which may have been cut, and is still marked Applied.
func (o *rowOutcomes) isApplied(row int) bool { return row < len(o.byRow) && o.byRow[row] == Applied }

// warn notes a warning, unless its row is no longer marked Applied.
func (o *rowOutcomes) warn(row int, warning record.Warning) {
	if o.isApplied(row) {
		o.warnings = append(o.warnings, rowWarning{row: row, Warning: warning})
	}
}

// takeWarnings returns the warnings of the batch's first rows, in order and without repeats, and forgets all
// warnings. The result is valid until the next batch.
func (o *rowOutcomes) takeWarnings(rows int) []rowWarning {
	taken := slices.DeleteFunc(o.warnings, func(w rowWarning) bool { return w.row >= rows })
	o.warnings = taken[:0]
	slices.SortFunc(taken, func(a, b rowWarning) int {
		return cmp.Or(cmp.Compare(a.row, b.row), cmp.Compare(a.Subject, b.Subject))
	})
	return slices.Compact(taken)
}

// syncWith follows an evaluation in a scope. It rejects the rows for which a function has failed, forgets the
// rows beyond where the batch was cut, and warns of the values that were lost. In return it tells the scope
// which rows the user's functions need not be called for.
func (o *rowOutcomes) syncWith(scope *expr.Scope) {
	for _, failure := range scope.Failures() {
		o.reject(failure.Row, failure.Reason, failure.Message)
	}
	o.byRow = o.byRow[:scope.Rows()]
	for _, loss := range scope.Losses() {
		o.warn(loss.Row, loss.Warning)
	}

	if !scope.HasBatchCalls() {
		return
	}
	for row, outcome := range o.byRow {
		if outcome != Applied {
			scope.Drop(row)
		}
	}
}

// filter marks as Filtered the rows for which a condition is not true. passing holds the condition's values, or
// is nil if there is no condition.
func (o *rowOutcomes) filter(scope *expr.Scope, passing *column.Column) {
	o.syncWith(scope)
	if passing == nil {
		return
	}
	kinds := passing.AllKinds()[:len(o.byRow)]
	bits := passing.AllBits()[:len(o.byRow)]
	for row, outcome := range o.byRow {
		truth := bits[row]
		if kinds[row] > value.KindBool {
			truth = passing.At(row).Truth().Bits
		}
		// Applied is zero. One condition needs no branch, which would be hard to predict.
		if truth|int64(outcome) == 0 {
			outcome = Filtered
		}
		o.byRow[row] = outcome
	}
	o.syncWith(scope)
}

// listApplied returns which of the batch's first rows are marked Applied. It reuses the memory of a list.
func (o *rowOutcomes) listApplied(list []uint32, rows int) []uint32 {
	list = slices.Grow(list[:0], rows)[:rows]
	count := 0
	for row, outcome := range o.byRow[:rows] {
		list[count] = uint32(row)
		if outcome == Applied {
			count++
		}
	}
	return list[:count]
}

// allowedRows returns how many of the batch's first rows the policy lets through.
func (o *rowOutcomes) allowedRows(policy BadData) int {
	if policy == Fail {
		if firstBad := slices.Index(o.byRow, Bad); firstBad >= 0 {
			return firstBad
		}
	}
	return len(o.byRow)
}

// report counts the batch's first rows, and calls reject for each of them that is bad or late.
func (o *rowOutcomes) report(rows int, reject func(row int, why record.Rejection)) (counts Counts) {
	if bytes.Count(arrow.GetBytes(o.byRow[:rows]), []byte{byte(Applied)}) == rows {
		counts[Applied] = int64(rows)
		return counts
	}
	for row, outcome := range o.byRow[:rows] {
		counts[outcome]++
		if outcome == Bad || outcome == Late {
			reject(row, o.rejections[row])
		}
	}
	return counts
}

package engine

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/dedup"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// eventIDs computes DEDUP_BY. Ids are encoded, and so compare, as keys do.
type eventIDs struct {
	parts   *expr.List
	name    string // for messages
	encoded groupkey.Batch
	column  column.Column
}

func newEventIDs(first *plan.Stage, scope *expr.Scope) eventIDs {
	return eventIDs{parts: scope.NewList(first.EventID), name: "the id, " + first.EventIDText()}
}

// eval returns each row's id, or NULL for a row that has none. An empty string is no id, since producers write
// that for an id that is not set. eval rejects the stage's rows whose ids could pass for other ids.
func (e *eventIDs) eval(inputs []column.Column, rows int, first *stageRunner) *column.Column {
	parts := e.parts.Eval(inputs, rows)
	rows = first.loadKeys(&e.encoded, parts, e.name)

	if len(parts) == 1 && isIDsAlready(parts[0]) {
		return parts[0]
	}

	e.column.Reset()
	for row := range rows {
		if id := e.encoded.EncodedKey(row); id == "" || e.encoded.IsNull(row) {
			e.column.Append(value.Null)
		} else {
			e.column.Append(value.String(id))
		}
	}
	return &e.column
}

// isIDsAlready reports whether each row is NULL, or a plain string that is not empty.
func isIDsAlready(c *column.Column) bool {
	if !groupkey.IsPlainText(c) || c.HasMarks() {
		return false
	}
	offsets, _ := c.AllText()
	for row, kind := range c.AllKinds() {
		if offsets[row] == offsets[row+1] && kind != value.KindNull {
			return false
		}
	}
	return true
}

// duplicateFilter skips an event if its key has had its id already. The first operator consults it for each row,
// since only the operator knows the expiry at that row, and whether it takes the row.
type duplicateFilter struct {
	ids      *column.Column
	batch    *operator.Events
	outcomes *rowOutcomes
	seen     *dedup.Set   // of the State that is being worked on
	digest   dedup.Digest // of the row that was last admitted
}

// admits reports whether a row is no duplicate.
func (f *duplicateFilter) admits(row uint32, expiry int64) bool {
	id := f.ids.At(int(row))
	if id.IsNull() {
		return true
	}
	f.digest = dedup.NewDigest(f.batch.Keys.EncodedKey(int(row)), id.Text)
	if f.seen.Has(f.digest, f.batch.Times[row], expiry) {
		f.outcomes.byRow[row] = Skipped
		return false
	}
	return true
}

// accepted remembers the id of the row that was last admitted, which the operator has taken.
func (f *duplicateFilter) accepted(row uint32, expiry int64) {
	if f.ids.Kind(int(row)) != value.KindNull {
		group := groupkey.HashOf(f.batch.Keys.EncodedKey(int(row))).Group()
		f.seen.Add(f.digest, group, f.batch.Times[row], expiry)
	}
}

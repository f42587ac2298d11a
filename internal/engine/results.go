package engine

import (
	"encoding/hex"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// resultWriter applies HAVING and SELECT to what the last operator yields, and encodes the results.
type resultWriter struct {
	selectList          *expr.List
	start, end, id, key *expr.Evaluator // as in plan.Output
	keyLayout           groupkey.Layout
	encoder             *json.ResultEncoder

	// These hold the current batch.
	rows     []column.Column // views of the operator's results, from the batch's first row on
	outcomes rowOutcomes

	// These hold the current result.
	result  Result
	stamp   format.Stamp
	keyText []byte // never nil, since a nil Result.Key means no key
}

func newResultWriter(query *plan.Plan, scope *expr.Scope) *resultWriter {
	output := &query.Output
	w := &resultWriter{
		selectList: scope.NewList(output.Columns),
		start:      scope.NewEvaluator(output.Start),
		end:        scope.NewEvaluator(output.End),
		id:         scope.NewEvaluator(output.ID),
		key:        scope.NewEvaluator(output.Key),
		keyLayout:  groupkey.Layout(len(query.Last().Keys)),
		encoder:    json.NewResultEncoder(output.Names),
		stamp:      format.Stamp{HasWindow: output.HasWindow, HasID: output.HasID},
		keyText:    []byte{},
	}
	w.result.Stamp = &w.stamp
	return w
}

// write gives the Sink all the results of the last stage, in as many batches as their columns need.
func (w *resultWriter) write(last *stageRunner, sink Sink) {
	for done := 0; done < last.output.Len(); done += len(w.outcomes.byRow) {
		computed := w.compute(last, done)
		w.reportWarnings(last.stage, sink)
		w.writeBatch(last, done, &computed, sink)
	}
}

// outputColumns holds the values of plan.Output for a batch. A column is nil where its expression is.
type outputColumns struct {
	selected                []*column.Column
	starts, ends, ids, keys *column.Column
}

// compute makes the results from the row first on the current batch, as far as their columns fit.
func (w *resultWriter) compute(last *stageRunner, first int) (computed outputColumns) {
	w.rows = column.SliceAll(w.rows[:0], last.output.Results, first, last.output.Len())
	rows := last.output.Len() - first
	w.outcomes.reset(rows, nil)
	last.resultScope.Begin(rows)
	w.filterErased(last, first)
	w.outcomes.filter(last.resultScope, last.having.Eval(w.rows, rows))

	computed.selected = w.selectList.Eval(w.rows, rows)
	computed.starts = w.start.Eval(w.rows, rows)
	computed.ends = w.end.Eval(w.rows, rows)
	computed.ids = w.id.Eval(w.rows, rows)
	computed.keys = w.key.Eval(w.rows, rows)
	w.outcomes.syncWith(last.resultScope)
	return computed
}

// filterErased removes the results that only retract, so that no function gets an erased key, and no warning names it.
// An erasure has an output of its own, so the first pane speaks for all.
func (w *resultWriter) filterErased(last *stageRunner, first int) {
	if len(last.output.Panes) == 0 || !last.output.Panes[first].Erased {
		return
	}
	for row := range w.outcomes.byRow {
		w.outcomes.byRow[row] = Filtered
	}
	w.outcomes.syncWith(last.resultScope)
}

// writeBatch encodes the current batch, which starts at the row first of the operator's output. A result that
// HAVING or an erasure removes, or for which a function fails, comes out only to retract earlier panes.
func (w *resultWriter) writeBatch(last *stageRunner, first int, computed *outputColumns, sink Sink) {
	result := &w.result
	rows := w.rows
	for row, outcome := range w.outcomes.byRow {
		var pane operator.Pane
		if len(last.output.Panes) > 0 {
			pane = last.output.Panes[first+row]
		}
		if outcome == Filtered && len(pane.Voids) == 0 {
			continue
		}
		result.Retraction = outcome != Applied

		encodedKey := rows[plan.EncodedKeyColumn].At(row)
		if last.stage.Kind == plan.Aggregating {
			start := rows[plan.StartColumn].Bits(row)
			w.stampAggregate(encodedKey, start, rows[plan.EndColumn].Bits(row), pane, last.renumbering)
		} else {
			w.stampRow(computed, row)
		}
		result.ID = w.stamp.ID

		switch {
		case computed.keys == nil:
			w.keyText = w.keyLayout.AppendText(w.keyText[:0], encodedKey.Text)
			result.Key = w.keyText
		case computed.keys.Kind(row) != value.KindNull:
			w.keyText = computed.keys.At(row).AppendKey(w.keyText[:0])
			result.Key = w.keyText
		default:
			result.Key = nil
		}

		if outcome == Bad {
			w.reject(computed.selected, row, sink)
		}
		if !result.Retraction {
			result.Object = w.encoder.Append(result.Object[:0], computed.selected, row, &w.stamp, result.Pane)
			sink.Result(result)
		} else if len(result.Replaces) > 0 {
			result.Object = json.AppendRetraction(result.Object[:0], result.Pane)
			sink.Result(result)
		}
	}
}

// stampAggregate sets the stamp and the pane of an aggregate. The bits of its encoded key number the windows
// that have one start.
func (w *resultWriter) stampAggregate(
	encodedKey value.Value, start, end int64, pane operator.Pane, flushed renumbering,
) {
	number := uint64(encodedKey.Bits)
	w.stamp.Start = start
	w.stamp.End = end
	w.stamp.Time = end - 1
	w.stamp.ID = groupkey.WindowID(encodedKey.Text, start, number)

	result := &w.result
	result.Index = pane.Index
	result.Timing = ""
	if w.stamp.HasWindow || result.Retraction { // a running aggregate has a _pane only to retract
		result.Timing = string(pane.Timing)
	}
	result.Replaces = result.Replaces[:0]
	for _, void := range pane.Voids {
		voidNumber := void.Number + flushed.shift(void.Start)
		result.Replaces = append(result.Replaces, groupkey.WindowID(encodedKey.Text, void.Start, voidNumber))
	}
}

// stampRow sets the stamp of a row that is passed on. It has a window and an id if an earlier stage gave it those.
func (w *resultWriter) stampRow(computed *outputColumns, row int) {
	w.stamp.Time = w.rows[plan.TimeColumn].Bits(row)
	if computed.ids == nil {
		return
	}
	w.stamp.Start = computed.starts.Bits(row)
	w.stamp.End = computed.ends.Bits(row)
	_, _ = hex.Decode(w.stamp.ID[:], []byte(computed.ids.Text(row))) // the earlier stage has encoded it
}

// reject makes a dead letter of a result for which a function has failed. It also has the result retract the
// window's earlier pane, which must not pass for this pane.
func (w *resultWriter) reject(selected []*column.Column, row int, sink Sink) {
	why := w.outcomes.rejections[row]
	why.Detail = "in a result, " + why.Detail
	rejectRow(sink, w.encoder.Append(nil, selected, row, &w.stamp, format.Pane{}), why)

	if result := &w.result; result.Index > 0 && !slices.Contains(result.Replaces, result.ID) {
		result.Replaces = append(result.Replaces, result.ID)
	}
}

func (w *resultWriter) reportWarnings(stage *plan.Stage, sink Sink) {
	for _, warning := range w.outcomes.takeWarnings(len(w.outcomes.byRow)) {
		var key []byte
		if stage.Kind != plan.Passing {
			key = w.keyLayout.AppendText(nil, w.rows[plan.EncodedKeyColumn].Text(warning.row))
		}
		if stage.Kind == plan.Aggregating {
			warnOfRow(sink, key, w.rows[plan.EndColumn].Bits(warning.row)-1, warning.Warning)
		} else {
			warnOfRow(sink, key, w.rows[plan.TimeColumn].Bits(warning.row), warning.Warning)
		}
	}
}

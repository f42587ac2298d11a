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

// A batch for the Sink has at most maxSinkResults, and about maxSinkText in its columns, so that the encoded batch is
// small enough to stay in the processor's cache.
const (
	maxSinkResults = 256
	maxSinkText    = 256 << 10
)

// resultWriter applies HAVING and SELECT to what the last operator yields, and gives the results to the Sink.
type resultWriter struct {
	selectList          *expr.List
	start, end, id, key *expr.Evaluator // as in plan.Output
	keyLayout           groupkey.Layout

	// These hold the current batch.
	rows     []column.Column // views of the operator's results, from the batch's first row on
	outcomes rowOutcomes
	results  *format.Results // those of the batch that the Sink has not had yet

	// These hold the current result.
	stamp   format.Stamp
	pane    format.Pane
	keyText []byte
}

func newResultWriter(query *plan.Plan, scope *expr.Scope) *resultWriter {
	output := &query.Output
	return &resultWriter{
		selectList: scope.NewList(output.Columns),
		start:      scope.NewEvaluator(output.Start),
		end:        scope.NewEvaluator(output.End),
		id:         scope.NewEvaluator(output.ID),
		key:        scope.NewEvaluator(output.Key),
		keyLayout:  groupkey.Layout(len(query.Last().Keys)),
		results:    format.NewResults(output.Names),
		stamp:      format.Stamp{HasWindow: output.HasWindow, HasID: output.HasID},
	}
}

// write gives the Sink all the results of the last stage, in as many batches as their columns need.
func (w *resultWriter) write(last *stageRunner, sink Sink) {
	for done := 0; done < last.output.Len(); done += len(w.outcomes.byRow) {
		computed := w.compute(last, done)
		w.reportWarnings(last.stage, sink)
		w.writeBatch(last, done, &computed, sink)
	}
}

// outputColumns holds the values of plan.Output for a batch, except for the columns of SELECT, which are those of
// resultWriter.results. A column is nil where its expression is.
type outputColumns struct {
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

	selected := w.selectList.Eval(w.rows, rows)
	computed.starts = w.start.Eval(w.rows, rows)
	computed.ends = w.end.Eval(w.rows, rows)
	computed.ids = w.id.Eval(w.rows, rows)
	computed.keys = w.key.Eval(w.rows, rows)
	w.outcomes.syncWith(last.resultScope)
	w.results.View(selected)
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

// writeBatch passes on the current batch, which starts at the row first of the operator's output. A result that
// HAVING or an erasure removes, or for which a function fails, comes out only to retract earlier panes.
func (w *resultWriter) writeBatch(last *stageRunner, first int, computed *outputColumns, sink Sink) {
	sinkRows := rowsForSink(w.results.Columns, len(w.outcomes.byRow))
	panes := last.output.Panes
	for row, outcome := range w.outcomes.byRow {
		if outcome == Filtered && (len(panes) == 0 || len(panes[first+row].Voids) == 0) {
			continue
		}
		if last.stage.Kind == plan.Aggregating {
			w.stampAggregate(row)
		} else {
			w.stampRow(computed, row)
		}
		if outcome == Bad {
			w.reject(row, sink)
		}

		if len(panes) > 0 {
			w.setPane(&panes[first+row], row, last.renumbering)
		}
		if outcome != Applied && len(w.pane.Replaces) == 0 {
			continue
		}
		w.results.Add(row, &w.stamp)
		w.results.Keys.Append(w.keyOf(computed, row))
		if len(panes) > 0 {
			w.results.AddPane(w.pane)
		}
		if w.results.Len() == sinkRows {
			w.flush(sink)
		}
	}
	w.flush(sink)
	w.pane = format.Pane{Replaces: w.pane.Replaces[:0]}
}

// rowsForSink returns how many rows of some columns go in one batch for the Sink.
func rowsForSink(columns column.Batch, rows int) int {
	return min(1+maxSinkText*rows/(1+textSize(columns)), maxSinkResults)
}

func (w *resultWriter) flush(sink Sink) {
	if w.results.Len() > 0 {
		sink.Results(w.results)
		w.results.Reset()
	}
}

// keyOf returns the text of a row's Kafka key, or NULL if the row has no key.
func (w *resultWriter) keyOf(computed *outputColumns, row int) value.Value {
	switch {
	case computed.keys == nil:
		w.keyText = w.keyLayout.AppendText(w.keyText[:0], w.rows[plan.EncodedKeyColumn].Text(row))
	case computed.keys.Kind(row) != value.KindNull:
		w.keyText = computed.keys.At(row).AppendKey(w.keyText[:0])
	default:
		return value.Null
	}
	return value.String(value.Borrow(w.keyText))
}

// stampAggregate sets the stamp of an aggregate. The bits of its encoded key number the windows that have one start.
func (w *resultWriter) stampAggregate(row int) {
	encodedKeys := &w.rows[plan.EncodedKeyColumn]
	w.stamp.Start = w.rows[plan.StartColumn].Bits(row)
	w.stamp.End = w.rows[plan.EndColumn].Bits(row)
	w.stamp.Time = w.stamp.End - 1
	w.stamp.ID = groupkey.WindowID(encodedKeys.Text(row), w.stamp.Start, uint64(encodedKeys.Bits(row)))
}

// setPane sets the pane of an aggregate that has been stamped.
func (w *resultWriter) setPane(from *operator.Pane, row int, flushed renumbering) {
	outcome := w.outcomes.byRow[row]
	pane := &w.pane
	*pane = format.Pane{Index: from.Index, Replaces: pane.Replaces[:0], Retraction: outcome != Applied}
	if w.stamp.HasWindow || pane.Retraction { // a running aggregate has a _pane only to retract
		pane.Timing = string(from.Timing)
	}

	encodedKey := w.rows[plan.EncodedKeyColumn].Text(row)
	for _, void := range from.Voids {
		voidNumber := void.Number + flushed.shift(void.Start)
		pane.Replaces = append(pane.Replaces, groupkey.WindowID(encodedKey, void.Start, voidNumber))
	}
	// The window's earlier pane must not pass for a pane that has failed.
	if outcome == Bad && pane.Index > 0 && !slices.Contains(pane.Replaces, w.stamp.ID) {
		pane.Replaces = append(pane.Replaces, w.stamp.ID)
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
	// The row's own time is its window's start, if the last stage goes by that.
	w.stamp.Time = w.stamp.End - 1
	_, _ = hex.Decode(w.stamp.ID[:], []byte(computed.ids.Text(row))) // the earlier stage has encoded it
}

// reject makes a dead letter of a result for which a function has failed. The Sink gets the earlier results first.
func (w *resultWriter) reject(row int, sink Sink) {
	w.flush(sink)
	w.results.Add(row, &w.stamp)
	object := json.AppendResult(nil, w.results, 0)
	w.results.Reset()

	why := w.outcomes.rejections[row]
	why.Detail = "in a result, " + why.Detail
	rejectRow(sink, object, why)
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

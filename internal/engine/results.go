package engine

import (
	"encoding/hex"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// resultWriter applies HAVING and SELECT to what the last operator yields, and encodes it.
type resultWriter struct {
	columns             *expr.List
	start, end, id, key *expr.Evaluator // as in query.Output
	verdicts            verdicts
	layout              groupkey.Layout
	encoder             *json.ResultEncoder
	stamp               format.Stamp
	result              Result
	keyText             []byte
	piece               []column.Column // views of the results, from the first that is not written
}

func newResultWriter(plan *plan.Plan, scope *expr.Scope) *resultWriter {
	out := &plan.Output
	return &resultWriter{
		columns: scope.NewList(out.Columns), start: scope.NewEvaluator(out.Start), end: scope.NewEvaluator(out.End),
		id: scope.NewEvaluator(out.ID), key: scope.NewEvaluator(out.Key),
		layout: groupkey.Layout(len(plan.Last().Keys)), encoder: json.NewResultEncoder(out.Names),
		stamp: format.Stamp{HasWindow: out.HasWindow, HasID: out.HasID}, keyText: []byte{},
	}
}

func (w *resultWriter) write(last *step, sink Sink) {
	for done := 0; done < last.output.Len(); done += len(w.verdicts.outcomes) {
		w.writeFrom(done, last, sink)
	}
}

// writeFrom writes the results from one on, as far as their columns fit in a batch.
func (w *resultWriter) writeFrom(first int, last *step, sink Sink) {
	w.piece = column.SliceAll(w.piece[:0], last.output.Results, first, last.output.Len())
	r := &w.result
	stamp := &w.stamp
	results := w.piece
	rows := last.output.Len() - first
	r.Stamp = stamp
	w.verdicts.reset(rows, nil)
	last.results.Begin(rows)
	w.verdicts.filter(last.results, last.having.Eval(results, rows))
	columns := w.columns.Eval(results, rows)
	starts := w.start.Eval(results, rows)
	ends := w.end.Eval(results, rows)
	ids := w.id.Eval(results, rows)
	keys := w.key.Eval(results, rows)
	w.verdicts.share(last.results)
	w.reportWarnings(last.stage, sink)
	for row, outcome := range w.verdicts.outcomes {
		var pane operator.Pane
		if len(last.output.Panes) > 0 {
			pane = last.output.Panes[first+row]
		}
		r.Retraction = outcome != Applied
		if outcome == Filtered && len(pane.Voids) == 0 {
			continue
		}
		identity := results[plan.IdentityColumn].At(row)
		if last.stage.Kind == plan.Aggregating {
			w.stampWindow(identity, results[plan.StartColumn].Bits(row), results[plan.EndColumn].Bits(row), pane)
		} else if stamp.Time = results[plan.TimeColumn].Bits(row); ids != nil {
			stamp.Start, stamp.End = starts.Bits(row), ends.Bits(row)
			_, _ = hex.Decode(stamp.ID[:], []byte(ids.Text(row))) // an earlier stage has encoded it
		}
		r.ID = stamp.ID
		r.Key = nil
		switch {
		case keys == nil:
			w.keyText = w.layout.AppendText(w.keyText[:0], identity.Text)
			r.Key = w.keyText
		case keys.Kind(row) != value.KindNull:
			w.keyText = keys.At(row).AppendKey(w.keyText[:0])
			r.Key = w.keyText
		}
		if outcome == Bad {
			w.refuse(w.encoder.Append(nil, columns, row, stamp, format.Pane{}), w.verdicts.rejections[row], sink)
		}
		switch {
		case !r.Retraction:
			r.Object = w.encoder.Append(r.Object[:0], columns, row, stamp, r.Pane)
		case len(r.Replaces) == 0:
			continue
		default:
			r.Object = json.AppendRetraction(r.Object[:0], r.Pane)
		}
		sink.Result(r)
	}
}

func (w *resultWriter) reportWarnings(stage *plan.Stage, sink Sink) {
	for _, warned := range w.verdicts.takeWarnings(len(w.verdicts.outcomes)) {
		var key []byte
		if stage.Kind != plan.Passing {
			key = w.layout.AppendText(nil, w.piece[plan.IdentityColumn].Text(warned.row))
		}
		if stage.Kind == plan.Aggregating {
			warnOfRow(sink, key, w.piece[plan.EndColumn].Bits(warned.row)-1, warned.Warning)
		} else {
			warnOfRow(sink, key, w.piece[plan.TimeColumn].Bits(warned.row), warned.Warning)
		}
	}
}

// refuse makes a dead letter of a result for which a function has failed. An earlier pane must not pass for it.
func (w *resultWriter) refuse(object []byte, why record.Rejection, sink Sink) {
	why.Detail = "in a result, " + why.Detail
	rejectRow(sink, object, why)
	if r := &w.result; r.Index > 0 && !slices.Contains(r.Replaces, r.ID) {
		r.Replaces = append(r.Replaces, r.ID)
	}
}

// stampWindow sets the stamp and the pane of an aggregate. A running one has a _pane only to retract.
func (w *resultWriter) stampWindow(identity value.Value, start, end int64, pane operator.Pane) {
	r := &w.result
	stamp := &w.stamp
	number := uint64(identity.Bits)
	stamp.Start, stamp.End, stamp.Time, stamp.ID = start, end, end-1, groupkey.WindowID(identity.Text, start, number)
	r.Index = pane.Index
	r.Timing = ""
	r.Replaces = r.Replaces[:0]
	if stamp.HasWindow || r.Retraction {
		r.Timing = string(pane.Timing)
	}
	for _, void := range pane.Voids {
		r.Replaces = append(r.Replaces, groupkey.WindowID(identity.Text, void, number))
	}
}

package engine

import (
	"encoding/hex"

	"github.com/sessionizer/sessionizer/internal/expr"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/groupkey"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/query"
	"github.com/sessionizer/sessionizer/internal/value"
)

// resultWriter applies HAVING and SELECT to what the last operator yields, and encodes it.
type resultWriter struct {
	columns             *expr.List
	start, end, id, key *expr.Evaluator // as in query.Output
	layout              groupkey.Layout
	encoder             *format.JSONEncoder
	stamp               format.Stamp
	result              Result
	keyText             []byte
}

func newResultWriter(plan *query.Plan) *resultWriter {
	out := &plan.Output
	return &resultWriter{
		columns: expr.NewList(out.Columns), start: expr.NewEvaluator(out.Start), end: expr.NewEvaluator(out.End),
		id: expr.NewEvaluator(out.ID), key: expr.NewEvaluator(out.Key),
		layout: groupkey.Layout(len(plan.Last().Keys)), encoder: format.NewJSONEncoder(out.Names),
		stamp: format.Stamp{HasWindow: out.HasWindow, HasID: out.HasID}, keyText: []byte{},
	}
}

func (w *resultWriter) write(last *step, sink Sink) {
	r, stamp, results, rows := &w.result, &w.stamp, last.output.Results, last.output.Len()
	passing, columns := last.having.Eval(results, rows), w.columns.Eval(results, rows)
	starts, ends, ids, keys := w.start.Eval(results, rows), w.end.Eval(results, rows), w.id.Eval(results, rows), w.key.Eval(results, rows)
	for row := range rows {
		var pane operator.Pane
		if len(last.output.Panes) > 0 {
			pane = last.output.Panes[row]
		}
		if r.Retraction = passing != nil && !passing.At(row).IsTrue(); r.Retraction && len(pane.Voids) == 0 {
			continue
		}
		identity := results[operator.IdentityColumn].At(row)
		if last.stage.Kind == query.Aggregating {
			w.stampWindow(identity, results[operator.StartColumn].Bits(row), results[operator.EndColumn].Bits(row), pane)
		} else if stamp.Time = results[operator.TimeColumn].Bits(row); ids != nil {
			stamp.Start, stamp.End = starts.Bits(row), ends.Bits(row)
			_, _ = hex.Decode(stamp.ID[:], []byte(ids.Text(row))) // an earlier stage has encoded it
		}
		switch r.ID, r.Key = stamp.ID, nil; {
		case keys == nil:
			w.keyText = w.layout.AppendText(w.keyText[:0], identity.Text)
			r.Key = w.keyText
		case keys.Kind(row) != value.KindNull:
			w.keyText = append(w.keyText[:0], keys.Text(row)...)
			r.Key = w.keyText
		}
		if r.Retraction {
			r.Object = format.AppendRetraction(r.Object[:0], r.Pane)
		} else {
			r.Object = w.encoder.Append(r.Object[:0], columns, row, stamp, r.Pane)
		}
		sink.Result(r)
	}
}

// stampWindow sets the stamp and the pane of an aggregate. A running one has a _pane only to retract.
func (w *resultWriter) stampWindow(identity value.Value, start, end int64, pane operator.Pane) {
	r, stamp, number := &w.result, &w.stamp, uint64(identity.Bits)
	stamp.Start, stamp.End, stamp.Time, stamp.ID = start, end, end-1, groupkey.WindowID(identity.Text, start, number)
	if r.Index, r.Timing, r.Replaces = pane.Index, "", r.Replaces[:0]; stamp.HasWindow || r.Retraction {
		r.Timing = string(pane.Timing)
	}
	for _, void := range pane.Voids {
		r.Replaces = append(r.Replaces, groupkey.WindowID(identity.Text, void, number))
	}
}

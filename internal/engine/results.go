package engine

import (
	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/expr"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/groupkey"
	"github.com/sessionizer/sessionizer/internal/query"
	"github.com/sessionizer/sessionizer/internal/session"
)

// resultWriter applies HAVING and SELECT to what the operator yields, and encodes it.
type resultWriter struct {
	having  *expr.Evaluator
	columns *expr.List
	layout  groupkey.Layout
	encoder *format.JSONEncoder
	result  Result
}

func newResultWriter(stage *query.Stage) *resultWriter {
	return &resultWriter{
		having: expr.NewEvaluator(stage.Having), columns: expr.NewList(stage.Columns),
		layout: groupkey.Layout(len(stage.Keys)), encoder: format.NewJSONEncoder(stage.Names),
	}
}

func (w *resultWriter) passes(result []column.Column) bool {
	return w.having.Eval(result, 1).At(0).IsTrue()
}

func (w *resultWriter) write(out *session.Output, sink Sink) {
	r, rows := &w.result, out.Identities.Len()
	passing, columns := w.having.Eval(out.Results, rows), w.columns.Eval(out.Results, rows)
	for row := range rows {
		var pane session.Pane
		if len(out.Panes) > 0 {
			pane = out.Panes[row]
		}
		if r.Retraction = passing != nil && !passing.At(row).IsTrue(); r.Retraction && len(pane.Voids) == 0 {
			continue
		}
		identity := out.Identities.Text(row)
		r.Key, r.Replaces = w.layout.AppendText(r.Key[:0], identity), r.Replaces[:0]
		for _, start := range pane.Voids {
			r.Replaces = append(r.Replaces, groupkey.WindowID(identity, start, pane.Number))
		}
		r.Index, r.Timing = pane.Index, string(pane.Timing)
		window := format.Window{Start: out.Results[session.StartColumn].Bits(row), End: out.Results[session.EndColumn].Bits(row)}
		window.ID = groupkey.WindowID(identity, window.Start, pane.Number)
		if r.ID = window.ID; r.Retraction {
			r.Object = format.AppendRetraction(r.Object[:0], r.Pane)
		} else {
			r.Object = w.encoder.Append(r.Object[:0], columns, row, window, r.Pane)
		}
		sink.Result(r)
	}
}

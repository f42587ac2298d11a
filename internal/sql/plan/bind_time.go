package plan

import (
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// TIME_FORMAT says how the time field is written, wherever the query reads that field. A window
// may name the field after WHERE has read it. So where the format is not auto, a query
// is bound twice: once to find the field, and once knowing it.

// timeFields returns the spellings of the expressions whose values TIME_FORMAT reads.
func (b *binder) timeFields() map[string]bool {
	fields := map[string]bool{}
	var visit func(e *expr.Expr)
	visit = func(e *expr.Expr) {
		function, args := e.Parts()
		switch choices := e.Choices(); {
		case choices != nil:
			for _, choice := range choices {
				visit(choice)
			}
		case function == expr.AtTimeZone, (function == "+" || function == "-") && args[1].Type.Is(value.KindInterval):
			visit(args[0])
		case !e.Type.Is(value.KindTime):
			fields[e.String()], fields[b.unqualified(e)] = true, true
		}
	}
	visit(b.eventTime())
	return fields
}

// noteTimeField gives a new expression the format of the time field, if it is that.
func (b *binder) noteTimeField(e *expr.Expr) *expr.Expr {
	const longest = 4 << 10 // of a spelling that is worth a look
	if len(b.formatted) > 0 && e.Size() < longest && (b.formatted[e.String()] || b.formatted[b.unqualified(e)]) {
		e.Times.Format = b.times.In(nil)
	}
	return e
}

// formatOf returns the format in which an expression's values are read as times.
func (b *binder) formatOf(e *expr.Expr) timetext.Format { return e.Times.In(b.times.Zone()) }

// instant returns an input that holds a time which no field does.
func instant(index int, name string) *expr.Expr {
	e := expr.TypedInput(index, name, timeType)
	e.Times = expr.InUTC
	return e
}

// isTime reports whether an expression is the rows' event time, or the field that holds it.
func (b *binder) isTime(e *expr.Expr, rows *relation) bool {
	if function, args := e.Parts(); function == "TIMESTAMP" && len(args) == 1 && b.isTime(args[0], rows) {
		return true
	}
	return equal(e, rows.time) || rows.events && equal(e, b.eventTime())
}

// namesTime is isTime, but also takes the time field with the table's name where the event time has
// it without, or the other way round. It is for where nothing but the event time would do.
func (b *binder) namesTime(e *expr.Expr, rows *relation) bool {
	return b.isTime(e, rows) || rows.events && b.unqualified(e) == b.unqualified(b.eventTime())
}

// unqualified spells an expression, and a field without the table's name.
func (b *binder) unqualified(e *expr.Expr) string {
	if f := b.sources[e]; f.Qualified {
		return format.Field{Path: f.Path[1:]}.String()
	}
	return e.String()
}

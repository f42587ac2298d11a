package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// eventTime returns the plan's Time. If no window has named a time yet, this call settles it from the setting TIME,
// and no later window can name another.
func (b *binder) eventTime() *expr.Expr {
	if b.plan.Time != nil {
		return b.plan.Time
	}

	if setting := b.syntax.timeSetting; setting != nil {
		b.setEventTime(setting, b.inputScope.bindRow(setting, inTime))
	} else {
		b.plan.Time = b.field(format.Field{Part: format.FromKafkaTime})
	}
	return b.plan.Time
}

func (b *binder) setEventTime(n *parse.Node, e *expr.Expr) {
	if isConstant(e) {
		parse.Fail(n.At, "the event time is a constant; a field's name takes double quotes or none")
	}
	if e.LooksUp() {
		parse.Fail(n.At, timeFromTable)
	}
	if b.readsEventTime(e) {
		parse.Fail(n.At, "_time is the event time, so it cannot define it; name a field, or _kafka_time")
	}
	b.checkStitchedTime(n, e)
	b.plan.Time = e
}

func (b *binder) readsEventTime(e *expr.Expr) bool { return slices.Contains(leaves(e), b.timeLeaf) }

// isTime reports whether an expression is the event time of some rows, or the field that holds that time.
func (b *binder) isTime(e *expr.Expr, rows *relation) bool {
	e = b.asEventField(e)
	if function, args := e.Parts(); function == "TIMESTAMP" && len(args) == 1 && b.isTime(args[0], rows) {
		return true
	}
	if equal(e, rows.time) {
		return true
	}
	return rows.isEvents && equal(e, b.eventTime())
}

// namesTime is isTime, except that it ignores whether the time field is written with the table's name. It is for
// places where nothing but the event time would do.
func (b *binder) namesTime(e *expr.Expr, rows *relation) bool {
	if b.isTime(e, rows) {
		return true
	}
	return rows.isEvents && b.unqualifiedSpelling(b.asEventField(e)) == b.unqualifiedSpelling(b.eventTime())
}

// unqualifiedSpelling spells an expression. If the expression is a field, it leaves out the table's name.
func (b *binder) unqualifiedSpelling(e *expr.Expr) string {
	if f := b.fieldOf[e]; f.Qualified {
		return format.Field{Path: f.Path[1:]}.String()
	}
	return e.String()
}

// findTimeFields returns the spellings of the expressions whose values TIME_FORMAT reads. They are the parts of the
// event time that supply its value, and are not times already.
func (b *binder) findTimeFields() map[string]bool {
	fields := map[string]bool{}
	var visit func(e *expr.Expr)
	visit = func(e *expr.Expr) {
		function, args := e.Parts()
		isSum := function == "+" || function == "-"
		addsInterval := isSum && args[1].Type.Is(value.KindInterval)

		switch choices := e.Choices(); {
		case choices != nil:
			for _, choice := range choices {
				visit(choice)
			}
		case function == expr.AtTimeZone, addsInterval:
			visit(args[0])
		case !e.Type.Is(value.KindTime):
			fields[e.String()] = true
			fields[b.unqualifiedSpelling(e)] = true
		}
	}
	visit(b.eventTime())
	return fields
}

// applyTimeFormat gives TIME_FORMAT to a new expression if it is one of the time fields. It returns the expression.
func (b *binder) applyTimeFormat(e *expr.Expr) *expr.Expr {
	const longestSpelling = 4 << 10 // spelling out every longer expression would cost too much
	if len(b.timeFields) == 0 || e.Size() >= longestSpelling {
		return e
	}
	if b.timeFields[e.String()] || b.timeFields[b.unqualifiedSpelling(e)] {
		e.Times.Format = b.timeFormat.In(nil)
	}
	return e
}

// timeFormatOf returns the format in which an expression's values are read as times.
func (b *binder) timeFormatOf(e *expr.Expr) timetext.Format {
	if e.Type.Is(value.KindJSON) { // in a zone, [1500, 3, 1] would be ranked as a date, apart from other arrays
		return timetext.Format{}
	}
	return e.Times.In(b.timeFormat.Zone())
}

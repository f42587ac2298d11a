package plan

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// translate rewrites other engines' windows as ours, in a SELECT and in all that it reads. It runs once, before
// binding. The parser cannot do this, since a user's function may have the name of another engine's.
func (b *binder) translate(query *parse.Select) {
	for _, table := range query.With {
		b.translate(table.Query)
	}
	if query.Subquery != nil {
		b.translate(query.Subquery)
	}

	s := &scope{binder: b, query: query, tableAlias: query.TableAlias}
	if query.FromWindow != nil {
		s.translateFromWindow()
	}
	s.translateSparkWindows()
	query.Replace(s.translateGroupWindowFunction)
}

// translateGroupWindowFunction returns what one of Flink's functions such as SESSION_START stands for, or nil.
func (s *scope) translateGroupWindowFunction(n *parse.Node) *parse.Node {
	kind, part, _ := strings.Cut(n.Name, "_")
	isKnown := slices.Contains([]string{"session", "tumble", "hop"}, kind) &&
		slices.Contains([]string{"start", "end", "rowtime"}, part)
	if n.Kind != parse.KindCall || n.IsUserCall || !isKnown {
		return nil
	}

	checkPlainCall(n)
	window := s.firstWindowCall()
	if window == nil || window.Name != kind || !s.repeatsArguments(n, window) {
		parse.Fail(n.At, "%s repeats the arguments of a %s in GROUP BY; window_start and window_end need none",
			strings.ToUpper(n.Name), strings.ToUpper(kind))
	}
	if part == "rowtime" {
		return lastMillisecond(parse.WindowBound(n.At, window, "end"))
	}
	return parse.WindowBound(n.At, window, part)
}

// repeatsArguments reports whether a call has the arguments of a window. It may leave out those that have names, and
// may differ in whether it writes the table's name.
func (s *scope) repeatsArguments(call, window *parse.Node) bool {
	positional := slices.DeleteFunc(slices.Clone(window.Args), isNamedArgument)
	return slices.EqualFunc(call.Args, positional, s.sameColumn) || slices.EqualFunc(call.Args, window.Args, s.sameColumn)
}

// sameColumn is same, before the names in FROM are known.
func (s *scope) sameColumn(x, y *parse.Node) bool {
	name := s.query.ColumnName(x)
	return s.same(x, y) || name != "" && name == s.query.ColumnName(y)
}

func checkPlainCall(n *parse.Node) {
	checkNoAggregateModifiers(n)
	if hasOver(n) {
		parse.Fail(n.At, "%s takes no OVER", n.Name)
	}
}

// In Flink, the time of a window's result is its end less a millisecond.
var millisecond = value.Interval(1000)

func lastMillisecond(end *parse.Node) *parse.Node {
	return parse.Minus(end, parse.NewLiteral(end.At, millisecond))
}

// isLastMillisecond reports whether an expression is Flink's time of the window, which may be nil.
func (w *rowWindow) isLastMillisecond(e *expr.Expr) bool {
	return w != nil && equal(e, mustCall("-", w.end, expr.Constant(millisecond)))
}

// adaptGroupWindow returns the call to bind for the window of GROUP BY. It does what translate cannot, for want of
// knowing what names mean. It may add a stage, so it comes before the stage of GROUP BY is made.
func (s *scope) adaptGroupWindow(call *parse.Node) *parse.Node {
	if call == nil || len(call.Args) < 2 {
		return call
	}

	adapted := *call
	adapted.Args = slices.Clone(call.Args)
	if isSparkSession(call) {
		adapted.Args[1] = s.sparkGap(call)
	}

	// The last millisecond of a window lies in the same fixed windows as its last microsecond.
	first := call.Args[0]
	mayBeTime := !s.from.isEvents && !call.Calls("session") && first.Kind == parse.KindName
	if mayBeTime && s.from.window.isLastMillisecond(s.bindRow(first, inWindow)) {
		adapted.Args[0] = parse.NewName(first.At, "_timestamp")
	}
	return &adapted
}

// beforeSelectList binds window functions of the rows of FROM that are no part of the SELECT list, and see none of its
// aliases.
func (s *scope) beforeSelectList(bind func()) {
	query := s.query
	bare := *query
	bare.Items = nil
	s.query = &bare
	s.rows = s.from
	bind()
	s.query = query
	s.overStages = nil
}

// bindEmission applies ksqlDB's EMIT FINAL. What depends on the settings is left to the caller of Compile.
func (b *binder) bindEmission() {
	emission := b.syntax.Emission
	b.plan.Emission = emission
	last := b.stages[len(b.stages)-1]
	if !emission.Final || last.Kind != Aggregating {
		return
	}
	if last.IsRunning() {
		parse.Fail(emission.At, "aggregates with no window are never final; add one, as in "+
			"WINDOW TUMBLING (SIZE 1 HOUR), or write EMIT CHANGES")
	}
	last.Once = true
}

package query

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/aggregate"
	"github.com/sessionizer/sessionizer/internal/expr"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/suggest"
	"github.com/sessionizer/sessionizer/internal/value"
)

// place is where an expression over events stands, as a message puts it.
type place string

const (
	inWhere     place = "in WHERE, which sees single events; use HAVING"
	inGroupBy   place = "in GROUP BY"
	inTime      place = "in the event time"
	inWindow    place = "inside SESSION(), which sees single events"
	inEventID   place = "in an event's id"
	inAggregate place = "inside another aggregate"
)

var (
	aggregateNames = aggregate.Names()
	scalarNames    = expr.Names()
	callableNames  = slices.Concat(aggregateNames, scalarNames, windowFunctions, []string{"header", "cast", "extract", "position", closeReason})

	analyticNames = strings.Fields("row_number rank dense_rank percent_rank cume_dist ntile lag lead " +
		"first_value last_value nth_value session_id")
	unrepeatableNames = strings.Fields("now current_timestamp current_date random rand uuid")

	// otherDialects says how to write what other SQL engines have a function for.
	// The nearest name would give another answer.
	otherDialects = map[string]string{
		"count_if": "count(*) FILTER (WHERE ...)", "countif": "count(*) FILTER (WHERE ...)", "any_value": "first(x)",
		"median": "approx_quantile(x, 0.5)", "approx_percentile": "approx_quantile(x, q)",
		"string_agg": "array_to_string(array_agg(x), ',')", "listagg": "array_to_string(array_agg(x), ',')",
	}
)

func isMetadata(name string) bool {
	_, ok := format.Metadata[name]
	return ok || name == "_time"
}

// overEvents binds an expression that is computed for each event.
func (b *binder) overEvents(n *node, where place) *expr.Expr {
	b.spend(n)
	switch {
	case n.kind == nodeName:
		return b.eventName(n, where)
	case isAggregate(n):
		fail(n.nameAt, "the aggregate %s cannot stand %s", n.name, where)
	case n.kind == nodeCall && n.name == closeReason:
		fail(n.nameAt, "why a session ends is not known until it does, so close_reason() cannot stand %s", where)
	case n.kind == nodeCall && n.name == "header":
		if len(n.args) != 1 || n.args[0].literal.Kind != value.KindString {
			fail(n.at, "header takes the header's name, in single quotes")
		}
		return b.field(format.Field{Source: format.FromHeader, Header: n.args[0].literal.Text})
	}
	return scalar(n, func(arg *node) *expr.Expr { return b.overEvents(arg, where) })
}

func (b *binder) eventName(n *node, where place) *expr.Expr {
	name := b.builtin(n)
	if source, ok := format.Metadata[name]; ok {
		return b.field(format.Field{Source: source})
	}
	if name != "_time" {
		b.checkField(n, where)
		return b.field(format.Field{Path: b.path(n)})
	}
	if where == inTime {
		fail(n.at, "_time is the event time, so it cannot define it; name a field, or _kafka_time")
	}
	return expr.Input(EventTime, name)
}

// checkField objects to a name that is unlikely to mean a field.
func (b *binder) checkField(n *node, where place) {
	name := strings.ToLower(b.path(n).String())
	switch s := b.statement; {
	case n.quoted:
	case name == "current_timestamp" || name == "current_date":
		unrepeatable(n.at)
	case (where == inWhere || where == inAggregate || where == inWindow) && name != "window" && slices.Contains(windowNames, name):
		fail(n.at, "a session's bounds are not known until it closes, so they cannot stand here; a field of this name needs quotes")
	case s.tableAlias == "" && len(n.path) > 1 && n.path[0].Name == s.table:
		warning := fmt.Sprintf("%s is read from inside a field named %s; to qualify a name, give the table an alias", n.path, s.table)
		if !slices.Contains(b.result.Warnings, warning) {
			b.result.Warnings = append(b.result.Warnings, warning)
		}
	}
}

func (b *binder) field(f format.Field) *expr.Expr {
	name := f.String()
	if b.fields[name] == nil {
		b.fields[name] = expr.Input(FirstField+len(b.result.Fields), name)
		b.result.Fields = append(b.result.Fields, f)
	}
	return b.fields[name]
}

// scalar binds a literal, an operator or a scalar function.
func scalar(n *node, bind func(*node) *expr.Expr) *expr.Expr {
	switch n.kind {
	case nodeLiteral:
		return expr.Constant(n.literal)
	case nodeStar:
		fail(n.at, "* stands only in count(*); a session has keys and aggregates, so name the columns")
	case nodeNamed:
		fail(n.at, "name => value stands only in SESSION(), for a rule")
	case nodeTuple:
		fail(n.at, "a list in parentheses stands only after IN, or split_on =>")
	case nodeCall:
		checkScalarCall(n)
	}
	args := bindAll(n.args, bind)
	if slices.Contains(comparisonNames, n.name) {
		checkTimeComparison(n, args)
	}
	if n.name == "=" || n.name == "<>" || n.name == "IN" {
		checkReasonComparison(n, args)
	}
	e, err := expr.Call(n.name, args...)
	failCall(n, err)
	return e
}

func bindAll(nodes []*node, bind func(*node) *expr.Expr) []*expr.Expr {
	exprs := make([]*expr.Expr, len(nodes))
	for i, n := range nodes {
		exprs[i] = bind(n)
	}
	return exprs
}

func unrepeatable(at span) {
	fail(at, "%s would differ when events are read again after a restart; for a time, use _time or _kafka_time", at)
}

var (
	timeNames       = []string{"_time", "_kafka_time", "window_start", "window_end", "min(_time)", "max(_time)"}
	comparisonNames = []string{"=", "<>", "<", "<=", ">", ">=", "IN"}
)

// checkTimeComparison refuses a comparison that could never hold.
func checkTimeComparison(n *node, args []*expr.Expr) {
	for i, arg := range args {
		v, _ := arg.Value()
		if _, isTime := v.Timestamp(); v.Kind == value.KindString && !isTime && slices.Contains(timeNames, args[1-min(i, 1)].String()) {
			fail(n.args[i].at, notATime)
		}
	}
}

func checkScalarCall(n *node) {
	switch {
	case isWindow(n):
		fail(n.at, "a window stands by itself, in GROUP BY or SELECT; its bounds are window_start and window_end")
	case slices.Contains(analyticNames, n.name):
		notYet(n.nameAt, "window functions are")
	case n.name == "unnest":
		notYet(n.nameAt, "UNNEST is")
	case slices.Contains(unrepeatableNames, n.name):
		unrepeatable(n.nameAt)
	case otherDialects[n.name] != "":
		fail(n.nameAt, "unknown function %s; write %s", n.nameAt, otherDialects[n.name])
	case !slices.Contains(scalarNames, n.name):
		if hint := suggest.Hint(n.name, callableNames); hint != "" {
			fail(n.nameAt, "unknown function %s%s", n.nameAt, hint)
		}
		nearest, _ := suggest.Nearest(n.name, callableNames)
		fail(n.nameAt, "unknown function %s; the nearest known one is %s", n.nameAt, nearest)
	case n.distinct || n.filter != nil:
		fail(n.at, "%s is not an aggregate, so it takes no DISTINCT or FILTER", n.name)
	}
}

// failCall reports an error in a call, if there is one, at the argument that it blames.
func failCall(n *node, err error) {
	if wrong, ok := errors.AsType[*expr.ArgumentError](err); ok {
		fail(n.args[wrong.Index].at, "%s", wrong.Message)
	}
	if err != nil {
		fail(n.at, "%v", err)
	}
}

package query

import (
	"errors"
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
	inAggregate place = "inside another aggregate"
)

var (
	aggregateNames = aggregate.Names()
	scalarNames    = expr.Names()
	callableNames  = slices.Concat(aggregateNames, scalarNames, windowFunctions, []string{"header", "cast", "extract", "position"})

	analyticNames = strings.Fields("row_number rank dense_rank percent_rank cume_dist ntile lag lead " +
		"first_value last_value nth_value session_id")
	unrepeatableNames = strings.Fields("now current_timestamp current_date random rand uuid")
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
		return b.field(format.Field{Path: b.path(n)})
	}
	if where == inTime {
		fail(n.at, "_time is the event time, so it cannot define it; name a field, or _kafka_time")
	}
	return expr.Input(EventTime, name)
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
	case nodeCall:
		checkScalarCall(n)
	}
	e, err := expr.Call(n.name, bindAll(n.args, bind)...)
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

func checkScalarCall(n *node) {
	switch {
	case isWindow(n):
		fail(n.at, "a window stands by itself, in GROUP BY or SELECT; its bounds are window_start and window_end")
	case slices.Contains(analyticNames, n.name):
		notYet(n.nameAt, "window functions are")
	case n.name == "close_reason":
		notYet(n.nameAt, "session rules are")
	case n.name == "unnest":
		notYet(n.nameAt, "UNNEST is")
	case slices.Contains(unrepeatableNames, n.name):
		fail(n.nameAt, "%s() would differ when events are read again after a restart; for a time, use _time or _kafka_time", n.name)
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

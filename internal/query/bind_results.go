package query

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/aggregate"
	"github.com/sessionizer/sessionizer/internal/expr"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/suggest"
	"github.com/sessionizer/sessionizer/internal/value"
)

const closeReason = "close_reason"

// overResults binds an expression that is computed for each window. It sees
// the aliases of the first so many items of SELECT.
func (b *binder) overResults(n *node, visible int) *expr.Expr {
	b.spend(n)
	if i := slices.IndexFunc(b.keys, func(key *node) bool { return b.same(n, key) }); i >= 0 {
		return expr.Input(session.FirstKeyColumn+i, b.stage.Keys[i].String())
	}
	switch {
	case isAggregate(n):
		return b.aggregate(n)
	case isWindow(n) && b.same(n, b.window):
		return windowPart("window")
	case n.kind == nodeName:
		return b.resultName(n, visible)
	case n.kind == nodeCall && n.name == closeReason:
		if len(n.args) > 0 || n.filter != nil {
			fail(n.at, "close_reason() takes no arguments and no FILTER")
		}
		return expr.Input(session.ReasonColumn, closeReason+"()")
	case n.kind == nodeCall && n.name == "header":
		b.ungrouped(n, visible)
	}
	return scalar(n, func(arg *node) *expr.Expr { return b.overResults(arg, visible) })
}

func (b *binder) aggregate(n *node) *expr.Expr {
	args := n.args
	if n.name == "count" && len(args) == 1 && args[0].kind == nodeStar {
		args = nil
	}
	bind := func(arg *node) *expr.Expr { return b.overEvents(arg, inAggregate) }
	var filter *expr.Expr
	if n.filter != nil {
		filter = bind(n.filter)
	}
	spec, err := aggregate.NewSpec(n.name, n.distinct, bindAll(args, bind), filter)
	failCall(n, err)
	text := spec.String()
	if _, ok := b.aggregates[text]; !ok {
		b.aggregates[text] = boundAggregate{spec, expr.Input(0, text)}
	}
	return b.aggregates[text].result
}

func (b *binder) resultName(n *node, visible int) *expr.Expr {
	path := slices.Clone(b.path(n))
	if i := b.aliased(path[0].Name, visible); i >= 0 {
		aliased := b.statement.items[i].node
		if len(path) == 1 {
			return b.overResults(aliased, i)
		}
		if isWindow(aliased) {
			path[0].Name = "window"
		}
	}
	e := windowPart(strings.ToLower(path.String()))
	if e == nil {
		b.ungrouped(n, visible)
	}
	return e
}

var windowNames = []string{"window", "window_start", "window_end", "window.start", "window.end"}

// windowPart returns what a name for the window means, or nil.
func windowPart(name string) *expr.Expr {
	start, end := expr.Input(session.StartColumn, "window_start"), expr.Input(session.EndColumn, "window_end")
	var e *expr.Expr
	switch name {
	case "window_start", "window.start":
		e = start
	case "window_end", "window.end":
		e = end
	case "window":
		e, _ = expr.Call("WINDOW", start, end)
	case `"_timestamp"`:
		e, _ = expr.Call("-", end, expr.Constant(value.Interval(1)))
	}
	return e
}

func (b *binder) ungrouped(n *node, visible int) {
	var known []string
	for _, key := range b.keys {
		known = append(known, key.at.String())
	}
	for _, it := range b.statement.items[:visible] {
		if it.alias != "" {
			known = append(known, it.alias)
		}
	}
	fail(n.at, "%s is neither a key nor inside an aggregate, such as first(%s)%s",
		n.at, n.at, suggest.Hint(n.at.String(), append(known, windowNames...)))
}

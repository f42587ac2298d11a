package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

type boundAggregate struct {
	spec   aggregate.Spec
	result *expr.Expr // its input is set once all aggregates are known
}

func isAggregate(n *node) bool {
	return n.kind == nodeCall && n.over == nil && slices.Contains(aggregateNames, n.name)
}

// groups reports whether the SELECT aggregates. A window among its items says so
// too, unless window functions could have opened that.
func (s *scope) groups() bool {
	st := s.statement
	return len(st.groupBy) > 0 || st.groupByAll || st.having != nil || st.contains(isAggregate) ||
		slices.ContainsFunc(st.items, func(it item) bool { return isWindow(it.node) }) && !st.contains(hasOver)
}

// groupingKey is an item of GROUP BY: as SELECT would write it, and as it is computed from a row.
type groupingKey struct{ written, meant *node }

func (s *scope) groupingKeys() (keys []groupingKey) {
	if s.statement.groupByAll {
		keys = s.keysOfAll()
		if len(keys) > maxKeys {
			parse.Fail(s.statement.at, "a SELECT takes up to %d keys in GROUP BY", maxKeys)
		}
	}
	for _, n := range s.statement.groupBy {
		n = s.selected(n)
		keys = append(keys, groupingKey{n, n})
	}
	return keys
}

func (s *scope) groupBy() {
	st := s.statement
	var nodes []*node
	var keys []*expr.Expr
	for _, listed := range s.groupingKeys() {
		if n := listed.written; isWindow(n) {
			s.setWindow(n)
		} else if s.namesOwnWindow(n) {
			continue
		} else if key := s.overRows(listed.meant, inGroupBy); !slices.ContainsFunc(nodes, func(other *node) bool { return s.same(n, other) }) {
			nodes = append(nodes, n)
			keys = append(keys, key)
		}
	}
	for _, it := range st.items {
		if isWindow(it.node) && (s.windowNode == nil || !s.partitionsBy(it.node)) {
			s.setWindow(it.node)
		}
	}
	d := s.newStage(st.at, Aggregating, s.in)
	s.group = d
	d.Keys = keys
	if s.windowNode != nil {
		s.bindWindow(s.windowNode, d, s.in, s.overRows)
	} else if others, inherits := s.in.window.pinnedBy(keys); inherits {
		d.Keys = others
		d.inherit(s.in.window)
	}
	s.eventTime() // no later window can name it
	s.rows = &relation{
		time: call("-", d.end, expr.Constant(value.Interval(1))), id: call("WINDOW_ID", d.identity, d.start),
		window: d.rowWindow(), running: !d.HasWindow(), maker: d,
	}
	for i, key := range keys {
		s.keys = append(s.keys, boundKey{nodes[i], s.keyResult(key)})
	}
}

// namesOwnWindow reports whether an item of GROUP BY is a bound of the fixed window
// beside it, which adds nothing. Beside SESSION such a name is a field.
func (s *scope) namesOwnWindow(n *node) bool {
	if n.kind != nodeName || n.quoted || !isWindowName(s.path(n).String()) || s.in.window != nil || s.in.column(s.path(n)[0].Name) != nil {
		return false
	}
	windows := slices.Clone(s.statement.groupBy)
	for _, it := range s.statement.items {
		windows = append(windows, it.node)
	}
	i := slices.IndexFunc(windows, isWindow)
	if i < 0 {
		parse.Fail(n.at, "these rows have no window; put one in GROUP BY, such as TUMBLE('1h'); a field of this name needs quotes")
	}
	return windows[i].name != "session"
}

// keyResult returns the column that a key is in the results. One that pinned an
// inherited window is a part of that.
func (s *scope) keyResult(key *expr.Expr) *expr.Expr {
	if i := slices.Index(s.group.Keys, key); i >= 0 {
		result := s.leaf(s.group, FirstKeyColumn+i, key.String(), key.Type)
		result.Times = key.Times.AsKey(key.Type)
		return result
	}
	i := slices.IndexFunc(windowNames, func(name string) bool { return equal(key, s.in.window.part(name)) })
	return s.rows.window.part(windowNames[i])
}

func (s *scope) setWindow(n *node) {
	if s.windowNode != nil && !s.same(s.windowNode, n) {
		parse.Fail(n.at, "a query has one window, and this one has %s already", s.windowNode.at)
	}
	if s.windowNode == nil {
		s.windowNode = n
	}
}

// aggregateSpec checks a call of an aggregate.
func (b *binder) aggregateSpec(n *node, bind func(*node) *expr.Expr) aggregate.Spec {
	args := n.args
	if n.name == "count" && len(args) == 1 && args[0].kind == nodeStar {
		args = nil
	}
	var filter *expr.Expr
	if n.filter != nil {
		filter = bind(n.filter)
	}
	bound := bindAll(args, bind)
	for i, arg := range bound {
		if filter != nil && arg.CallsExternal() {
			bound[i] = call("CASE", filter, arg) // so that it is not called for the other rows
		}
	}
	if n.nulls == respectNulls && len(bound) > 0 {
		bound[0] = call(expr.KeepNull, bound[0])
	}
	spec, err := aggregate.NewSpec(n.name, n.distinct, bound, filter)
	failCall(n, err)
	if len(bound) > 0 {
		spec.Times = b.formatOf(bound[len(bound)-1])
	}
	return spec
}

// withNulls finishes the result of an aggregate that has RESPECT NULLS. An array has its NULLs already.
func withNulls(n *node, result *expr.Expr) *expr.Expr {
	if n.nulls == respectNulls && aggregate.CanKeepNulls(n.name) && n.name != "array_agg" {
		return call(expr.RestoreNull, result)
	}
	return result
}

func (s *scope) aggregate(n *node) *expr.Expr {
	spec := s.aggregateSpec(n, func(arg *node) *expr.Expr { return s.overRows(arg, inAggregate) })
	text := spec.String()
	if known, ok := s.group.aggregates[text]; ok {
		return known.result
	}
	s.addCall(n)
	result := s.column(s.group, 0, text, spec.Type())
	result.Times = spec.ResultTimes()
	s.group.aggregates[text] = boundAggregate{spec, result}
	if w := s.rows.window; w != nil && spec.Filter == nil && slices.Contains([]string{"min", "max", "first", "last"}, spec.Name) && s.namesTime(spec.Args[0], s.in) {
		w.inside = append(w.inside, result)
	}
	return result
}

package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// isAggregating reports whether the SELECT aggregates. A window in the SELECT list says so too, unless a window
// function could have opened that window.
func (s *scope) isAggregating() bool {
	query := s.query
	if len(query.GroupBy) > 0 || query.GroupByAll || query.Having != nil || query.Contains(isAggregate) {
		return true
	}
	return slices.ContainsFunc(s.itemNodes(), isWindow) && !query.Contains(hasOver)
}

// bindGroupBy makes the SELECT's Aggregating stage. From here on, the scope's rows are the groups.
func (s *scope) bindGroupBy() {
	nodes, keys := s.bindGroupKeys()
	for _, n := range s.itemNodes() {
		if !isWindow(n) {
			continue
		}
		if s.groupWindow == nil || !s.partitionsBy(n) {
			s.setGroupWindow(n)
		}
	}

	window := s.adaptGroupWindow(s.groupWindow)
	stage := s.newStage(s.query.At, Aggregating, s.from)
	stage.Keys = keys
	s.groupStage = stage
	if window != nil {
		s.bindWindow(window, stage, s.from, func(n *parse.Node) *expr.Expr { return s.bindRow(n, inWindow) })
	} else if otherKeys, inherits := s.from.window.determinedBy(keys); inherits {
		stage.Keys = otherKeys
		stage.inheritWindow(s.from.window)
	}
	s.eventTime() // no later window can name the event time

	s.rows = &relation{
		time:         mustCall("-", stage.end, expr.Constant(value.Interval(1))),
		id:           stage.resultID(),
		window:       stage.resultWindow(),
		isRunning:    !stage.HasWindow(),
		aggregatedBy: stage,
	}
	for i, key := range keys {
		s.groupKeys = append(s.groupKeys, boundNode{node: nodes[i], result: s.keyColumn(key)})
	}
}

// bindGroupKeys returns the distinct keys of GROUP BY, as they are written and as they are bound. A window among
// them becomes the groupWindow instead.
func (s *scope) bindGroupKeys() (nodes []*parse.Node, keys []*expr.Expr) {
	for _, item := range s.groupingItems() {
		n := item.written
		if isWindow(n) {
			s.setGroupWindow(n)
			continue
		}
		if s.namesOwnWindow(n) {
			continue
		}

		key := s.bindRow(item.expanded, inGroupBy)
		isRepeated := slices.ContainsFunc(nodes, func(earlier *parse.Node) bool { return s.same(n, earlier) })
		if !isRepeated {
			nodes = append(nodes, n)
			keys = append(keys, key)
		}
	}
	return nodes, keys
}

// groupingItem is an item of GROUP BY.
type groupingItem struct {
	written  *parse.Node // as the SELECT list would repeat it
	expanded *parse.Node // with its aliases written out, so that it can be computed from a row
}

func (s *scope) groupingItems() []groupingItem {
	var items []groupingItem
	if s.query.GroupByAll {
		items = s.groupByAllItems()
		if len(items) > parse.MaxKeys {
			parse.Fail(s.query.At, "a SELECT takes up to %d keys in GROUP BY", parse.MaxKeys)
		}
	}
	for _, n := range s.query.GroupBy {
		n = s.resolveItemReference(n)
		items = append(items, groupingItem{written: n, expanded: n})
	}
	return items
}

// groupByAllItems returns what GROUP BY ALL stands for: the items of the SELECT list that read the rows, and hold no
// aggregate.
func (s *scope) groupByAllItems() []groupingItem {
	hasWindow := s.firstWindowCall() != nil
	readsRow := func(n *parse.Node) bool {
		if n.Kind != parse.KindName {
			return n.Kind == parse.KindStar || isHeader(n)
		}
		name := s.path(n)[0].Name
		isImplicitColumn := name == "_id" || name == "_timestamp" || isWindowName(name)
		return n.Quoted || !hasWindow || !isImplicitColumn
	}

	var items []groupingItem
	for i, item := range s.query.Items {
		expanded := s.expandItem(i)
		if !expanded.Contains(isComputedAfterWhere) && expanded.Contains(readsRow) {
			items = append(items, groupingItem{written: item.Node, expanded: expanded})
		}
	}
	return items
}

// resolveItemReference returns the item of the SELECT list that a position or an alias in GROUP BY refers to. It
// returns any other node as it is.
func (s *scope) resolveItemReference(n *parse.Node) *parse.Node {
	items := s.query.Items
	if n.Kind == parse.KindLiteral {
		if n.Literal.Kind != value.KindInt {
			parse.Fail(n.At, "a constant is no key; a field's name takes double quotes or none, "+
				"and a gap goes in SESSION()")
		}
		position := n.Literal.Bits
		if position < 1 || position > int64(len(items)) {
			parse.Fail(n.At, "a position must be from 1 to %d, the number of columns", len(items))
		}
		return items[position-1].Node
	}

	item := s.aliasedItem(n)
	if item == nil || item.Contains(isAggregate) || item.Contains(hasOver) {
		return n
	}
	return item
}

// aliasedItem returns the item of the SELECT list whose alias is the whole of a node, or nil.
func (s *scope) aliasedItem(n *parse.Node) *parse.Node {
	name, _ := n.SimpleName()
	i := s.aliasIndex(name, len(s.query.Items))
	if i < 0 {
		return nil
	}
	return s.query.Items[i].Node
}

// firstWindowCall returns the first window in GROUP BY, or else in the SELECT list, or nil.
func (s *scope) firstWindowCall() *parse.Node {
	for _, n := range slices.Concat(s.query.GroupBy, s.itemNodes()) {
		if isWindow(n) {
			return n
		}
	}
	return nil
}

// namesOwnWindow reports whether an item of GROUP BY names the fixed window beside it, or one of its bounds, and so
// adds nothing. Beside SESSION, such a name is a field.
func (s *scope) namesOwnWindow(n *parse.Node) bool {
	if n.Kind != parse.KindName || n.Quoted || !isWindowName(s.path(n).String()) {
		return false
	}
	if s.from.window != nil || s.from.column(s.path(n)[0].Name) != nil {
		return false
	}

	window := s.firstWindowCall()
	if window == nil {
		parse.Fail(n.At, "these rows have no window; put one in GROUP BY, such as TUMBLE('1h'); "+
			"a field of this name needs quotes")
	}
	return window.Name != "session"
}

func (s *scope) setGroupWindow(n *parse.Node) {
	if s.groupWindow == nil {
		s.groupWindow = n
	} else if !s.same(s.groupWindow, n) {
		parse.Fail(n.At, "a query has one window, and this one has %s already", s.groupWindow.At)
	}
}

// keyColumn returns the column that holds a key in the stage's results. A key that names an inherited window is not
// among the stage's Keys, and becomes a part of the results' window.
func (s *scope) keyColumn(key *expr.Expr) *expr.Expr {
	if i := slices.Index(s.groupStage.Keys, key); i >= 0 {
		column := s.resultColumn(s.groupStage, FirstKeyColumn+i, key.String(), key.Type)
		column.Times = key.Times.AsKey(key.Type)
		return column
	}

	i := slices.IndexFunc(windowNames, func(name string) bool { return equal(key, s.from.window.part(name)) })
	return s.rows.window.part(windowNames[i])
}

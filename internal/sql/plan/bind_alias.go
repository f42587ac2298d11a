package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// WHERE and GROUP BY ALL come before SELECT, and yet take expressions from it.

// isAfterRows reports whether a call has no value for one of the rows that FROM gives.
func isAfterRows(n *node) bool {
	return isAggregate(n) || hasOver(n) || isWindow(n) || isAboutSession(n) || isUnnest(n)
}

// meantAlias returns which of the first so many items a name means, or -1 if it means what FROM gives.
// A field is known to exist if that item reads it.
func (s *scope) meantAlias(n *node, visible int) int {
	name := n.path[0].Name
	i := s.aliased(name, visible)
	if i < 0 || len(s.path(n)) < len(n.path) || s.in.column(name) != nil || s.mentions(s.statement.items[i].node, name) {
		return -1
	}
	return i
}

// expanded returns an item of SELECT with the earlier aliases in it written out.
func (s *scope) expanded(item int) *node {
	n := s.statement.items[item].node
	if _, isName := n.simpleName(); isName && s.in.open() && !s.groups() {
		return n // see scope.item
	}
	return s.expand(n, item)
}

func (s *scope) expand(n *node, visible int) *node {
	s.spend(n, 1)
	if n.kind == nodeName {
		i := s.meantAlias(n, visible)
		if first, read := s.firstReaders()[n.path[0].Name]; i < 0 || read && first < i {
			return n // in SELECT, a name that was read as a field before the alias stays one
		}
		return finished(&node{kind: nodePath, at: n.at, nameAt: n.at, args: []*node{s.expanded(i)}, path: n.path[1:]})
	}
	written := *n
	written.args = slices.Clone(n.args)
	for i, arg := range n.args {
		written.args[i] = s.expand(arg, visible)
	}
	return finished(&written)
}

// aliasInWhere binds a name that may be an alias, or returns nil if it is a field. A field that the record has wins.
func (s *scope) aliasInWhere(n *node) *expr.Expr {
	i := s.meantAlias(n, len(s.statement.items))
	if i < 0 || s.inAlias {
		return nil
	}
	name := n.path[0].Name
	field, mayHave, isDeclared := s.possibleField(name)
	if isDeclared {
		return nil
	}
	item := s.expanded(i)
	if item.contains(isAfterRows) {
		s.objectToLateAlias(n, item, mayHave)
		return nil
	}
	s.inAlias = true
	e := s.overRows(item, inWhere)
	s.inAlias = false
	if mayHave {
		field.Optional = true
		own := s.field(field)
		field.Presence = true
		e = s.call("CASE", s.field(field), own, e)
	}
	return s.enter(n, e, n.path[1:])
}

// possibleField returns the field that a name would be, whether rows may have it, and whether a schema says that they do.
func (s *scope) possibleField(name string) (f format.Field, mayHave, isDeclared bool) {
	whole := s.in.column("")
	f, isField := s.sources[whole]
	switch {
	case !isField:
		return f, false, false
	case whole.Type.IsObject():
		return f, false, whole.Type.Member(name) != nil
	case f.Source == format.FromRecord:
		f.Source = format.FromValue
	}
	f.Path = slices.Concat(f.Path, format.Path{{Name: name}})
	return f, true, false
}

// objectToLateAlias is for an alias in WHERE whose value is not known there. checkField refuses a window function's.
func (s *scope) objectToLateAlias(n, item *node, mayBeField bool) {
	advice := "filter by it with HAVING"
	switch {
	case item.contains(hasOver):
		return
	case item.contains(isUnnest):
		advice = "put UNNEST after the table, as in FROM events, UNNEST(batch) AS e"
	}
	if !mayBeField {
		parse.Fail(n.at, "the column %s is computed after WHERE; %s", n.at, advice)
	}
	if !n.quoted {
		s.warn("the column %s is computed after WHERE, so there it means a field of the record, and quotes say so; for the column, %s", n.at, advice)
	}
}

// keysOfAll returns the items that GROUP BY ALL stands for, each as it is written and with its aliases written out.
// They are those that read the rows, and hold no aggregate.
func (s *scope) keysOfAll() (keys []groupingKey) {
	st := s.statement
	hasWindow := slices.ContainsFunc(st.groupBy, isWindow) || slices.ContainsFunc(st.items, func(it item) bool { return isWindow(it.node) })
	readsRow := func(n *node) bool {
		if n.kind != nodeName {
			return n.kind == nodeStar || n.kind == nodeCall && n.name == "header"
		}
		name := s.path(n)[0].Name
		isResultMember := name == "_id" || name == "_timestamp" || isWindowName(name)
		return n.quoted || !hasWindow || !isResultMember
	}
	for i, it := range st.items {
		if n := s.expanded(i); !n.contains(isAfterRows) && n.contains(readsRow) {
			keys = append(keys, groupingKey{written: it.node, meant: n})
		}
	}
	return keys
}

package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// A name can be both an alias in the SELECT list and a field of the event. SQL prefers the field, but without a
// schema the planner cannot tell which fields exist. It takes a field to exist if a subquery lists it, or if the
// aliased item or an earlier item reads it.

// aliasIndex returns the index of the item that has an alias, among the given number of leading items, or -1.
func (s *scope) aliasIndex(name string, visible int) int {
	if name == "" {
		return -1
	}
	return slices.IndexFunc(s.query.Items[:visible], func(item parse.SelectItem) bool { return item.Alias == name })
}

// itemSummary is what an item of the SELECT list contains. It is cached, since every name in a query may need it.
type itemSummary struct {
	names   map[string]bool // the first step of each path
	hasOver bool
}

func (s *scope) summarize(item *parse.Node) itemSummary {
	summary, known := s.itemSummaries[item]
	if known {
		return summary
	}

	summary.names = map[string]bool{}
	item.Contains(func(n *parse.Node) bool {
		if hasOver(n) {
			summary.hasOver = true
		}
		if n.Kind == parse.KindName {
			summary.names[s.path(n)[0].Name] = true
		}
		return false
	})
	s.itemSummaries[item] = summary
	return summary
}

func (s *scope) mentions(item *parse.Node, name string) bool { return s.summarize(item).names[name] }

// isReadBefore reports whether an item before the given index mentions a name. Items with window functions do not
// count.
func (s *scope) isReadBefore(name string, index int) bool {
	if s.firstReaders == nil {
		s.firstReaders = map[string]int{}
		for i, item := range slices.Backward(s.query.Items) {
			summary := s.summarize(item.Node)
			if summary.hasOver {
				continue
			}
			for mentioned := range summary.names {
				s.firstReaders[mentioned] = i
			}
		}
	}

	first, isRead := s.firstReaders[name]
	return isRead && first < index
}

// canMeanItem reports whether a name that matches the alias of an item can mean that item. It cannot if it starts
// with a table's alias, if FROM has such a column, or if the item itself reads that name.
func (s *scope) canMeanItem(n *parse.Node, index int) bool {
	item := s.query.Items[index]
	isQualified := len(s.path(n)) < len(n.Path) || s.namesTableColumn(n)
	return !isQualified && s.from.column(item.Alias) == nil && !s.mentions(item.Node, item.Alias)
}

// aliasHidesField reports whether a name in a SELECT that does not aggregate means the item with that alias, rather
// than a field.
func (s *scope) aliasHidesField(n *parse.Node, index int, visible visibility) bool {
	item := s.query.Items[index]
	if !s.canMeanItem(n, index) || s.isReadBefore(item.Alias, index) {
		return false
	}
	return visible.within == "" || !s.summarize(item.Node).hasOver
}

// meantItem returns the index of the item that a name means, among the given number of leading items, or -1.
func (s *scope) meantItem(n *parse.Node, visible int) int {
	i := s.aliasIndex(n.Path[0].Name, visible)
	if i < 0 || !s.canMeanItem(n, i) {
		return -1
	}
	return i
}

// expandItem returns an item of the SELECT list with the earlier aliases in it written out. WHERE and GROUP BY ALL
// need this, since they are evaluated before the SELECT list and yet take expressions from it.
func (s *scope) expandItem(index int) *parse.Node {
	n := s.query.Items[index].Node
	if _, isName := n.SimpleName(); isName && s.from.hasEventFields() && !s.isAggregating() {
		return n // see bindItem
	}
	return s.expandAliases(n, index)
}

func (s *scope) expandAliases(n *parse.Node, visible int) *parse.Node {
	s.countTerms(n.At, 1)
	if n.Kind != parse.KindName {
		expanded := *n
		expanded.Args = slices.Clone(n.Args)
		for i, arg := range n.Args {
			expanded.Args[i] = s.expandAliases(arg, visible)
		}
		return parse.NewNode(expanded)
	}

	i := s.meantItem(n, visible)
	if i < 0 || s.isReadBefore(n.Path[0].Name, i) {
		return n
	}
	return parse.NewNode(parse.Node{
		Kind:   parse.KindPath,
		At:     n.At,
		NameAt: n.At,
		Args:   []*parse.Node{s.expandItem(i)},
		Path:   n.Path[1:],
	})
}

// bindAliasInWhere binds a name in WHERE that is an alias, or returns nil if the name is a field. If an event may have
// a field of that name, or a table that FROM has whole may have such a column, the expression chooses for each event.
// The field wins, then the column.
func (s *scope) bindAliasInWhere(n *parse.Node) *expr.Expr {
	i := s.meantItem(n, len(s.query.Items))
	if i < 0 || s.inWhereAlias {
		return nil
	}
	field, existence := s.lookUpField(n.Path[0].Name)
	if existence == fieldDeclared {
		return nil
	}

	item := s.expandItem(i)
	if item.Contains(isComputedAfterWhere) {
		s.checkLateAlias(n, item, existence)
		return nil
	}

	s.inWhereAlias = true
	e := s.bindRow(item, inWhere)
	s.inWhereAlias = false

	e = s.preferTableColumns(n, e)
	if existence == fieldPossible {
		field.Optional = true
		fieldValue := s.field(field)
		field.Presence = true
		e = s.mustCallInZone("CASE", s.field(field), fieldValue, e)
	}
	return s.followPath(n, e, n.Path[1:])
}

// preferTableColumns returns the column of a name in the first of the openTables whose matching row has it, and
// otherwise the value of the alias of that name. A row with no match cannot tell, and the tables that the SELECT itself
// joins are named through their aliases, so Table.Ambiguities warns of the name.
func (s *scope) preferTableColumns(n *parse.Node, aliased *expr.Expr) *expr.Expr {
	name := n.Path[0].Name
	open := s.openTables(n)
	for _, j := range slices.Concat(open, s.tables) {
		j.table.aliasesInWhere[name] = true
	}

	column := format.Field{Path: n.Path[:1], Optional: true}
	presence := column
	presence.Presence = true
	for _, j := range slices.Backward(open) {
		aliased = s.mustCallInZone("CASE", s.lookUp(j, n.At, presence), s.lookUp(j, n.At, column), aliased)
	}
	return aliased
}

// fieldExistence is what the planner knows about whether the rows of FROM have a field.
type fieldExistence uint8

const (
	fieldAbsent fieldExistence = iota
	fieldPossible
	fieldDeclared // by a schema
)

// lookUpField says whether the rows of FROM have a field of some name. It returns the field if it is fieldPossible.
func (s *scope) lookUpField(name string) (format.Field, fieldExistence) {
	event := s.from.wholeEvent()
	f, isField := s.fieldOf[event]
	if !isField || !s.hasEventField(format.Path{{Name: name}}) {
		return format.Field{}, fieldAbsent
	}
	if event.Type.IsObject() {
		if event.Type.Member(name) == nil {
			return format.Field{}, fieldAbsent
		}
		return format.Field{}, fieldDeclared
	}

	if f.Part == format.FromRecord {
		f.Part = format.FromValue
	}
	f.Path = slices.Concat(f.Path, format.Path{{Name: name}})
	return f, fieldPossible
}

// checkLateAlias objects to an alias in WHERE whose value is not known there. It leaves the alias of a window function
// for checkFieldName to refuse.
func (s *scope) checkLateAlias(n, item *parse.Node, existence fieldExistence) {
	if item.Contains(hasOver) {
		return
	}
	advice := "filter by it with HAVING"
	if item.Contains(isUnnest) {
		advice = "put UNNEST " + unnestAdvice
	}

	if existence == fieldAbsent {
		parse.Fail(n.At, "the column %s is computed after WHERE; %s", n.At, advice)
	}
	if !n.Quoted {
		s.warn("the column %s is computed after WHERE, so there it means a field of the record, and quotes say so; "+
			"for the column, %s", n.At, advice)
	}
}

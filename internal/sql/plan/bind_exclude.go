package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// exclusion is a name that EXCLUDE has taken from an event's fields, or from a table's columns.
type exclusion struct {
	name string
	// witness reads the name where it must exist, so that a misspelt name is reported as in any other clause.
	// Elsewhere it is the name as a constant.
	witness *expr.Expr
}

func excludes(excluded []exclusion, name string) bool {
	return slices.ContainsFunc(excluded, func(e exclusion) bool { return e.name == name })
}

// excludedName is a name after EXCLUDE.
type excludedName struct {
	node *parse.Node
	name string
	// table is the joined table whose alias comes before the name, or nil. ofFrom means that the alias of FROM does.
	table  *joinedTable
	ofFrom bool
}

func (s *scope) readExcludedName(n *parse.Node) excludedName {
	if s.namesTableColumn(n) && len(n.Path) == 2 {
		return excludedName{node: n, name: n.Path[1].Name, table: s.tableNamed(n.Path[0].Name)}
	}
	name := s.query.ColumnName(n)
	if name == "" {
		parse.Fail(n.At, "EXCLUDE takes whole columns, and no part of one; exclude the column, and select the parts "+
			"to keep, as in {'name': a.name} AS a")
	}
	return excludedName{node: n, name: name, ofFrom: len(n.Path) == 2}
}

// applyExclude returns the columns and the tables of a star without the names after its EXCLUDE.
func (s *scope) applyExclude(
	star *parse.Node, columns []namedColumn, tables []wholeTable,
) ([]namedColumn, []wholeTable) {
	columns = slices.Clone(columns)
	tables = slices.Clone(tables)
	for _, n := range star.Args {
		s.countTerms(n.At, 1+len(tables))
		excluded := s.readExcludedName(n)
		before := len(columns)
		if excluded.table == nil {
			columns = slices.DeleteFunc(columns, func(c namedColumn) bool { return c.name == excluded.name })
		}
		s.excludeFromObjects(excluded, columns, tables, len(columns) < before)
	}
	return columns, tables
}

// excludeFromObjects takes a name from the event and the tables, whose members are not known. wasColumn says whether
// the name was also that of a known column.
func (s *scope) excludeFromObjects(excluded excludedName, columns []namedColumn, tables []wholeTable, wasColumn bool) {
	name := excluded.name
	path := format.Path{{Name: name}}
	var lists []*[]exclusion
	var read func() *expr.Expr
	for i, column := range columns {
		if column.name == "" && excluded.table == nil && !excludes(column.excluded, name) {
			lists = append(lists, &columns[i].excluded)
			read = func() *expr.Expr { return s.followPath(excluded.node, column.value, path) }
		}
	}
	for i, t := range tables {
		isMeant := excluded.table == t.joinedTable ||
			excluded.table == nil && (!excluded.ofFrom || !slices.Contains(s.tables, t.joinedTable))
		if isMeant && !excludes(t.excluded, name) {
			lists = append(lists, &tables[i].excluded)
			read = func() *expr.Expr { return s.lookUp(t.joinedTable, excluded.node.At, format.Field{Path: path}) }
		}
	}

	witness := expr.Constant(value.String(name))
	switch {
	case wasColumn:
	case !excluded.node.Quoted && s.from.implicitColumn(name) != nil:
		parse.Fail(excluded.node.At, "every result has %s, so it cannot be excluded", name)
	case len(lists) == 0:
		parse.Fail(excluded.node.At, "this * has no column %s to exclude%s", excluded.node.At,
			suggest.Hint(name, s.from.columnNames()))
	case len(lists) == 1:
		witness = read()
	}
	for _, list := range lists {
		*list = append(slices.Clip(*list), exclusion{name: name, witness: witness})
	}
}

// without returns an object without the excluded members, and the words to add to its description.
func without(object *expr.Expr, excluded []exclusion) (e *expr.Expr, except string) {
	if len(excluded) == 0 {
		return object, ""
	}
	var names []string
	var witnesses []*expr.Expr
	for _, member := range excluded {
		names = append(names, member.name)
		witnesses = append(witnesses, member.witness)
	}
	return expr.Exclude(object, names, witnesses), " except " + describeList(names)
}

// hasEventField reports whether a path that is not a column can lead into a field of the event.
func (s *scope) hasEventField(path format.Path) bool {
	i := slices.IndexFunc(s.from.columns, func(column namedColumn) bool { return column.name == "" })
	if i < 0 {
		return false
	}
	excluded := s.from.columns[i].excluded
	return !excludes(excluded, path[0].Name) && (!s.isQualified(path) || !excludes(excluded, path[1].Name))
}

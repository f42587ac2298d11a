package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// A plan does not depend on what a table holds, so the columns of table.* are not known. A relation keeps such a table
// whole. Where the event has a field and a table has a column of one name, the event's comes first, and then the
// tables' in order.

// wholeTable is a table that a star has selected.
type wholeTable struct {
	*joinedTable
	at       parse.Span // the star
	excluded []exclusion
}

// starTables returns the tables that a star selects, and whether it selects nothing else.
func (s *scope) starTables(star *parse.Node) (tables []wholeTable, onlyTables bool) {
	if len(star.Path) > 0 {
		qualifier := star.Path[0].Name
		if j := s.tableNamed(qualifier); j != nil {
			return []wholeTable{{joinedTable: j, at: star.At}}, true
		}
		if slices.Contains(s.joinedElements, qualifier) {
			return nil, false
		}
		return s.from.tables, false
	}

	tables = slices.Clone(s.from.tables)
	for _, j := range s.tables {
		tables = append(tables, wholeTable{joinedTable: j, at: star.At})
	}
	return tables, false
}

// openTables returns the tables whose columns a name can mean without an alias. Those are the whole tables of FROM. In
// USING, which takes no alias, they are also the tables joined so far, except those that were matched by this name.
func (s *scope) openTables(n *parse.Node) (tables []*joinedTable) {
	for _, t := range s.from.tables {
		if !excludes(t.excluded, s.path(n)[0].Name) {
			tables = append(tables, t.joinedTable)
		}
	}
	if !n.IsInUsing {
		return tables
	}
	for _, j := range s.tables {
		if !j.isMatchedBySame(n.Path[0].Name) {
			tables = append(tables, j)
		}
	}
	return tables
}

// bindFieldOrColumn binds a name that is no column of FROM, and so may be a field of the event or a column of one of
// the openTables. It returns nil if only the event can have it.
func (s *scope) bindFieldOrColumn(n *parse.Node, path format.Path) *expr.Expr {
	tables := s.openTables(n)
	if len(tables) == 0 || s.from.hasEventFields() && s.isQualified(path) {
		return nil
	}
	field, existence := s.lookUpField(path[0].Name)
	if existence == fieldDeclared {
		return nil
	}

	column := format.Field{Path: path, Optional: existence == fieldPossible || len(tables) > 1}
	var columns []*expr.Expr
	for _, j := range tables {
		columns = append(columns, s.lookUp(j, n.At, column))
	}
	ofTables := columns[0]
	if len(columns) > 1 {
		ofTables = s.mustCallInZone("coalesce", columns...)
	}
	if existence == fieldAbsent {
		return ofTables
	}

	field.Optional = true
	presence := field
	presence.Presence = true
	field.Path = slices.Concat(field.Path, path[1:])
	field.IsInTable = func() bool {
		return slices.ContainsFunc(tables, func(j *joinedTable) bool { return j.table.hasHad(column) })
	}
	ofEvent := s.field(field)
	either := s.mustCallInZone("CASE", s.field(presence), ofEvent, ofTables)
	s.eventFieldOf[either] = field
	return either
}

// asEventField returns an expression with the event's field in place of each result of bindFieldOrColumn. It is for
// comparisons with the settings, and for the event time, which never come from a table.
func (b *binder) asEventField(e *expr.Expr) *expr.Expr {
	if f, isEither := b.eventFieldOf[e]; isEither {
		return b.field(f)
	}
	if _, args := e.Parts(); len(args) == 0 || len(b.eventFieldOf) == 0 {
		return e
	}
	return e.WithArgs(b.asEventField)
}

// mergeWholeTables returns the columns of the query's results, in which the one with no name also has the columns of
// the whole tables, and lacks what EXCLUDE names.
func (b *binder) mergeWholeTables(results *relation) []namedColumn {
	var objects []*expr.Expr
	var texts []string
	add := func(text string, object *expr.Expr, excluded []exclusion) {
		object, except := without(object, excluded)
		objects = append(objects, object)
		texts = append(texts, text+except)
	}

	columns := slices.Clone(results.columns)
	i := slices.IndexFunc(columns, func(column namedColumn) bool { return column.name == "" })
	if i >= 0 {
		add("each field of "+cmp.Or(b.fieldOf[columns[i].value].Array, "the event"), columns[i].value, columns[i].excluded)
	}
	for _, t := range results.tables {
		row := b.lookUp(t.joinedTable, t.at, format.Field{Part: format.FromRecord})
		add("each column of "+t.table.String(), row, t.excluded)
	}
	if len(objects) == 0 {
		return columns
	}

	merged := objects[0]
	if len(objects) > 1 {
		merged = expr.Merge(objects...)
	}
	b.noteDescribed(strings.Join(texts, "; "), merged)
	if i < 0 {
		return append(columns, namedColumn{value: merged})
	}
	columns[i].value = merged
	return columns
}

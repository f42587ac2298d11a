package plan

import (
	"slices"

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
	at parse.Span // the star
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

// bindBesideWholeTables binds a name that is no column of FROM, and so may be a field of the event or a column of a
// whole table. It returns nil if only the event can have it.
func (s *scope) bindBesideWholeTables(n *parse.Node, path format.Path) *expr.Expr {
	if len(s.from.tables) == 0 {
		return nil
	}
	field, existence := s.lookUpField(path[0].Name)
	if existence == fieldDeclared {
		return nil
	}

	isOptional := existence == fieldPossible || len(s.from.tables) > 1
	var columns []*expr.Expr
	for _, t := range s.from.tables {
		columns = append(columns, s.lookUp(t.joinedTable, n.At, format.Field{Path: path, Optional: isOptional}))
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
	ofEvent := s.field(field)
	either := s.mustCallInZone("CASE", s.field(presence), ofEvent, ofTables)
	s.eventFieldOf[either] = field
	return either
}

// asEventField returns the event's field for an expression of bindBesideWholeTables, and any other expression as it is.
// It is for the event time, which never comes from a table.
func (b *binder) asEventField(e *expr.Expr) *expr.Expr {
	if f, isEither := b.eventFieldOf[e]; isEither {
		return b.field(f)
	}
	return e
}

// mergeWholeTables returns the columns of the query's results, in which the one with no name also has the columns of
// the whole tables.
func (b *binder) mergeWholeTables(results *relation) []namedColumn {
	if len(results.tables) == 0 {
		return results.columns
	}

	var objects []*expr.Expr
	if results.hasEventFields() {
		objects = append(objects, results.wholeEvent())
	}
	for _, t := range results.tables {
		objects = append(objects, b.lookUp(t.joinedTable, t.at, format.Field{Part: format.FromRecord}))
	}
	merged := objects[0]
	if len(objects) > 1 {
		merged = expr.Merge(objects...)
	}

	columns := slices.Clone(results.columns)
	i := slices.IndexFunc(columns, func(column namedColumn) bool { return column.name == "" })
	if i < 0 {
		return append(columns, namedColumn{value: merged})
	}
	columns[i].value = merged
	return columns
}

package plan

import (
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/table"
)

// Table is a file or a topic that the query joins. Joins that match one file or topic by the same Keys share a Table.
// The caller must load it before the plan runs.
type Table struct {
	*table.Table
	// FieldsAt has, for each of the Fields, where the query first names it.
	FieldsAt []parse.Span

	leaves  map[string]*expr.Expr // by spelling, the input that holds each of the Fields
	columns map[*expr.Expr]int    // the index of each of the Columns
	// bareNames has the names that are read from the event without its table's name, in a SELECT that joins the table.
	// Each has the alias that the table has there.
	bareNames map[string]string
	// aliasesInWhere has the aliases of the SELECT list that WHERE reads, in a SELECT whose rows have the table.
	aliasesInWhere map[string]bool
}

func newTable(join *parse.Join) *Table {
	return &Table{
		Table:          table.New(table.Spec{Name: join.Table.Name, IsFile: join.IsFile}),
		leaves:         map[string]*expr.Expr{},
		columns:        map[*expr.Expr]int{},
		bareNames:      map[string]string{},
		aliasesInWhere: map[string]bool{},
	}
}

// String names the table as a query does.
func (t *Table) String() string { return spellSource(t.Name, t.IsFile) }

func spellSource(name string, isFile bool) string {
	if isFile {
		return "'" + name + "'"
	}
	return name
}

// field returns the leaf that stands for a field of the table's rows.
func (t *Table) field(at parse.Span, f format.Field) *expr.Expr {
	name := f.String()
	leaf := t.leaves[name]
	if leaf == nil {
		leaf = expr.TypedInput(len(t.Fields), name, metadataType(f.Part))
		if f.Part == format.FromKafkaTime {
			leaf.Times = expr.InUTC
		}
		t.leaves[name] = leaf
		t.Fields = append(t.Fields, f)
		t.FieldsAt = append(t.FieldsAt, at)
	}
	if !f.Optional && t.Fields[leaf.Input].Optional { // a field is optional only if every reader says so
		t.Fields[leaf.Input] = f
		t.FieldsAt[leaf.Input] = at
	}
	return leaf
}

// column makes a field one of the table's Columns, and returns its index there.
func (t *Table) column(at parse.Span, f format.Field) int {
	leaf := t.field(at, f)
	index, isKept := t.columns[leaf]
	if !isKept {
		index = len(t.Columns)
		t.columns[leaf] = index
		t.Columns = append(t.Columns, leaf)
	}
	return index
}

// hasHad reports whether any row has had a value for one of the Fields.
func (t *Table) hasHad(f format.Field) bool { return t.HasHad(t.leaves[f.String()].Input) }

// Ambiguities returns a warning for each of the table's columns that the query names without saying whose it means. The
// caller gives the columns, since a plan does not know them.
func (t *Table) Ambiguities(columns []string) (warnings []string) {
	for _, name := range columns {
		if t.aliasesInWhere[name] {
			warnings = append(warnings, fmt.Sprintf("it has a column %s, and WHERE reads an alias of that name, "+
				"which could mean either; give the alias another name", format.Path{{Name: name}}))
		}
		alias, isBare := t.bareNames[name]
		if isBare {
			column := format.Path{{Name: name}}
			warnings = append(warnings, fmt.Sprintf("it has a column %s, but in the query that name alone means the "+
				"event's field; write %s.%[1]s for the column, or qualify the field with the input's alias",
				column, alias))
		}
	}
	return warnings
}

// LooksUpAfterInput reports whether a table is read for the results of some stage, and not only for the input's events.
func (p *Plan) LooksUpAfterInput() bool {
	if len(p.Tables) == 0 {
		return false
	}

	readers := slices.Clone(p.Output.Columns)
	for number, stage := range p.Stages {
		readers = append(readers, stage.Having)
		if number > 0 {
			readers = append(readers, stage.Keys...)
			readers = append(readers, stage.Values...)
		}
	}
	return slices.ContainsFunc(readers, func(e *expr.Expr) bool { return e != nil && e.LooksUp() })
}

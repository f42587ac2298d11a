package plan

import (
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// Table is a file or a topic that the query joins, with what the query needs of its rows. Joins that match one file or
// topic by the same Keys share a Table.
type Table struct {
	// Name is the file's path as the query writes it, or the topic's name.
	Name   string
	IsFile bool
	// At is the name in the query's first join of the table.
	At parse.Span

	// Keys are the table's sides of the equalities. There is at least one.
	Keys []TableColumn
	// Columns are what the query reads of a matching row. There may be none, and one may be among the Keys too.
	Columns []TableColumn
}

// TableColumn is something that the query names in a table's rows.
type TableColumn struct {
	// Field has the Part FromValue, FromKey (only in a topic), or FromRecord for the whole row as an object.
	Field format.Field
	// At is where the query first names the column.
	At parse.Span
}

package plan

import "github.com/sessionizer/sessionizer/internal/sql/expr"

// exclusion is a name that EXCLUDE has taken from an event's fields, or from a table's columns.
type exclusion struct {
	name string
	// witness reads the name where it must exist, so that a misspelt name is reported as in any other clause.
	// Elsewhere it is the name as a constant.
	witness *expr.Expr
}

package aggregate

import (
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Stored is an aggregate that a checkpoint names. Its arguments are known only by their spellings, which is
// enough to match it with an aggregate of the query, or to step over its accumulator.
type Stored struct {
	// Text is the same for two Stored aggregates if and only if they are the same aggregate.
	Text string

	name      string
	distinct  bool
	operands  int  // counts the arguments, without any ORDER BY
	isOrdered bool // whether the aggregate has an ORDER BY
}

// NewStored returns the aggregate with the given Spellings and filter, which is empty if there is none.
// It reports false if no query could have that aggregate, so that the layout of its accumulator is unknown.
func NewStored(name string, distinct bool, args []string, filter string) (Stored, bool) {
	if _, known := definitions[name]; !known {
		return Stored{}, false
	}
	// The check wants expressions. Any constant from 0 to 1 passes for every argument, a quantile too.
	operands, orderBy := cutOrderBy(args)
	placeholders := slices.Repeat([]*expr.Expr{expr.Constant(value.Int(0))}, len(operands))
	spec, err := NewSpec(name, distinct, placeholders, nil)
	if err != nil || len(spec.Args) != len(operands) {
		return Stored{}, false
	}
	return Stored{
		Text:      fmt.Sprintf("%s %t %q %q", name, distinct, args, filter),
		name:      name,
		distinct:  distinct,
		operands:  len(operands),
		isOrdered: orderBy != "",
	}, true
}

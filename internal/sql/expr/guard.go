package expr

import "github.com/sessionizer/sessionizer/internal/data/value"

// guard short-circuits a call over a batch. It tracks which rows need the call's next argument, so that
// CASE WHEN ok THEN f(x) END calls f only for the rows in which ok holds.
type guard struct {
	// settles reports whether an argument's value makes the later arguments needless. It is nil for CASE.
	settles func(value.Value) bool
	// wanted says, for each row, whether it needs the next argument.
	wanted []bool
	// unmatched says, for each row of a CASE, whether it has yet to meet a condition.
	unmatched []bool
}

// newGuard returns the guard of a call, or nil if the call needs all its arguments.
func newGuard(e *Expr) *guard {
	switch e.text {
	case "CASE", "if":
		return &guard{}
	case "AND":
		return &guard{settles: func(v value.Value) bool { return v.Truth() == value.Bool(false) }}
	case "OR":
		return &guard{settles: value.Value.IsTrue}
	case "coalesce":
		return &guard{settles: func(v value.Value) bool { return !v.IsNull() }}
	}
	return nil
}

// begin starts a batch in which the call's result is wanted for some rows, or for all if wanted is nil. It returns
// the rows that need the first argument. observe updates that same slice for each later argument.
func (g *guard) begin(rows int, wanted []bool) []bool {
	g.unmatched = g.unmatched[:0]
	for row := range rows {
		g.unmatched = append(g.unmatched, wanted == nil || wanted[row])
	}
	g.wanted = append(g.wanted[:0], g.unmatched...)
	return g.wanted
}

// observe takes the values of the argument at an index, and works out which rows need the next argument.
func (g *guard) observe(index int, valueAt func(row int) value.Value) {
	for row, unmatched := range g.unmatched {
		switch {
		case g.settles != nil:
			g.wanted[row] = g.wanted[row] && !g.settles(valueAt(row))
		case index%2 == 0: // the argument is a condition, and its result comes next
			g.wanted[row] = unmatched && valueAt(row).IsTrue()
			g.unmatched[row] = unmatched && !g.wanted[row]
		default:
			g.wanted[row] = unmatched
		}
	}
}

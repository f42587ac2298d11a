package expr

import "github.com/sessionizer/sessionizer/internal/data/value"

// guard follows which rows need the next argument of a function that stops early,
// so that CASE WHEN ok THEN f(x) END calls f only where ok holds.
type guard struct {
	// settles reports whether an argument's value makes the later ones needless. It is nil for CASE.
	settles      func(value.Value) bool
	open, wanted []bool // by row; they differ for the result of a WHEN
}

// newGuard returns nil for a call that needs all its arguments.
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

// begin returns the rows that need an argument, which each pass brings up to date.
func (g *guard) begin(rows int, wanted []bool) []bool {
	g.open = g.open[:0]
	for row := range rows {
		g.open = append(g.open, wanted == nil || wanted[row])
	}
	g.wanted = append(g.wanted[:0], g.open...)
	return g.wanted
}

// pass takes the values of an argument.
func (g *guard) pass(index int, at func(row int) value.Value) {
	for row, open := range g.open {
		switch {
		case g.settles != nil:
			g.wanted[row] = g.wanted[row] && !g.settles(at(row))
		case index%2 == 0:
			g.wanted[row] = open && at(row).IsTrue()
			g.open[row] = open && !g.wanted[row]
		default:
			g.wanted[row] = open
		}
	}
}

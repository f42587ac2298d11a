package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

var (
	timeType = format.TypeOf(value.KindTime)
	textType = format.TypeOf(value.KindString)
)

// mustCall returns a call that the planner makes itself, and that therefore cannot be wrong. The call must not read
// text as a time, since it has no time zone.
func mustCall(name string, args ...*expr.Expr) *expr.Expr {
	return must(expr.Call(name, args...))
}

// mustCallInZone is mustCall for a call that may read text as a time.
func (b *binder) mustCallInZone(name string, args ...*expr.Expr) *expr.Expr {
	return must(expr.CallIn(b.timeFormat.Zone(), name, args...))
}

func must(e *expr.Expr, err error) *expr.Expr {
	if err != nil {
		panic(err)
	}
	return e
}

// and joins two conditions, of which the first may be nil.
func and(first, second *expr.Expr) *expr.Expr {
	if first == nil {
		return second
	}
	return mustCall("AND", first, second)
}

func isConstant(e *expr.Expr) bool {
	_, constant := e.Value()
	return constant
}

// equal reports whether two expressions have the same spelling. A nil expression equals nothing.
func equal(a, b *expr.Expr) bool { return a != nil && b != nil && a.String() == b.String() }

func containsEqual(list []*expr.Expr, e *expr.Expr) bool {
	return slices.ContainsFunc(list, func(listed *expr.Expr) bool { return equal(listed, e) })
}

func containsAll(list, wanted []*expr.Expr) bool {
	listed := map[string]bool{}
	for _, e := range list {
		listed[e.String()] = true
	}
	for _, e := range wanted {
		if !listed[e.String()] {
			return false
		}
	}
	return true
}

// leaves returns the inputs and constants of an expression, from left to right.
func leaves(e *expr.Expr) []*expr.Expr { return appendLeaves(nil, e) }

func appendLeaves(found []*expr.Expr, e *expr.Expr) []*expr.Expr {
	_, args := e.Parts()
	if len(args) == 0 {
		return append(found, e)
	}
	for _, arg := range args {
		found = appendLeaves(found, arg)
	}
	return found
}

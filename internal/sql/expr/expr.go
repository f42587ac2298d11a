package expr

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Expr is an input column, a constant or a call.
type Expr struct {
	// Input is the index of the column that an input reads.
	Input int
	// Type is the type of the values, or nil if it is unknown.
	Type  *format.Type
	Times Times
	// Lost is set in a constant that a call folded to, if the call gave NULL with a Loss.
	Lost record.Concern

	// At most one of constant and call is set. An input has neither.
	constant *value.Value
	call     *call
	lookup   *lookup // set in a call that reads a table, which has no kernel

	isCaptured bool // whether an input is one from Lambda.Capture, whose Input counts the captured values

	text string // an input's name, a call's function, or the spelling of a constant if its value does not give that
	size int    // for a call, the approximate length of its spelling
}

// Input returns an expression that reads a column. The name is its spelling.
func Input(index int, name string) *Expr { return &Expr{Input: index, text: name} }

// TypedInput is like Input, for a column whose type is known.
func TypedInput(index int, name string, t *format.Type) *Expr {
	return &Expr{Input: index, text: name, Type: t}
}

// Constant returns an expression that is always v.
func Constant(v value.Value) *Expr { return &Expr{constant: &v, Type: format.TypeOf(v.Kind)} }

// Value returns a constant's value, and whether e is a constant.
func (e *Expr) Value() (value.Value, bool) {
	if e.constant == nil {
		return value.Null, false
	}
	return *e.constant, true
}

func (e *Expr) isConstant() bool { return e.constant != nil }

func (e *Expr) isNullConstant() bool { return e.constant != nil && e.constant.IsNull() }

// Size returns the approximate length of the expression's spelling, without building it.
func (e *Expr) Size() int {
	if e.constant != nil {
		return max(1+len(e.constant.Text), len(e.text))
	}
	return max(e.size, len(e.text))
}

// Parts returns a call's function and its arguments. Other expressions have neither.
func (e *Expr) Parts() (function string, args []*Expr) {
	if e.call == nil {
		return "", nil
	}
	return e.text, e.call.args
}

// WithArgs returns a copy of a call, in which each argument that is not a constant is replaced.
func (e *Expr) WithArgs(replace func(*Expr) *Expr) *Expr {
	c := *e.call
	c.args = slices.Clone(c.args)
	for i, arg := range c.args {
		if !arg.isConstant() {
			c.args[i] = replace(arg)
		}
	}

	replaced := c.toExpr(e.text, e.Type)
	replaced.Times = e.Times
	replaced.lookup = e.lookup
	return replaced
}

package expr

import (
	"strconv"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// The functions that compute an expression for each element of an array.
const (
	ListFilter    = "list_filter"
	ListTransform = "list_transform"
	// Find gives the first element that meets a condition.
	Find = "FIND"
)

// The inputs of a lambda's body.
const (
	elementInput = iota
	indexInput
	lambdaInputs
)

// firstCaptured is the index of the first captured value among a call's arguments, after the array and the lambda.
const firstCaptured = 2

// Lambda builds a call that computes an expression, the body, for each element of an array.
//
// The body reads only the element, its index, and values that it has captured. Those values are further arguments of
// the call, so they are computed once for a row, and the planner moves them between stages as it does any argument.
// The body's spelling names them $1, $2 and so on, and names the element and the index x and i.
type Lambda struct {
	// Element is the leaf for the element. For Find, it is the element as format.AsObject returns it.
	Element *Expr
	// Index is the leaf for the element's index, from 0.
	Index *Expr

	function string
	array    *Expr
	captured []*Expr
}

// TakesLambda reports whether a function's second argument is a lambda, in which case NewLambda builds its calls.
func TakesLambda(name string) bool {
	name = canonicalName(name)
	return name == ListFilter || name == ListTransform
}

// NewLambda begins a call of Find, or of a function for which TakesLambda holds.
func NewLambda(function string, array *Expr) *Lambda {
	l := &Lambda{
		Element:  TypedInput(elementInput, "x", elementsType(array)),
		Index:    TypedInput(indexInput, "i", format.TypeOf(value.KindInt)),
		function: canonicalName(function),
		array:    array,
	}
	l.Element.Times = array.Times.ofElement()
	if function == Find {
		l.Element = Input(elementInput, "element")
	}
	return l
}

// Capture returns the leaf through which the body reads an expression from outside the lambda.
func (l *Lambda) Capture(e *Expr) *Expr {
	if e.isConstant() {
		return e
	}
	leaf := TypedInput(len(l.captured), "$"+strconv.Itoa(len(l.captured)+1), e.Type)
	leaf.isCaptured = true
	l.captured = append(l.captured, e)

	leaf.Times = e.Times
	if zone := e.Times.Zone; zone != nil {
		leaf.Times.Zone = l.Capture(zone)
	}
	return leaf
}

// Call returns the call with a body.
func (l *Lambda) Call(body *Expr) *Expr {
	// The second argument only puts the body into the spelling.
	spelled := Constant(value.Null)
	spelled.text = "(x, i) -> " + body.String()

	t := format.ArrayOf(l.Element.Type)
	times := Times{parts: l.array.Times.parts}
	switch l.function {
	case ListTransform:
		t = format.ArrayOf(body.Type)
		times = body.Times.InArray()
	case Find:
		t = elementsType(l.array)
		times = l.array.Times.ofElement()
		spelled = Constant(value.String(body.String()))
	}

	c := &call{
		args:      append([]*Expr{l.array, spelled}, l.captured...),
		iteration: &iteration{function: l.function, body: body, element: elementsType(l.array)},
	}
	e := c.toExpr(l.function, t)
	e.Times = times
	return e
}

// Body returns the body of a call that a Lambda has built, or nil for any other expression. The call's arguments are
// the array, a constant that only spells the body, and the captured values.
func (e *Expr) Body() *Expr {
	if e.call == nil || e.call.iteration == nil {
		return nil
	}
	return e.call.iteration.body
}

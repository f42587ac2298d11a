package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

const notForEachElement = "%s is not computed for each element, so it cannot read a lambda's parameter"

// lambdaBinder binds the body of a lambda. Each largest part of the body that reads no parameter is bound by the rules
// of the clause around the call, and captured. So a body can read whatever the call itself could.
type lambdaBinder struct {
	*binder
	lambda      *expr.Lambda
	parameters  []*parse.Node
	bindOutside bindFunc
	readers     map[parameterUse]bool // caches reads
}

type parameterUse struct {
	node *parse.Node
	name string
}

// bindLambdaCall binds a call such as list_filter(array, x -> condition).
func (b *binder) bindLambdaCall(n *parse.Node, bindArg bindFunc) *expr.Expr {
	if len(n.Args) != 2 || n.Args[1].Kind != parse.KindLambda {
		parse.Fail(n.At, "%s takes an array and a lambda, as in %[1]s(a, x -> x > 0)", n.Name)
	}
	array := bindArg(n.Args[0])
	if !array.MayBeArray() && !array.Type.Is(value.KindNull) {
		failNoArray(n.Args[0])
	}

	parameters, body := n.Args[1].Lambda()
	l := &lambdaBinder{
		binder:      b,
		lambda:      expr.NewLambda(n.Name, array),
		parameters:  parameters,
		bindOutside: bindArg,
		readers:     map[parameterUse]bool{},
	}
	e := l.lambda.Call(l.bind(body))
	for range e.Type.AllMembers { // a body can double the element's type, with no longer a spelling
		b.countTerms(n.At, 1)
	}
	return e
}

func (l *lambdaBinder) bind(n *parse.Node) *expr.Expr {
	readsIt := func(parameter *parse.Node) bool { return l.reads(n, parameter.Name) }
	switch {
	case !slices.ContainsFunc(l.parameters, readsIt):
		return l.lambda.Capture(l.bindOutside(n))
	case n.Kind == parse.KindParameter && n.Name == l.parameters[0].Name:
		return l.lambda.Element
	case n.Kind == parse.KindParameter:
		return l.lambda.Index
	case isComputedAfterWhere(n) || isHeader(n):
		parse.Fail(n.At, notForEachElement, n.Name)
	}
	return l.bindScalar(n, l.bind)
}

// reads reports whether an expression reads a parameter that no lambda inside the expression declares again.
func (l *lambdaBinder) reads(n *parse.Node, name string) bool {
	if n == nil {
		return false
	}
	use := parameterUse{node: n, name: name}
	if reads, known := l.readers[use]; known {
		return reads
	}
	l.countTerms(n.At, 1)

	readsIt := func(child *parse.Node) bool { return l.reads(child, name) }
	switch n.Kind {
	case parse.KindParameter:
		l.readers[use] = n.Name == name
	case parse.KindLambda:
		parameters, body := n.Lambda()
		l.readers[use] = !slices.ContainsFunc(parameters, readsIt) && readsIt(body)
	default:
		l.readers[use] = slices.ContainsFunc(n.Children(), readsIt)
	}
	return l.readers[use]
}

// bindFind binds array[condition]. The names in the condition are fields of the element, or the parameters of a lambda
// around it.
func (b *binder) bindFind(n *parse.Node, bindArg bindFunc) *expr.Expr {
	lambda := expr.NewLambda(expr.Find, bindArg(n.Args[0]))
	var bindInside bindFunc
	bindInside = func(n *parse.Node) *expr.Expr {
		b.countTerms(n.At, 1)
		switch {
		case n.Kind == parse.KindName:
			return computePath(n, lambda.Element, n.Path)
		case n.Kind == parse.KindParameter:
			return lambda.Capture(bindArg(n))
		case isAggregate(n) || hasOver(n) || isSessionFunction(n) || isHeader(n) || n.IsUserCall:
			parse.Fail(n.At, "%s cannot stand inside [ ], which takes built-in functions of the element's fields",
				n.Name)
		}
		return b.bindScalar(n, bindInside)
	}
	return lambda.Call(bindInside(n.Filter))
}

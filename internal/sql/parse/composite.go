package parse

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// array parses [a, b].
func (p *parser) array() *Node {
	start := p.take().at
	return p.operator(start, expr.Array, p.elements()...)
}

// elements parses an array after its opening bracket.
func (p *parser) elements() (elements []*Node) {
	p.itemsUntil("]", func() { elements = append(elements, p.expression()) })
	return elements
}

// object parses {'name': value}, in which a name may also have double quotes or none.
func (p *parser) object() *Node {
	start := p.take().at
	var args []*Node
	taken := map[string]bool{}
	p.itemsUntil("}", func() {
		name := p.peek(0)
		if !name.isName() && name.kind != tokenString {
			p.unexpected("a member's name, as in {'name': value}")
		}
		if taken[name.text] {
			Fail(name.at, "two members are named %s", name.text)
		}
		taken[p.take().text] = true

		p.expect(":")
		args = append(args, NewLiteral(name.at, value.String(name.text)), p.expression())
	})
	return p.operator(start, expr.Object, args...)
}

// itemsUntil calls parseItem for each item of a list, and takes the symbol that closes the list. The list may be
// empty, or end in a comma.
func (p *parser) itemsUntil(closing string, parseItem func()) {
	for !p.accept(closing) {
		parseItem()
		if !p.accept(",") && !p.peek(0).is(closing) {
			p.unexpected("a comma or " + closing)
		}
	}
}

// brackets parses the brackets after an operand, which hold a computed index or a condition.
func (p *parser) brackets(operand *Node) *Node {
	p.expect("[")
	// A field may be named array, so one constant or one condition after that word is a subscript.
	mayBeKeyword := operand.Kind == KindName && p.tokens[p.next-2].is("ARRAY") && len(operand.Path) == 1
	if mayBeKeyword && p.accept("]") {
		return p.operator(operand.At, expr.Array)
	}

	p.refuseSlice()
	inside := p.expression()
	p.refuseSlice()
	if mayBeKeyword && p.accept(",") {
		return p.operator(operand.At, expr.Array, append([]*Node{inside}, p.elements()...)...)
	}
	p.expect("]")

	isCondition := sketch(inside, map[*Node]*expr.Expr{}).Type.Is(value.KindBool)
	switch {
	case !isCondition && mayBeKeyword && inside.Kind != KindLiteral:
		return p.operator(operand.At, expr.Array, inside)
	case !isCondition:
		return p.operator(operand.At, expr.Element, operand, inside)
	}
	return NewNode(Node{
		Kind:   KindFind,
		At:     p.since(operand.At),
		NameAt: operand.At,
		Args:   []*Node{operand},
		Filter: inside,
	})
}

func (p *parser) refuseSlice() {
	if next := p.peek(0); next.is(":") {
		Fail(next.at, "there are no slices; for the first three elements, write list_filter(a, (x, i) -> i < 3)")
	}
}

// sketch returns a stand-in for an expression, with the type that the expression has whatever its names mean. That
// tells a condition, whose names are the fields of an element, from an index, whose names are those of the row.
func sketch(n *Node, known map[*Node]*expr.Expr) *expr.Expr {
	if n.Kind == KindLiteral {
		return expr.Constant(n.Literal)
	}
	if known[n] != nil {
		return known[n]
	}

	var t *format.Type
	switch {
	case n.Kind == KindPath:
		t = sketch(n.Args[0], known).Type.At(n.Path...)
	case n.Kind == KindCall, n.Kind == KindOperator && n.Name != expr.Element:
		args := make([]*expr.Expr, len(n.Args))
		for i, arg := range n.Args {
			args[i] = sketch(arg, known)
		}
		t = expr.ResultType(n.Name, args)
	}
	known[n] = expr.TypedInput(0, "", t)
	return known[n]
}

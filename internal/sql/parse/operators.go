package parse

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// The methods in this file go from the operators that bind most loosely to the operators that bind most tightly.

func (p *parser) expression() *Node {
	if p.atLambda() {
		return p.nested(p.lambda)
	}
	return p.nested(p.disjunction)
}

func (p *parser) disjunction() *Node { return p.leftAssociative(p.conjunction, "OR") }

func (p *parser) conjunction() *Node { return p.leftAssociative(p.negation, "AND") }

func (p *parser) negation() *Node {
	start := p.peek(0).at
	if p.accept("NOT") {
		return p.operator(start, "NOT", p.nested(p.negation))
	}
	return p.comparison()
}

// comparisonOperators maps each symbol to its operator in package expr.
var comparisonOperators = map[string]string{
	"=":  "=",
	"==": "=",
	"<>": "<>",
	"!=": "<>",
	"<":  "<",
	"<=": "<=",
	">":  ">",
	">=": ">=",
}

func (p *parser) comparison() *Node {
	left := p.concatenation()
	for {
		test := p.predicate(left)
		if test == nil {
			return left
		}
		left = test
	}
}

// predicate parses the comparison or test that follows an operand, or returns nil if none does.
func (p *parser) predicate(operand *Node) *Node {
	next := p.peek(0)
	if name, ok := comparisonOperators[next.text]; ok && next.kind == tokenSymbol {
		p.take()
		return p.operator(operand.At, name, operand, p.concatenation())
	}

	var test *Node
	var negated bool
	switch {
	case p.acceptAny("ISNULL", "NOTNULL"):
		negated = next.is("NOTNULL")
		test = p.operator(operand.At, "IS NULL", operand)
	case p.accept("IS"):
		negated = p.accept("NOT")
		test = p.isPredicate(operand)
	default:
		negated = p.accept("NOT")
		test = p.matchPredicate(operand)
	}

	if !negated {
		return test
	}
	if test == nil {
		p.unexpected("IN, LIKE or BETWEEN")
	}
	return p.operator(operand.At, "NOT", test)
}

// isPredicate parses what follows IS or IS NOT.
func (p *parser) isPredicate(operand *Node) *Node {
	for _, word := range []string{"NULL", "TRUE", "FALSE"} {
		if p.accept(word) {
			return p.operator(operand.At, "IS "+word, operand)
		}
	}
	if !p.accept("DISTINCT", "FROM") {
		p.unexpected("NULL, TRUE, FALSE or DISTINCT FROM")
	}
	return p.operator(operand.At, "IS DISTINCT FROM", operand, p.concatenation())
}

// matchPredicate parses IN, BETWEEN, LIKE or ILIKE, or returns nil if none of them comes next.
func (p *parser) matchPredicate(operand *Node) *Node {
	switch {
	case p.peek(0).is("IN") && p.peek(1).is("["):
		p.take()
		return p.operator(operand.At, "array_contains", p.concatenation(), operand)
	case p.accept("IN"):
		p.expect("(")
		args := append([]*Node{operand}, p.expressionList()...)
		p.expect(")")
		return p.operator(operand.At, "IN", args...)
	case p.accept("BETWEEN"):
		atLeast := p.operator(operand.At, ">=", operand, p.concatenation())
		p.expect("AND")
		atMost := p.operator(operand.At, "<=", operand, p.concatenation())
		return p.operator(operand.At, "AND", atLeast, atMost)
	case p.accept("LIKE"):
		return p.like("LIKE", operand)
	case p.accept("ILIKE"):
		return p.like("ILIKE", operand)
	}
	return nil
}

func (p *parser) like(name string, operand *Node) *Node {
	args := []*Node{operand, p.concatenation()}
	if p.accept("ESCAPE") {
		args = append(args, p.concatenation())
	}
	return p.operator(operand.At, name, args...)
}

func (p *parser) concatenation() *Node { return p.leftAssociative(p.sum, "||") }

func (p *parser) sum() *Node { return p.leftAssociative(p.product, "+", "-") }

func (p *parser) product() *Node { return p.leftAssociative(p.signed, "*", "/", "%") }

// signed parses a unary sign. A minus before a number is left to be a part of the literal.
func (p *parser) signed() *Node {
	start := p.peek(0).at
	if p.peek(1).kind != tokenNumber && p.accept("-") {
		return p.operator(start, "NEGATE", p.nested(p.signed))
	}
	if p.accept("+") {
		return p.nested(p.signed)
	}
	return p.atTimeZone()
}

func (p *parser) atTimeZone() *Node {
	n := p.postfix()
	for p.accept("AT", "TIME", "ZONE") {
		n = p.operator(n.At, expr.AtTimeZone, n, p.postfix())
	}
	return n
}

// postfix parses an operand with the paths, brackets and casts that follow it.
func (p *parser) postfix() *Node {
	n := p.primary()
	for {
		path := p.pathSteps(nil, n.At)
		switch next := p.peek(0); {
		case path != nil:
			n = NewNode(Node{Kind: KindPath, At: p.since(n.At), NameAt: n.At, Path: path, Args: []*Node{n}})
		case next.is("["):
			n = p.brackets(n)
		case p.accept("::"):
			n = p.castTo(n.At, n)
		case next.is("->"), next.is("->>"):
			Fail(next.at, MisplacedArrow)
		default:
			return n
		}
	}
}

// leftAssociative parses operands that are joined by any of some operators.
func (p *parser) leftAssociative(operand func() *Node, operators ...string) *Node {
	left := operand()
	for {
		i := slices.IndexFunc(operators, p.peek(0).is)
		if i < 0 {
			return left
		}
		p.take()
		left = p.operator(left.At, operators[i], left, operand())
	}
}

func (p *parser) expressionList() []*Node {
	var nodes []*Node
	p.commaSeparated(func() { nodes = append(nodes, p.expression()) })
	return nodes
}

// nested parses a part of an expression that may recur, within MaxNesting.
func (p *parser) nested(parsePart func() *Node) *Node {
	p.descend("expression")
	n := parsePart()
	p.depth--
	return n
}

// operator returns the node of an operator, whose text runs from start through the last token taken.
func (p *parser) operator(start Span, name string, args ...*Node) *Node {
	at := p.since(start)
	return NewNode(Node{
		Kind:   KindOperator,
		At:     at,
		Name:   name,
		NameAt: at,
		Args:   args,
	})
}

package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// operator returns a node that ends at the last token taken.
func (p *parser) operator(start parse.Span, name string, args ...*node) *node {
	return finished(&node{kind: nodeOperator, at: p.since(start), name: name, nameAt: p.since(start), args: args})
}

func finished(n *node) *node {
	for _, arg := range n.args {
		n.height = max(n.height, arg.height+1)
	}
	if n.height > maxHeight {
		parse.Fail(n.nameAt, "this expression chains more than %d operations", maxHeight)
	}
	return n
}

func (p *parser) nested(parseFunc func() *node) *node {
	p.depth++
	if p.depth > maxNesting {
		parse.Fail(p.peek(0).at, "this expression nests more than %d levels deep", maxNesting)
	}
	n := parseFunc()
	p.depth--
	return n
}

// The methods below go from the loosest operators to the tightest.

func (p *parser) expression() *node {
	return p.nested(func() *node { return p.chain(p.conjunction, "OR") })
}

func (p *parser) conjunction() *node { return p.chain(p.negation, "AND") }

func (p *parser) negation() *node {
	if at := p.peek(0).at; p.accept("NOT") {
		return p.operator(at, "NOT", p.nested(p.negation))
	}
	return p.comparison()
}

var comparisons = map[string]string{"=": "=", "==": "=", "<>": "<>", "!=": "<>", "<": "<", "<=": "<=", ">": ">", ">=": ">="}

func (p *parser) comparison() *node {
	left := p.concatenation()
	for {
		t := p.peek(0)
		if name, ok := comparisons[t.text]; ok && t.kind == tokenSymbol {
			p.take()
			left = p.operator(left.at, name, left, p.concatenation())
			continue
		}
		if p.accept("ISNULL") || p.accept("NOTNULL") {
			left = p.operator(left.at, "IS NULL", left)
			if t.is("NOTNULL") {
				left = p.operator(left.at, "NOT", left)
			}
			continue
		}
		is := p.accept("IS")
		negated := p.accept("NOT")
		var test *node
		if is {
			test = p.isTest(left)
		} else {
			test = p.membership(left)
		}
		switch {
		case test == nil && negated:
			p.unexpected("IN, LIKE or BETWEEN")
		case test == nil:
			return left
		case negated:
			test = p.operator(left.at, "NOT", test)
		}
		left = test
	}
}

func (p *parser) isTest(operand *node) *node {
	for _, word := range []string{"NULL", "TRUE", "FALSE"} {
		if p.accept(word) {
			return p.operator(operand.at, "IS "+word, operand)
		}
	}
	if !p.accept("DISTINCT", "FROM") {
		p.unexpected("NULL, TRUE, FALSE or DISTINCT FROM")
	}
	return p.operator(operand.at, "IS DISTINCT FROM", operand, p.concatenation())
}

// membership parses IN, BETWEEN or LIKE, or returns nil.
func (p *parser) membership(operand *node) *node {
	switch {
	case p.accept("IN"):
		p.expect("(")
		args := append([]*node{operand}, p.list()...)
		p.expect(")")
		return p.operator(operand.at, "IN", args...)
	case p.accept("BETWEEN"):
		above := p.operator(operand.at, ">=", operand, p.concatenation())
		p.expect("AND")
		return p.operator(operand.at, "AND", above, p.operator(operand.at, "<=", operand, p.concatenation()))
	}
	for _, name := range []string{"LIKE", "ILIKE"} {
		if p.accept(name) {
			args := []*node{operand, p.concatenation()}
			if p.accept("ESCAPE") {
				args = append(args, p.concatenation())
			}
			return p.operator(operand.at, name, args...)
		}
	}
	return nil
}

func (p *parser) concatenation() *node { return p.chain(p.sum, "||") }

func (p *parser) sum() *node { return p.chain(p.product, "+", "-") }

func (p *parser) product() *node { return p.chain(p.signed, "*", "/", "%") }

// chain parses operands that are joined, from the left, by any of the operators.
func (p *parser) chain(operand func() *node, operators ...string) *node {
	left := operand()
	for {
		i := slices.IndexFunc(operators, p.peek(0).is)
		if i < 0 {
			return left
		}
		p.take()
		left = p.operator(left.at, operators[i], left, operand())
	}
}

func (p *parser) signed() *node {
	switch at := p.peek(0).at; {
	case p.peek(0).is("-") && p.peek(1).kind != tokenNumber:
		p.take()
		return p.operator(at, "NEGATE", p.nested(p.signed))
	case p.accept("+"):
		return p.nested(p.signed)
	}
	n := p.postfix(p.primary())
	for p.accept("AT", "TIME", "ZONE") {
		n = p.operator(n.at, expr.AtTimeZone, n, p.postfix(p.primary()))
	}
	return n
}

package parse

import (
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
)

// reservedWords need quotes to be a field's name, as do the words that start a clause. Any other word may be a name.
var reservedWords = strings.Fields("SELECT AS AND OR WHEN THEN ELSE DISTINCT")

// primary parses an operand: a literal, a name, a call, a CASE, an array, an object or an expression in parentheses.
func (p *parser) primary() *Node {
	if literal := p.literal(); literal != nil {
		return literal
	}

	first := p.peek(0)
	second := p.peek(1)
	switch {
	case first.is("SELECT") && p.previous().is("("):
		Fail(first.at, "a subquery stands only after FROM, or in WITH")
	case first.is("("):
		return p.parenthesized()
	case first.is("["):
		return p.array()
	case first.is("{"):
		return p.object()
	case !first.isName():
		p.unexpected("an expression")
	case second.is("."):
		return p.name() // any word can start a path
	case first.is("CASE"):
		return p.caseExpression()
	case p.atClause() && p.previous().is(","):
		Fail(p.previous().at, `nothing follows this comma; if %s is a field, it needs quotes: "%[1]s"`, first.text)
	case p.atClause() || first.isAny(reservedWords...):
		Fail(first.at, `expected an expression, found %s; a field of that name needs quotes: "%[1]s"`, first.text)
	case first.kind == tokenWord && second.is("("):
		return p.call()
	}
	return p.name()
}

// parenthesized parses one expression, or a tuple of several. The node's span includes the parentheses.
func (p *parser) parenthesized() *Node {
	start := p.take().at
	list := p.expressionList()
	n := list[0]
	if len(list) > 1 {
		n = NewNode(Node{Kind: KindTuple, NameAt: start, Args: list})
	}
	p.expect(")")
	n.At = p.since(start)
	return n
}

// caseExpression gives an operator whose arguments are each condition and its result, and then any ELSE.
// CASE x WHEN y becomes CASE WHEN x = y.
func (p *parser) caseExpression() *Node {
	start := p.take().at
	var subject *Node
	if !p.peek(0).is("WHEN") {
		subject = p.expression()
	}
	if !p.peek(0).is("WHEN") {
		p.unexpected("WHEN")
	}

	var args []*Node
	for p.accept("WHEN") {
		condition := p.expression()
		if subject != nil {
			condition = p.operator(condition.At, "=", subject, condition)
		}
		p.expect("THEN")
		args = append(args, condition, p.expression())
	}
	if p.accept("ELSE") {
		args = append(args, p.expression())
	}

	p.expect("END")
	return p.operator(start, "CASE", args...)
}

// name parses a name with the path that follows it.
func (p *parser) name() *Node {
	first := p.take()
	path := p.pathSteps(format.Path{{Name: first.text}}, first.at)
	return &Node{
		Kind:   KindName,
		At:     p.since(first.at),
		Path:   path,
		Quoted: first.kind == tokenQuotedName,
	}
}

// pathSteps appends the member names and constant subscripts that come next to a path, which begins at start.
func (p *parser) pathSteps(path format.Path, start Span) format.Path {
	for {
		switch {
		case p.accept("."):
			if !p.peek(0).isName() {
				p.unexpected("a field's name")
			}
			path = append(path, format.Step{Name: p.take().text})
		case p.atConstantSubscript():
			p.expect("[")
			path = append(path, subscript(p.take()))
			p.expect("]")
		default:
			return path
		}

		if len(path) > record.MaxDepth {
			Fail(start, "this path is deeper than a record can be, %d levels", record.MaxDepth)
		}
	}
}

func (p *parser) atConstantSubscript() bool {
	isConstant := p.peek(1).kind == tokenString || p.peek(1).kind == tokenNumber
	return p.peek(0).is("[") && isConstant && p.peek(2).is("]")
}

// subscript returns the step that ['name'] or [index] stands for.
func subscript(t token) format.Step {
	if t.kind == tokenString {
		return format.Step{Name: t.text}
	}
	index, err := strconv.Atoi(t.text)
	if err != nil {
		Fail(t.at, "an index is a whole number, from 0")
	}
	return format.Step{Index: index, IsIndex: true}
}

package query

import (
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/expr"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/suggest"
	"github.com/sessionizer/sessionizer/internal/timetext"
	"github.com/sessionizer/sessionizer/internal/value"
)

// reserved words, and those that start a clause, need quotes to be a field's
// name. Every other word may be one.
var reserved = strings.Fields("SELECT AS AND OR WHEN THEN ELSE DISTINCT")

func (p *parser) primary() *node {
	if n := p.literal(); n != nil {
		return n
	}
	t, following := p.peek(0), p.peek(1)
	switch {
	case t.is("SELECT") && p.next > 0 && p.tokens[p.next-1].is("("):
		fail(t.at, "a subquery stands only after FROM, or in WITH")
	case p.accept("("):
		list := p.list()
		n := list[0]
		if len(list) > 1 {
			n = finished(&node{kind: nodeTuple, nameAt: t.at, args: list})
		}
		p.expect(")")
		n.at = p.since(t.at)
		return n
	case !t.isName():
		p.unexpected("an expression")
	case following.is("."):
	case p.accept("CASE"):
		return p.caseExpression(t.at)
	case p.atClause() && p.next > 0 && p.tokens[p.next-1].is(","):
		fail(p.tokens[p.next-1].at, `nothing follows this comma; if %s is a field, it needs quotes: "%s"`, t.text, t.text)
	case p.atClause() || slices.ContainsFunc(reserved, t.is):
		fail(t.at, `expected an expression, found %s; a field of that name needs quotes: "%s"`, t.text, t.text)
	case t.kind == tokenWord && following.is("("):
		return p.call()
	}
	return p.name()
}

const notATime = "this is not a time; write one such as '2026-03-01 10:00:00'"

// literal returns nil if no literal comes next.
func (p *parser) literal() *node {
	t, following := p.peek(0), p.peek(1)
	var v value.Value
	switch {
	case t.kind == tokenString:
		v = value.String(p.take().text)
	case t.kind == tokenNumber:
		v = value.ParseNumber(p.take().text)
	case t.is("-") && following.kind == tokenNumber:
		v = value.ParseNumber(p.take().text + p.take().text)
	case p.accept("NULL"):
	case p.accept("TRUE"), p.accept("FALSE"):
		v = value.Bool(t.is("TRUE"))
	case t.is("INTERVAL") && (following.kind == tokenString || following.kind == tokenNumber):
		v = p.interval()
	case (t.is("TIMESTAMP") || t.is("DATE")) && following.kind == tokenString:
		p.take()
		micros, ok := value.String(p.take().text).Timestamp()
		if !ok {
			fail(following.at, notATime)
		}
		if v = value.Time(micros); t.is("DATE") {
			v = value.String(v.String()[:len(time.DateOnly)])
		}
	default:
		return nil
	}
	if next := p.peek(0); t.kind == tokenNumber && next.kind == tokenWord && next.at.start == t.at.end {
		at := t.at.through(next.at)
		fail(at, `%s is not a number; a duration needs single quotes, '%s', and a name double ones`, at, at)
	}
	return &node{kind: nodeLiteral, at: p.since(t.at), literal: v}
}

func (p *parser) interval() value.Value {
	start := p.take().at
	text, negative := strings.CutPrefix(p.take().text, "-")
	if unit := p.peek(0); !value.ParseNumber(text).IsNull() {
		if _, ok := timetext.Unit(unit.text); !ok || unit.kind != tokenWord {
			names := []string{"SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MILLISECOND", "MICROSECOND"}
			fail(unit.at, "expected a unit of fixed length, from MICROSECOND to WEEK%s", suggest.Hint(unit.text, names))
		}
		text += p.take().text
	}
	d, err := timetext.ParseDuration(text)
	if err != nil {
		fail(p.since(start), "%v", err)
	}
	if negative {
		d = -d
	}
	return value.Interval(d.Microseconds())
}

func (p *parser) name() *node {
	first := p.take()
	path := p.steps(format.Path{{Name: first.text}}, first.at)
	return &node{kind: nodeName, at: p.since(first.at), path: path, quoted: first.kind == tokenQuotedName}
}

func (p *parser) caseExpression(start span) *node {
	var subject *node
	if !p.peek(0).is("WHEN") {
		subject = p.expression()
	}
	var args []*node
	p.expect("WHEN")
	for more := true; more; more = p.accept("WHEN") {
		condition := p.expression()
		if subject != nil {
			condition = p.operator(condition.at, "=", subject, condition)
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

// cast parses a type, and applies it to the operand.
func (p *parser) cast(start span, operand *node) *node {
	t := p.peek(0)
	if t.kind != tokenWord {
		p.unexpected("a type")
	}
	operator, ok := expr.CastTo(p.take().text)
	if !ok {
		fail(t.at, "unknown type %s%s", t.text, suggest.Hint(t.text, expr.TypeNames()))
	}
	_ = p.accept("PRECISION") || p.accept("WITH", "TIME", "ZONE")
	var sizes []*node
	if p.accept("(") {
		sizes = p.list()
		p.expect(")")
	}
	if operator == "DECIMAL" && len(sizes) > 0 { // a precision, and perhaps a scale
		return p.operator(start, "round", append([]*node{operand}, sizes[1:]...)...)
	}
	return p.operator(start, operator, operand)
}

func (p *parser) call() *node {
	word := p.take()
	p.expect("(")
	n := &node{kind: nodeCall, name: strings.ToLower(word.text), nameAt: word.at}
	switch n.name {
	case "cast", "try_cast":
		operand := p.expression()
		p.expect("AS")
		n = p.cast(word.at, operand)
	case "extract":
		part := p.take()
		p.expect("FROM")
		n.name, n.args = "date_part", []*node{{at: part.at, literal: value.String(part.text)}, p.expression()}
	case "position":
		part := p.nested(p.concatenation)
		p.expect("IN")
		n.name, n.args = "strpos", []*node{p.expression(), part}
	default:
		p.arguments(n)
		p.nullTreatment(n)
	}
	if !p.accept(")") {
		p.unexpected("a comma or )")
	}
	if n.kind == nodeCall && p.accept("FILTER", "(") {
		p.expect("WHERE")
		n.filter = p.expression()
		p.expect(")")
	}
	if p.nullTreatment(n); n.kind == nodeCall && p.accept("OVER") {
		n.over = p.over()
	}
	if n.ignoreNulls && n.over == nil {
		fail(p.since(word.at), "IGNORE NULLS stands only in a window function; aggregates skip NULLs anyway")
	}
	n.at = p.since(word.at)
	return finished(n)
}

func (p *parser) arguments(n *node) {
	if p.peek(0).is(")") {
		return
	}
	n.distinct = p.accept("DISTINCT")
	isSubstring := n.name == "substring"
	for more := true; more; more = p.accept(",") || isSubstring && (p.accept("FROM") || p.accept("FOR")) {
		if p.peek(1).is("=>") {
			n.args = append(n.args, p.namedArgument())
		} else {
			n.args = append(n.args, p.expressionOrStar())
		}
	}
	if t := p.peek(0); t.is("ORDER") {
		fail(t.at, "an aggregate takes no ORDER BY; first, last and array_agg go by event time, and min_by by any value")
	}
}

func (p *parser) namedArgument() *node {
	name := p.take()
	p.expect("=>")
	argument := p.expression()
	return finished(&node{kind: nodeNamed, at: p.since(name.at), name: strings.ToLower(name.text), nameAt: name.at, args: []*node{argument}})
}

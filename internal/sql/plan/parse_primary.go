package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// reserved words, and those that start a clause, need quotes to be a field's
// name. Every other word may be one.
var reserved = strings.Fields("SELECT AS AND OR WHEN THEN ELSE DISTINCT")

func (p *parser) primary() *node {
	if n := p.literal(); n != nil {
		return n
	}
	t := p.peek(0)
	following := p.peek(1)
	switch {
	case t.is("SELECT") && p.next > 0 && p.tokens[p.next-1].is("("):
		parse.Fail(t.at, "a subquery stands only after FROM, or in WITH")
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
		parse.Fail(p.tokens[p.next-1].at, `nothing follows this comma; if %s is a field, it needs quotes: "%s"`, t.text, t.text)
	case p.atClause() || slices.ContainsFunc(reserved, t.is):
		parse.Fail(t.at, `expected an expression, found %s; a field of that name needs quotes: "%s"`, t.text, t.text)
	case t.kind == tokenWord && following.is("("):
		return p.call()
	}
	return p.name()
}

const notATime = "this is not a time; write one such as '2026-03-01 10:00:00'"

// literal returns nil if no literal comes next.
func (p *parser) literal() *node {
	t := p.peek(0)
	following := p.peek(1)
	var v value.Value
	switch {
	case t.kind == tokenString:
		v = value.String(p.take().text)
	case t.kind == tokenNumber:
		v = number(t.at, p.take().text)
	case t.is("-") && following.kind == tokenNumber:
		v = number(t.at.Through(following.at), p.take().text+p.take().text)
	case p.accept("NULL"):
	case p.accept("TRUE"), p.accept("FALSE"):
		v = value.Bool(t.is("TRUE"))
	case t.is("INTERVAL") && (following.kind == tokenString || following.kind == tokenNumber || p.atSignedInterval()):
		v = p.interval()
	case (t.is("TIMESTAMP") || t.is("DATE")) && following.kind == tokenString:
		p.take()
		micros, ok := value.String(p.take().text).Timestamp()
		if !ok {
			parse.Fail(following.at, notATime)
		}
		if t.is("TIMESTAMP") { // the binder knows the zone
			return p.operator(t.at, "TIMESTAMP", &node{at: following.at, literal: value.String(following.text)})
		}
		v = value.String(timetext.String(micros)[:len(time.DateOnly)])
	default:
		return nil
	}
	if next := p.peek(0); t.kind == tokenNumber && next.kind == tokenWord && next.at.Start == t.at.End {
		at := t.at.Through(next.at)
		parse.Fail(at, `%s is not a number; a duration needs single quotes, '%s', and a name double ones`, at, at)
	}
	return &node{kind: nodeLiteral, at: p.since(t.at), literal: v}
}

// number reads a literal exactly, and drops zeros that add nothing.
func number(at parse.Span, text string) value.Value {
	v := value.ParseNumber(text)
	if v.IsNull() {
		parse.Fail(at, "this number is too large")
	}
	if d, exact := v.Decimal(); exact && v.Kind == value.KindFloat {
		return value.Exact(d, new([]byte))
	}
	return v
}

// atSignedInterval tells INTERVAL -5 MINUTE from a subtraction, for the word INTERVAL.
func (p *parser) atSignedInterval() bool {
	_, isUnit := timetext.Unit(p.peek(3).text)
	return (p.peek(1).is("-") || p.peek(1).is("+")) && p.peek(2).kind == tokenNumber && p.peek(3).kind == tokenWord && isUnit
}

func (p *parser) interval() value.Value {
	start := p.take().at
	minus := !p.accept("+") && p.accept("-")
	text, negative := strings.CutPrefix(p.take().text, "-")
	if unit := p.peek(0); !value.ParseNumber(text).IsNull() {
		if _, ok := timetext.Unit(unit.text); !ok || unit.kind != tokenWord {
			names := []string{"SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MILLISECOND", "MICROSECOND"}
			parse.Fail(unit.at, "expected a unit of fixed length, from MICROSECOND to WEEK%s", suggest.Hint(unit.text, names))
		}
		text += p.take().text
	} else if _, isUnit := timetext.Unit(unit.text); isUnit && unit.kind == tokenWord && len(unit.text) >= len("DAY") {
		parse.Fail(unit.at, "this interval has its unit already; a column of this name needs AS")
	}
	d, err := timetext.ParseDuration(text)
	if err != nil {
		parse.Fail(p.since(start), "%v", err)
	}
	if negative || minus {
		d = -d
	}
	return value.Interval(d.Microseconds())
}

func (p *parser) name() *node {
	first := p.take()
	path := p.steps(format.Path{{Name: first.text}}, first.at)
	return &node{kind: nodeName, at: p.since(first.at), path: path, quoted: first.kind == tokenQuotedName}
}

func (p *parser) caseExpression(start parse.Span) *node {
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

func (p *parser) call() *node {
	word := p.take()
	p.expect("(")
	n := &node{kind: nodeCall, name: strings.ToLower(word.text), nameAt: word.at}
	switch n.name {
	case "cast", "try_cast":
		operand := p.expression()
		p.expect("AS")
		n = p.cast(word.at, operand)
		n.quiet = word.is("TRY_CAST")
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
	p.nullTreatment(n)
	if n.kind == nodeCall && p.accept("OVER") {
		n.over = p.over()
	}
	n.at = p.since(word.at)
	checkModifiers(n)
	return finished(n)
}

// checkModifiers refuses the words around a call that it would do nothing with.
func checkModifiers(n *node) {
	isAggregate := slices.Contains(aggregateNames, n.name)
	function := analytics[n.name].function
	takesValues := function.Framed() || function == windowspec.Lag || function == windowspec.Lead
	switch {
	case n.nulls == respectNulls && isAggregate && !aggregate.CanKeepNulls(n.name):
		parse.Fail(n.at, "%s always skips NULLs; RESPECT NULLS works in first, last, array_agg, min_by and max_by", n.name)
	case n.nulls != "" && !isAggregate && !takesValues:
		parse.Fail(n.at, "%s stands only in an aggregate, and in lag, lead, first_value, last_value and nth_value", n.nulls)
	case n.name == "header" && (n.distinct || n.filter != nil):
		parse.Fail(n.at, "header is not an aggregate, so it takes no DISTINCT or FILTER")
	}
}

func (p *parser) arguments(n *node) {
	if p.peek(0).is(")") {
		return
	}
	n.distinct = p.accept("DISTINCT")
	if !n.distinct {
		p.acceptAll()
	}
	for more := true; more; more = p.accept(",") {
		if p.peek(1).is("=>") {
			n.args = append(n.args, p.namedArgument())
		} else {
			n.args = append(n.args, p.expressionOrStar())
		}
	}
	if n.name == "substring" && len(n.args) == 1 {
		p.substringBounds(n)
	}
	if t := p.peek(0); t.is("ORDER") {
		parse.Fail(t.at, "an aggregate takes no ORDER BY; first, last and array_agg go by event time, and min_by by any value")
	}
}

// substringBounds parses FROM start and FOR length, of which either may be left out.
func (p *parser) substringBounds(n *node) {
	if at := p.peek(0).at; p.accept("FROM") {
		n.args = append(n.args, p.expression())
	} else if p.peek(0).is("FOR") {
		n.args = append(n.args, &node{at: at, literal: value.Int(1)})
	}
	if p.accept("FOR") {
		n.args = append(n.args, p.expression())
	}
}

func (p *parser) namedArgument() *node {
	name := p.take()
	p.expect("=>")
	argument := p.expression()
	return finished(&node{kind: nodeNamed, at: p.since(name.at), name: strings.ToLower(name.text), nameAt: name.at, args: []*node{argument}})
}

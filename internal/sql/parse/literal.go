package parse

import (
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// NotATime is the message for a string that stands where a time must, and cannot be read as a time.
const NotATime = "this is not a time; write one such as '2026-03-01 10:00:00'"

// literal parses a constant, or returns nil if none comes next.
func (p *parser) literal() *Node {
	if months := p.months(); months != nil {
		return months
	}
	first := p.peek(0)
	second := p.peek(1)

	var v value.Value
	switch {
	case first.kind == tokenString:
		v = value.String(p.take().text)
	case first.kind == tokenNumber:
		v = readNumber(first.at, p.take().text)
		p.checkNumberEnds()
	case first.is("-") && second.kind == tokenNumber:
		p.next += 2
		v = readNumber(p.since(first.at), "-"+second.text)
	case p.accept("NULL"):
		v = value.Null
	case p.acceptAny("TRUE", "FALSE"):
		v = value.Bool(first.is("TRUE"))
	case p.atInterval():
		v = p.interval()
	case first.isAny("TIMESTAMP", "DATE") && second.kind == tokenString:
		return p.timeLiteral()
	default:
		return nil
	}
	return NewLiteral(p.since(first.at), v)
}

// readNumber reads a number exactly, and drops zeros that add nothing.
func readNumber(at Span, text string) value.Value {
	v := value.ParseNumber(text)
	if v.IsNull() {
		Fail(at, "this number is too large")
	}
	if decimal, exact := v.Decimal(); exact && v.Kind == value.KindFloat {
		return value.Exact(decimal, new([]byte))
	}
	return v
}

// checkNumberEnds refuses letters directly after the number just taken, as in 30m.
func (p *parser) checkNumberEnds() {
	number := p.previous()
	if next := p.peek(0); next.kind == tokenWord && next.adjoins(number) {
		at := number.at.Through(next.at)
		Fail(at, "%s is not a number; a duration needs single quotes, '%[1]s', and a name double ones", at)
	}
}

// timeLiteral parses TIMESTAMP '...' or DATE '...'. A timestamp stays a cast of its text, since only the planner
// knows the time zone.
func (p *parser) timeLiteral() *Node {
	keyword := p.take()
	written := p.take()
	text := value.String(written.text)
	micros, ok := text.Timestamp()
	if !ok {
		Fail(written.at, NotATime)
	}

	if keyword.is("TIMESTAMP") {
		return p.operator(keyword.at, "TIMESTAMP", NewLiteral(written.at, text))
	}
	date := timetext.String(micros)[:len(time.DateOnly)]
	return NewLiteral(p.since(keyword.at), value.String(date))
}

// atInterval tells an interval from a field named interval. Only its unit tells INTERVAL -5 MINUTE from a subtraction.
func (p *parser) atInterval() bool {
	if !p.peek(0).is("INTERVAL") {
		return false
	}
	second := p.peek(1)
	if second.isAny("-", "+") {
		return p.peek(2).kind == tokenNumber && isTimeUnit(p.peek(3))
	}
	return second.kind == tokenString || second.kind == tokenNumber
}

func isTimeUnit(t token) bool {
	_, isUnit := timetext.Unit(t.text)
	return isUnit && t.kind == tokenWord
}

var suggestedUnits = []string{"SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MILLISECOND", "MICROSECOND"}

// interval parses INTERVAL 5 MINUTE, INTERVAL '5' MINUTE or INTERVAL '5 minutes', each perhaps with a sign.
func (p *parser) interval() value.Value {
	start := p.take().at
	minusBefore := p.peek(0).is("-")
	p.acceptAny("+", "-")
	text, minusInside := strings.CutPrefix(p.take().text, "-")

	unit := p.peek(0)
	needsUnit := !value.ParseNumber(text).IsNull()
	switch {
	case needsUnit && isTimeUnit(unit):
		text += p.take().text
	case needsUnit:
		Fail(unit.at, "expected a unit of fixed length, from MICROSECOND to WEEK%s",
			suggest.Hint(unit.text, suggestedUnits))
	case isTimeUnit(unit) && len(unit.text) >= len("DAY"): // a shorter word, such as d, is more likely an alias
		Fail(unit.at, "this interval has its unit already; a column of this name needs AS")
	}

	duration, err := timetext.ParseDuration(text)
	if err != nil {
		Fail(p.since(start), "%v", err)
	}
	if minusBefore || minusInside {
		duration = -duration
	}
	return value.Interval(duration.Microseconds())
}

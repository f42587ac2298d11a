package parse

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Months is the operator of an INTERVAL of months, quarters or years. Its operand is a string such as '-3 months'.
// No value is of that kind, so only a window takes it.
const Months = "MONTHS"

// MonthsOnlyInWindows is the message for the operator Months anywhere else.
const MonthsOnlyInWindows = "a month has no fixed length, so only TUMBLE and HOP take one; " +
	"elsewhere an interval has a unit from MICROSECOND to WEEK"

// months parses INTERVAL 1 MONTH, INTERVAL '1' MONTH or INTERVAL '1 month', each perhaps with a sign. It returns nil
// if none of those comes next.
func (p *parser) months() *Node {
	if !p.peek(0).is("INTERVAL") {
		return nil
	}
	length := 1 // in tokens
	isSigned := p.peek(1).isAny("-", "+")
	if isSigned {
		length++
	}
	count := p.peek(length)
	if count.kind != tokenNumber && (count.kind != tokenString || isSigned) {
		return nil
	}
	length++

	text, isNegative := strings.CutPrefix(count.text, "-")
	unit := p.peek(length)
	hasUnit := unit.isAny("MONTH", "MONTHS", "QUARTER", "QUARTERS", "YEAR", "YEARS")
	if hasUnit && !value.ParseNumber(text).IsNull() {
		text += " " + unit.text
		length++
	}
	months, ok := timetext.ParseMonths(text)
	if !ok {
		return nil
	}

	text = timetext.FormatMonths(months)
	if isNegative || p.peek(1).is("-") {
		text = "-" + text
	}
	start := p.peek(0).at
	p.next += length
	return p.operator(start, Months, NewLiteral(p.since(start), value.String(text)))
}

package parse

import (
	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// castTo parses a type, and returns the operator that casts the operand to it. The type's sizes, as in
// DECIMAL(10, 2), become further arguments of the operator.
func (p *parser) castTo(start Span, operand *Node) *Node {
	if p.peek(0).kind != tokenWord {
		p.unexpected("a type")
	}
	typeName := p.take()
	operator, known := expr.CastTo(typeName.text)
	if !known {
		Fail(typeName.at, "unknown type %s%s", typeName.text, suggest.Hint(typeName.text, expr.TypeNames()))
	}
	switch {
	case typeName.is("DOUBLE"):
		p.accept("PRECISION")
	case typeName.is("CHAR"):
		p.accept("VARYING")
	}

	args := []*Node{operand}
	if p.accept("(") {
		sizes := p.expressionList()
		p.expect(")")
		checkSizes(typeName, sizeRanges[operator], sizes)
		args = append(args, sizes...)
	}

	if operator == "TIMESTAMP" {
		// These all mean the same: every time is an instant, and text that states no zone is in TIME_ZONE.
		p.acceptAny("WITH TIME ZONE", "WITH LOCAL TIME ZONE", "WITHOUT TIME ZONE")
	}
	if next := p.peek(0); next.isAny("UNSIGNED", "PRECISION", "VARYING", "ARRAY") {
		Fail(next.at, "there is no type %s %s", typeName.upper(), next.upper())
	}
	return p.operator(start, operator, args...)
}

// sizeRange is the inclusive range of one size of a type.
type sizeRange struct{ least, most int64 }

const maxPrecision = 1000

// sizeRanges has the sizes that each cast operator takes, in order.
var sizeRanges = map[string][]sizeRange{
	"DECIMAL":   {{least: 1, most: maxPrecision}, {least: 0, most: maxPrecision}},
	"VARCHAR":   {{least: 1, most: 1 << 31}},
	"TIMESTAMP": {{least: 0, most: 9}},
}

func checkSizes(typeName token, ranges []sizeRange, sizes []*Node) {
	for i, size := range sizes {
		if i == len(ranges) {
			Fail(size.At, "%s takes no such size; DECIMAL(p, s), VARCHAR(n) and TIMESTAMP(p) have theirs",
				typeName.upper())
		}

		allowed := ranges[i]
		if i > 0 {
			allowed.most = sizes[0].Literal.Bits // a scale is at most the precision
		}
		if v := size.Literal; v.Kind != value.KindInt || v.Bits < allowed.least || v.Bits > allowed.most {
			Fail(size.At, "this size must be a whole number from %d to %d", allowed.least, allowed.most)
		}
	}
}

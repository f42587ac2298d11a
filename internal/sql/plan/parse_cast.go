package plan

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// cast parses a type, and applies it to the operand. The type's sizes become further arguments.
func (p *parser) cast(start parse.Span, operand *node) *node {
	t := p.peek(0)
	if t.kind != tokenWord {
		p.unexpected("a type")
	}
	operator, ok := expr.CastTo(p.take().text)
	if !ok {
		parse.Fail(t.at, "unknown type %s%s", t.text, suggest.Hint(t.text, expr.TypeNames()))
	}
	switch {
	case t.is("DOUBLE"):
		p.accept("PRECISION")
	case t.is("CHAR"):
		p.accept("VARYING")
	}
	args := []*node{operand}
	if p.accept("(") {
		args = append(args, p.list()...)
		p.expect(")")
		checkSizes(t, operator, args[1:])
	}
	if operator == "TIMESTAMP" {
		// Every time is an instant, and text that states no zone is in TIME_ZONE under each of these.
		_ = p.accept("WITH", "TIME", "ZONE") || p.accept("WITH", "LOCAL", "TIME", "ZONE") || p.accept("WITHOUT", "TIME", "ZONE")
	}
	if next := p.peek(0); next.is("UNSIGNED") || next.is("PRECISION") || next.is("VARYING") || next.is("ARRAY") {
		parse.Fail(next.at, "there is no type %s %s", strings.ToUpper(t.text), strings.ToUpper(next.text))
	}
	return p.operator(start, operator, args...)
}

// sizeRange is the least and the most that a type's size may be.
type sizeRange struct{ least, most int64 }

const mostPrecision = 1000

var sizeRanges = map[string][]sizeRange{
	"DECIMAL":   {{1, mostPrecision}, {0, mostPrecision}},
	"VARCHAR":   {{1, 1 << 31}},
	"TIMESTAMP": {{0, 9}},
}

func checkSizes(typeName token, operator string, sizes []*node) {
	ranges := sizeRanges[operator]
	for i, size := range sizes {
		if i == len(ranges) {
			parse.Fail(size.at, "%s takes no such size; DECIMAL(p, s), VARCHAR(n) and TIMESTAMP(p) have theirs", strings.ToUpper(typeName.text))
		}
		r := ranges[i]
		if i > 0 {
			r.most = sizes[0].literal.Bits // a scale is at most the precision
		}
		if n := size.literal; n.Kind != value.KindInt || n.Bits < r.least || n.Bits > r.most {
			parse.Fail(size.at, "this size must be a whole number from %d to %d", r.least, r.most)
		}
	}
}

package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// KeyFields returns, for each part of the first stage's key, the names of the Fields that the part reads.
func (p *Plan) KeyFields() (parts [][]string) {
	for _, key := range p.Stages[0].Keys {
		parts = append(parts, p.fieldsOf(key))
	}
	return parts
}

func (p *Plan) fieldsOf(e *expr.Expr) (names []string) {
	if field := e.Input - FirstField; field >= 0 && field < len(p.Fields) {
		return []string{p.Fields[field].String()}
	}
	_, args := e.Parts()
	for _, arg := range args {
		names = slices.Concat(names, p.fieldsOf(arg))
	}
	return names
}

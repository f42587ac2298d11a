package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// KeyFields returns the names of the Fields that each part of the first stage's key reads. It leaves out a part that
// also reads another input, since that part may vary although no record has any of those fields.
func (p *Plan) KeyFields() (parts [][]string) {
	if p.Stages[0].Kind == Passing {
		return nil // Its Keys are the event's id.
	}
	for _, key := range p.Stages[0].Keys {
		if names, readsOnlyFields := p.fieldsOf(key); readsOnlyFields {
			parts = append(parts, names)
		}
	}
	return parts
}

func (p *Plan) fieldsOf(e *expr.Expr) (names []string, readsOnlyFields bool) {
	if field := e.Input - FirstField; field >= 0 && field < len(p.Fields) {
		return []string{p.Fields[field].String()}, true
	}
	function, args := e.Parts()
	for _, arg := range args {
		ofArg, readsOnlyFields := p.fieldsOf(arg)
		if !readsOnlyFields {
			return nil, false
		}
		names = slices.Concat(names, ofArg)
	}
	return names, function != "" || isConstant(e)
}

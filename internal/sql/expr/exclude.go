package expr

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Exclude returns an expression for an object without the members of some names. Any other value stays as it is. The
// witnesses, one for each name, only put that name into the spelling, and have any field among them decoded.
func Exclude(object *Expr, names []string, witnesses []*Expr) *Expr {
	isExcluded := map[string]bool{}
	for _, name := range names {
		isExcluded[name] = true
	}
	exclude := func(scratch *[]byte, args []value.Value) value.Value {
		if !format.IsObject(args[0]) {
			return args[0]
		}
		text := append(*scratch, '{')
		for label, member := range format.Parts(args[0].Text) {
			if !isExcluded[format.Unquote(label)] {
				text = append(format.Separate(text), label...)
				text = append(text, ':')
				text = append(text, member...)
			}
		}
		*scratch = append(text, '}')
		return value.JSON(value.Borrow(*scratch))
	}

	t := object.Type
	if t.IsObject() {
		drops := func(member format.Member) bool { return isExcluded[member.Name] }
		t = &format.Type{Kind: t.Kind, Members: slices.DeleteFunc(slices.Clone(t.Members), drops)}
	}
	c := &call{args: append([]*Expr{object}, witnesses...), kernel: exclude, takesNulls: true}
	return c.toExpr("EXCLUDE", t)
}

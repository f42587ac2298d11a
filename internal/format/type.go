package format

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Type is what is known of a value before any record is read. Any value may also
// be NULL. A nil Type is unknown, and one of KindNull is always NULL.
type Type struct {
	Kind value.Kind
	// Decimal, with KindFloat, means that the value is declared exact, so that no output may round a whole one.
	Decimal bool
	// With KindJSON, it is an array if Members is nil, and otherwise an object.
	Element *Type
	Members []Member
}

// Member is a part of an object.
type Member struct {
	Name    string
	Type    *Type
	Aliases []string // by which a query may name it too
}

// WindowType is that of a result's window.
var WindowType = ObjectOf(Member{Name: "start", Type: TypeOf(value.KindTime)}, Member{Name: "end", Type: TypeOf(value.KindTime)})

// DecimalType is that of a declared decimal.
var DecimalType = &Type{Kind: value.KindFloat, Decimal: true}

// TypeOf returns the Type of a kind. JSON could be anything, and so is unknown.
func TypeOf(kind value.Kind) *Type {
	if kind == value.KindJSON {
		return nil
	}
	return &Type{Kind: kind}
}

// ArrayOf returns the Type of an array.
func ArrayOf(element *Type) *Type { return &Type{Kind: value.KindJSON, Element: element} }

// ObjectOf returns the Type of an object.
func ObjectOf(members ...Member) *Type {
	return &Type{Kind: value.KindJSON, Members: append([]Member{}, members...)}
}

// Is reports whether the Type is known, and of a kind.
func (t *Type) Is(kind value.Kind) bool { return t != nil && t.Kind == kind }

// IsObject reports whether the Type is known to be an object.
func (t *Type) IsObject() bool { return t != nil && t.Members != nil }

// At returns the Type at the end of a path.
func (t *Type) At(path ...Step) *Type {
	if t == nil || len(path) == 0 {
		return t
	}
	if path[0].IsIndex {
		return t.Element.At(path[1:]...)
	}
	if m := t.Member(path[0].Name); m != nil {
		return m.Type.At(path[1:]...)
	}
	return nil
}

// Member finds a member by its name or else an alias, or returns nil.
func (t *Type) Member(name string) (found *Member) {
	for i, m := range t.Members {
		if m.Name == name || found == nil && slices.Contains(m.Aliases, name) {
			found = &t.Members[i]
		}
	}
	return found
}

// Known reports whether the Type is, in all its parts.
func (t *Type) Known() bool {
	if t.Is(value.KindJSON) && !t.IsObject() {
		return t.Element.Known()
	}
	return t != nil && !slices.ContainsFunc(t.Members, func(m Member) bool { return !m.Type.Known() })
}

// AllMembers yields those at every depth. Types may share parts, so they can be vastly many.
func (t *Type) AllMembers(yield func(Member) bool) { t.walk(yield) }

func (t *Type) walk(yield func(Member) bool) bool {
	return t == nil || t.Element.walk(yield) && !slices.ContainsFunc(t.Members, func(m Member) bool { return !yield(m) || !m.Type.walk(yield) })
}

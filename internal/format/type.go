package format

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Type is what is known of a value before any record is read. A value of any type may also be NULL.
// A nil Type is unknown, and a Type of KindNull is always NULL.
type Type struct {
	Kind value.Kind
	// Decimal, with KindFloat, means that the value is declared exact, so no output may round a whole number.
	Decimal bool
	// A Type of KindJSON is an array of Element if Members is nil, and otherwise an object.
	Element *Type
	Members []Member
}

// Member is a member of an object type.
type Member struct {
	Name    string
	Type    *Type
	Aliases []string // other names by which a query may refer to the member
}

// DecimalType is the type of a value that a schema declares as a decimal.
var DecimalType = &Type{Kind: value.KindFloat, Decimal: true}

// TypeOf returns the Type of a kind. KindJSON could be any object or array, so its Type is unknown.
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

// Is reports whether the type is known and has the given kind.
func (t *Type) Is(kind value.Kind) bool { return t != nil && t.Kind == kind }

// IsObject reports whether the Type is known to be an object.
func (t *Type) IsObject() bool { return t != nil && t.Members != nil }

// At returns the type of the value that a path leads to, or nil if that type is unknown.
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

// Member finds a member by its name, or else by an alias. It returns nil if there is none.
func (t *Type) Member(name string) (found *Member) {
	for i, m := range t.Members {
		isFirstAlias := found == nil && slices.Contains(m.Aliases, name)
		if m.Name == name || isFirstAlias {
			found = &t.Members[i]
		}
	}
	return found
}

// Known reports whether the type is known, and so are the types of all its members and elements.
func (t *Type) Known() bool {
	if t == nil {
		return false
	}
	if t.Kind == value.KindJSON && !t.IsObject() {
		return t.Element.Known()
	}
	for _, m := range t.Members {
		if !m.Type.Known() {
			return false
		}
	}
	return true
}

// AllMembers yields the members at every depth. Types may share subtrees, so there can be exponentially many.
func (t *Type) AllMembers(yield func(Member) bool) { t.walk(yield) }

// walk reports false once yield has asked to stop.
func (t *Type) walk(yield func(Member) bool) bool {
	if t == nil {
		return true
	}
	if !t.Element.walk(yield) {
		return false
	}
	for _, m := range t.Members {
		if !yield(m) {
			return false
		}
		if !m.Type.walk(yield) {
			return false
		}
	}
	return true
}

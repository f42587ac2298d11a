package expr

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Only STITCH makes these calls. Checkpoints store their spellings.

// A person is one of these prefixes, and then the text of an id.
const (
	UserPrefix   = "user:"
	DevicePrefix = "device:"
)

// KnownID returns an expression for an id as it is, or NULL if the id is blank or a placeholder.
func KnownID(id *Expr) *Expr {
	c := &call{args: []*Expr{id}, kernel: knownID, chooses: true}
	return c.toExpr("ID", id.Type)
}

func knownID(scratch *[]byte, args []value.Value) value.Value {
	id := args[0]
	text := id.Text
	if id.Kind != value.KindString {
		*scratch = id.AppendText(*scratch)
		text = value.Borrow(*scratch)
	}
	if isUnknownID(text) {
		return value.Null
	}
	return id
}

// isUnknownID reports whether the text of an id is blank or a placeholder.
func isUnknownID(text string) bool {
	text = strings.TrimSpace(text)
	return text == "" || groupkey.IsPlaceholder(text)
}

// FirstPerson returns an expression for the first of two ids that is not NULL, as text after that id's prefix.
func FirstPerson(prefix string, id *Expr, otherPrefix string, otherID *Expr) *Expr {
	c := &call{
		args:       []*Expr{Constant(value.String(prefix)), id, Constant(value.String(otherPrefix)), otherID},
		kernel:     firstPerson,
		takesNulls: true,
		chooses:    true, // only the chosen id can have lost bytes of the result
	}
	return c.toExpr("PERSON", format.TypeOf(value.KindString))
}

func firstPerson(scratch *[]byte, args []value.Value) value.Value {
	if args[1].IsNull() {
		args = args[2:]
	}
	id := args[1]
	if id.IsNull() {
		return value.Null
	}

	person := builtText(scratch, id.AppendText(append(*scratch, args[0].Text...)))
	if id.IsRepaired() && !person.IsNull() {
		return person.Repaired()
	}
	return person
}

package resultfile

import (
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// kind is what all the values in one place have in common, apart from NULL.
type kind uint8

const (
	nullKind kind = iota
	boolKind
	numberKind
	instantKind   // text that is a time in UTC
	localTimeKind // text that is a time with no zone
	dateKind      // text that is a date with no time
	textKind
	objectKind
	arrayKind
	mixedKind // nothing but that they are JSON
)

func (k kind) isText() bool {
	return k == instantKind || k == localTimeKind || k == dateKind || k == textKind
}

// Beyond these limits an object or an array stays JSON. They bound the memory of the schema and of each row.
const (
	maxMembers      = 100 // of one object
	maxDepth        = 16
	maxNestedShapes = 2000 // in all columns
)

// shape describes all the values of a column, or of one place inside a column.
type shape struct {
	name     string
	declared *format.Type
	depth    int
	nested   *int // counts the shapes inside all columns

	kind     kind
	numbers  numberRange
	children []*shape       // the members of an object, or the one element of an array
	indexes  map[string]int // of the members, by name
}

// observe widens the shape to take a value, which is compact JSON.
func (s *shape) observe(json string) {
	if s.kind == mixedKind || json == format.Null {
		return
	}
	s.widen(s.kindOf(json))

	switch s.kind {
	case numberKind:
		s.numbers.observe(json)
	case objectKind, arrayKind:
		for label, text := range format.Parts(json) {
			child := s.child(partName(label))
			if child == nil {
				s.widen(mixedKind)
				return
			}
			child.observe(text)
		}
	}
}

// elementName is Parquet's name for the element of a list.
const elementName = "element"

// partName returns the name of a child, given a label from format.Parts.
func partName(label string) string {
	if label == "" {
		return elementName
	}
	return format.Unquote(label)
}

func (s *shape) kindOf(json string) kind {
	switch json[0] {
	case 't', 'f':
		return boolKind
	case '{':
		return objectKind
	case '[':
		return arrayKind
	case '"':
		if s.kind == textKind || s.declared.Is(value.KindString) {
			return textKind
		}
		_, found := readTime(json)
		return found
	}
	return numberKind
}

func (s *shape) widen(other kind) {
	switch {
	case s.kind == nullKind || s.kind == other:
		s.kind = other
	case s.kind.isText() && other.isText():
		s.kind = textKind
	default:
		s.kind = mixedKind
	}
}

// child returns a member or the element, which it adds if need be. It returns nil if a struct or a list cannot have it.
func (s *shape) child(name string) *shape {
	if index, isKnown := s.indexes[name]; isKnown {
		return s.children[index]
	}
	differsOnlyInCase := slices.ContainsFunc(s.children, func(c *shape) bool { return strings.EqualFold(c.name, name) })
	isFull := len(s.children) == maxMembers || s.depth == maxDepth || *s.nested == maxNestedShapes
	if name == "" || differsOnlyInCase || isFull {
		return nil
	}

	step := format.Step{Name: name, IsIndex: s.kind == arrayKind}
	child := &shape{name: strings.Clone(name), declared: s.declared.At(step), depth: s.depth + 1, nested: s.nested}
	if s.indexes == nil {
		s.indexes = map[string]int{}
	}
	s.indexes[child.name] = len(s.children)
	s.children = append(s.children, child)
	*s.nested++
	return child
}

// settle follows the last value. It takes from the declared type what no value has shown.
func (s *shape) settle() {
	if s.kind == nullKind {
		s.kind = declaredKind(s.declared)
	}
	if s.kind == arrayKind {
		s.child(elementName)
	}
	if s.kind == objectKind && s.declared.IsObject() {
		for _, member := range s.declared.Members {
			s.child(member.Name)
		}
	}
	if (s.kind == objectKind || s.kind == arrayKind) && len(s.children) == 0 {
		s.kind = mixedKind
	}
	if s.kind == mixedKind {
		s.children = nil
	}
	for _, child := range s.children {
		child.settle()
	}
}

func declaredKind(t *format.Type) kind {
	switch {
	case t == nil || t.Is(value.KindNull) || t.Is(value.KindString):
		return textKind
	case t.Is(value.KindBool):
		return boolKind
	case t.Is(value.KindTime):
		return instantKind
	case t.IsObject():
		return objectKind
	case t.Is(value.KindJSON):
		return arrayKind
	}
	return numberKind
}

// readTime reads a JSON string as a time in microseconds, and a date as its midnight. The kind is textKind unless a
// timestamp or a date holds all that the text says, which it does not for an offset from UTC or for nanoseconds.
func readTime(json string) (micros int64, _ kind) {
	text := json[1 : len(json)-1]
	if len(text) < len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return 0, textKind
	}

	found := localTimeKind
	if len(text) == len(time.DateOnly) {
		text += "T00:00:00"
		found = dateKind
	}
	for _, utc := range []string{"Z", "+00:00", "+00", " UTC"} {
		if local, isUTC := strings.CutSuffix(text, utc); isUTC {
			text = local
			found = instantKind
			break
		}
	}
	if len(text) < len(time.DateTime) || !isMicros(text[len(time.DateTime):]) {
		return 0, textKind
	}
	clock := text[len("2006-01-02 "):]
	isOrdinary := clock[:2] < "24" && clock[2] == ':' && clock[5] == ':' && clock[6] < '6' // no leap second
	micros, isTime := timetext.ParseTimestamp(text)
	if !isOrdinary || !isTime {
		return 0, textKind
	}
	return micros, found
}

// isMicros reports whether what follows a time's whole seconds is nothing, or a whole number of microseconds.
func isMicros(fraction string) bool {
	isFraction := strings.TrimRight(fraction, "0123456789") == "."
	return fraction == "" || isFraction && len(strings.TrimRight(fraction, "0")) <= len(".000000")
}

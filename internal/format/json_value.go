package format

import (
	"iter"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// This file takes apart the objects and arrays in values. Their JSON must be valid, as a Reader ensures.

// Null is how JSON writes NULL.
const Null = "null"

// Parts yields the quoted name and the text of each member of an object, or "" and the text of each element of an
// array.
func Parts(composite string) iter.Seq2[string, string] {
	return func(yield func(name, text string) bool) {
		name := ""
		start := 1
		depth := 0
		for i := 1; i < len(composite); i++ {
			switch c := composite[i]; {
			case c == '"':
				i = ClosingQuote(value.Bytes(composite), i)
			case c == '{' || c == '[':
				depth++
			case depth > 0:
				if c == '}' || c == ']' {
					depth--
				}
			case c == ':':
				name = strings.TrimSpace(composite[start:i])
				start = i + 1
			case c == ',' || c == '}' || c == ']':
				text := strings.TrimSpace(composite[start:i])
				if text == "" {
					return
				}
				if !yield(name, text) {
					return
				}
				start = i + 1
			}
		}
	}
}

// IsObject reports whether a value is a JSON object.
func IsObject(v value.Value) bool { return v.Kind == value.KindJSON && v.Text[0] == '{' }

// IsArray reports whether a value is a JSON array.
func IsArray(v value.Value) bool { return v.Kind == value.KindJSON && v.Text[0] == '[' }

// AsObject returns compact JSON as an object. Any other value becomes the member ValueField of a new object.
func AsObject(text string) value.Value {
	if text[0] != '{' {
		text = `{"` + ValueField + `":` + text + "}"
	}
	return value.JSON(text)
}

// ValueOf reads one compact JSON value.
func ValueOf(text string) value.Value {
	switch text[0] {
	case 'n':
		return value.Null
	case 't', 'f':
		return value.Bool(text[0] == 't')
	case '{', '[':
		return value.JSON(text)
	case '"':
		return value.String(Unquote(text))
	}
	return value.FromJSONNumber(text)
}

// Enter returns the member or element that a step leads to, or NULL if there is none.
// Of two members with one name, the last counts.
func Enter(composite value.Value, step Step) (found value.Value) {
	if composite.Kind != value.KindJSON {
		return value.Null
	}

	index := 0
	for name, text := range Parts(composite.Text) {
		isElement := step.IsIndex && name == "" && index == step.Index
		isMember := !step.IsIndex && name != "" && Unquote(name) == step.Name
		if isElement || isMember {
			found = ValueOf(text)
		}
		index++
	}
	return found
}

// Follow returns the value that a path leads to, or NULL if there is none.
func Follow(v value.Value, path Path) value.Value {
	for _, step := range path {
		v = Enter(v, step)
	}
	return v
}

// Separate appends the comma before a member or an element, unless it is the first of its object or array.
func Separate(json []byte) []byte {
	if last := json[len(json)-1]; last == '{' || last == '[' {
		return json
	}
	return append(json, ',')
}

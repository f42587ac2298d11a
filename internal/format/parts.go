package format

import (
	"iter"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// These take apart JSON that a decoder has already found valid.

// Parts yields each member of an object, with its name in quotes, or each element
// of an array, with no name.
func Parts(composite string) iter.Seq2[string, string] {
	return func(yield func(name, text string) bool) {
		name := ""
		start := 1
		depth := 0
		for i := 1; i < len(composite); i++ {
			switch c := composite[i]; {
			case c == '"':
				i = closingQuote(value.Bytes(composite), i)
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
				if text := strings.TrimSpace(composite[start:i]); text == "" || !yield(name, text) {
					return
				}
				start = i + 1
			}
		}
	}
}

// closingQuote returns len(text) or more if there is none.
func closingQuote(text []byte, opening int) int {
	i := skipPlain(text, opening+1)
	for ; i < len(text) && text[i] != '"'; i = skipPlain(text, i+1) {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}

// IsObject reports whether a value is a JSON object.
func IsObject(v value.Value) bool { return v.Kind == value.KindJSON && v.Text[0] == '{' }

// IsArray reports whether a value is a JSON array.
func IsArray(v value.Value) bool { return v.Kind == value.KindJSON && v.Text[0] == '[' }

// AsObject returns compact JSON that is an object, and otherwise one with it as the member ValueField.
func AsObject(text string) value.Value {
	if text[0] != '{' {
		text = `{"` + ValueField + `":` + text + "}"
	}
	return value.JSON(text)
}

func unquoted(quoted string) string {
	text := quoted[1 : len(quoted)-1]
	if strings.IndexByte(text, '\\') < 0 {
		return text
	}
	unescaped, _ := appendUnescaped(nil, value.Bytes(text))
	return value.Borrow(unescaped)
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
		return value.String(unquoted(text))
	}
	return value.FromJSONNumber(text)
}

// Enter takes a step into an object or an array. Any other value gives NULL. Of two members with one name, the last counts.
func Enter(composite value.Value, step Step) (found value.Value) {
	if composite.Kind != value.KindJSON {
		return value.Null
	}
	index := 0
	for name, text := range Parts(composite.Text) {
		if step.IsIndex && name == "" && index == step.Index || !step.IsIndex && name != "" && unquoted(name) == step.Name {
			found = ValueOf(text)
		}
		index++
	}
	return found
}

// appendCompact writes a value with no space between its tokens.
func appendCompact(dst []byte, text string) []byte {
	copied := 0
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			i = closingQuote(value.Bytes(text), i)
		} else if text[i] <= ' ' {
			dst = append(dst, text[copied:i]...)
			copied = i + 1
		}
	}
	return append(dst, text[copied:]...)
}

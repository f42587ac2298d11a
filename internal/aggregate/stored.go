package aggregate

import "strings"

// Stored is an aggregate of which only the spelling is known.
type Stored struct {
	Text   string
	Args   []string
	Filter string // or empty

	name     string
	distinct bool
}

// ParseStored undoes Spec.String as far as the spellings of the parts.
func ParseStored(text string) (s Stored, ok bool) {
	name, rest, _ := strings.Cut(text, "(")
	s = Stored{Text: text, name: name}
	rest, s.distinct = strings.CutPrefix(rest, "DISTINCT ")
	d, known := definitions[name]
	if s.Args, rest, ok = splitArguments(rest); !ok || !known || len(s.Args) != d.args || s.distinct && d.distinct == nil {
		return s, false
	}
	if name == "count" && !s.distinct && s.Args[0] == "*" {
		s.Args = nil
	}
	filter, filtered := strings.CutPrefix(rest, " FILTER (WHERE ")
	s.Filter = strings.TrimSuffix(filter, ")")
	return s, filtered || rest == ""
}

// splitArguments reads a list up to its closing parenthesis, and returns what follows.
func splitArguments(text string) (args []string, rest string, ok bool) {
	var quote byte // that is open; a doubled one closes and opens
	for i, start, depth := 0, 0, 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote && quote != 0:
			quote = 0
		case quote != 0:
		case c == '\'' || c == '"':
			quote = c
		case c == '(':
			depth++
		case c == ')' && depth == 0:
			return append(args, text[start:i]), text[i+1:], true
		case c == ')':
			depth--
		case depth == 0 && strings.HasPrefix(text[i:], ", "):
			args, start = append(args, text[start:i]), i+len(", ")
		}
	}
	return nil, "", false
}

package aggregate

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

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
	s.Args, rest, ok = expr.SplitArguments(rest)
	if !ok || !known || len(s.Args) != d.args || s.distinct && d.distinct == nil {
		return s, false
	}
	if name == "count" && !s.distinct && s.Args[0] == "*" {
		s.Args = nil
	}
	filter, filtered := strings.CutPrefix(rest, " FILTER (WHERE ")
	s.Filter = strings.TrimSuffix(filter, ")")
	return s, filtered || rest == ""
}

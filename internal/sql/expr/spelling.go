package expr

import (
	"regexp"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// String returns the expression's canonical spelling. Two expressions that can differ in their values are spelled
// differently. Checkpoints store the spelling, to tell whether their state fits the query.
func (e *Expr) String() string {
	switch {
	case e.constant != nil && e.text == "":
		return spell(*e.constant)
	case e.call == nil:
		return e.text
	}

	args := make([]string, len(e.call.args))
	for i, arg := range e.call.args {
		args[i] = arg.String()
	}
	return e.spellCall(args)
}

// spellCall returns the spelling of a call, given the spellings of its arguments.
func (e *Expr) spellCall(args []string) string {
	if len(args) == 2 && functions[e.text].has(infix) {
		return "(" + args[0] + " " + e.text + " " + args[1] + ")"
	}
	return e.text + "(" + strings.Join(args, ", ") + ")"
}

// spell returns the spelling of a constant.
func spell(v value.Value) string {
	quoted := "'" + strings.ReplaceAll(v.String(), "'", "''") + "'"
	switch v.Kind {
	case value.KindNull:
		return "NULL"
	case value.KindString, value.KindJSON:
		return quoted
	case value.KindTime:
		return "TIMESTAMP " + quoted
	case value.KindInterval:
		return "INTERVAL " + quoted + " SECOND"
	case value.KindFloat:
		return spellFloat(v)
	default:
		return v.String()
	}
}

// spellFloat marks an exact whole number with a decimal point, and an inexact number with an exponent, so that
// neither is spelled as an integer.
func spellFloat(v value.Value) string {
	d, exact := v.Decimal()
	if _, isInt := d.Int64(); exact && isInt {
		return d.String() + ".0"
	}
	if exact {
		return d.String()
	}

	text := value.Float(v.Float64()).String()
	if !strings.Contains(text, "e") {
		text += "e0"
	}
	return text
}

var constantSpelling = regexp.MustCompile(
	`^(?:NULL|true|false|-?[\d.][\d.eE+-]*|(?:TIMESTAMP |INTERVAL )?'(?:[^']|'')*'(?: SECOND)?)$`)

// SpellsConstant reports whether a spelling is the spelling of a constant.
func SpellsConstant(text string) bool { return constantSpelling.MatchString(text) }

// SplitArguments splits the spelling of a call's arguments, which starts after the opening parenthesis. It also
// returns the text after the closing parenthesis.
func SplitArguments(text string) (args []string, rest string, ok bool) {
	var quote byte // the quote that is open, or 0; a doubled quote closes the text and opens it again
	start := 0
	depth := 0
	for i := range len(text) {
		c := text[i]
		if quote != 0 {
			if c == quote {
				quote = 0
			}
			continue
		}

		switch {
		case c == '\'' || c == '"':
			quote = c
		case c == '(':
			depth++
		case c == ')' && depth == 0:
			return append(args, text[start:i]), text[i+1:], true
		case c == ')':
			depth--
		case depth == 0 && strings.HasPrefix(text[i:], ", "):
			args = append(args, text[start:i])
			start = i + len(", ")
		}
	}
	return nil, "", false
}

package expr

import (
	"regexp"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// String spells the expression in one canonical way. Two that can differ in their values are spelt
// differently, so the spelling is an expression's identity. Checkpoints store it, to tell
// whether their state fits the query.
func (e *Expr) String() string {
	switch {
	case e.constant != nil:
		return spell(*e.constant)
	case e.call == nil:
		return e.text
	}
	args := make([]string, len(e.call.args))
	for i, arg := range e.call.args {
		args[i] = arg.String()
	}
	if len(args) == 2 && functions[e.text].infix {
		return "(" + args[0] + " " + e.text + " " + args[1] + ")"
	}
	return e.text + "(" + strings.Join(args, ", ") + ")"
}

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

// spellFloat tells an exact number from an integer by its decimal point, and an inexact one by its exponent.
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

var constantSpelling = regexp.MustCompile(`^(?:NULL|true|false|-?[\d.][\d.eE+-]*|(?:TIMESTAMP |INTERVAL )?'(?:[^']|'')*'(?: SECOND)?)$`)

// SpellsConstant reports whether text that String gave is that of a constant.
func SpellsConstant(text string) bool { return constantSpelling.MatchString(text) }

// SplitArguments reads the spelt arguments of a call up to the closing parenthesis, and returns what follows.
func SplitArguments(text string) (args []string, rest string, ok bool) {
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
			args = append(args, text[start:i])
			start = i + len(", ")
		}
	}
	return nil, "", false
}

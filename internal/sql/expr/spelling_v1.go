package expr

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Checkpoints of version 1, and shuffle records of versions 1 and 2, name expressions in a
// spelling that left some differences out. This file finds today's expressions among those names.

var spellingToken = regexp.MustCompile(`'(?:[^']|'')*'|"(?:[^"]|"")*"|[\pL_][\pL\pN_]*\(?|\d[\d.]*(?:e[+-]?\d+)?`)

// SpellingV1 rewrites text that has spellings in it as version 1 had it. Numbers that were
// computed from constants may differ in their last digits.
func SpellingV1(text string) string {
	var rewritten strings.Builder
	for {
		at := spellingToken.FindStringIndex(text)
		if at == nil {
			return rewritten.String() + text
		}
		rewritten.WriteString(text[:at[0]])
		token := text[at[0]:at[1]]
		text = text[at[1]:]
		if name, isCall := strings.CutSuffix(token, "("); isCall && slices.Contains(respeltCalls, name) {
			if args, rest, ok := SplitArguments(text); ok {
				token = callV1(name, args)
				text = rest
			}
		} else {
			token = tokenV1(token)
		}
		rewritten.WriteString(token)
	}
}

// tokenV1 has no quotes around a field that looks like a constant, and a float for every number but an integer.
func tokenV1(token string) string {
	if name := strings.Trim(token, `"`); slices.Contains(format.Lookalikes, name) && len(name)+2 == len(token) {
		return name
	}
	if token[0]-'0' > 9 {
		return token
	}
	if n := value.ParseNumber(token); n.Kind == value.KindFloat && token != "9223372036854775808" { // that one follows a minus
		return value.Float(n.Float64()).String()
	}
	return token
}

var respeltCalls = []string{"DECIMAL", "VARCHAR", "TIMESTAMP", "DATE", "CASE", "FIND", KeepNull, RestoreNull}

func callV1(name string, args []string) string {
	for i := range args {
		args[i] = SpellingV1(args[i])
	}
	switch {
	case name == KeepNull, name == RestoreNull:
		return args[0]
	case name == "CASE" && len(args) == 3 && args[0] == "HAS("+args[1]+")": // an alias in WHERE
		return args[1]
	case name == "CASE":
	case name == "FIND" && len(args) == 2:
		condition := strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(args[1], "'"), "'"), "''", "'")
		args[1] = spell(value.String(SpellingV1(condition)))
	case name == "DECIMAL" && len(args) > 1:
		name = "round"
		args = slices.Delete(args, 1, 2)
	default:
		args = args[:1]
	}
	return name + "(" + strings.Join(args, ", ") + ")"
}

var plainNumber = regexp.MustCompile(`\d+(?:\.\d+)?(?:e[+-]?\d+)?`)

// WasSpelt reports whether version 1 could have had stored for what is text today.
func WasSpelt(text, stored string) bool {
	text = SpellingV1(text)
	return slices.Equal(plainNumber.Split(text, -1), plainNumber.Split(stored, -1)) &&
		slices.EqualFunc(plainNumber.FindAllString(text, -1), plainNumber.FindAllString(stored, -1), wasComputedAs)
}

// wasComputedAs allows for constants that were worked out in floats, as 1 - 0.07 gave 0.9299999999999999.
func wasComputedAs(number, stored string) bool {
	const roundedLength, tolerance = 14, 1e-11
	x, _ := strconv.ParseFloat(number, 64)
	y, _ := strconv.ParseFloat(stored, 64)
	return number == stored || len(stored) >= roundedLength && strings.Contains(stored, ".") && math.Abs(x-y) <= tolerance*x
}

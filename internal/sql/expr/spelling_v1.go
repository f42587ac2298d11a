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

// Checkpoints of version 1, and shuffle records of versions 1 and 2, name expressions in a spelling that left some
// differences out. This file finds the current expressions among those names. It is frozen: what it returns
// decides whether stored state fits, and in which order stored rows have their columns.

// spellingToken matches a string, a quoted name, a name with any opening parenthesis, or a number.
var spellingToken = regexp.MustCompile(`'(?:[^']|'')*'|"(?:[^"]|"")*"|[\pL_][\pL\pN_]*\(?|\d[\d.]*(?:e[+-]?\d+)?`)

// respeltCalls are the functions whose calls version 1 spelt in another way.
var respeltCalls = []string{"DECIMAL", "VARCHAR", "TIMESTAMP", "DATE", "CASE", "FIND", KeepNull, RestoreNull}

// SpellingV1 rewrites a text that has spellings in it as version 1 had that text. Numbers that were computed from
// constants may differ in their last digits.
func SpellingV1(text string) string {
	var rewritten strings.Builder
	for {
		match := spellingToken.FindStringIndex(text)
		if match == nil {
			return rewritten.String() + text
		}
		rewritten.WriteString(text[:match[0]])
		token := text[match[0]:match[1]]
		text = text[match[1]:]

		name, isCall := strings.CutSuffix(token, "(")
		if !isCall || !slices.Contains(respeltCalls, name) {
			token = tokenV1(token)
		} else if args, rest, ok := SplitArguments(text); ok {
			token = callV1(name, args)
			text = rest
		}
		rewritten.WriteString(token)
	}
}

// tokenV1 respells a name or a number. Version 1 had no quotes around a field that looks like a constant, and a
// float for every number but an integer.
func tokenV1(token string) string {
	name := strings.Trim(token, `"`)
	isQuoted := len(name)+len(`""`) == len(token)
	if isQuoted && slices.Contains(format.ReservedNames, name) {
		return name
	}

	const lowestIntegerDigits = "9223372036854775808" // an integer, since it follows a minus
	isNumber := token[0] >= '0' && token[0] <= '9'
	if !isNumber || token == lowestIntegerDigits {
		return token
	}
	if number := value.ParseNumber(token); number.Kind == value.KindFloat {
		return value.Float(number.Float64()).String()
	}
	return token
}

// callV1 respells a call of one of the respeltCalls.
func callV1(name string, args []string) string {
	for i := range args {
		args[i] = SpellingV1(args[i])
	}
	call := func(name string, args ...string) string { return name + "(" + strings.Join(args, ", ") + ")" }

	switch {
	case name == KeepNull, name == RestoreNull:
		return args[0]
	case name == "CASE" && len(args) == 3 && args[0] == call("HAS", args[1]): // an alias in WHERE
		return args[1]
	case name == "CASE":
		return call(name, args...)
	case name == "FIND" && len(args) == 2: // its condition is a spelling within a string
		quoted := strings.TrimSuffix(strings.TrimPrefix(args[1], "'"), "'")
		condition := SpellingV1(strings.ReplaceAll(quoted, "''", "'"))
		return call(name, args[0], spell(value.String(condition)))
	case name == "DECIMAL" && len(args) > 1: // it had a scale, and no precision
		return call("round", slices.Delete(args, 1, 2)...)
	}
	return call(name, args[0]) // any other cast had no parameters
}

var plainNumber = regexp.MustCompile(`\d+(?:\.\d+)?(?:e[+-]?\d+)?`)

// WasSpelt reports whether version 1 could have stored a text for what has the current spelling.
func WasSpelt(current, stored string) bool {
	respelt := SpellingV1(current)
	if !slices.Equal(plainNumber.Split(respelt, -1), plainNumber.Split(stored, -1)) {
		return false
	}
	return slices.EqualFunc(plainNumber.FindAllString(respelt, -1), plainNumber.FindAllString(stored, -1), wasComputedAs)
}

// wasComputedAs compares two numbers. It allows for constants that version 1 worked out in floats, as when
// 1 - 0.07 gave 0.9299999999999999.
func wasComputedAs(current, stored string) bool {
	const (
		minRoundedLength = 14
		tolerance        = 1e-11 // relative
	)
	if current == stored {
		return true
	}
	if len(stored) < minRoundedLength || !strings.Contains(stored, ".") {
		return false
	}
	exact, _ := strconv.ParseFloat(current, 64)
	rounded, _ := strconv.ParseFloat(stored, 64)
	return math.Abs(exact-rounded) <= tolerance*exact
}

package expr

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Regular expressions are RE2's, which run in linear time on any input.
var patternFunctions = map[string]function{
	"LIKE":           {min: 2, max: 3, infix: true, prepare: like(func(s string) string { return s })},
	"ILIKE":          {min: 2, max: 3, infix: true, prepare: like(strings.ToLower)},
	"regexp_like":    {min: 2, max: 3, prepare: regexpLike},
	"regexp_extract": {min: 2, max: 3, prepare: regexpExtract},
	"regexp_replace": {min: 3, max: 4, prepare: regexpReplace},
}

func like(fold func(string) string) func(*site) (kernel, error) {
	return func(s *site) (kernel, error) {
		args := s.args
		var escape string
		if len(args) == 3 {
			var err error
			escape, err = constantText(args, 2, "the escape character")
			if err != nil {
				return nil, err
			}
			if utf8.RuneCountInString(escape) != 1 {
				return nil, &ArgumentError{2, "ESCAPE takes one character"}
			}
		}
		return func(_ *[]byte, a []value.Value) value.Value {
			return value.Bool(matchLike(fold(a[0].String()), fold(a[1].String()), fold(escape)))
		}, nil
	}
}

// matchLike backtracks only to the latest %, which is enough.
func matchLike(s, pattern, escape string) bool {
	var retryText, retryPattern string
	canRetry := false
	for s != "" || pattern != "" {
		rest := pattern
		escaped := false
		if escape != "" && len(pattern) > len(escape) {
			rest, escaped = strings.CutPrefix(pattern, escape)
		}
		want, wantSize := utf8.DecodeRuneInString(rest)
		got, gotSize := utf8.DecodeRuneInString(s)
		switch {
		case want == '%' && !escaped:
			pattern = rest[1:]
			if pattern == "" {
				return true
			}
			retryText = s
			retryPattern = pattern
			canRetry = true
		case gotSize > 0 && wantSize > 0 && (got == want || want == '_' && !escaped):
			s = s[gotSize:]
			pattern = rest[wantSize:]
		case canRetry && retryText != "":
			_, retryText = cutAt(retryText, 1)
			s = retryText
			pattern = retryPattern
		default:
			return false
		}
	}
	return true
}

// compileRegexp reads the pattern from argument 1, and flags from flagsAt if
// there is such an argument. global reports the flag g.
func compileRegexp(args []*Expr, flagsAt int) (re *regexp.Regexp, global bool, err error) {
	pattern, err := constantText(args, 1, "the pattern")
	if err != nil {
		return nil, false, err
	}
	if flagsAt < len(args) {
		flags, err := constantText(args, flagsAt, "the flags")
		if err != nil {
			return nil, false, err
		}
		if strings.Trim(flags, "gims") != "" {
			return nil, false, &ArgumentError{flagsAt, "the flags are g, i, m and s"}
		}
		global = strings.Contains(flags, "g")
		flags = strings.ReplaceAll(flags, "g", "")
		if flags != "" {
			pattern = "(?" + flags + ")" + pattern
		}
	}
	re, err = regexp.Compile(pattern)
	if err != nil {
		return nil, false, &ArgumentError{1, err.Error()}
	}
	return re, global, nil
}

// PatternSteps estimates the size of a regular expression's program, without building it.
func PatternSteps(pattern string) int {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0
	}
	return steps(parsed)
}

func steps(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += steps(sub)
	}
	return size * max(1, re.Min, re.Max)
}

func regexpLike(s *site) (kernel, error) {
	re, _, err := compileRegexp(s.args, 2)
	return func(_ *[]byte, a []value.Value) value.Value { return value.Bool(re.MatchString(a[0].String())) }, err
}

func regexpExtract(at *site) (kernel, error) {
	args := at.args
	re, _, err := compileRegexp(args, many)
	if err != nil {
		return nil, err
	}
	var group int64
	if len(args) == 3 {
		v, _ := args[2].Value()
		var ok bool
		group, ok = v.Integer()
		if !ok || group < 0 || group > int64(re.NumSubexp()) {
			return nil, &ArgumentError{2, fmt.Sprintf("the group must be a constant from 0 to %d", re.NumSubexp())}
		}
	}
	return func(_ *[]byte, a []value.Value) value.Value {
		s := a[0].String()
		match := re.FindStringSubmatchIndex(s)
		if match == nil || match[2*group] < 0 {
			return value.Null
		}
		return value.String(s[match[2*group]:match[2*group+1]])
	}, nil
}

var escapes = regexp.MustCompile(`\\[\\\d]`)

// templates rewrites SQL's \1 as Go's ${1}.
var templates = strings.NewReplacer(`$`, `$$`, `\\`, `\`, `\0`, `${0}`, `\1`, `${1}`, `\2`, `${2}`, `\3`, `${3}`,
	`\4`, `${4}`, `\5`, `${5}`, `\6`, `${6}`, `\7`, `${7}`, `\8`, `${8}`, `\9`, `${9}`)

func regexpReplace(at *site) (kernel, error) {
	args := at.args
	re, global, err := compileRegexp(args, 3)
	if err != nil {
		return nil, err
	}
	replacement, err := constantText(args, 2, "the replacement")
	for _, escape := range escapes.FindAllString(replacement, -1) {
		if group := int(escape[1] - '0'); group <= 9 && group > re.NumSubexp() {
			return nil, &ArgumentError{2, fmt.Sprintf("the pattern has no group %d", group)}
		}
	}
	template := templates.Replace(replacement)
	limit := 1
	if global {
		limit = -1
	}
	return func(scratch *[]byte, a []value.Value) value.Value {
		s := a[0].String()
		text := *scratch
		copied := 0
		for _, match := range re.FindAllStringSubmatchIndex(s, limit) {
			text = re.ExpandString(append(text, s[copied:match[0]]...), template, s, match)
			if len(text) > maxTextBytes {
				return value.Null
			}
			copied = match[1]
		}
		return built(scratch, append(text, s[copied:]...))
	}, err
}

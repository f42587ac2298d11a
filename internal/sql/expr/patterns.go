package expr

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// like implements LIKE or ILIKE, which differ in how they fold case.
func like(fold func(string) string) implementation {
	return prepared(func(s *site) (kernel, error) {
		escape, err := likeEscape(s)
		if err != nil {
			return nil, err
		}
		escape = fold(escape)
		return func(_ *[]byte, args []value.Value) value.Value {
			return value.Bool(matchLike(fold(args[0].String()), fold(args[1].String()), escape))
		}, nil
	})
}

func keepCase(s string) string { return s }

// likeEscape returns the character that follows ESCAPE, or "" if the call has none.
func likeEscape(s *site) (string, error) {
	if len(s.args) < 3 {
		return "", nil
	}
	escape, err := s.constantText(2, "the escape character")
	if err != nil {
		return "", err
	}
	if utf8.RuneCountInString(escape) != 1 {
		return "", badArgument(2, "ESCAPE takes one character")
	}
	return escape, nil
}

// matchLike reports whether s matches a LIKE pattern. On a mismatch it backtracks only to the latest %, because that
// % can match anything that an earlier % could.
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
		case gotSize > 0 && wantSize > 0 && (got == want || (want == '_' && !escaped)):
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

// compileRegexp compiles the pattern of argument 1, with the flags of argument flagsAt if the call has that argument.
// global reports the flag g. The syntax is RE2's, which runs in linear time on any input.
func compileRegexp(s *site, flagsAt int) (re *regexp.Regexp, global bool, err error) {
	pattern, err := s.constantText(1, "the pattern")
	if err != nil {
		return nil, false, err
	}

	if flagsAt < len(s.args) {
		flags, err := s.constantText(flagsAt, "the flags")
		if err != nil {
			return nil, false, err
		}
		if strings.Trim(flags, "gims") != "" {
			return nil, false, badArgument(flagsAt, "the flags are g, i, m and s")
		}
		global = strings.Contains(flags, "g")
		flags = strings.ReplaceAll(flags, "g", "")
		if flags != "" {
			pattern = "(?" + flags + ")" + pattern
		}
	}

	re, err = regexp.Compile(pattern)
	if err != nil {
		return nil, false, badArgument(1, err.Error())
	}
	return re, global, nil
}

// PatternSteps estimates the size of a regular expression's program, without building it.
func PatternSteps(pattern string) int {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0
	}
	return countSteps(parsed)
}

func countSteps(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += countSteps(sub)
	}
	return size * max(1, re.Min, re.Max)
}

// regexpLike takes a text, a pattern and perhaps flags.
func regexpLike(s *site) (kernel, error) {
	re, _, err := compileRegexp(s, 2)
	if err != nil {
		return nil, err
	}
	return func(_ *[]byte, args []value.Value) value.Value {
		return value.Bool(re.MatchString(args[0].String()))
	}, nil
}

// regexpExtract takes a text, a pattern and perhaps the number of a group.
func regexpExtract(s *site) (kernel, error) {
	const noFlags = many
	re, _, err := compileRegexp(s, noFlags)
	if err != nil {
		return nil, err
	}

	var group int64
	if len(s.args) == 3 {
		v, _ := s.args[2].Value()
		n, ok := v.Integer()
		if !ok || n < 0 || n > int64(re.NumSubexp()) {
			return nil, badArgument(2, fmt.Sprintf("the group must be a constant from 0 to %d", re.NumSubexp()))
		}
		group = n
	}

	return func(_ *[]byte, args []value.Value) value.Value {
		text := args[0].String()
		match := re.FindStringSubmatchIndex(text)
		if match == nil || match[2*group] < 0 {
			return value.Null
		}
		return value.String(text[match[2*group]:match[2*group+1]])
	}, nil
}

// replacementEscape matches an escaped backslash, or a reference to a group, in a replacement.
var replacementEscape = regexp.MustCompile(`\\[\\\d]`)

// toTemplate rewrites a replacement as a template of package regexp, so SQL's \1 becomes ${1}.
var toTemplate = strings.NewReplacer(
	`$`, `$$`, `\\`, `\`,
	`\0`, `${0}`, `\1`, `${1}`, `\2`, `${2}`, `\3`, `${3}`, `\4`, `${4}`,
	`\5`, `${5}`, `\6`, `${6}`, `\7`, `${7}`, `\8`, `${8}`, `\9`, `${9}`,
)

// regexpReplace takes a text, a pattern, a replacement and perhaps flags. Without the flag g it replaces one match.
func regexpReplace(s *site) (kernel, error) {
	re, global, err := compileRegexp(s, 3)
	if err != nil {
		return nil, err
	}
	replacement, err := s.constantText(2, "the replacement")
	if err != nil {
		return nil, err
	}
	for _, escape := range replacementEscape.FindAllString(replacement, -1) {
		if group := int(escape[1] - '0'); group <= 9 && group > re.NumSubexp() {
			return nil, badArgument(2, fmt.Sprintf("the pattern has no group %d", group))
		}
	}

	template := toTemplate.Replace(replacement)
	limit := 1
	if global {
		limit = -1
	}

	return func(scratch *[]byte, args []value.Value) value.Value {
		source := args[0].String()
		text := *scratch
		copied := 0
		for _, match := range re.FindAllStringSubmatchIndex(source, limit) {
			text = append(text, source[copied:match[0]]...)
			text = re.ExpandString(text, template, source, match)
			if len(text) > maxTextBytes {
				return value.Null
			}
			copied = match[1]
		}
		return builtText(scratch, append(text, source[copied:]...))
	}, nil
}

package parse

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd  tokenKind = iota
	tokenWord           // a keyword, or a name without quotes
	tokenQuotedName
	tokenString
	tokenNumber
	tokenSymbol
)

type token struct {
	kind tokenKind
	text string // without quotes and escapes
	at   Span
}

// is reports whether the token is a keyword, in any case, or a symbol.
func (t token) is(text string) bool {
	return (t.kind == tokenWord || t.kind == tokenSymbol) && strings.EqualFold(t.text, text)
}

func (t token) isAny(texts ...string) bool { return slices.ContainsFunc(texts, t.is) }

func (t token) isName() bool { return t.kind == tokenWord || t.kind == tokenQuotedName }

func (t token) upper() string { return strings.ToUpper(t.text) }

// adjoins reports whether the token follows another with no space between them.
func (t token) adjoins(previous token) bool { return t.at.Start == previous.at.End }

var spaceAndComments = regexp.MustCompile(`^(?:[\s\p{Z}\x{FEFF}]|--[^\r\n]*|/\*(?s:.*?)\*/)*`)

// tokenPatterns are tried in order, so E'...' comes before a word.
var tokenPatterns = []struct {
	kind    tokenKind
	pattern *regexp.Regexp
}{
	{tokenString, regexp.MustCompile(`^[Ee]'(?:[^'\\]|''|\\(?s:.))*'`)},
	{tokenWord, regexp.MustCompile(`^[\pL_@$][\pL\pM\pN_@$]*`)},
	{tokenNumber, regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?`)},
	{tokenString, regexp.MustCompile(`^'(?:[^']|'')*'`)},
	{tokenQuotedName, regexp.MustCompile("^(?:\"(?:[^\"]|\"\")*\"|`(?:[^`]|``)*`)")},
	{tokenSymbol, regexp.MustCompile(`^(?:<=|>=|<>|!=|==|=>|->>?|\|\||::|[-+*/%=<>(),.;:{}\[\]])`)},
}

// lex returns the tokens of a text. The last token is a tokenEnd, directly after the token before it.
func lex(text *Text) []token {
	if len(text.SQL) > MaxBytes {
		Fail(text.span(0, 0), "the query is over the limit of %d KiB", MaxBytes>>10)
	}

	var tokens []token
	end := 0
	for {
		start := end + len(spaceAndComments.FindString(text.SQL[end:]))
		if start == len(text.SQL) {
			return append(tokens, token{kind: tokenEnd, at: text.span(end, end)})
		}
		next := lexToken(text, start)
		tokens = append(tokens, next)
		end = next.at.End
	}
}

// lexToken returns the token that begins at a byte offset.
func lexToken(text *Text, start int) token {
	rest := text.SQL[start:]
	if strings.HasPrefix(rest, "/*") {
		Fail(text.span(start, start+len("/*")), "this comment is never closed")
	}

	for _, candidate := range tokenPatterns {
		if match := candidate.pattern.FindString(rest); match != "" {
			at := text.span(start, start+len(match))
			return token{kind: candidate.kind, text: unquote(candidate.kind, at), at: at}
		}
	}

	character, size := utf8.DecodeRuneInString(rest)
	at := text.span(start, start+size)
	switch {
	case strings.ContainsRune("'\"`", character):
		Fail(at, "this quote is never closed")
	case strings.ContainsRune("‘’“”", character):
		Fail(at, `this is a typographic quote; use ' around text and " around a name`)
	default:
		Fail(at, "unexpected character %q", character)
	}
	return token{}
}

// unquote returns the text that a token stands for.
func unquote(kind tokenKind, at Span) string {
	written := at.String()
	if kind != tokenString && kind != tokenQuotedName {
		return written
	}
	quote := written[:1]
	if strings.EqualFold(quote, "E") {
		return unescape(at, written[len("E'"):len(written)-1])
	}
	return strings.ReplaceAll(written[1:len(written)-1], quote+quote, quote)
}

// unescape reads the inside of E'...'.
func unescape(at Span, escaped string) string {
	var text []rune
	for escaped != "" {
		if rest, doubled := strings.CutPrefix(escaped, "''"); doubled {
			text = append(text, '\'')
			escaped = rest
			continue
		}
		character, _, rest, err := strconv.UnquoteChar(escaped, '\'')
		if err != nil {
			Fail(at, `this has an unknown escape; those here are such as \t, \n, \\ and \u00e9, `+
				`and a pattern needs no E`)
		}
		text = append(text, character)
		escaped = rest
	}
	return string(text)
}

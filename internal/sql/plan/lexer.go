package plan

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenWord
	tokenQuotedName
	tokenString
	tokenNumber
	tokenSymbol
)

type token struct {
	kind tokenKind
	text string // without quotes
	at   parse.Span
}

// is reports whether the token is the given keyword or symbol.
func (t token) is(text string) bool {
	return (t.kind == tokenWord || t.kind == tokenSymbol) && strings.EqualFold(t.text, text)
}

func (t token) isName() bool { return t.kind == tokenWord || t.kind == tokenQuotedName }

var (
	blank    = regexp.MustCompile(`^(?:[\s\p{Z}\x{FEFF}]|--.*|/\*(?s:.*?)\*/)*`)
	patterns = []struct {
		kind    tokenKind
		pattern *regexp.Regexp
	}{
		{tokenString, regexp.MustCompile(`^[Ee]'(?:[^'\\]|''|\\(?s:.))*'`)},
		{tokenWord, regexp.MustCompile(`^[\pL_@$][\pL\pM\pN_@$]*`)},
		{tokenNumber, regexp.MustCompile(`^(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?`)},
		{tokenString, regexp.MustCompile(`^'(?:[^']|'')*'`)},
		{tokenQuotedName, regexp.MustCompile("^(?:\"(?:[^\"]|\"\")*\"|`(?:[^`]|``)*`)")},
		{tokenSymbol, regexp.MustCompile(`^(?:<=|>=|<>|!=|==|=>|\|\||::|[-+*/%=<>(),.;\[\]])`)},
	}
)

// lex returns the tokens of a text. The last is tokenEnd.
func lex(text *parse.Text) []token {
	sql := text.SQL
	if len(sql) > MaxBytes {
		parse.Fail(parse.Span{Text: text, Start: 0, End: 0}, "the query is over the limit of %d KiB", MaxBytes>>10)
	}
	var tokens []token
	for end := 0; ; {
		start := end + len(blank.FindString(sql[end:]))
		if start == len(sql) {
			return append(tokens, token{at: parse.Span{Text: text, Start: end, End: end}})
		}
		t := lexOne(text, start)
		tokens = append(tokens, t)
		end = t.at.End
	}
}

// unescape reads the inside of E'...'.
func unescape(at parse.Span, quoted string) string {
	var text []rune
	for quoted != "" {
		if rest, doubled := strings.CutPrefix(quoted, "''"); doubled {
			text = append(text, '\'')
			quoted = rest
			continue
		}
		r, _, rest, err := strconv.UnquoteChar(quoted, '\'')
		if err != nil {
			parse.Fail(at, `this has an unknown escape; those here are such as \t, \n, \\ and \u00e9, and a pattern needs no E`)
		}
		text = append(text, r)
		quoted = rest
	}
	return string(text)
}

func lexOne(text *parse.Text, start int) token {
	rest := text.SQL[start:]
	if strings.HasPrefix(rest, "/*") {
		parse.Fail(parse.Span{Text: text, Start: start, End: start + 2}, "this comment is never closed")
	}
	for _, p := range patterns {
		match := p.pattern.FindString(rest)
		if match == "" {
			continue
		}
		t := token{kind: p.kind, text: match, at: parse.Span{Text: text, Start: start, End: start + len(match)}}
		if quote := match[:1]; p.kind == tokenString && quote != "'" {
			t.text = unescape(t.at, match[2:len(match)-1])
		} else if p.kind == tokenString || p.kind == tokenQuotedName {
			t.text = strings.ReplaceAll(match[1:len(match)-1], quote+quote, quote)
		}
		return t
	}
	r, size := utf8.DecodeRuneInString(rest)
	at := parse.Span{Text: text, Start: start, End: start + size}
	switch {
	case strings.ContainsRune("'\"`", r):
		parse.Fail(at, "this quote is never closed")
	case strings.ContainsRune("‘’“”", r):
		parse.Fail(at, `this is a typographic quote; use ' around text and " around a name`)
	}
	parse.Fail(at, "unexpected character %q", r)
	return token{}
}

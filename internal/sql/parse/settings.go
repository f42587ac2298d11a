package parse

import (
	"regexp"
	"strings"
)

// In a setting that holds only paths, a hyphen is a part of a name, so that user-id needs no quotes.

// KeyFields parses the setting KEY, which is a list of field paths.
func KeyFields(text *Text) (fields []*Node, err error) {
	defer Catch(&err)
	p := newPathParser(text)

	var list []*Node
	p.commaSeparated(func() {
		if !p.peek(0).isName() {
			p.unexpected("a field's name")
		}
		list = append(list, p.name())
	})
	if !p.atEnd() {
		Fail(p.peek(0).at, `KEY takes field paths, with commas between them and " around a name with spaces; `+
			`an expression needs a query`)
	}
	return list, nil
}

// EventTime parses the setting TIME, which is a path such as event-time, or else an expression such as ts-60.
func EventTime(text *Text) (eventTime *Node, err error) {
	defer Catch(&err)
	if plainPath.MatchString(text.SQL) {
		return newPathParser(text).name(), nil
	}

	p := newParser(text)
	n := p.expression()
	if !p.atEnd() {
		Fail(p.peek(0).at, `TIME takes one field or expression, with " around a name with spaces`)
	}
	return n, nil
}

// EventID parses the setting DEDUP_BY, which is a list of paths as KEY takes them, or else a list of expressions.
func EventID(text *Text) (parts []*Node, err error) {
	defer Catch(&err)
	var p *parser
	if hasOnlyPlainPaths(text.SQL) {
		p = newPathParser(text)
	} else {
		p = newParser(text)
	}

	list := p.expressionList()
	if !p.atEnd() {
		Fail(p.peek(0).at, `DEDUP_BY takes fields or expressions, `+
			`with commas between them and " around a name with spaces`)
	}
	return list, nil
}

// Condition parses a setting that is one condition, such as FORGET_WHEN.
func Condition(text *Text) (condition *Node, err error) {
	defer Catch(&err)
	p := newParser(text)
	n := p.expression()
	if !p.atEnd() {
		Fail(p.peek(0).at, "this setting takes one condition, as WHERE does; join several with AND or OR")
	}
	return n, nil
}

// plainPath matches a path without quotes in which a letter follows each hyphen.
var plainPath = regexp.MustCompile(`^[\pL_@$](?:[\pL\pN_@$]|[-.][\pL_@$]|\[\d+])*$`)

func hasOnlyPlainPaths(list string) bool {
	for part := range strings.SplitSeq(list, ",") {
		if !plainPath.MatchString(strings.TrimSpace(part)) {
			return false
		}
	}
	return true
}

// newPathParser returns a parser in which the tokens of a hyphenated name are joined into one word.
func newPathParser(text *Text) *parser {
	p := newParser(text)
	var joined []token
	for _, t := range p.tokens {
		if len(joined) == 0 || !continuesWord(joined[len(joined)-1], t) {
			joined = append(joined, t)
			continue
		}
		word := &joined[len(joined)-1]
		word.at = word.at.Through(t.at)
		word.text = word.at.String()
	}
	p.tokens = joined
	return p
}

func continuesWord(word, next token) bool {
	if word.kind != tokenWord || !next.adjoins(word) {
		return false
	}
	if next.kind == tokenNumber {
		return !strings.Contains(next.text, ".")
	}
	return next.kind == tokenWord || next.is("-")
}

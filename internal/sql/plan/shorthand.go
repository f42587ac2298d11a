package plan

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// shorthand returns what KEY and GAP stand for:
// SELECT <KEY>, count(*) AS events FROM events GROUP BY <KEY>, SESSION(<GAP>).
func shorthand(key *parse.Text, gap time.Duration) *statement {
	at := parse.Span{Text: key}
	s := &statement{at: at}
	if key.SQL == "" {
		s.groupBy = []*node{{kind: nodeName, at: at, path: format.Path{{Name: "_key"}}}}
		s.items = []item{{node: s.groupBy[0], alias: "key", aliasAt: at}}
	} else {
		p := newPathParser(key)
		for more := true; more; more = p.accept(",") {
			if !p.peek(0).isName() {
				p.unexpected("a field's name")
			}
			field := p.name()
			s.groupBy = append(s.groupBy, field)
			s.items = append(s.items, item{node: field})
		}
		if t := p.peek(0); t.kind != tokenEnd {
			parse.Fail(t.at, `KEY takes field paths, with commas between them and " around a name with spaces; an expression needs a query`)
		}
	}
	s.items = append(s.items, item{node: &node{kind: nodeCall, at: at, name: "count"}, alias: "events", aliasAt: at})
	s.groupBy = append(s.groupBy, &node{kind: nodeCall, at: at, name: "session",
		args: []*node{{at: at, literal: value.Interval(gap.Microseconds())}}})
	return s
}

// newPathParser reads user-id as one name, since a list of paths has no minus.
func newPathParser(text *parse.Text) *parser {
	p := newParser(text)
	var tokens []token
	for _, t := range p.tokens {
		last := len(tokens) - 1
		if last < 0 || tokens[last].kind != tokenWord || tokens[last].at.End != t.at.Start ||
			t.kind != tokenWord && !t.is("-") && (t.kind != tokenNumber || strings.Contains(t.text, ".")) {
			tokens = append(tokens, t)
			continue
		}
		tokens[last].at.End = t.at.End
		tokens[last].text = tokens[last].at.String()
	}
	p.tokens = tokens
	return p
}

var plainPath = regexp.MustCompile(`^[\pL_@$](?:[\pL\pN_@$]|[-.][\pL_@$]|\[\d+])*$`)

// parseTime reads the setting TIME, where event-time is a name and ts-60 is not.
func parseTime(text *parse.Text) *node {
	if plainPath.MatchString(text.SQL) {
		return newPathParser(text).name()
	}
	p := newParser(text)
	n := p.expression()
	if t := p.peek(0); t.kind != tokenEnd {
		parse.Fail(t.at, `TIME takes one field or expression, with " around a name with spaces`)
	}
	return n
}

// parseEventID reads the setting DEDUP_BY: paths as KEY takes them, or else expressions.
func parseEventID(text *parse.Text) []*node {
	if text.SQL == "" {
		return nil
	}
	p := newPathParser(text)
	if slices.ContainsFunc(strings.Split(text.SQL, ","), func(part string) bool { return !plainPath.MatchString(strings.TrimSpace(part)) }) {
		p = newParser(text)
	}
	parts := p.list()
	if t := p.peek(0); t.kind != tokenEnd {
		parse.Fail(t.at, `DEDUP_BY takes fields or expressions, with commas between them and " around a name with spaces`)
	}
	return parts
}

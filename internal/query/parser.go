package query

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/suggest"
)

// parser is a recursive-descent parser. It reports mistakes through fail.
type parser struct {
	tokens []token
	next   int
	depth  int
	// implicitAlias is the latest word that was taken for an alias with no AS.
	// If what follows makes no sense, it was probably a misspelt keyword.
	implicitAlias int
}

func newParser(text *Text) *parser { return &parser{tokens: lex(text), implicitAlias: -1} }

func (p *parser) peek(ahead int) token { return p.tokens[min(p.next+ahead, len(p.tokens)-1)] }

func (p *parser) take() token {
	t := p.peek(0)
	p.next = min(p.next+1, len(p.tokens)-1)
	return t
}

// since returns the span from start through the last token taken.
func (p *parser) since(start span) span { return start.through(p.tokens[p.next-1].at) }

// accept takes a sequence of keywords or symbols, if it comes next.
func (p *parser) accept(sequence ...string) bool {
	for i, text := range sequence {
		if !p.peek(i).is(text) {
			return false
		}
	}
	p.next += len(sequence)
	return true
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected(text)
	}
}

var keywords = strings.Fields("SELECT FROM WHERE GROUP BY HAVING AS AND OR NOT IN IS LIKE ILIKE BETWEEN " +
	"CASE WHEN THEN ELSE END NULL FILTER DISTINCT INTERVAL")

func (p *parser) unexpected(wanted string) {
	t := p.peek(0)
	if p.implicitAlias == p.next-1 && p.next > 0 {
		if alias := p.tokens[p.implicitAlias]; keywordHint(alias) != "" {
			fail(alias.at, "expected %s, found %s%s", wanted, alias.at, keywordHint(alias))
		}
	}
	if t.kind == tokenEnd {
		fail(t.at, "expected %s, but the text ends here", wanted)
	}
	fail(t.at, "expected %s, found %s%s", wanted, t.at, keywordHint(t))
}

func keywordHint(t token) string {
	if t.kind != tokenWord || len(t.text) < 3 || slices.ContainsFunc(keywords, t.is) {
		return ""
	}
	return suggest.Hint(t.text, keywords)
}

// refusals are the words that start clauses which do not run, with the reason.
var refusals = map[string]string{
	"ORDER": "a stream never ends, so its results cannot be sorted; each key's sessions come out in order",
	"LIMIT": "a stream never ends, so LIMIT has no meaning; filter with WHERE or HAVING",
	"JOIN":  noJoins, "LEFT": noJoins, "RIGHT": noJoins, "INNER": noJoins, "FULL": noJoins, "CROSS": noJoins,
	"UNION": "UNION is not supported; a query reads one stream",
}

const noJoins = "joins are not supported; a query reads one stream"

func (p *parser) statement() *statement {
	s := &statement{at: p.peek(0).at}
	if p.accept("WITH") {
		notYet(s.at, "WITH is")
	}
	p.expect("SELECT")
	if at := p.peek(0).at; p.accept("DISTINCT") {
		fail(at, "SELECT DISTINCT is not supported; each session comes out once")
	}
	for more := true; more; more = p.accept(",") {
		it := item{node: p.expressionOrStar()}
		it.alias, it.aliasAt = p.alias()
		s.items = append(s.items, it)
	}
	if !p.accept("FROM") {
		p.unexpected("a comma or FROM")
	}
	s.table = p.peek(0).text
	p.table()
	s.tableAlias, _ = p.alias()
	if p.accept("WHERE") {
		s.where = p.expression()
	}
	if p.accept("GROUP") {
		p.expect("BY")
		s.groupBy = p.list()
	}
	if p.accept("HAVING") {
		s.having = p.expression()
	}
	p.finish()
	return s
}

func (p *parser) finish() {
	t := p.peek(0)
	if t.is("QUALIFY") || t.is("WINDOW") {
		notYet(t.at, "window functions are")
	}
	if reason, ok := refusals[strings.ToUpper(t.text)]; ok && t.kind == tokenWord {
		fail(t.at, "%s", reason)
	}
	p.accept(";")
	if p.peek(0).kind != tokenEnd {
		p.unexpected("the end of the query")
	}
}

// table skips the name after FROM, which may be a topic's, such as web-clicks.v2.
func (p *parser) table() {
	first := p.peek(0)
	if first.is("(") {
		notYet(first.at, "subqueries are")
	}
	if !first.isName() && first.kind != tokenString || p.atClause() {
		p.unexpected("a name for the input, such as events")
	}
	for end := p.take().at.end; ; end = p.take().at.end {
		t := p.peek(0)
		if t.at.start != end || !t.isName() && t.kind != tokenNumber && !t.is("-") && !t.is(".") {
			break
		}
	}
	switch t := p.peek(0); {
	case t.is(",") && p.peek(1).is("UNNEST"), first.is("UNNEST") && t.is("("):
		notYet(t.at, "UNNEST is")
	case t.is(","):
		fail(t.at, noJoins)
	}
}

// atClause reports whether a clause starts here. "group" alone is a name.
func (p *parser) atClause() bool {
	t := p.peek(0)
	return t.is("FROM") || t.is("WHERE") || t.is("HAVING") || t.is("GROUP") && p.peek(1).is("BY")
}

func (p *parser) alias() (string, span) {
	explicit := p.accept("AS")
	t := p.peek(0)
	switch {
	case explicit && (!t.isName() || t.text == "" || p.atClause()):
		p.unexpected("a name")
	case explicit, t.kind == tokenQuotedName:
	case t.kind != tokenWord, slices.ContainsFunc(keywords, t.is), refusals[strings.ToUpper(t.text)] != "",
		t.is("QUALIFY"), t.is("WINDOW") && p.peek(2).is("AS"):
		return "", span{}
	default:
		p.implicitAlias = p.next
	}
	return p.take().text, t.at
}

func (p *parser) list() []*node {
	nodes := []*node{p.expression()}
	for p.accept(",") {
		nodes = append(nodes, p.expression())
	}
	return nodes
}

func (p *parser) expressionOrStar() *node {
	if at := p.peek(0).at; p.accept("*") {
		return &node{kind: nodeStar, at: at}
	}
	return p.expression()
}

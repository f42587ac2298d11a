package plan

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// parser is a recursive-descent parser. It reports mistakes through fail.
type parser struct {
	tokens []token
	next   int
	depth  int
	// compound is set once the query is known to be more than one plain SELECT.
	compound bool
	// implicitAlias is the latest word that was taken for an alias with no AS.
	// If what follows makes no sense, it was probably a misspelt keyword.
	implicitAlias int
}

func newParser(text *parse.Text) *parser { return &parser{tokens: lex(text), implicitAlias: -1} }

func (p *parser) peek(ahead int) token { return p.tokens[min(p.next+ahead, len(p.tokens)-1)] }

func (p *parser) take() token {
	t := p.peek(0)
	p.next = min(p.next+1, len(p.tokens)-1)
	return t
}

// since returns the span from start through the last token taken.
func (p *parser) since(start parse.Span) parse.Span { return start.Through(p.tokens[p.next-1].at) }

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

// laterKeywords are suggested too, but may be aliases.
var laterKeywords = strings.Fields("QUALIFY OVER PARTITION ORDER PRECEDING FOLLOWING")

func (p *parser) unexpected(wanted string) {
	t := p.peek(0)
	if p.implicitAlias == p.next-1 && p.next > 0 {
		if alias := p.tokens[p.implicitAlias]; keywordHint(alias) != "" {
			parse.Fail(alias.at, "expected %s, found %s%s", wanted, alias.at, keywordHint(alias))
		}
	}
	if t.kind == tokenEnd {
		parse.Fail(t.at, "expected %s, but the text ends here", wanted)
	}
	parse.Fail(t.at, "expected %s, found %s%s", wanted, t.at, keywordHint(t))
}

func keywordHint(t token) string {
	known := slices.Concat(keywords, laterKeywords)
	if t.kind != tokenWord || len(t.text) < 3 || slices.ContainsFunc(known, t.is) {
		return ""
	}
	return suggest.Hint(t.text, known)
}

// refusals are the words that start clauses which do not run, with the reason.
var refusals = map[string]string{
	"ORDER": "a stream never ends, so its results cannot be sorted; " + topN,
	"LIMIT": "a stream never ends, so LIMIT has no meaning; " + topN,
	"JOIN":  noJoins, "LEFT": noJoins, "RIGHT": noJoins, "INNER": noJoins, "FULL": noJoins, "CROSS": noJoins,
	"UNION": "UNION is not supported; a query reads one stream",
}

const (
	noJoins = "joins are not supported; a query reads one stream"
	topN    = "for the top of each window, write QUALIFY row_number() OVER (PARTITION BY window ORDER BY n DESC) <= 10"
)

// query parses the whole text.
func (p *parser) query() *statement {
	if t := p.peek(0); t.is("CREATE") || t.is("INSERT") || t.is("SET") {
		parse.Fail(t.at, "a query is one SELECT, with no %s; settings such as SESSIONIZER_INPUT_TOPICS and SESSIONIZER_OUTPUT_TOPIC take the place of tables", strings.ToUpper(t.text))
	}
	s := p.statement()
	p.accept(";")
	if p.peek(0).kind != tokenEnd {
		p.unexpected("the end of the query")
	}
	return s
}

func (p *parser) subquery() *statement {
	p.depth++
	if p.depth > maxNesting {
		parse.Fail(p.peek(0).at, "this query nests more than %d levels deep", maxNesting)
	}
	p.expect("(")
	s := p.statement()
	p.expect(")")
	p.depth = p.depth - 1
	p.compound = true
	return s
}

// newName takes the name that a definition gives.
func (p *parser) newName() token {
	if !p.peek(0).isName() {
		p.unexpected("a name")
	}
	return p.take()
}

func (p *parser) with() (tables []commonTable) {
	if t := p.peek(0); t.is("RECURSIVE") && !p.peek(1).is("AS") {
		parse.Fail(t.at, "WITH RECURSIVE is not supported; a query reads one stream, once")
	}
	for more := true; more; more = p.accept(",") {
		name := p.newName()
		if slices.ContainsFunc(tables, func(other commonTable) bool { return strings.EqualFold(other.name.text, name.text) }) {
			parse.Fail(name.at, "two WITH queries are named %s", name.text)
		}
		p.expect("AS")
		tables = append(tables, commonTable{name, p.subquery()})
	}
	return tables
}

func (p *parser) statement() *statement {
	s := &statement{}
	if p.accept("WITH") {
		s.with = p.with()
	}
	s.at = p.peek(0).at
	p.expect("SELECT")
	if at := p.peek(0).at; p.accept("DISTINCT") {
		parse.Fail(at, "SELECT DISTINCT is not supported; group by the columns and a window, or set SESSIONIZER_DEDUP_BY")
	}
	p.acceptAll()
	for more := true; more; more = p.accept(",") {
		p.limit(len(s.items), maxColumns, "columns")
		it := item{node: p.expressionOrStar()}
		if t := p.peek(0); it.node.kind == nodeStar && (t.is("EXCLUDE") || t.is("EXCEPT") || t.is("REPLACE")) {
			parse.Fail(t.at, "* takes no %s; name the columns, or give one a field's name to replace that", t.text)
		}
		it.alias, it.aliasAt = p.alias()
		s.items = append(s.items, it)
	}
	if !p.accept("FROM") {
		p.unexpected("a comma or FROM")
	}
	if p.peek(0).is("(") {
		s.subquery = p.subquery()
	} else {
		s.table = p.table()
	}
	s.tableAlias, _ = p.alias()
	s.unnests = p.unnests()
	if t := p.peek(0); t.is(",") {
		parse.Fail(t.at, noJoins)
	}
	if p.accept("WHERE") {
		s.where = p.expression()
	}
	if p.accept("GROUP") {
		p.expect("BY")
		s.groupBy = p.keys()
		s.groupByAll = slices.ContainsFunc(s.groupBy, isAll)
		s.groupBy = slices.DeleteFunc(s.groupBy, isAll)
	}
	if p.accept("HAVING") {
		s.having = p.expression()
	}
	if p.accept("WINDOW") {
		p.windowClause(s)
	}
	if p.accept("QUALIFY") {
		s.qualify = p.expression()
	}
	if s.windows == nil && p.accept("WINDOW") {
		p.windowClause(s)
	}
	if t := p.peek(0); t.kind == tokenWord && refusals[strings.ToUpper(t.text)] != "" {
		parse.Fail(t.at, "%s", refusals[strings.ToUpper(t.text)])
	}
	return s
}

// isAll reports whether a key of GROUP BY is the word ALL.
func isAll(key *node) bool { return key.kind == nodeName && strings.EqualFold(key.at.String(), "ALL") }

// acceptAll takes the word ALL where it is the opposite of DISTINCT, and so the default. Elsewhere it is a field's name.
func (p *parser) acceptAll() {
	next := p.peek(1)
	isStar := next.is("*") && (p.peek(2).is(",") || p.peek(2).is("FROM") || p.peek(2).is(")"))
	followsName := slices.ContainsFunc(wordsAfterName, next.is) && (!next.is("NOT") || slices.ContainsFunc(wordsAfterName, p.peek(2).is))
	if isStar || next.is("(") || next.kind != tokenSymbol && next.kind != tokenEnd && !followsName {
		p.accept("ALL")
	}
}

var wordsAfterName = strings.Fields("FROM AS AND OR NOT IN IS LIKE ILIKE BETWEEN AT IGNORE RESPECT")

// table parses the name after FROM, which may be a topic's, such as web-clicks.v2.
func (p *parser) table() string {
	first := p.peek(0)
	if !first.isName() && first.kind != tokenString || p.atClause() {
		p.unexpected("a name for the input, such as events")
	}
	name := first.text
	for end := p.take().at.End; ; end = p.take().at.End {
		t := p.peek(0)
		if t.at.Start != end || !t.isName() && t.kind != tokenNumber && !t.is("-") && !t.is(".") {
			break
		}
		name += t.text
	}
	if t := p.peek(0); t.is("(") && first.is("UNNEST") {
		parse.Fail(first.at, "UNNEST comes after the table, as in FROM events, UNNEST(batch) AS e")
	} else if t.is("(") {
		parse.Fail(first.at, "FROM takes a name or a subquery; a window goes in GROUP BY, as in GROUP BY TUMBLE('1h')")
	}
	return name
}

// atClause reports whether a clause starts here. "group" alone is a name.
func (p *parser) atClause() bool {
	t := p.peek(0)
	return t.is("FROM") || t.is("WHERE") || t.is("HAVING") || t.is("GROUP") && p.peek(1).is("BY")
}

func (p *parser) alias() (string, parse.Span) {
	explicit := p.accept("AS")
	t := p.peek(0)
	switch {
	case explicit && (!t.isName() || t.text == "" || p.atClause()):
		p.unexpected("a name")
	case explicit, t.kind == tokenQuotedName:
	case t.kind != tokenWord, slices.ContainsFunc(keywords, t.is), refusals[strings.ToUpper(t.text)] != "",
		t.is("QUALIFY"), t.is("WINDOW") && p.peek(2).is("AS"):
		return "", parse.Span{}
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

func (p *parser) keys() (nodes []*node) {
	for more := true; more; more = p.accept(",") {
		p.limit(len(nodes), maxKeys, "keys in GROUP BY, or in a PARTITION BY")
		nodes = append(nodes, p.expression())
	}
	return nodes
}

func (p *parser) expressionOrStar() *node {
	if at := p.peek(0).at; p.accept("*") {
		return &node{kind: nodeStar, at: at}
	}
	if t := p.peek(0); t.isName() && p.peek(1).is(".") && p.peek(2).is("*") {
		p.next += 3
		return &node{kind: nodeStar, at: p.since(t.at), path: format.Path{{Name: t.text}}}
	}
	return p.expression()
}

package parse

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
)

func (p *parser) selectQuery() *Select {
	s := &Select{}
	if p.accept("WITH") {
		s.With = p.commonTables()
	}

	p.refuseOtherStatements()
	s.At = p.peek(0).at
	p.expect("SELECT")
	s.Items = p.selectList()
	p.from(s)
	ksqlWindow := p.ksqlWindow()

	if p.accept("WHERE") {
		s.Where = p.expression()
	}
	if p.atKSQLWindow() {
		Fail(p.peek(0).at, "this WINDOW comes directly after FROM, before WHERE")
	}
	if p.accept("GROUP") {
		p.expect("BY")
		keys := p.keys()
		s.GroupByAll = slices.ContainsFunc(keys, isWordAll)
		s.GroupBy = slices.DeleteFunc(keys, isWordAll)
	}
	if p.accept("HAVING") {
		s.Having = p.expression()
	}

	if p.atKSQLWindow() {
		Fail(p.peek(0).at, "this WINDOW comes directly after FROM, before GROUP BY")
	}

	// Dialects differ on whether WINDOW comes before or after QUALIFY.
	if p.accept("WINDOW") {
		p.windowClause(s)
	}
	if p.accept("QUALIFY") {
		s.Qualify = p.expression()
	}
	if s.Windows == nil && p.accept("WINDOW") {
		p.windowClause(s)
	}

	if ksqlWindow != nil {
		applyKSQLWindow(s, ksqlWindow)
	}
	p.emit(s)
	p.refuse(refusedClauses)
	return s
}

// subquery parses a SELECT in parentheses.
func (p *parser) subquery() *Select {
	p.compound = true
	p.descend("query")
	p.expect("(")
	s := p.selectQuery()
	p.expect(")")
	p.depth--
	return s
}

// commonTables parses what follows WITH.
func (p *parser) commonTables() []CommonTable {
	if next := p.peek(0); next.is("RECURSIVE") && !p.peek(1).is("AS") {
		Fail(next.at, "WITH RECURSIVE is not supported; a query reads one stream, once")
	}

	var tables []CommonTable
	p.commaSeparated(func() {
		id := p.identifier()
		for _, earlier := range tables {
			if strings.EqualFold(earlier.Name, id.Name) {
				Fail(id.At, "two WITH queries are named %s", id.Name)
			}
		}
		p.expect("AS")
		tables = append(tables, CommonTable{Identifier: id, Query: p.subquery()})
	})
	return tables
}

func (p *parser) selectList() []SelectItem {
	if next := p.peek(0); next.is("DISTINCT") {
		Fail(next.at, "SELECT DISTINCT is not supported; "+
			"group by the columns and a window, or set SESSIONIZER_DEDUP_BY")
	}
	if next := p.peek(0); next.is("TOP") && p.peek(1).kind == tokenNumber {
		Fail(next.at, "a stream never ends, so TOP has no meaning; "+topNAdvice)
	}
	p.skipQuantifierAll()

	var items []SelectItem
	p.commaSeparated(func() {
		p.checkListLength(len(items), MaxColumns, "columns")
		items = append(items, p.selectItem())
	})
	return items
}

func (p *parser) selectItem() SelectItem {
	item := SelectItem{Node: p.expressionOrStar()}
	if item.Node.Kind == KindStar {
		p.starModifiers(item.Node)
	}
	item.Alias, item.AliasAt = p.alias()
	if item.Node.Calls("unnest") {
		p.elementNames = append(p.elementNames, item.Alias)
	}
	return item
}

// starModifiers parses EXCLUDE, which other engines call EXCEPT. The names that it lists become the star's Args.
func (p *parser) starModifiers(star *Node) {
	if p.acceptAny("EXCLUDE", "EXCEPT") {
		exclude := func() {
			p.checkListLength(len(star.Args), MaxColumns, "names after EXCLUDE")
			if !p.peek(0).isName() || p.atClause() {
				p.unexpected("a column's name")
			}
			star.Args = append(star.Args, p.name())
		}
		if p.accept("(") {
			p.commaSeparated(exclude)
			p.expect(")")
		} else {
			exclude()
		}
	}

	switch next := p.peek(0); {
	case next.is("REPLACE"):
		Fail(next.at, "* takes no REPLACE; a column replaces the field of its name, as in SELECT *, lower(url) AS url")
	case next.is("RENAME"):
		Fail(next.at, "* takes no RENAME; write SELECT * EXCLUDE (old), old AS new")
	}
}

func (p *parser) expressionOrStar() *Node {
	first := p.peek(0)
	if p.accept("*") {
		return &Node{Kind: KindStar, At: first.at}
	}
	if first.isName() && p.peek(1).is(".") && p.peek(2).is("*") {
		p.next += 3
		return &Node{Kind: KindStar, At: p.since(first.at), Path: format.Path{{Name: first.text}}}
	}
	return p.expression()
}

// alias parses the name that is given to a column or a table, with or without AS. It returns "" if there is none.
func (p *parser) alias() (string, Span) {
	switch {
	case p.accept("AS"):
		if name := p.peek(0); !name.isName() || name.text == "" || p.atClause() {
			p.unexpected("a name")
		}
	case p.atImplicitAlias():
		p.implicitAlias = p.next
	case p.peek(0).kind != tokenQuotedName:
		return "", Span{}
	}

	name := p.take()
	return name.text, name.at
}

// atImplicitAlias reports whether the next token is a word that can be an alias without AS.
func (p *parser) atImplicitAlias() bool {
	next := p.peek(0)
	if next.kind != tokenWord || next.isAny(keywords...) || next.is("QUALIFY") {
		return false
	}
	startsWindowClause := next.is("WINDOW") && p.peek(2).is("AS")
	if startsWindowClause || p.atKSQLWindow() || p.atEmit() {
		return false
	}
	return !p.atRefusedJoin() && !p.atRefusal(refusedClauses)
}

// atClause reports whether a clause starts at the next token. The word "group" without BY is a name.
func (p *parser) atClause() bool {
	next := p.peek(0)
	if next.is("GROUP") {
		return p.peek(1).is("BY")
	}
	return next.isAny("FROM", "WHERE", "HAVING")
}

// keys parses the list of GROUP BY or PARTITION BY.
func (p *parser) keys() []*Node {
	var keys []*Node
	p.commaSeparated(func() {
		p.checkListLength(len(keys), MaxKeys, "keys in GROUP BY, or in a PARTITION BY")
		p.refuse(refusalsOf("GROUPING SETS", NoGroupingSets))
		keys = append(keys, p.expression())
	})
	return keys
}

// isWordAll reports whether a key of GROUP BY is the word ALL, without quotes.
func isWordAll(key *Node) bool {
	return key.Kind == KindName && strings.EqualFold(key.At.String(), "ALL")
}

// wordsAfterName can follow a field's name in an expression.
var wordsAfterName = strings.Fields("FROM AS AND OR NOT IN IS LIKE ILIKE BETWEEN AT IGNORE RESPECT")

// skipQuantifierAll takes the word ALL where it is the opposite of DISTINCT, and so says nothing. Where no
// expression starts after it, the word is a field's name.
func (p *parser) skipQuantifierAll() {
	after := p.peek(1)
	var startsExpression bool
	switch {
	case after.is("*"):
		startsExpression = p.peek(2).isAny(",", "FROM", ")") // otherwise the star multiplies
	case after.kind == tokenSymbol:
		startsExpression = after.is("(")
	case after.is("NOT"):
		startsExpression = !p.peek(2).isAny(wordsAfterName...)
	default:
		startsExpression = after.kind != tokenEnd && !after.isAny(wordsAfterName...)
	}

	if startsExpression {
		p.accept("ALL")
	}
}

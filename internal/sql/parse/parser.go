package parse

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
)

// parser is a recursive-descent parser. A method that is named after a piece of the grammar takes that piece's
// tokens and returns its tree. Mistakes are reported through Fail.
type parser struct {
	tokens []token // the last is a tokenEnd, which is never passed
	next   int     // the index of the next token to take
	depth  int     // of recursion, up to MaxNesting

	compound     bool     // see Statement.Compound
	joins        int      // see Statement.Joins
	elementNames []string // see Statement.ElementNames
	emission     Emission // see Statement.Emission
	warnings     []string // see Statement.Warnings

	// implicitAlias is the index of the latest word that was taken for an alias without AS, or -1.
	// If the token after that word makes no sense, the word was probably a misspelt keyword.
	implicitAlias int
}

func newParser(text *Text) *parser {
	return &parser{tokens: lex(text), implicitAlias: -1}
}

// peek returns the token at the given distance ahead of the next token.
func (p *parser) peek(ahead int) token {
	return p.tokens[min(p.next+ahead, len(p.tokens)-1)]
}

// previous returns the last token taken, or the zero token at the start.
func (p *parser) previous() token {
	if p.next == 0 {
		return token{}
	}
	return p.tokens[p.next-1]
}

func (p *parser) atEnd() bool { return p.peek(0).kind == tokenEnd }

func (p *parser) take() token {
	t := p.peek(0)
	p.next = min(p.next+1, len(p.tokens)-1)
	return t
}

// since returns the span from start through the last token taken.
func (p *parser) since(start Span) Span { return start.Through(p.previous().at) }

// accept takes a sequence of keywords or symbols if all of it comes next, and otherwise takes nothing.
func (p *parser) accept(sequence ...string) bool {
	for i, text := range sequence {
		if !p.peek(i).is(text) {
			return false
		}
	}
	p.next += len(sequence)
	return true
}

// acceptAny takes the first of some phrases that comes next. Spaces separate the tokens of a phrase.
func (p *parser) acceptAny(phrases ...string) bool {
	for _, phrase := range phrases {
		if p.accept(strings.Fields(phrase)...) {
			return true
		}
	}
	return false
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.unexpected(text)
	}
}

// commaSeparated calls parseItem for each item of a list that has at least one.
func (p *parser) commaSeparated(parseItem func()) {
	parseItem()
	for p.accept(",") {
		parseItem()
	}
}

// identifier takes the name that a definition gives.
func (p *parser) identifier() Identifier {
	if !p.peek(0).isName() {
		p.unexpected("a name")
	}
	name := p.take()
	return Identifier{Name: name.text, At: name.at}
}

var (
	// keywords are never taken for an alias without AS.
	keywords = strings.Fields("SELECT FROM WHERE GROUP BY HAVING AS AND OR NOT IN IS LIKE ILIKE BETWEEN " +
		"CASE WHEN THEN ELSE END NULL FILTER DISTINCT INTERVAL")
	// suggestedKeywords are offered for a misspelt word.
	suggestedKeywords = slices.Concat(keywords, strings.Fields("QUALIFY OVER PARTITION ORDER PRECEDING FOLLOWING"))
)

// unexpected fails at the next token, and says what the grammar wanted there.
func (p *parser) unexpected(wanted string) {
	found := p.peek(0)
	followsAlias := p.implicitAlias == p.next-1
	if followsAlias && keywordHint(p.previous()) != "" {
		found = p.previous()
	}

	if found.kind == tokenEnd {
		Fail(found.at, "expected %s, but the text ends here", wanted)
	}
	Fail(found.at, "expected %s, found %s%s", wanted, found.at, keywordHint(found))
}

// keywordHint suggests the keyword that a word may be a misspelling of, or returns "".
func keywordHint(t token) string {
	const shortestWord = 3
	if t.kind != tokenWord || len(t.text) < shortestWord || t.isAny(suggestedKeywords...) {
		return ""
	}
	return suggest.Hint(t.text, suggestedKeywords)
}

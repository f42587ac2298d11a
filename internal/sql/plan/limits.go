package plan

import (
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// These keep planning quick, and what one event costs within reason. docs/sql.md states them.
const (
	// MaxBytes is the longest query.
	MaxBytes = 256 << 10

	// The shape of an expression, so that recursion is shallow:
	maxNesting = 200
	maxHeight  = 2000

	// Lists in one SELECT, whose items are compared with each other:
	maxColumns = 2000
	maxKeys    = 250
	maxWindows = 100 // that are named
	maxUnnests = 100

	// maxCalls counts the distinct aggregates and window functions. Each has pages of state in each task.
	maxCalls = 4000

	// maxStages keeps the names of shuffle topics within Kafka's limit.
	maxStages = 999

	// The slides to a width. A row is in so many windows, and window functions copy it
	// into each, so in a chain of those the copies multiply.
	maxSlides     = 100_000
	maxSlidesOver = 10_000
	maxCopies     = 1_000_000

	// maxTerms bounds the whole, since aliases, subqueries and BETWEEN can double an
	// expression at each level, and a short one can give a long constant.
	maxTerms     = 200_000
	bytesPerTerm = 16
	stepsPerTerm = 4 // of a regular expression
)

// limit comes before each item of a list, which has so many already.
func (p *parser) limit(items, most int, what string) {
	if items == most {
		parse.Fail(p.peek(0).at, "a SELECT takes up to %d %s", most, what)
	}
}

func (b *binder) spend(n *node, terms int) { b.spendAt(n.at, terms) }

func (b *binder) spendAt(at parse.Span, terms int) {
	b.terms += terms
	if b.terms > maxTerms {
		parse.Fail(at, "the query is too complex: it expands to more than %d terms", maxTerms)
	}
}

// reused accounts for an expression that is taken in once more, or has been computed.
func (b *binder) reused(n *node, e *expr.Expr) *expr.Expr {
	b.spend(n, e.Size()/bytesPerTerm)
	return e
}

func (b *binder) addCall(n *node) {
	b.calls++
	if b.calls > maxCalls {
		parse.Fail(n.at, "a query takes up to %d aggregates and window functions", maxCalls)
	}
}

// checkCopies follows lower.
func (b *binder) checkCopies(at parse.Span) {
	copies := 1
	for _, d := range b.drafts {
		if d.Kind == Analyzing && d.slides() {
			copies *= max(1, int(d.Fixed.Width/d.Fixed.Slide))
		}
		if copies > maxCopies {
			parse.Fail(at, "window functions over one HOP after another would give over %d rows for each; take longer slides", maxCopies)
		}
	}
}

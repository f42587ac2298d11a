package plan

import (
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// With the parser's limits, these keep planning quick and the cost of one event within reason. docs/sql.md states them.
const (
	// maxCalls bounds the distinct aggregates and window functions. Each has pages of state in each task.
	maxCalls = 4000

	// maxStages keeps the names of shuffle topics within Kafka's limit.
	maxStages = 999

	// maxSlides bounds the width of a HOP divided by its slide, which is the number of windows that a row is in.
	maxSlides = 100_000
	// maxSlidesOver is the same bound for window functions, which copy the row into each of its windows.
	maxSlidesOver = 10_000
	// maxCopies bounds the product of those copies over a chain of stages.
	maxCopies = 1_000_000

	// maxTerms bounds the work of binding. Aliases, subqueries and BETWEEN can double an expression at each level,
	// and a short expression can give a long constant.
	maxTerms     = 200_000
	bytesPerTerm = 16 // of an expression's spelling
	stepsPerTerm = 4  // of a compiled regular expression
)

// countTerms charges work against maxTerms.
func (b *binder) countTerms(at parse.Span, terms int) {
	b.terms += terms
	if b.terms > maxTerms {
		parse.Fail(at, "the query is too complex: it expands to more than %d terms", maxTerms)
	}
}

// countSize charges for the size of an expression that is used once more, or that folding has computed.
// It returns the expression.
func (b *binder) countSize(n *parse.Node, e *expr.Expr) *expr.Expr {
	b.countTerms(n.At, e.Size()/bytesPerTerm)
	return e
}

// countCall charges a new aggregate or window function against maxCalls.
func (b *binder) countCall(n *parse.Node) {
	b.calls++
	if b.calls > maxCalls {
		parse.Fail(n.At, "a query takes up to %d aggregates and window functions", maxCalls)
	}
}

// checkCopies enforces maxCopies, once all stages are known.
func (b *binder) checkCopies(at parse.Span) {
	copies := 1
	for _, stage := range b.stages {
		if stage.Kind == Analyzing && stage.slides() {
			copies *= max(1, int(stage.Fixed.Width/stage.Fixed.Slide))
		}
		if copies > maxCopies {
			parse.Fail(at, "window functions over one HOP after another would give over %d rows for each; "+
				"take longer slides", maxCopies)
		}
	}
}

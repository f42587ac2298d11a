package parse

// These limits keep parsing and planning quick. docs/sql.md states them.
const (
	// MaxBytes is the length of the longest query.
	MaxBytes = 256 << 10

	// MaxNesting bounds the parser's recursion: parentheses, subqueries and prefix operators.
	MaxNesting = 200
	// MaxHeight bounds the height of an expression's tree, and so the recursion of whatever walks the tree.
	MaxHeight = 2000
)

// These bound the lists in one SELECT, whose items the planner compares with each other.
const (
	MaxColumns      = 2000
	MaxKeys         = 250 // in GROUP BY, or in one PARTITION BY
	MaxNamedWindows = 100
	MaxUnnests      = 100
	MaxJoins        = 100
)

// checkListLength refuses the next item of a list that has reached its limit.
func (p *parser) checkListLength(length, limit int, what string) {
	if length == limit {
		Fail(p.peek(0).at, "a SELECT takes up to %d %s", limit, what)
	}
}

// descend counts one more level of recursion. The caller decrements p.depth on its way back.
func (p *parser) descend(what string) {
	p.depth++
	if p.depth > MaxNesting {
		Fail(p.peek(0).at, "this %s nests more than %d levels deep", what, MaxNesting)
	}
}

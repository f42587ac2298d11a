// Package parse turns SQL text into a syntax tree. It owns the grammar of a query and of the settings that hold
// fields or expressions, and the errors that point at a place in that text.
//
// Any input gives either a tree or an *Error, and the limits in limits.go bound the size and depth of the tree.
// Every node has the span of text that it came from. The parser resolves no names: package plan decides whether a
// name is a field, an alias or a function, and reports its own errors through Fail.
package parse

// Statement is a parsed query.
type Statement struct {
	Select *Select
	// Compound means that the query has a subquery, a WITH query, a STITCH, an OVER or a WINDOW clause.
	Compound bool
	// Joins counts the joins with tables, in all SELECTs.
	Joins int
	// ElementNames are the names that the query gives to the elements of arrays, in all SELECTs.
	ElementNames []string
	Emission     Emission
	// Warnings describe what is accepted, but has no effect.
	Warnings []string
}

// Query parses a text that holds one SELECT.
func Query(text *Text) (statement Statement, err error) {
	defer Catch(&err)
	p := newParser(text)

	query := p.selectQuery()
	if p.accept(";") {
		p.refuseOtherStatements()
		if next := p.peek(0); next.isAny("SELECT", "WITH") {
			Fail(next.at, "a query is one SELECT; "+severalQueries)
		}
	}
	if !p.atEnd() {
		p.unexpected("the end of the query")
	}
	return Statement{
		Select:       query,
		Compound:     p.compound,
		Joins:        p.joins,
		ElementNames: p.elementNames,
		Emission:     p.emission,
		Warnings:     p.warnings,
	}, nil
}

package parse

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// call parses a function call with its modifiers. The functions that SQL gives a syntax of their own become
// ordinary calls and operators.
func (p *parser) call() *Node {
	function := p.take()
	p.expect("(")

	n := &Node{Kind: KindCall, Name: strings.ToLower(function.text), NameAt: function.at}
	switch n.Name {
	case "cast", "try_cast":
		operand := p.expression()
		p.expect("AS")
		n = p.castTo(function.at, operand)
		n.IsTryCast = function.is("TRY_CAST")
	case "extract":
		part := p.take()
		p.expect("FROM")
		n.Name = "date_part"
		n.Args = []*Node{NewLiteral(part.at, value.String(part.text)), p.expression()}
	case "position":
		substring := p.nested(p.concatenation)
		p.expect("IN")
		n.Name = "strpos"
		n.Args = []*Node{p.expression(), substring}
	default:
		p.arguments(n)
		p.nullTreatment(n) // dialects differ on which side of the parenthesis it stands
	}
	if !p.accept(")") {
		p.unexpected("a comma or )")
	}

	if n.Kind == KindCall && p.accept("WITHIN", "GROUP") {
		p.withinGroup(n)
	}
	if n.Kind == KindCall && p.accept("FILTER", "(") {
		p.expect("WHERE")
		n.Filter = p.expression()
		p.expect(")")
	}
	p.nullTreatment(n)
	if n.Kind == KindCall && p.accept("OVER") {
		n.Over = p.over()
	}

	n.At = p.since(function.at)
	return NewNode(*n)
}

// arguments parses what stands between the parentheses of a call.
func (p *parser) arguments(call *Node) {
	if p.peek(0).is(")") {
		return
	}
	call.Distinct = p.accept("DISTINCT")
	if !call.Distinct {
		p.skipQuantifierAll()
	}

	p.commaSeparated(func() { call.Args = append(call.Args, p.argument()) })
	if call.Name == "substring" && len(call.Args) == 1 {
		p.substringBounds(call)
	}

	p.nullTreatment(call) // dialects differ on which side of ORDER BY it stands
	if p.accept("ORDER", "BY") {
		call.OrderBy = p.sortKeys()
	}
	if call.Name == "group_concat" && len(call.Args) == 1 && p.accept("SEPARATOR") {
		call.Args = append(call.Args, p.expression())
	}
	if next := p.peek(0); next.is("LIMIT") {
		Fail(next.at, "an aggregate takes no LIMIT; for one value, write first(x ORDER BY y)")
	}
}

func (p *parser) sortKeys() (keys []SortKey) {
	p.commaSeparated(func() { keys = append(keys, p.sortKey()) })
	return keys
}

// withinGroup parses what follows WITHIN GROUP, which is the standard's place for an aggregate's ORDER BY. In mode
// and percentile_cont, the key is also the value that is aggregated.
func (p *parser) withinGroup(call *Node) {
	start := p.peek(0).at
	p.expect("(")
	p.expect("ORDER")
	p.expect("BY")
	keys := p.sortKeys()
	p.expect(")")
	if call.OrderBy != nil {
		Fail(p.since(start), "this call has an ORDER BY already")
	}
	call.OrderBy = keys

	isQuantile := call.Name == "percentile_cont" || call.Name == "quantile_cont"
	if isQuantile && len(call.Args) == 1 || call.Name == "mode" && len(call.Args) == 0 {
		if len(keys) > 1 {
			Fail(p.since(start), "%s takes one key here, whose values it aggregates", call.Name)
		}
		call.Args = append([]*Node{keys[0].Node}, call.Args...)
	}
}

func (p *parser) argument() *Node {
	if !p.peek(1).is("=>") {
		return p.expressionOrStar()
	}

	name := p.take()
	p.expect("=>")
	argument := p.expression()
	return NewNode(Node{
		Kind:   KindNamedArgument,
		At:     p.since(name.at),
		Name:   strings.ToLower(name.text),
		NameAt: name.at,
		Args:   []*Node{argument},
	})
}

// substringBounds parses FROM start and FOR length, either of which may be left out.
func (p *parser) substringBounds(call *Node) {
	if p.accept("FROM") {
		call.Args = append(call.Args, p.expression())
	} else if next := p.peek(0); next.is("FOR") {
		call.Args = append(call.Args, NewLiteral(next.at, value.Int(1)))
	}

	if p.accept("FOR") {
		call.Args = append(call.Args, p.expression())
	}
}

// nullTreatment parses IGNORE NULLS or RESPECT NULLS, if either comes next.
func (p *parser) nullTreatment(call *Node) {
	start := p.peek(0).at
	for _, treatment := range []NullTreatment{IgnoreNulls, RespectNulls} {
		if !p.acceptAny(string(treatment)) {
			continue
		}
		if call.Nulls != "" {
			Fail(p.since(start), "this call has %s already", call.Nulls)
		}
		call.Nulls = treatment
	}
}

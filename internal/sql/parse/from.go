package parse

import "cmp"

// from parses the FROM clause into s.
func (p *parser) from(s *Select) {
	if !p.accept("FROM") {
		p.unexpected("a comma or FROM")
	}

	p.refuse(refusedSources)
	switch {
	case p.peek(0).is("STITCH") && p.peek(1).is("("):
		p.stitch(s)
	case p.atWindowFunction():
		p.fromWindowFunction(s)
	default:
		p.source(s)
	}
	p.joinAll(s)
}

// source parses a table's name or a subquery, and any alias.
func (p *parser) source(s *Select) {
	if p.peek(0).is("(") {
		s.Subquery = p.subquery()
	} else {
		s.Table = p.inputName()
	}
	s.TableAlias, _ = p.alias()
}

// StitchUsage shows the shortest STITCH.
const StitchUsage = "STITCH(clicks, device => anonymous_id, user => user_id)"

// stitch parses STITCH(source, name => value, ...), and any alias.
func (p *parser) stitch(s *Select) {
	p.compound = true
	s.Stitch = &Stitch{At: p.take().at}
	p.expect("(")

	switch first := p.peek(0); {
	case first.is(")") || p.peek(1).is("=>"):
		Fail(first.at, "STITCH takes the events first, as in "+StitchUsage)
	case first.isAny("SELECT", "WITH") && !p.peek(1).is(","):
		Fail(first.at, "a subquery needs parentheses of its own, as in STITCH((SELECT ...), device => ...)")
	}
	p.source(s)

	for p.accept(",") {
		argument := p.argument()
		if argument.Kind != KindNamedArgument {
			Fail(argument.At, "an argument of STITCH has the form name => value, as in "+StitchUsage)
		}
		s.Stitch.Arguments = append(s.Stitch.Arguments, argument)
	}
	if !p.accept(")") {
		p.unexpected("a comma or )")
	}

	alias, at := p.alias()
	if alias != "" && s.TableAlias != "" {
		Fail(at, "these events are named %s already; one name serves both inside STITCH and after it", s.TableAlias)
	}
	s.TableAlias = cmp.Or(alias, s.TableAlias)
}

// inputName parses the name after FROM.
func (p *parser) inputName() string {
	first := p.peek(0)
	name := p.tableName("a name for the input, such as events")
	switch {
	case !p.peek(0).is("("):
	case first.is("UNNEST"):
		Fail(first.at, "UNNEST comes after the table, as in FROM events, UNNEST(batch) AS e")
	case first.is("STITCH"):
		Fail(first.at, OneStitch)
	default:
		Fail(first.at, "FROM takes a name, a subquery, STITCH or a window, and no other function; "+
			"any name stands for the input, as in FROM events")
	}
	return name
}

// OneStitch is the message for a second STITCH.
const OneStitch = "a query has one STITCH; to link by the first of several ids, write device => coalesce(a, b)"

// tableName parses a table's name. It may be a topic's name, such as web-clicks.v2, which is several tokens.
func (p *parser) tableName(wanted string) string {
	first := p.peek(0)
	canName := first.isName() || first.kind == tokenString
	if !canName || p.atClause() {
		p.unexpected(wanted)
	}

	name := p.take().text
	for p.continuesTableName() {
		name += p.take().text
	}
	return name
}

func (p *parser) continuesTableName() bool {
	next := p.peek(0)
	fitsName := next.isName() || next.kind == tokenNumber || next.isAny("-", ".")
	return fitsName && next.adjoins(p.previous())
}

// joinAll parses each UNNEST and each table that is joined to the rows of FROM.
func (p *parser) joinAll(s *Select) {
	for {
		start := p.peek(0).at
		p.refuse(refusedJoins)
		isLeft := p.acceptAny("LEFT JOIN", "LEFT OUTER JOIN")
		isCross := !isLeft && p.acceptAny(",", "CROSS JOIN")
		if !isLeft && !isCross && !p.acceptAny("JOIN", "INNER JOIN") {
			return
		}

		p.refuse(refusedSources)
		switch {
		case p.atWindowFunction():
			Fail(p.peek(0).at, NoStreamJoins)
		case p.acceptAny("UNNEST (", "LATERAL UNNEST ("):
			p.checkListLength(len(s.Unnests), MaxUnnests, "of UNNEST")
			unnest := p.unnest(start)
			unnest.KeepsEmpty = isLeft
			s.Unnests = append(s.Unnests, unnest)
			p.elementNames = append(p.elementNames, unnest.Name)
		case isCross:
			Fail(p.since(start), "only UNNEST can be joined with no condition; for a table, write "+JoinUsage)
		default:
			p.checkListLength(len(s.Joins), MaxJoins, "joins")
			join := p.join()
			join.IsLeft = isLeft
			join.Unnests = len(s.Unnests)
			s.Joins = append(s.Joins, join)
		}
	}
}

// unnest parses what follows "UNNEST(", in a join that begins at start.
func (p *parser) unnest(start Span) Unnest {
	u := Unnest{Array: p.expression()}
	p.expect(")")

	if !p.peek(0).isAny("ON", "WITH") {
		u.Name, u.NameAt = p.alias()
	}
	if u.Name == "" {
		Fail(p.since(start), "the element needs a name, as in UNNEST(%s) AS e", u.Array.At)
	}

	if p.accept("(") {
		column := p.identifier()
		u.Table = u.Name
		u.Name = column.Name
		u.NameAt = column.At
		if !p.accept(")") {
			Fail(p.peek(0).at, "UNNEST gives one column, the element; its fields are %s.field", column.Name)
		}
	}

	if p.accept("ON") && !p.accept("TRUE") {
		Fail(p.previous().at, "UNNEST joins only ON TRUE; put the condition in WHERE")
	}
	return u
}

package parse

// from parses the FROM clause into s.
func (p *parser) from(s *Select) {
	if !p.accept("FROM") {
		p.unexpected("a comma or FROM")
	}

	if p.peek(0).is("(") {
		s.Subquery = p.subquery()
	} else {
		s.Table = p.tableName()
	}
	s.TableAlias, _ = p.alias()
	s.Unnests = p.unnests()

	if next := p.peek(0); next.is(",") {
		Fail(next.at, noJoins)
	}
}

// tableName parses the name after FROM. It may be a topic's name, such as web-clicks.v2, which is several tokens.
func (p *parser) tableName() string {
	first := p.peek(0)
	canName := first.isName() || first.kind == tokenString
	if !canName || p.atClause() {
		p.unexpected("a name for the input, such as events")
	}

	name := p.take().text
	for p.continuesTableName() {
		name += p.take().text
	}

	if p.peek(0).is("(") {
		if first.is("UNNEST") {
			Fail(first.at, "UNNEST comes after the table, as in FROM events, UNNEST(batch) AS e")
		}
		Fail(first.at, "FROM takes a name or a subquery; a window goes in GROUP BY, as in GROUP BY TUMBLE('1h')")
	}
	return name
}

func (p *parser) continuesTableName() bool {
	next := p.peek(0)
	fitsName := next.isName() || next.kind == tokenNumber || next.isAny("-", ".")
	return fitsName && next.adjoins(p.previous())
}

// unnests parses each UNNEST that is joined to the table. It leaves any other join for the caller to refuse.
func (p *parser) unnests() []Unnest {
	var unnests []Unnest
	for {
		start := p.next
		isLeftJoin := p.acceptAny("LEFT JOIN", "LEFT OUTER JOIN")
		if !isLeftJoin && !p.acceptAny(",", "JOIN", "CROSS JOIN", "INNER JOIN") {
			return unnests
		}
		if !p.acceptAny("UNNEST (", "LATERAL UNNEST (") {
			p.next = start
			return unnests
		}

		p.checkListLength(len(unnests), MaxUnnests, "of UNNEST")
		unnest := p.unnest(p.tokens[start].at)
		unnest.KeepsEmpty = isLeftJoin
		unnests = append(unnests, unnest)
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

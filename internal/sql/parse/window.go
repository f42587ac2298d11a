package parse

// windowClause parses the definitions that follow WINDOW into s.
func (p *parser) windowClause(s *Select) {
	p.compound = true
	p.commaSeparated(func() {
		p.checkListLength(len(s.Windows), MaxNamedWindows, "named windows")
		id := p.identifier()
		if s.NamedWindow(id.Name) != nil {
			Fail(id.At, "two windows are named %s", id.Name)
		}
		p.expect("AS")
		s.Windows = append(s.Windows, NamedWindow{Identifier: id, Window: p.windowDefinition()})
	})
}

// over parses what follows OVER: a window's name, or its definition.
func (p *parser) over() *Window {
	p.compound = true
	if p.peek(0).isName() && !p.atClause() {
		base := p.identifier()
		return &Window{At: base.At, Base: &base}
	}
	return p.windowDefinition()
}

func (p *parser) windowDefinition() *Window {
	start := p.peek(0).at
	p.expect("(")

	w := &Window{}
	if p.peek(0).isName() && !p.peek(1).is("BY") && !p.atFrame() {
		w.Base = new(p.identifier())
	}
	if p.accept("PARTITION", "BY") {
		w.PartitionBy = p.keys()
	}
	if p.accept("ORDER", "BY") {
		p.commaSeparated(func() { w.OrderBy = append(w.OrderBy, p.sortKey()) })
	}
	if p.atFrame() {
		w.Frame = p.frame()
	}

	p.refuse(refusalsOf("SESSION WITH GAP", "there is no SESSION frame; the session goes in PARTITION BY, "+
		"as in OVER (PARTITION BY user_id, SESSION('5m')), and window_start and window_end are its bounds"))
	if next := p.peek(0); next.is("EXCLUDE") {
		Fail(next.at, "EXCLUDE is not supported; end the frame at 1 PRECEDING, or subtract the row's own value")
	}
	if !p.accept(")") {
		p.unexpected("PARTITION BY, ORDER BY, a frame or ), in that order")
	}
	w.At = p.since(start)
	return w
}

func (p *parser) sortKey() SortKey {
	key := SortKey{Node: p.expression()}
	if p.acceptAny("ASC", "DESC") {
		key.Descending = p.previous().is("DESC")
	}
	if p.acceptAny("NULLS FIRST", "NULLS LAST") {
		key.NullsFirst = p.previous().is("FIRST")
	}
	return key
}

func (p *parser) atFrame() bool { return p.peek(0).isAny("ROWS", "RANGE", "GROUPS") }

// frame parses a frame. Without BETWEEN, the frame ends at the current row.
func (p *parser) frame() *Frame {
	unit := p.take()
	if unit.is("GROUPS") {
		Fail(unit.at, "GROUPS frames are not supported; use ROWS or RANGE")
	}

	f := &Frame{IsRange: unit.is("RANGE")}
	hasEnd := p.accept("BETWEEN")
	f.Start = p.bound()
	if hasEnd {
		p.expect("AND")
		f.End = p.bound()
	}
	f.At = p.since(unit.at)

	if f.Start.Side > f.End.Side || f.Start.Side == UnboundedFollowing || f.End.Side == UnboundedPreceding {
		Fail(f.At, "this frame ends before it starts")
	}
	return f
}

func (p *parser) bound() Bound {
	if p.accept("CURRENT", "ROW") {
		return Bound{Side: CurrentRow}
	}

	b := Bound{Side: UnboundedFollowing}
	if !p.accept("UNBOUNDED") {
		b = Bound{Side: Following, Offset: p.nested(p.concatenation)}
	}

	if p.accept("PRECEDING") {
		b.Side = -b.Side
	} else if !p.accept("FOLLOWING") {
		p.unexpected("PRECEDING or FOLLOWING")
	}
	return b
}

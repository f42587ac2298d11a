package plan

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// over parses what follows OVER: a window's name, or its definition.
func (p *parser) over() *windowSpec {
	p.compound = true
	if t := p.peek(0); t.isName() && !p.atClause() {
		return &windowSpec{at: p.take().at, base: t}
	}
	return p.windowDefinition()
}

func (p *parser) windowDefinition() *windowSpec {
	w := &windowSpec{at: p.peek(0).at}
	p.expect("(")
	if t := p.peek(0); t.isName() && !p.peek(1).is("BY") && !p.atFrame() {
		w.base = p.take()
	}
	if p.accept("PARTITION", "BY") {
		w.partition = p.keys()
	}
	if p.accept("ORDER", "BY") {
		for more := true; more; more = p.accept(",") {
			key := sortItem{node: p.expression()}
			key.descending = !p.accept("ASC") && p.accept("DESC")
			key.nullsFirst = !p.accept("NULLS", "LAST") && p.accept("NULLS", "FIRST")
			w.order = append(w.order, key)
		}
	}
	if p.atFrame() {
		w.frame = p.frame()
	}
	if t := p.peek(0); t.is("EXCLUDE") {
		parse.Fail(t.at, "EXCLUDE is not supported; end the frame at 1 PRECEDING, or subtract the row's own value")
	}
	if !p.accept(")") {
		p.unexpected("PARTITION BY, ORDER BY, a frame or ), in that order")
	}
	w.at = p.since(w.at)
	return w
}

func (p *parser) atFrame() bool {
	t := p.peek(0)
	return t.is("ROWS") || t.is("RANGE") || t.is("GROUPS")
}

func (p *parser) frame() *frameSpec {
	unit := p.take()
	if unit.is("GROUPS") {
		parse.Fail(unit.at, "GROUPS frames are not supported; use ROWS or RANGE")
	}
	f := &frameSpec{isRange: unit.is("RANGE")}
	between := p.accept("BETWEEN")
	f.start = p.bound()
	if between {
		p.expect("AND")
		f.end = p.bound()
	}
	f.at = p.since(unit.at)
	if f.start.side > f.end.side || f.start.side == unboundedFollowing || f.end.side == unboundedPreceding {
		parse.Fail(f.at, "this frame ends before it starts")
	}
	return f
}

func (p *parser) bound() (b boundSpec) {
	if p.accept("CURRENT", "ROW") {
		return b
	}
	b.side = unboundedFollowing
	if !p.accept("UNBOUNDED") {
		b.side, b.offset = following, p.nested(p.concatenation)
	}
	if p.accept("PRECEDING") {
		b.side = -b.side
	} else if !p.accept("FOLLOWING") {
		p.unexpected("PRECEDING or FOLLOWING")
	}
	return b
}

// nullTreatment parses IGNORE NULLS or RESPECT NULLS, if that comes next.
func (p *parser) nullTreatment(n *node) {
	start := p.peek(0).at
	for _, treatment := range []nullTreatment{ignoreNulls, respectNulls} {
		if !p.accept(strings.Fields(string(treatment))...) {
			continue
		}
		if n.nulls != "" {
			parse.Fail(p.since(start), "this call has %s already", n.nulls)
		}
		n.nulls = treatment
	}
}

// windowClause parses what follows WINDOW.
func (p *parser) windowClause(s *statement) {
	p.compound = true
	for more := true; more; more = p.accept(",") {
		p.limit(len(s.windows), maxWindows, "named windows")
		name := p.newName()
		if s.namedWindow(name.text) != nil {
			parse.Fail(name.at, "two windows are named %s", name.text)
		}
		p.expect("AS")
		s.windows = append(s.windows, namedWindow{name, p.windowDefinition()})
	}
}

// namedWindow returns nil if there is none of this name, in any case.
func (s *statement) namedWindow(name string) *windowSpec {
	for _, w := range s.windows {
		if strings.EqualFold(w.name.text, name) {
			return w.spec
		}
	}
	return nil
}

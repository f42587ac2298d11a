package plan

import (
	"strconv"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// unnests parses what may follow the table in FROM.
func (p *parser) unnests() (all []unnestClause) {
	for {
		start := p.next
		u := unnestClause{keepsEmpty: p.accept("LEFT", "JOIN") || p.accept("LEFT", "OUTER", "JOIN")}
		joined := u.keepsEmpty || p.accept(",") || p.accept("JOIN") || p.accept("CROSS", "JOIN") || p.accept("INNER", "JOIN")
		if !joined || !p.accept("UNNEST", "(") && !p.accept("LATERAL", "UNNEST", "(") {
			p.next = start
			return all
		}
		p.limit(len(all), maxUnnests, "of UNNEST")
		u.array = p.expression()
		p.expect(")")
		if next := p.peek(0); !next.is("ON") && !next.is("WITH") {
			u.name, u.nameAt = p.alias()
		}
		if u.name == "" {
			parse.Fail(p.since(p.tokens[start].at), "the element needs a name, as in UNNEST(%s) AS e", u.array.at)
		}
		if p.accept("(") {
			name := p.newName()
			u.table = u.name
			u.nameAt = name.at
			u.name = name.text
			if !p.accept(")") {
				parse.Fail(p.peek(0).at, "UNNEST gives one column, the element; its fields are %s.field", name.text)
			}
		}
		if on := p.peek(0); p.accept("ON") && !p.accept("TRUE") {
			parse.Fail(on.at, "UNNEST joins only ON TRUE; put the condition in WHERE")
		}
		all = append(all, u)
	}
}

// steps adds to a path the names and indexes that come next.
func (p *parser) steps(path format.Path, start parse.Span) format.Path {
	for {
		switch inside := p.peek(1); {
		case p.accept("."):
			if !p.peek(0).isName() {
				p.unexpected("a field's name")
			}
			path = append(path, format.Step{Name: p.take().text})
		case p.peek(0).is("[") && p.peek(2).is("]") && (inside.kind == tokenString || inside.kind == tokenNumber):
			path = append(path, subscript(inside))
			p.next = p.next + 3
		default:
			return path
		}
		if len(path) > record.MaxDepth {
			parse.Fail(start, "this path is deeper than a record can be, %d levels", record.MaxDepth)
		}
	}
}

const notAnIndex = "an index is a whole number, from 0"

func subscript(t token) format.Step {
	if t.kind == tokenString {
		return format.Step{Name: t.text}
	}
	index, err := strconv.Atoi(t.text)
	if err != nil {
		parse.Fail(t.at, notAnIndex)
	}
	return format.Step{Index: index, IsIndex: true}
}

// postfix parses the casts, paths and conditions that follow an operand.
func (p *parser) postfix(n *node) *node {
	for {
		path := p.steps(nil, n.at)
		switch {
		case path != nil:
			n = finished(&node{kind: nodePath, at: p.since(n.at), nameAt: n.at, args: []*node{n}, path: path})
		case p.accept("["):
			condition := p.expression()
			p.expect("]")
			n = finished(&node{kind: nodeFind, at: p.since(n.at), nameAt: n.at, args: []*node{n}, filter: condition})
		case p.accept("::"):
			n = p.cast(n.at, n)
		default:
			return n
		}
	}
}

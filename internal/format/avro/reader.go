package avro

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/value"
)

// step is a type, with what is wanted of it.
type step struct {
	*node
	wants *format.Selection // or nil

	steps    []step // for each field or branch, if anything is wanted of those
	members  map[string]*step
	elements map[int]*step
	again    *step // the same field under an alias, or nil
}

func newStep(n *node, wants *format.Selection) step {
	s := step{node: n, wants: wants}
	switch {
	case n.kind == unionKind && wants != nil:
		for _, branch := range n.parts {
			s.steps = append(s.steps, newStep(branch, wants))
		}
	case !wants.Enters():
	case n.kind == recordKind:
		for _, f := range n.fields {
			s.steps = append(s.steps, fieldStep(n, f, wants))
		}
	case n.kind == mapKind:
		s.members = itemSteps(n, wants.Members)
	case n.kind == arrayKind:
		s.elements = itemSteps(n, wants.Elements)
	}
	return s
}

// fieldStep also gives the field to a name that it had before, unless another field has that now.
func fieldStep(record *node, f field, wants *format.Selection) step {
	s := newStep(f.node, wants.Members[f.names[0]])
	for _, alias := range f.names[1:] {
		if wants.Members[alias] != nil && !slices.ContainsFunc(record.fields, func(other field) bool { return other.names[0] == alias }) {
			earlier := s
			s = newStep(f.node, wants.Members[alias])
			s.again = &earlier
		}
	}
	return s
}

func itemSteps[K comparable](n *node, wants map[K]*format.Selection) map[K]*step {
	steps := map[K]*step{}
	for key, item := range wants {
		steps[key] = new(newStep(n.parts[0], item))
	}
	return steps
}

type reader struct {
	cursor
	root step
	row  *format.Row
	json []byte
}

// NewReader implements format.Schema.
func (s *Schema) NewReader(wants *format.Selection) format.Reader {
	if wants.Object {
		return &reader{root: newStep(s.asObject(), wants)}
	}
	return &reader{root: newStep(s.root, wants)}
}

func (r *reader) Read(data []byte, row *format.Row) *format.Rejection {
	r.reset(data)
	r.row = row
	if r.read(&r.root, 0); r.at < len(data) {
		r.fail("the schema ends before the data does")
	}
	return r.fault
}

func (r *reader) read(s *step, depth int) {
	if start := r.at; s.again != nil {
		if r.read(s.again, depth); r.fault == nil {
			r.at = start
		}
	}
	if s.kind == unionKind && s.wants != nil {
		i := r.choice(len(s.steps), "a union's branch")
		if i < 0 {
			return
		}
		s = &s.steps[i]
	}
	switch {
	case s.kind < recordKind && s.wants.Wanted():
		r.row.Set(s.wants, r.scalar(s.node, r.row))
	case s.kind < recordKind || s.wants == nil:
		r.skip(s.node, depth)
	case s.wants.Wanted():
		start, items := r.at, r.items
		if r.readWhole(s, depth); r.fault == nil && s.wants.Enters() {
			r.at, r.items = start, items
			r.readParts(s, depth)
		}
	case s.wants.Enters():
		r.readParts(s, depth)
	default:
		r.skip(s.node, depth)
	}
}

func (r *reader) readParts(s *step, depth int) {
	if !r.enter(depth) {
		return
	}
	if s.kind == recordKind {
		for i := range s.steps {
			if f := &s.steps[i]; f.kind == stringKind && f.wants == nil { // the usual case, with two calls fewer
				r.take(r.long())
			} else {
				r.read(f, depth+1)
			}
		}
		return
	}
	for index := range r.eachItem {
		item := s.elements[index]
		if s.kind == mapKind {
			item = s.members[string(r.take(r.long()))]
		}
		if item == nil {
			r.skip(s.parts[0], depth+1)
		} else {
			r.row.Unset(item.wants) // of two with one key, the last counts
			r.read(item, depth+1)
		}
	}
}

func (r *reader) readWhole(s *step, depth int) {
	start := len(r.row.Text)
	r.json = r.json[:0]
	r.writeJSON(s.node, depth)
	r.row.Text = append(r.row.Text[:start], r.json...)
	r.row.Set(s.wants, value.JSON(r.row.Since(start)))
}

func (r *reader) writeJSON(n *node, depth int) {
	switch n = r.branch(n); {
	case len(r.json) > format.MaxRecordBytes:
		r.reject(&format.Oversized)
	case n.kind < recordKind:
		r.json = r.scalar(n, r.row).AppendJSON(r.json)
	case !r.enter(depth):
	case n.kind == recordKind:
		r.json = append(r.json, '{')
		for i := range n.fields {
			r.json = append(format.Separate(r.json), n.fields[i].label...)
			r.writeJSON(n.fields[i].node, depth+1)
		}
		r.json = append(r.json, '}')
	default:
		brackets := "[]"
		if n.kind == mapKind {
			brackets = "{}"
		}
		r.json = append(r.json, brackets[0])
		for range r.eachItem {
			if r.json = format.Separate(r.json); n.kind == mapKind {
				r.json = append(value.AppendQuoted(r.json, r.text()), ':')
			}
			r.writeJSON(n.parts[0], depth+1)
		}
		r.json = append(r.json, brackets[1])
	}
}

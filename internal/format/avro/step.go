package avro

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
)

// step is a type, with what is wanted of it.
type step struct {
	*node
	wants    *format.Selection // or nil
	shortcut shortcut
	text     passedText

	steps    []step // for each branch, or for each field unless the record is only wanted whole
	members  map[string]*step
	elements map[int]*step
	again    *step // the same field under an alias, or nil
}

// passedText says how a string that is not wanted starts: at once, or after its branch of a union.
type passedText struct {
	passed             bool
	lead, mask, branch uint8 // the bytes before its length; and the first byte, as far as it counts
}

// shortcut is what readFields can do with a field itself.
type shortcut uint8

const (
	noShortcut shortcut = iota
	passNull
	passText // or bytes
	passLong
	passDouble
	passBoolean
	passRecord
	takeText
	takeLong
	takeBranch
)

var passes = map[kind]shortcut{
	nullKind: passNull, stringKind: passText, bytesKind: passText, longKind: passLong, doubleKind: passDouble, booleanKind: passBoolean,
}

type selected struct {
	*node
	wants *format.Selection
}

// planner makes each step once, since the ways through unions multiply.
type planner map[selected]step

func (p planner) step(n *node, wants *format.Selection) step {
	s, made := p[selected{n, wants}]
	if made {
		return s
	}
	s = (step{node: n, wants: wants})
	switch {
	case n.kind == unionKind:
		s.shortcut = takeBranch
		for _, branch := range n.parts {
			s.steps = append(s.steps, p.step(branch, wants))
		}
		const shortBranches = 64
		if i := slices.IndexFunc(s.steps, func(branch step) bool { return branch.shortcut == passText }); i >= 0 && i < shortBranches {
			s.text = passedText{passed: true, lead: 1, mask: 0xff, branch: uint8(i << 1)}
		}
	case wants == nil && n.kind == recordKind:
		s.shortcut = passRecord
		s.steps = make([]step, len(n.fields))
		p[selected{n, wants}] = s // it may contain itself
		for i, f := range n.fields {
			s.steps[i] = p.step(f.node, nil)
		}
	case wants == nil:
		s.shortcut = passes[n.kind]
		s.text.passed = passes[n.kind] == passText
	case n.kind == stringKind && wants.Wanted():
		s.shortcut = takeText
	case n.kind == longKind && wants.Wanted():
		s.shortcut = takeLong
	case !wants.Enters():
	case n.kind == recordKind:
		for _, f := range n.fields {
			s.steps = append(s.steps, p.fieldStep(f, wants))
		}
	case n.kind == mapKind:
		s.members = itemSteps(p, n, wants.Members)
	case n.kind == arrayKind:
		s.elements = itemSteps(p, n, wants.Elements)
	}
	p[selected{n, wants}] = s
	return s
}

// fieldStep also gives the field to the names that it had before.
func (p planner) fieldStep(f field, wants *format.Selection) step {
	s := p.step(f.node, wants.Members[f.name])
	for _, alias := range f.aliases {
		if wants.Members[alias] != nil {
			earlier := s
			s = p.step(f.node, wants.Members[alias])
			s.again = &earlier
			s.shortcut = noShortcut
			s.text = passedText{}
		}
	}
	return s
}

func itemSteps[K comparable](p planner, n *node, wants map[K]*format.Selection) map[K]*step {
	steps := map[K]*step{}
	for key, item := range wants {
		steps[key] = new(p.step(n.parts[0], item))
	}
	return steps
}

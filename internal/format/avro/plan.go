package avro

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
)

// plan says how to read one type for one Selection.
type plan struct {
	*node
	selection *format.Selection // nil if nothing of the value is selected
	fastPath  fastPath
	skipped   skippedString

	// subplans has a plan for each branch of a union, or for each field of a record. It is empty for a record that is
	// selected only as a whole.
	subplans []plan
	members  map[string]*plan // the selected entries of a map
	elements map[int]*plan    // the selected items of an array
	alias    *plan            // reads the same field for another of its names, or is nil
}

// skippedString describes the start of an unselected string, which may follow the index of its branch in a union.
type skippedString struct {
	applies bool
	offset  uint8 // the number of bytes before the string's length
	// The field is such a string if firstByte&mask == branch. Both are zero outside a union.
	mask, branch uint8
}

// fastPath is what readFields can do with a field without calling read.
type fastPath uint8

const (
	noFastPath fastPath = iota
	skipNull
	skipString // also bytes
	skipLong
	skipDouble
	skipBoolean
	skipRecord
	readString
	readLong
	readBranch
)

var skipPaths = map[kind]fastPath{
	nullKind:    skipNull,
	stringKind:  skipString,
	bytesKind:   skipString,
	longKind:    skipLong,
	doubleKind:  skipDouble,
	booleanKind: skipBoolean,
}

type planKey struct {
	node      *node
	selection *format.Selection
}

// planner makes each plan only once, since the number of ways through nested unions grows exponentially.
type planner map[planKey]plan

func (plans planner) plan(n *node, selection *format.Selection) plan {
	key := planKey{node: n, selection: selection}
	if p, exists := plans[key]; exists {
		return p
	}

	p := plan{node: n, selection: selection}
	switch {
	case n.kind == unionKind:
		p.fastPath = readBranch
		for _, branch := range n.children {
			p.subplans = append(p.subplans, plans.plan(branch, selection))
		}
		p.skipped = skippedBranch(p.subplans)
	case selection == nil && n.kind == recordKind:
		p.fastPath = skipRecord
		p.subplans = make([]plan, len(n.fields))
		plans[key] = p // The record may contain itself.
		for i, f := range n.fields {
			p.subplans[i] = plans.plan(f.node, nil)
		}
	case selection == nil:
		p.fastPath = skipPaths[n.kind]
		p.skipped.applies = p.fastPath == skipString
	case n.kind == stringKind && selection.Wanted():
		p.fastPath = readString
	case n.kind == longKind && selection.Wanted():
		p.fastPath = readLong
	case n.kind == recordKind && selection.Enters():
		for _, f := range n.fields {
			p.subplans = append(p.subplans, plans.planField(f, selection))
		}
	case n.kind == mapKind && selection.Enters():
		p.members = planItems(plans, n, selection.Members)
	case n.kind == arrayKind && selection.Enters():
		p.elements = planItems(plans, n, selection.Elements)
	}
	plans[key] = p
	return p
}

// skippedBranch describes a union's first unselected string, if the index of that branch takes one byte.
func skippedBranch(branches []plan) skippedString {
	const oneByteIndexes = 64
	i := slices.IndexFunc(branches, func(branch plan) bool { return branch.fastPath == skipString })
	if i < 0 || i >= oneByteIndexes {
		return skippedString{}
	}
	return skippedString{
		applies: true,
		offset:  1,
		mask:    0xff,
		branch:  uint8(i << 1),
	}
}

// planField plans a field for its name and for each selected alias. parent is the Selection of the field's record.
func (plans planner) planField(f field, parent *format.Selection) plan {
	p := plans.plan(f.node, parent.Members[f.name])
	for _, alias := range f.aliases {
		selection := parent.Members[alias]
		if selection == nil {
			continue
		}
		earlier := p
		p = plans.plan(f.node, selection)
		p.alias = &earlier
		p.fastPath = noFastPath
		p.skipped = skippedString{}
	}
	return p
}

// planItems plans the selected items of an array or a map.
func planItems[K comparable](plans planner, n *node, selections map[K]*format.Selection) map[K]*plan {
	items := map[K]*plan{}
	for key, selection := range selections {
		items[key] = new(plans.plan(n.children[0], selection))
	}
	return items
}

package protobuf

import (
	"maps"
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
)

// plan says how to read one field for one Selection.
type plan struct {
	*field
	index     int // the field's index in its message, or the element's index in its list
	selection *format.Selection

	// subplans has the selected fields of a message, elements of a list or values of a map.
	// Elements are in the order of their indexes.
	subplans []plan
	filter   *fieldFilter   // set if the field is an ordinary message, and some path enters it
	keys     map[string]int // for a map, the index in subplans of each selected key
}

func newPlan(f *field, index int, selection *format.Selection) plan {
	p := plan{field: f, index: index, selection: selection}
	if !selection.Enters() {
		return p
	}
	switch {
	case f.isMap:
		p.planEntries()
	case f.repeated:
		p.planElements()
	case f.message != nil && f.message.wellKnown == ordinary:
		p.planFields()
	}
	return p
}

func (p *plan) planEntries() {
	p.keys = map[string]int{}
	for key, selection := range p.selection.Members {
		p.keys[key] = len(p.subplans)
		p.subplans = append(p.subplans, newPlan(&p.message.fields[entryValue], 0, selection))
	}
}

func (p *plan) planElements() {
	element := *p.field
	element.repeated = false
	for _, index := range slices.Sorted(maps.Keys(p.selection.Elements)) {
		p.subplans = append(p.subplans, newPlan(&element, index, p.selection.Elements[index]))
	}
}

func (p *plan) planFields() {
	selected := make([]bool, len(p.message.fields))
	for i := range p.message.fields {
		f := &p.message.fields[i]
		for _, name := range f.names {
			if selection := p.selection.Members[name]; selection != nil {
				p.subplans = append(p.subplans, newPlan(f, i, selection))
				selected[i] = true
			}
		}
	}
	p.filter = newFieldFilter(p.message, selected)
}

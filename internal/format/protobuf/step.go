package protobuf

import (
	"cmp"
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
)

// step is a field, with what is wanted of it.
type step struct {
	*field
	index int // in its message, or in its list
	wants *format.Selection

	steps []step         // what is wanted of a message's fields, a list's elements or a map's values
	sieve *sieve         // if it is an ordinary message
	keys  map[string]int // the places in steps, if it is a map
}

func newStep(f *field, index int, wants *format.Selection) step {
	s := step{field: f, index: index, wants: wants}
	switch {
	case !wants.Enters():
	case f.isMap:
		s.keys = map[string]int{}
		for key, member := range wants.Members {
			s.keys[key], s.steps = len(s.steps), append(s.steps, newStep(&f.message.fields[1], 0, member))
		}
	case f.repeated:
		one := *f
		one.repeated = false
		for index, element := range wants.Elements {
			s.steps = append(s.steps, newStep(&one, index, element))
		}
		slices.SortFunc(s.steps, func(a, b step) int { return cmp.Compare(a.index, b.index) })
	case f.message != nil && f.message.known == ordinary:
		wanted := make([]bool, len(f.message.fields))
		for i := range f.message.fields {
			each := &f.message.fields[i]
			for _, name := range each.names {
				if member := wants.Members[name]; member != nil {
					s.steps = append(s.steps, newStep(each, i, member))
					wanted[i] = true
				}
			}
		}
		s.sieve = newSieve(f.message, wanted)
	}
	return s
}

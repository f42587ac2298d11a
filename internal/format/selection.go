package format

// selection is a node in the tree of the paths that are wanted. A nil
// selection wants nothing from a value.
type selection struct {
	members  map[string]*selection
	elements map[int]*selection
	capture  int   // where the scanner notes this value, or noCapture
	below    []int // the captures of all descendants
	expected []expectedMember
}

func newSelection() *selection {
	return &selection{capture: noCapture, members: map[string]*selection{}, elements: map[int]*selection{}}
}

// add selects a path, and returns its capture: next, unless it has one already.
func (s *selection) add(path Path, next int) int {
	if len(path) == 0 {
		if s.capture < 0 {
			s.capture = next
		}
		return s.capture
	}
	var child *selection
	if step := path[0]; step.IsIndex {
		child = childOf(s.elements, step.Index)
	} else {
		child = childOf(s.members, step.Name)
	}
	capture := child.add(path[1:], next)
	s.below = append(s.below, capture)
	return capture
}

func childOf[K comparable](children map[K]*selection, key K) *selection {
	if children[key] == nil {
		children[key] = newSelection()
	}
	return children[key]
}

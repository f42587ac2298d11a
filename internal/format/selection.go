package format

// Selection is a node in the tree of the paths that are wanted. A nil
// Selection wants nothing from a value.
type Selection struct {
	Members  map[string]*Selection
	Elements map[int]*Selection
	// Object, at the root, means that a value which is no object is read as the member ValueField of one.
	Object bool

	capture  int   // where a Row gets this value, or noCapture
	below    []int // the captures of all descendants
	expected []expectedMember
}

func newSelection() *Selection {
	return &Selection{capture: noCapture, Members: map[string]*Selection{}, Elements: map[int]*Selection{}}
}

// Wanted reports whether the value itself is, and not only some of its parts.
func (s *Selection) Wanted() bool { return s != nil && s.capture >= 0 }

// Enters reports whether any part of the value is wanted.
func (s *Selection) Enters() bool { return s != nil && len(s.below) > 0 }

// add selects a path, and returns its capture: next, unless it has one already.
func (s *Selection) add(path Path, next int) int {
	if len(path) == 0 {
		if s.capture < 0 {
			s.capture = next
		}
		return s.capture
	}
	var child *Selection
	if step := path[0]; step.IsIndex {
		child = childOf(s.Elements, step.Index)
	} else {
		child = childOf(s.Members, step.Name)
	}
	capture := child.add(path[1:], next)
	s.below = append(s.below, capture)
	return capture
}

func childOf[K comparable](children map[K]*Selection, key K) *Selection {
	if children[key] == nil {
		children[key] = newSelection()
	}
	return children[key]
}

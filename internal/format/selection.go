package format

import "encoding/binary"

// selection is a node in the tree of the paths that are wanted. A nil
// selection wants nothing from a value.
type selection struct {
	members  map[string]*selection
	elements map[int]*selection
	capture  int   // where the scanner notes this value, or -1
	below    []int // the captures of all descendants
	expected []expectedMember
}

// expectedMember is the member that stood at some place in the last object.
// Producers write their members in a fixed order, so comparing three words
// usually replaces scanning a name and looking it up.
type expectedMember struct {
	words, masks [3]uint64 // the text from after the last comma up to the value
	text         []byte    // the same; empty if nothing is expected
	child        *selection
	// unwanted selects nothing, and serves to expect the members of an object here.
	unwanted *selection
}

const (
	expectedBytes   = 24
	expectedMembers = 128
)

func newSelection() *selection {
	return &selection{capture: -1, members: map[string]*selection{}, elements: map[int]*selection{}}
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

// expect remembers the text that led up to the value of an object's nth member.
func (s *selection) expect(n int, text []byte, child *selection) {
	if n >= expectedMembers {
		return
	}
	for len(s.expected) <= n {
		s.expected = append(s.expected, expectedMember{})
	}
	e := &s.expected[n]
	if len(text) > expectedBytes {
		e.text = e.text[:0]
		return
	}
	var padded [expectedBytes]byte
	copy(padded[:], text)
	e.text, e.child = append(e.text[:0], text...), child
	for i := range e.words {
		e.words[i] = binary.LittleEndian.Uint64(padded[8*i:])
		e.masks[i] = 1<<(8*min(max(len(text)-8*i, 0), 8)) - 1
	}
}

// inside returns the selection for an object at this place that nothing is
// wanted from. Only shallow ones get one, which bounds their number.
func (e *expectedMember) inside(depth int) *selection {
	if e.unwanted == nil && depth == 1 {
		e.unwanted = &selection{capture: -1}
	}
	return e.unwanted
}

// matchesWords reports whether text starts with the expected member.
func (e *expectedMember) matchesWords(text *[expectedBytes]byte) bool {
	return (binary.LittleEndian.Uint64(text[:8])^e.words[0])&e.masks[0]|
		(binary.LittleEndian.Uint64(text[8:16])^e.words[1])&e.masks[1]|
		(binary.LittleEndian.Uint64(text[16:])^e.words[2])&e.masks[2] == 0
}

package json

import "github.com/sessionizer/sessionizer/internal/format"

// node is the scanner's copy of a format.Selection, with the members that it expects in an object at that path.
// A nil node selects nothing and expects nothing.
type node struct {
	members  map[string]*node
	elements map[int]*node

	capture     int   // the index of this value's capture, or noCapture
	descendants []int // the captures of all the nodes below this one

	// expected is indexed by a member's position in its object. The assembly reads it.
	expected []expectedMember
}

func newNode(s *format.Selection) *node {
	return &node{
		members:     newChildren(s.Members),
		elements:    newChildren(s.Elements),
		capture:     s.Capture,
		descendants: s.Descendants,
	}
}

func newChildren[K comparable](selections map[K]*format.Selection) map[K]*node {
	children := make(map[K]*node, len(selections))
	for key, s := range selections {
		children[key] = newNode(s)
	}
	return children
}

// expectedMember is the member that stood at some position in the previous object. Producers write their members in
// a fixed order, so one comparison usually replaces scanning a name and looking it up.
type expectedMember struct {
	text    [maxExpectedBytes]byte // the bytes from after the preceding comma up to the value
	length  int32                  // the bytes of text in use; 0 if nothing is expected
	capture int32                  // the value's capture, or noCapture, or hasDescendants
	mask    uint32                 // a bit for each byte of text in use

	child *node // nil if nothing of the member is selected
	// unwanted selects nothing. It holds the expected members of an object here, if child is nil.
	unwanted *node
}

const (
	maxExpectedBytes   = 32  // one AVX2 register
	maxExpectedMembers = 128 // for each object

	noCapture = format.NoCapture
	// hasDescendants means that paths lead into the value. Scanning the value must clear their captures, so the fast
	// path stops before it.
	hasDescendants = -2
)

// expect remembers the text that led up to the value of the member at a position of an object.
func (n *node) expect(position int, text []byte, child *node) {
	if position >= maxExpectedMembers {
		return
	}
	for len(n.expected) <= position {
		n.expected = append(n.expected, expectedMember{})
	}

	e := &n.expected[position]
	if len(text) > maxExpectedBytes {
		e.length = 0
		return
	}
	e.length = int32(copy(e.text[:], text))
	e.mask = 1<<len(text) - 1
	e.child = child
	if child == nil {
		e.capture = noCapture
		return
	}

	e.unwanted = nil
	e.capture = int32(child.capture)
	if len(child.descendants) > 0 {
		e.capture = hasDescendants
	}
}

// nodeFor returns the node with which to scan the member's value, given the value's first byte. Only a top-level
// member gets a node for an unwanted object, which bounds the number of such nodes.
func (e *expectedMember) nodeFor(first byte, depth int) *node {
	if e.child != nil || first != '{' || depth > 1 {
		return e.child
	}
	if e.unwanted == nil {
		e.unwanted = &node{capture: noCapture}
	}
	return e.unwanted
}

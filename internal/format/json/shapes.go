package json

import "github.com/sessionizer/sessionizer/internal/format"

// shapes holds the matcher's edges, which spell the objects that have been seen so far. Texts share the state after
// each path's value, so optional members add up rather than multiply, and an array is a loop.
//
// What shapes knows affects only speed. Its memory is bounded, and so is the share of time that goes into learning.
type shapes struct {
	selection *format.Selection
	// slots has the slot of each selected path. A path that only leads to wanted values has a slot too, after those
	// of the captures, by which the matcher notices that a text has the path twice.
	slots map[*format.Selection]int32
	width int // the number of slots

	start  *edge
	states map[point]*edge
	edges  int

	root       *place
	placeBytes int // about how much memory the places take
	misses     int // the valid objects that have not matched since all was last forgotten
}

const (
	maxEdges      = 4096
	maxStateEdges = 64
	maxPlaceBytes = 256 << 10
	bytesPerPlace = 128

	// The first maxLessons of every missesPerRound misses are learnt. After each round all is forgotten, which makes
	// room for the shapes that producers write by then.
	maxLessons     = 1 << 10
	missesPerRound = 1 << 14

	// maxFollowers is how many different members may follow one member before their object counts as a map.
	maxFollowers = 8
)

// place is a path at which texts have had a value. Paths that the matcher need not tell apart share a place.
type place struct {
	selection *format.Selection // nil if nothing is selected here

	// These are for an object. A map is an object whose names cannot be foreseen. The matcher scans its names as
	// strings, and its members that are not selected all have the place entry.
	members       map[string]*place // by quoted name
	first         []*place          // the members that have come first
	entry         *place            // nil unless the object is a map
	selectedNames uint64            // of a map, as in an edge

	// followers lists the members that have come after this one, if it is a member.
	followers []*place

	// element is the place of an array's first element, and nextElement is that of the element after this one.
	// Beyond the last selected index, an element's nextElement is the element itself.
	element     *place
	nextElement *place
}

// point names a state: what the matcher has just done, and at which place.
type point struct {
	place   *place
	action  action
	bracket byte // for openComposite, since one place may have both objects and arrays
}

func newShapes(s *format.Selection, captures int) shapes {
	all := shapes{selection: s, slots: map[*format.Selection]int32{}, width: captures, start: new(edge)}
	if s.Wanted() {
		all.slots[s] = int32(s.Capture)
	}
	all.addSlotsBelow(s)
	return all
}

func (s *shapes) addSlotsBelow(parent *format.Selection) {
	add := func(child *format.Selection) {
		s.slots[child] = int32(child.Capture)
		if !child.Wanted() {
			s.slots[child] = int32(s.width)
			s.width++
		}
		s.addSlotsBelow(child)
	}
	for _, child := range parent.Members {
		add(child)
	}
	for _, child := range parent.Elements {
		add(child)
	}
}

func (s *shapes) slotOf(p *place) int32 {
	if slot, found := s.slots[p.selection]; found {
		return slot
	}
	return noSlot
}

// noteMiss takes a valid text that has not matched, whose object starts at text[start]. It may learn the text's shape.
func (s *shapes) noteMiss(text []byte, start int) {
	if s.misses == 0 {
		s.forgetEdges()
		s.root = &place{selection: s.selection}
		s.placeBytes = 0
	}
	if s.misses < maxLessons {
		s.learn(text, start)
	}
	s.misses = (s.misses + 1) % missesPerRound
}

func (s *shapes) forgetEdges() {
	s.start = new(edge)
	s.states = map[point]*edge{}
	s.edges = 0
}

// newPlace returns a place whose name takes so many bytes, or nil if there is no room for it.
func (s *shapes) newPlace(selection *format.Selection, nameBytes int) *place {
	if s.placeBytes+bytesPerPlace+nameBytes > maxPlaceBytes {
		return nil
	}
	s.placeBytes += bytesPerPlace + nameBytes
	return &place{selection: selection}
}

// stateAt returns the state of a point, which has no edges at first.
func (s *shapes) stateAt(p point) *edge {
	if s.states[p] == nil {
		s.states[p] = new(edge)
	}
	return s.states[p]
}

// follow returns a state's edge that has the literal and the action of e. It adds e if there is no such edge, and
// returns nil if there is no room for that.
func (s *shapes) follow(state *edge, e edge) *edge {
	last := state
	count := 0
	for known := state; known != nil; known = known.other {
		if known.action == e.action && known.length == e.length && known.literal == e.literal {
			return known
		}
		last = known
		count++
	}
	if count == maxStateEdges || s.edges == maxEdges {
		return nil
	}

	s.edges++
	if last.action != refuse {
		last.other = new(edge)
		last = last.other
	}
	*last = e
	return last
}

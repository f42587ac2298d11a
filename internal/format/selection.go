package format

// NoCapture is the Capture of a Selection whose own value is not wanted.
const NoCapture = -1

// Selection is a node in the tree of paths to read. A nil Selection wants nothing of a value.
// Only Add changes the tree, and a Reader never does.
type Selection struct {
	Members  map[string]*Selection
	Elements map[int]*Selection
	// Object is set only at the root. It means that a top-level value which is not an object is read as if it were
	// the member ValueField of an object.
	Object bool

	// Capture is the index of this value in a Row, or NoCapture.
	Capture int
	// Descendants lists the captures of all the nodes below this one.
	Descendants []int
}

// NewSelection returns a Selection that wants nothing yet.
func NewSelection() *Selection {
	return &Selection{
		Members:  map[string]*Selection{},
		Elements: map[int]*Selection{},
		Capture:  NoCapture,
	}
}

// Wanted reports whether the value itself is selected, rather than only values inside it.
func (s *Selection) Wanted() bool { return s != nil && s.Capture >= 0 }

// Enters reports whether any value inside this one is selected.
func (s *Selection) Enters() bool { return s != nil && len(s.Descendants) > 0 }

// Add selects a path and returns its capture. A path that is already selected keeps the capture that it has.
func (s *Selection) Add(path Path, capture int) int {
	if len(path) == 0 {
		if s.Capture == NoCapture {
			s.Capture = capture
		}
		return s.Capture
	}

	var child *Selection
	if step := path[0]; step.IsIndex {
		child = ensureChild(s.Elements, step.Index)
	} else {
		child = ensureChild(s.Members, step.Name)
	}
	capture = child.Add(path[1:], capture)
	s.Descendants = append(s.Descendants, capture)
	return capture
}

func ensureChild[K comparable](children map[K]*Selection, key K) *Selection {
	if children[key] == nil {
		children[key] = NewSelection()
	}
	return children[key]
}

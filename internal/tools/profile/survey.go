package profile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/tools/eventfile"
)

// These bound the survey's memory. A field takes about 9 KiB at most.
const (
	maxFields = 4096
	// maxMembers applies to each nested object, so that one with ids for names leaves room for the other fields.
	maxMembers   = 256
	maxDepth     = 12
	maxNameBytes = 512
)

// field is a place in the events, with the figures of the values that have been there.
type field struct {
	// path leads to the field from the record, or from an element of array if that is not nil.
	path  format.Path
	array *field

	// clock is nil, unless this field is a joined time: the date at path, a space, and the time of day in clock.
	// The date's own field has the joined time in joined.
	clock, joined *field

	members map[string]*field
	// element is the root of the fields of this array's objects. Arrays inside those are not entered.
	element *field
	// objects counts the objects that have been here, and arrays the arrays that have had an object.
	objects, arrays int64

	values valueTally
	times  timeTallies
}

// name returns the field's path without quotes, as a user types it. A field of an array's elements is like batch[].ts,
// and a joined time is like date+time.
func (f *field) name() string {
	var names []string
	if f.array != nil {
		names = append(names, f.array.name()+"[]")
	}
	for _, step := range f.path {
		names = append(names, step.Name)
	}
	if f.clock != nil {
		return strings.Join(names, ".") + "+" + f.clock.name()
	}
	return strings.Join(names, ".")
}

// label returns the field's name for a terminal.
func (f *field) label() string { return terminal.Printable(f.name()) }

// survey is the first reading of the events, which looks at every field.
type survey struct {
	options Options
	root    field
	fields  []*field // in the order in which they first came
	joined  []*field // the joined times, which fields does not have
	// isPartial means that some fields were beyond the limits.
	isPartial bool

	badRows  int64
	firstBad string // describes the first of badRows

	text []byte // scratch
}

func newSurvey(options Options) *survey { return &survey{options: options} }

// read surveys the files. It is an error if they have no event.
func (s *survey) read(files []eventfile.File) error {
	for _, file := range files {
		visitor := eventfile.Visitor{
			Event: func(object value.Value) error {
				s.addObject(&s.root, object.Text)
				return nil
			},
			Bad:  func(row *format.BadRow) { s.addBad(file.Name, row) },
			Warn: s.options.Warn,
		}
		if err := file.ReadEvents(s.options.TimeFormat.Zone(), visitor); err != nil {
			return err
		}
	}

	switch {
	case s.root.objects > 0:
		return nil
	case s.badRows > 0:
		return fmt.Errorf("no record could be read as an event; the first is %s. "+
			"Text is read as JSON, unless its file's name ends in .csv or .tsv", s.firstBad)
	case len(files) == 1:
		return fmt.Errorf("%s has no events", terminal.Printable(files[0].Name))
	}
	return errors.New("the files have no events")
}

func (s *survey) addBad(fileName string, row *format.BadRow) {
	if s.badRows == 0 {
		s.firstBad = terminal.Printable(fileName + ", " + row.Error())
	}
	s.badRows++
}

func (s *survey) addObject(parent *field, object string) {
	parent.objects++
	var previous cell
	for quoted, text := range format.Parts(object) {
		f := s.member(parent, format.Unquote(quoted))
		var current cell
		switch {
		case f == nil || text == format.Null:
		case text[0] == '{':
			s.addObject(f, text)
		case strings.HasPrefix(text, "[{"):
			s.addElements(f, text)
		default:
			v := format.ValueOf(text)
			s.text = v.AppendKey(s.text[:0])
			if len(s.text) > 0 {
				f.values.add(v.Kind, value.Borrow(s.text))
				f.times.add(v, &s.options)
			}
			if v.Kind == value.KindString {
				current = cell{field: f, text: v.Text}
				s.joinNeighbours(previous, current)
			}
		}
		previous = current
	}
}

func (s *survey) addElements(f *field, array string) {
	if f.array != nil {
		return
	}
	if f.element == nil {
		f.element = &field{array: f}
	}
	f.arrays++
	for _, text := range format.Parts(array) {
		if text[0] == '{' {
			s.addObject(f.element, text)
		}
	}
}

// member returns the field of an object's member, or nil if the field is left out.
func (s *survey) member(parent *field, name string) *field {
	if f := parent.members[name]; f != nil {
		return f
	}
	if strings.Contains(name, "\x00") { // no command line can name such a field
		return nil
	}
	if !s.hasRoom(parent, name) {
		s.isPartial = true
		return nil
	}

	name = strings.Clone(name)
	f := &field{path: append(slices.Clip(parent.path), format.Step{Name: name}), array: parent.array}
	if parent.members == nil {
		parent.members = map[string]*field{}
	}
	parent.members[name] = f
	s.fields = append(s.fields, f)
	return f
}

// hasRoom reports whether a new member is within the limits, which are higher for a name that the user has given.
func (s *survey) hasRoom(parent *field, name string) bool {
	if len(parent.path) >= maxDepth || len(name) > maxNameBytes {
		return false
	}
	if strings.Contains(s.options.Key, name) || strings.Contains(s.options.Time, name) {
		return len(s.fields) < 2*maxFields
	}
	return len(s.fields) < maxFields && (len(parent.path) == 0 || len(parent.members) < maxMembers)
}

// share returns the share of the events that a count of a field's values stands for.
func (s *survey) share(f *field, count int64) float64 {
	records := float64(s.root.objects)
	if f.array == nil {
		return min(1, float64(count)/records)
	}
	return min(1, float64(f.array.arrays)/records*float64(count)/float64(f.array.element.objects))
}

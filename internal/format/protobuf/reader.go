package protobuf

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/value"
)

// step is a field, with what is wanted of it.
type step struct {
	*field
	index int // in its message
	wants *format.Selection

	// If it is an ordinary message, what is wanted of its own fields:
	steps  []step
	wanted []bool
}

// newStep gives a field its name in JSON too, unless another field has that.
func newStep(f *field, index int, wants *format.Selection) step {
	s := step{field: f, index: index, wants: wants}
	if f.message == nil || f.message.known != ordinary || f.repeated || !wants.Enters() {
		return s
	}
	fields := f.message.fields
	s.wanted = make([]bool, len(fields))
	for i := range fields {
		names := []string{fields[i].name}
		if name := fields[i].jsonName; !slices.ContainsFunc(fields, func(other field) bool { return other.name == name }) {
			names = append(names, name)
		}
		for _, name := range names {
			if member := wants.Members[name]; member != nil {
				s.steps, s.wanted[i] = append(s.steps, newStep(&fields[i], i, member)), true
			}
		}
	}
	return s
}

type reader struct {
	scanner
	root step
	row  *format.Row
	json []byte
}

// NewReader implements format.Schema.
func (m *Message) NewReader(wants *format.Selection) format.Reader {
	return &reader{root: newStep(&field{message: m}, 0, wants)}
}

func (r *reader) Read(data []byte, row *format.Row) *format.Rejection {
	r.row = row
	whole := r.reset(data)
	if wants := r.root.wants; !wants.Wanted() && !wants.Enters() {
		r.scan(r.root.message, whole, nil)
	} else {
		r.read(&r.root, whole, 0)
	}
	return r.fault
}

// read takes a field that stands inside so many objects and arrays.
func (r *reader) read(s *step, c chain, depth int) {
	if s.wanted == nil {
		r.row.SetAll(s.wants, r.value(s.field, c, depth))
		return
	}
	if s.wants.Wanted() {
		r.row.Set(s.wants, r.value(s.field, c, depth))
	}
	if c.empty() {
		return
	}
	chains := r.scan(s.message, c, s.wanted)
	for i := range s.steps {
		r.read(&s.steps[i], chains[s.steps[i].index], depth+1)
	}
}

func (r *reader) value(f *field, c chain, depth int) value.Value {
	switch {
	case f.repeated:
	case f.message == nil || c.empty():
		return r.scalar(f, c)
	case f.message.known.isScalar():
		return r.wellKnownScalar(f.message, c)
	}
	r.json = r.json[:0]
	if r.writeField(f, c, depth); r.fault != nil {
		return value.Null
	}
	start := len(r.row.Text)
	r.row.Text = append(r.row.Text, r.json...)
	return format.ValueOf(r.row.Since(start))
}

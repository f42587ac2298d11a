package protobuf

import (
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

type reader struct {
	scanner
	root step
	row  *format.Row
	json []byte
	// repaired means that a string of this record was not UTF-8.
	repaired bool
}

// NewReader implements format.Schema.
func (m *Message) NewReader(wants *format.Selection) format.Reader {
	return &reader{root: newStep(&field{message: m}, 0, wants)}
}

func (r *reader) Read(data []byte, row *format.Row) *record.Rejection {
	r.row = row
	r.repaired = false
	whole := r.reset(data)
	switch wants := r.root.wants; {
	case !wants.Wanted() && !wants.Enters():
		r.scan(r.root.message, whole, nil)
	case wants.Object && r.root.message.known != ordinary:
		r.setAsObject(r.value(r.root.field, whole, 0))
	default:
		r.read(&r.root, whole, 0)
	}
	return r.fault
}

// setAsObject takes a record that is a well-known type.
func (r *reader) setAsObject(v value.Value) {
	wants := r.root.wants
	if format.IsObject(v) {
		r.row.SetAll(wants, v)
		return
	}
	r.row.SetAll(wants.Members[format.ValueField], v)
	if wants.Wanted() {
		r.row.Set(wants, format.AsObject(string(v.AppendJSON(nil))))
	}
}

// read takes a field that stands inside so many objects and arrays.
func (r *reader) read(s *step, c chain, depth int) {
	if s.sieve == nil && !s.repeated {
		r.row.SetAll(s.wants, r.value(s.field, c, depth))
		return
	}
	if s.wants.Wanted() {
		r.row.Set(s.wants, r.value(s.field, c, depth))
	}
	switch {
	case c.empty():
	case s.sieve != nil:
		r.readFields(s, c, depth+1)
	case len(s.steps) == 0:
	case s.isMap:
		r.readEntries(s, c, depth+1)
	default:
		r.readElements(s, c, depth+1)
	}
}

func (r *reader) readFields(s *step, c chain, depth int) {
	chains := r.scan(s.message, c, s.sieve)
	for i := range s.steps {
		if f := &s.steps[i]; f.message != nil || f.repeated {
			r.read(f, chains[f.index], depth)
		} else if f.wants.Wanted() {
			r.row.Set(f.wants, r.scalar(f.field, chains[f.index]))
		}
	}
}

// readEntries takes the last of those with one key.
func (r *reader) readEntries(s *step, c chain, depth int) {
	entries := r.newChains(len(s.steps))
	for ; !c.empty() && r.fault == nil; c = r.after(c) {
		before := r.mark()
		one := chain{c.first, c.first}
		key, _ := r.entry(s.message, one)
		if i, ok := s.keys[key]; ok {
			entries[i] = one
		}
		r.release(before)
	}
	for i, one := range entries {
		if !one.empty() {
			_, item := r.entry(s.message, one)
			r.read(&s.steps[i], item, depth)
		}
	}
}

// entry returns the key and the value of a map's entry. A message that is left out there is an empty one.
func (r *reader) entry(m *Message, c chain) (key string, item chain) {
	chains := r.scan(m, c, nil)
	item = chains[1]
	if item.empty() && m.fields[1].message != nil {
		r.add(&item, spanning(0, 0), true)
	}
	return r.scalar(&m.fields[0], chains[0]).String(), item
}

func (r *reader) readElements(s *step, c chain, depth int) {
	steps := s.steps
	index := 0
	next := func() (wanted *step) {
		for ; len(steps) > 0 && steps[0].index <= index; steps = steps[1:] {
			if steps[0].index == index {
				wanted = &steps[0]
			}
		}
		index++
		return wanted
	}
	for ; !c.empty() && len(steps) > 0 && r.fault == nil; c = r.after(c) {
		one := chain{c.first, c.first}
		if !r.found[c.first].packed {
			if element := next(); element != nil {
				r.read(element, one, depth)
			}
			continue
		}
		for data := r.bytes(one); len(data) > 0 && len(steps) > 0; {
			var bits uint64
			bits, data = r.unpack(s.field, one, data)
			if element := next(); element != nil {
				r.row.SetAll(element.wants, s.number(bits))
			}
		}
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
	r.writeField(f, c, depth)
	if r.fault != nil {
		return value.Null
	}
	start := len(r.row.Text)
	r.row.Text = append(r.row.Text, r.json...)
	whole := format.ValueOf(r.row.Since(start))
	if r.repaired {
		return whole.FromRepaired()
	}
	return whole
}

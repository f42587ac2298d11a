package protobuf

import (
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// reader is the format.Reader of one message type. In its methods, depth counts the objects and arrays around a value.
type reader struct {
	scanner
	root plan
	row  *format.Row
	json []byte // a buffer for the JSON of a message, a list or a map
	// repaired means that a string of this record was not UTF-8.
	repaired bool
}

// NewReader implements format.Schema.
func (m *Message) NewReader(selection *format.Selection) format.Reader {
	return &reader{root: newPlan(&field{message: m}, 0, selection)}
}

// Read implements format.Reader.
func (r *reader) Read(data []byte, row *format.Row) *record.Rejection {
	r.row = row
	r.repaired = false
	whole := r.reset(data)

	switch selection := r.root.selection; {
	case !selection.Wanted() && !selection.Enters():
		r.scan(r.root.message, whole, nil) // This only validates the record.
	case selection.Object && r.root.message.wellKnown != ordinary:
		r.setAsObject(r.value(r.root.field, whole, 0))
	default:
		r.read(&r.root, whole, 0)
	}
	return r.fault
}

// setAsObject stores the value of a record that is a well-known type, and so need not be an object.
func (r *reader) setAsObject(v value.Value) {
	selection := r.root.selection
	if format.IsObject(v) {
		r.row.SetAll(selection, v)
		return
	}
	r.row.SetAll(selection.Members[format.ValueField], v)
	if selection.Wanted() {
		r.row.Set(selection, format.AsObject(string(v.AppendJSON(nil))))
	}
}

// read stores what is selected of a field.
func (r *reader) read(p *plan, list occurrenceList, depth int) {
	if p.filter == nil && !p.repeated {
		r.row.SetAll(p.selection, r.value(p.field, list, depth))
		return
	}
	if p.selection.Wanted() {
		r.row.Set(p.selection, r.value(p.field, list, depth))
	}
	if list.empty() {
		return
	}

	switch {
	case p.filter != nil:
		r.readFields(p, list, depth+1)
	case len(p.subplans) > 0 && p.isMap:
		r.readEntries(p, list, depth+1)
	case len(p.subplans) > 0:
		r.readElements(p, list, depth+1)
	}
}

func (r *reader) readFields(p *plan, list occurrenceList, depth int) {
	fields := r.scan(p.message, list, p.filter)
	for i := range p.subplans {
		f := &p.subplans[i]
		if f.message != nil || f.repeated {
			r.read(f, fields[f.index], depth)
		} else if f.selection.Wanted() {
			r.row.Set(f.selection, r.scalar(f.field, fields[f.index]))
		}
	}
}

// readEntries reads the selected values of a map. Of two entries with one key, the last counts.
func (r *reader) readEntries(p *plan, list occurrenceList, depth int) {
	selected := r.newLists(len(p.subplans))
	for ; !list.empty() && r.fault == nil; list = r.tail(list) {
		before := r.mark()
		key, _ := r.scanEntry(p.message, list.head())
		if i, isSelected := p.keys[key]; isSelected {
			selected[i] = list.head()
		}
		r.release(before)
	}

	for i, entry := range selected {
		if !entry.empty() {
			_, item := r.scanEntry(p.message, entry)
			r.read(&p.subplans[i], item, depth)
		}
	}
}

// scanEntry returns the key of a map's entry, and the occurrences of its value. A value that is a message and is left
// out reads as an empty message.
func (r *reader) scanEntry(m *Message, entry occurrenceList) (key string, item occurrenceList) {
	fields := r.scan(m, entry, nil)
	item = fields[entryValue]
	if item.empty() && m.fields[entryValue].message != nil {
		r.add(&item, spanning(0, 0), true)
	}
	return r.scalar(&m.fields[entryKey], fields[entryKey]).String(), item
}

// readElements reads the selected elements of a repeated field, and stops after the last of them.
func (r *reader) readElements(p *plan, list occurrenceList, depth int) {
	pending := p.subplans
	index := 0
	for ; !list.empty() && len(pending) > 0 && r.fault == nil; list = r.tail(list) {
		head := list.head()
		if !r.occurrences[head.first].packed {
			if pending[0].index == index {
				r.read(&pending[0], head, depth)
				pending = pending[1:]
			}
			index++
			continue
		}

		for data := r.bytes(head); len(data) > 0 && len(pending) > 0; index++ {
			var bits uint64
			bits, data = r.unpack(p.field, head, data)
			if pending[0].index == index {
				r.row.SetAll(pending[0].selection, p.fromBits(bits))
				pending = pending[1:]
			}
		}
	}
}

// value returns the whole value of a field.
func (r *reader) value(f *field, list occurrenceList, depth int) value.Value {
	if !f.repeated {
		if f.message == nil || list.empty() {
			return r.scalar(f, list)
		}
		if f.message.wellKnown.isScalar() {
			return r.wellKnownScalar(f.message, list)
		}
	}

	r.json = r.json[:0]
	r.writeField(f, list, depth)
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

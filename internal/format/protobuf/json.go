package protobuf

import (
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// These write a message, a list or a map as JSON, in which each value is what the query would get for it.

// sound reports whether to go on into an object or an array that stands inside so many others.
func (r *reader) sound(depth int) bool {
	if depth >= record.MaxDepth {
		r.reject(&record.Overnested)
	} else if len(r.json) > record.MaxBytes {
		r.reject(&record.Oversized)
	}
	return r.fault == nil
}

func (r *reader) writeField(f *field, c chain, depth int) {
	if !f.repeated {
		r.writeOne(f, c, depth)
		return
	}
	brackets := "[]"
	if f.isMap {
		brackets = "{}"
	}
	r.json = append(r.json, brackets[0])
	for ; r.sound(depth) && !c.empty(); c = r.after(c) {
		switch one := (chain{c.first, c.first}); {
		case f.isMap:
			r.writeEntry(f.message, one, depth+1)
		case r.found[c.first].packed:
			r.writePacked(f, one, depth)
		default:
			r.json = format.Separate(r.json)
			r.writeOne(f, one, depth+1)
		}
	}
	r.json = append(r.json, brackets[1])
}

func (r *reader) writeEntry(entry *Message, c chain, depth int) {
	defer r.release(r.mark())
	key, item := r.entry(entry, c)
	r.json = append(value.AppendQuoted(format.Separate(r.json), key), ':')
	r.writeOne(&entry.fields[1], item, depth)
}

func (r *reader) writePacked(f *field, c chain, depth int) {
	for data := r.bytes(c); len(data) > 0 && r.sound(depth); {
		var bits uint64
		bits, data = r.unpack(f, c, data)
		r.json = f.number(bits).AppendJSON(format.Separate(r.json))
	}
}

func (r *reader) writeOne(f *field, c chain, depth int) {
	if f.message == nil || c.empty() {
		r.json = r.scalar(f, c).AppendJSON(r.json)
	} else {
		r.writeMessage(f.message, c, depth)
	}
}

func (r *reader) writeMessage(m *Message, c chain, depth int) {
	defer r.release(r.mark())
	switch {
	case m.known.isScalar():
		r.json = r.wellKnownScalar(m, c).AppendJSON(r.json)
	case m.known == container:
		r.writeField(&m.fields[0], r.scan(m, c, nil)[0], depth)
	case m.known == dynamic:
		r.writeDynamic(m, c, depth)
	case !r.sound(depth):
	case m.known == packedAny:
		r.writeAny(m, c, depth)
	default:
		r.json = append(r.json, '{')
		r.writeMembers(m, c, depth)
	}
}

// writeMembers also ends the object.
func (r *reader) writeMembers(m *Message, c chain, depth int) {
	for i, each := range r.scan(m, c, nil) {
		if r.sound(depth) {
			r.json = append(format.Separate(r.json), m.fields[i].label...)
			r.writeField(&m.fields[i], each, depth+1)
		}
	}
	r.json = append(r.json, '}')
}

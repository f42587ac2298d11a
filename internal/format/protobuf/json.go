package protobuf

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// The methods in this file append a message, a list or a map to r.json. Each value in the JSON is what the query would
// get if it selected that value alone.

// checkLimits rejects JSON that is too deep or too long, and reports whether writing may go on.
func (r *reader) checkLimits(depth int) bool {
	if depth >= record.MaxDepth {
		r.reject(&record.Overnested)
	} else if len(r.json) > record.MaxBytes {
		r.reject(&record.Oversized)
	}
	return r.fault == nil
}

func (r *reader) writeField(f *field, list occurrenceList, depth int) {
	if !f.repeated {
		r.writeSingle(f, list, depth)
		return
	}

	brackets := "[]"
	if f.isMap {
		brackets = "{}"
	}
	r.json = append(r.json, brackets[0])
	for ; r.checkLimits(depth) && !list.empty(); list = r.tail(list) {
		switch head := list.head(); {
		case f.isMap:
			r.writeEntry(f.message, head, depth+1)
		case r.occurrences[head.first].packed:
			r.writePacked(f, head, depth)
		default:
			r.json = format.Separate(r.json)
			r.writeSingle(f, head, depth+1)
		}
	}
	r.json = append(r.json, brackets[1])
}

func (r *reader) writeEntry(m *Message, entry occurrenceList, depth int) {
	defer r.release(r.mark())
	key, item := r.scanEntry(m, entry)
	r.json = format.Separate(r.json)
	r.json = value.AppendQuoted(r.json, key)
	r.json = append(r.json, ':')
	r.writeSingle(&m.fields[entryValue], item, depth)
}

func (r *reader) writePacked(f *field, packed occurrenceList, depth int) {
	for data := r.bytes(packed); len(data) > 0 && r.checkLimits(depth); {
		var bits uint64
		bits, data = r.unpack(f, packed, data)
		r.json = format.Separate(r.json)
		r.json = f.fromBits(bits).AppendJSON(r.json)
	}
}

// writeSingle writes a field that is not repeated, or one element of a repeated field.
func (r *reader) writeSingle(f *field, list occurrenceList, depth int) {
	if f.message == nil || list.empty() {
		r.json = r.scalar(f, list).AppendJSON(r.json)
	} else {
		r.writeMessage(f.message, list, depth)
	}
}

func (r *reader) writeMessage(m *Message, list occurrenceList, depth int) {
	defer r.release(r.mark())
	switch m.wellKnown {
	case ordinary:
		if r.checkLimits(depth) {
			r.json = append(r.json, '{')
			r.writeMembers(m, list, depth)
			r.json = append(r.json, '}')
		}
	case anyMessage:
		if r.checkLimits(depth) {
			r.json = append(r.json, '{')
			r.writeAnyMembers(m, list, depth)
			r.json = append(r.json, '}')
		}
	case jsonContainer:
		fields := r.scan(m, list, nil)
		r.writeField(&m.fields[0], fields[0], depth)
	case jsonValue:
		r.writeJSONValue(m, list, depth)
	default:
		r.json = r.wellKnownScalar(m, list).AppendJSON(r.json)
	}
}

// writeMembers writes a message's fields, with no braces around them.
func (r *reader) writeMembers(m *Message, list occurrenceList, depth int) {
	for i, occurrences := range r.scan(m, list, nil) {
		if r.checkLimits(depth) {
			r.json = format.Separate(r.json)
			r.json = append(r.json, m.fields[i].label...)
			r.writeField(&m.fields[i], occurrences, depth+1)
		}
	}
}

// writeJSONValue writes whichever field of a google.protobuf.Value is set.
func (r *reader) writeJSONValue(m *Message, list occurrenceList, depth int) {
	const nullValue = 0 // the index of the field null_value
	for i, occurrences := range r.scan(m, list, nil) {
		if i != nullValue && !occurrences.empty() {
			r.writeSingle(&m.fields[i], occurrences, depth)
			return
		}
	}
	r.json = append(r.json, format.Null...)
}

// writeAnyMembers writes the member @type of a google.protobuf.Any, and then the fields of the message inside it.
// If that message is well known, or the schema lacks its type, it is written as the member value instead.
func (r *reader) writeAnyMembers(m *Message, list occurrenceList, depth int) {
	fields := r.scan(m, list, nil)
	typeURL := r.scalar(&m.fields[0], fields[0])
	content := fields[1]
	r.json = append(r.json, `"@type":`...)
	r.json = typeURL.AppendJSON(r.json)

	inner := m.types.message(typeURL.Text[strings.LastIndexByte(typeURL.Text, '/')+1:])
	if inner != nil && inner.wellKnown == ordinary {
		r.writeMembers(inner, content, depth)
		return
	}
	r.json = append(r.json, `,"value":`...)
	if inner == nil {
		r.writeSingle(&m.fields[1], content, depth+1)
	} else {
		r.writeMessage(inner, content, depth+1)
	}
}

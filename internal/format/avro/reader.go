package avro

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

type reader struct {
	cursor
	root step
	row  *format.Row
	json []byte
}

// NewReader implements format.Schema.
func (s *Schema) NewReader(wants *format.Selection) format.Reader {
	if wants.Object {
		return &reader{root: planner{}.step(s.asObject(), wants)}
	}
	return &reader{root: planner{}.step(s.root, wants)}
}

var nullRecord = record.Rejection{Reason: record.NotAnObject, Detail: "the record is null"}

func (r *reader) Read(data []byte, row *format.Row) *record.Rejection {
	r.reset(data)
	r.row = row
	r.read(&r.root, 0)
	if r.at < len(data) {
		r.fail("the schema ends before the data does")
	}
	if r.root.kind == unionKind && r.root.wants.Object && r.fault == nil {
		r.at = 0
		if r.branch(r.root.node).kind == nullKind {
			return &nullRecord
		}
	}
	return r.fault
}

func (r *reader) read(s *step, depth int) {
	if start, items := r.at, r.items; s.again != nil {
		r.read(s.again, depth)
		if r.fault == nil {
			r.at = start
			r.items = items
		}
	}
	if s.kind == unionKind && s.wants != nil {
		i := r.choice(len(s.steps), "a union's branch")
		if i < 0 {
			return
		}
		s = &s.steps[i]
	}
	switch {
	case s.kind < recordKind && s.wants.Wanted():
		r.row.Set(s.wants, r.scalar(s.node, r.row))
	case s.shortcut == passRecord:
		r.readParts(s, depth)
	case s.kind < recordKind || s.wants == nil:
		r.skip(s.node, depth)
	case s.wants.Wanted():
		start := r.at
		items := r.items
		r.readWhole(s, depth)
		if r.fault == nil && s.wants.Enters() {
			r.at = start
			r.items = items
			r.readParts(s, depth)
		}
	case s.wants.Enters():
		r.readParts(s, depth)
	default:
		r.skip(s.node, depth)
	}
}

func (r *reader) readParts(s *step, depth int) {
	switch {
	case !r.enter(s.node, depth):
	case s.kind == recordKind:
		r.readFields(s.steps, depth+1)
	default:
		r.readItems(s, depth+1)
	}
}

// readFields takes the usual fields itself, and leaves the others, and every fault, to read.
func (r *reader) readFields(fields []step, depth int) {
	data := r.data
	at := r.at
	for i := range fields {
		f := &fields[i]
		if f.text.passed && at+1 < len(data) { // the commonest field: a short string that is not wanted
			start := at + int(f.text.lead)
			if end := start + 1 + int(data[start]>>1); data[at]&f.text.mask == f.text.branch && isShort(data[start]) && end <= len(data) {
				at = end
				continue
			}
		}
		if f.shortcut == takeBranch && at < len(data) && isShort(data[at]) && int(data[at]>>1) < len(f.steps) {
			f = &f.steps[data[at]>>1]
			at = at + 1
		}
		switch {
		case f.shortcut == passNull:
			continue
		case at >= len(data):
		case f.shortcut == passText || f.shortcut == takeText:
			start := at + 1
			size := int(data[at])
			if size >= 0x80 && start < len(data) {
				size = size&0x7f | int(data[start])<<7
				start = start + 1
			}
			end := start + size>>1
			if data[start-1] >= 0x80 || size&1 != 0 || end > len(data) {
				break
			}
			if f.shortcut == takeText {
				if !utf8.Valid(data[start:end]) {
					break
				}
				r.row.Set(f.wants, value.String(value.Borrow(data[start:end])))
			}
			at = end
			continue
		case f.shortcut == takeLong:
			if n, size := binary.Varint(data[at:]); size > 0 {
				if f.logical == plain {
					r.row.Set(f.wants, value.Int(n))
				} else {
					r.row.Set(f.wants, f.logical.ofLong(n, r.row))
				}
				at += size
				continue
			}
		case f.shortcut == passRecord:
			r.at = at
			if r.enter(f.node, depth) {
				r.readFields(f.steps, depth+1)
			}
			at = r.at
			continue
		case f.shortcut == passDouble && len(data)-at >= 8:
			at += 8
			continue
		case f.shortcut == passBoolean && data[at] <= 1:
			at++
			continue
		case f.shortcut == passLong:
			const sureToFit = 9 // bytes
			last := at
			limit := min(len(data), at+sureToFit)
			for last < limit && data[last] >= 0x80 {
				last++
			}
			if last < limit {
				at = last + 1
				continue
			}
		}
		r.at = at
		r.read(f, depth)
		at = r.at
	}
	r.at = at
}

// isShort reports whether a byte is a whole number, and that is not negative.
func isShort(b byte) bool { return b&0x81 == 0 }

func (r *reader) readItems(s *step, depth int) {
	text := len(r.row.Text)
	for index := range r.eachItem {
		var item *step
		if s.kind == mapKind {
			item = s.members[string(r.take(r.long()))]
		} else {
			item = s.elements[index]
		}
		switch {
		case item == nil:
			r.skip(s.parts[0], depth)
		case len(r.row.Text)-text > record.MaxBytes:
			r.reject(&record.Oversized)
		default:
			r.row.Unset(item.wants) // of two with one key, the last counts
			r.read(item, depth)
		}
	}
}

func (r *reader) readWhole(s *step, depth int) {
	start := len(r.row.Text)
	r.json = r.json[:0]
	r.writeJSON(s.node, depth)
	r.row.Text = append(r.row.Text[:start], r.json...)
	whole := value.JSON(r.row.Since(start))
	if r.repaired {
		whole = whole.FromRepaired()
	}
	r.row.Set(s.wants, whole)
}

func (r *reader) writeJSON(n *node, depth int) {
	n = r.branch(n)
	switch {
	case len(r.json) > record.MaxBytes:
		r.reject(&record.Oversized)
	case n.kind < recordKind:
		r.json = r.scalar(n, r.row).AppendJSON(r.json)
	case !r.enter(n, depth):
	case n.kind == recordKind:
		r.json = append(r.json, '{')
		for i := range n.fields {
			r.json = append(format.Separate(r.json), n.fields[i].label...)
			r.writeJSON(n.fields[i].node, depth+1)
		}
		r.json = append(r.json, '}')
	default:
		brackets := "[]"
		if n.kind == mapKind {
			brackets = "{}"
		}
		r.json = append(r.json, brackets[0])
		for range r.eachItem {
			r.json = format.Separate(r.json)
			if n.kind == mapKind {
				r.json = append(value.AppendQuoted(r.json, r.text().Text), ':')
			}
			r.writeJSON(n.parts[0], depth+1)
		}
		r.json = append(r.json, brackets[1])
	}
}

package avro

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// reader is the format.Reader of one schema.
type reader struct {
	cursor
	root plan
	row  *format.Row
	json []byte // a buffer for the JSON of a composite
}

// NewReader implements format.Schema.
func (s *Schema) NewReader(selection *format.Selection) format.Reader {
	root := s.root
	if selection.Object {
		root = s.asObject()
	}
	return &reader{root: planner{}.plan(root, selection)}
}

var nullRecord = record.Rejection{Reason: record.NotAnObject, Detail: "the record is null"}

// Read implements format.Reader.
func (r *reader) Read(data []byte, row *format.Row) *record.Rejection {
	r.reset(data)
	r.row = row
	r.read(&r.root, 0)
	if r.at < len(data) {
		r.fail("the schema ends before the data does")
	}

	if r.root.kind == unionKind && r.root.selection.Object && r.fault == nil {
		r.at = 0
		if r.branch(r.root.node).kind == nullKind {
			return &nullRecord
		}
	}
	return r.fault
}

// read stores what is selected of the next value, and moves past the value.
func (r *reader) read(p *plan, depth int) {
	if p.alias != nil {
		start := r.position()
		r.read(p.alias, depth)
		r.rewind(start)
	}
	if p.kind == unionKind && p.selection != nil {
		i := r.index(len(p.subplans), "a union's branch")
		if i < 0 {
			return
		}
		p = &p.subplans[i]
	}

	switch {
	case !p.kind.isComposite() && p.selection.Wanted():
		r.row.Set(p.selection, r.scalar(p.node, r.row))
	case p.fastPath == skipRecord:
		r.readInside(p, depth)
	case !p.kind.isComposite() || p.selection == nil:
		r.skip(p.node, depth)
	case p.selection.Wanted():
		start := r.position()
		r.readWhole(p, depth)
		if r.fault == nil && p.selection.Enters() {
			r.rewind(start)
			r.readInside(p, depth)
		}
	case p.selection.Enters():
		r.readInside(p, depth)
	default:
		r.skip(p.node, depth)
	}
}

// position is what a reader needs to read a value again.
type position struct{ at, budget int }

func (r *reader) position() position { return position{at: r.at, budget: r.budget} }

// rewind returns to a position, unless there has been a fault.
func (r *reader) rewind(to position) {
	if r.fault == nil {
		r.at = to.at
		r.budget = to.budget
	}
}

// readInside reads the fields or the items of a composite.
func (r *reader) readInside(p *plan, depth int) {
	if !r.enter(p.node, depth) {
		return
	}
	if p.kind == recordKind {
		r.readFields(p.subplans, depth+1)
	} else {
		r.readItems(p, depth+1)
	}
}

// readFields reads a record's fields. This is the hot loop, so it handles the usual fields inline, with the position
// in a local variable. A fast path that succeeds continues the loop. All other fields, and every fault, are left to
// read at the end of the loop's body.
func (r *reader) readFields(fields []plan, depth int) {
	data := r.data
	at := r.at
	for i := range fields {
		f := &fields[i]
		if f.skipped.applies && at+1 < len(data) { // The commonest field is a short string that is not selected.
			lengthAt := at + int(f.skipped.offset)
			end := lengthAt + 1 + int(data[lengthAt]>>1)
			if data[at]&f.skipped.mask == f.skipped.branch && isSmallCount(data[lengthAt]) && end <= len(data) {
				at = end
				continue
			}
		}
		if f.fastPath == readBranch && at < len(data) && isSmallCount(data[at]) {
			if branch := int(data[at] >> 1); branch < len(f.subplans) {
				f = &f.subplans[branch]
				at++
			}
		}

		switch {
		case f.fastPath == skipNull:
			continue
		case at >= len(data): // Every other fast path needs a byte.
		case f.fastPath == skipString || f.fastPath == readString:
			start := at + 1
			zigzag := int(data[at])
			if zigzag >= 0x80 && start < len(data) {
				zigzag = zigzag&0x7f | int(data[start])<<7
				start++
			}
			end := start + zigzag>>1
			if data[start-1] >= 0x80 || zigzag&1 != 0 || end > len(data) {
				break // The length has over two bytes, is negative, or passes the end.
			}
			if f.fastPath == readString {
				if !utf8.Valid(data[start:end]) {
					break
				}
				r.row.Set(f.selection, value.String(value.Borrow(data[start:end])))
			}
			at = end
			continue
		case f.fastPath == readLong:
			if n, size := binary.Varint(data[at:]); size > 0 {
				if f.logical == noLogicalType {
					r.row.Set(f.selection, value.Int(n))
				} else {
					r.row.Set(f.selection, f.logical.fromLong(n, r.row))
				}
				at += size
				continue
			}
		case f.fastPath == skipRecord:
			r.at = at
			if r.enter(f.node, depth) {
				r.readFields(f.subplans, depth+1)
			}
			at = r.at
			continue
		case f.fastPath == skipDouble && len(data)-at >= 8:
			at += 8
			continue
		case f.fastPath == skipBoolean && data[at] <= 1:
			at++
			continue
		case f.fastPath == skipLong:
			const bytesThatAlwaysFit = 9
			last := at
			limit := min(len(data), at+bytesThatAlwaysFit)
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

// isSmallCount reports whether a byte is a whole long by itself, and that long is not negative.
func isSmallCount(b byte) bool { return b&0x81 == 0 }

// readItems reads the selected items of an array or a map, and skips the others.
func (r *reader) readItems(p *plan, depth int) {
	textStart := len(r.row.Text)
	for index := range r.items {
		var item *plan
		if p.kind == mapKind {
			item = p.members[string(r.take(r.long()))]
		} else {
			item = p.elements[index]
		}

		switch {
		case item == nil:
			r.skip(p.children[0], depth)
		case len(r.row.Text)-textStart > record.MaxBytes:
			r.reject(&record.Oversized)
		default:
			r.row.Unset(item.selection) // Of two entries with one key, the last counts.
			r.read(item, depth)
		}
	}
}

// readWhole stores a composite as JSON.
func (r *reader) readWhole(p *plan, depth int) {
	start := len(r.row.Text)
	r.json = r.json[:0]
	r.writeJSON(p.node, depth)

	// The JSON replaces any text that its scalars have left in the row.
	r.row.Text = append(r.row.Text[:start], r.json...)
	whole := value.JSON(r.row.Since(start))
	if r.repaired {
		whole = whole.FromRepaired()
	}
	r.row.Set(p.selection, whole)
}

// writeJSON reads the next value, and appends it to r.json.
func (r *reader) writeJSON(n *node, depth int) {
	n = r.branch(n)
	if len(r.json) > record.MaxBytes {
		r.reject(&record.Oversized)
		return
	}
	if !n.kind.isComposite() {
		r.json = r.scalar(n, r.row).AppendJSON(r.json)
		return
	}
	if !r.enter(n, depth) {
		return
	}

	switch n.kind {
	case recordKind:
		r.json = append(r.json, '{')
		for i := range n.fields {
			r.json = format.Separate(r.json)
			r.json = append(r.json, n.fields[i].label...)
			r.writeJSON(n.fields[i].node, depth+1)
		}
		r.json = append(r.json, '}')
	case mapKind:
		r.json = append(r.json, '{')
		for range r.items {
			r.json = format.Separate(r.json)
			r.json = value.AppendQuoted(r.json, r.text().Text)
			r.json = append(r.json, ':')
			r.writeJSON(n.children[0], depth+1)
		}
		r.json = append(r.json, '}')
	default:
		r.json = append(r.json, '[')
		for range r.items {
			r.json = format.Separate(r.json)
			r.writeJSON(n.children[0], depth+1)
		}
		r.json = append(r.json, ']')
	}
}

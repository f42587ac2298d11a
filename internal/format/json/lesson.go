package json

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
)

// lesson walks a text that the scanner has accepted, and adds the edges that the text's path lacks. Like the
// scanner's, its methods return the index after what they have walked, or failed. A lesson fails where there is no
// more room, or where it finds a map. The edges that it has added by then are sound.
type lesson struct {
	shapes  *shapes
	scanner scanner
	text    []byte

	state   *edge // that the path has reached
	spelled int   // how many bytes of the text the path spells
}

// learn adds the path of a valid text, whose object starts at text[start].
func (s *shapes) learn(text []byte, start int) {
	l := lesson{shapes: s, text: text, state: s.start}
	if l.value(start, s.root) != failed {
		l.step(len(text), edge{slot: noSlot, action: finish}, point{})
	}
}

// step extends the path with an edge, whose literal is the text up to end, and which leads to a point.
func (l *lesson) step(end int, e edge, to point) bool {
	// Only continueText has a full literal, so it never takes a text that another edge of its state is meant for.
	for ; end-l.spelled >= maxLiteralBytes; l.spelled += maxLiteralBytes {
		piece := edge{next: new(edge), slot: noSlot, action: continueText}
		piece.length = uint8(copy(piece.literal[:], l.text[l.spelled:]))
		if !l.follow(piece) {
			return false
		}
	}

	e.length = uint8(copy(e.literal[:], l.text[l.spelled:end]))
	e.next = l.shapes.stateAt(to)
	l.spelled = end
	return l.follow(e)
}

func (l *lesson) follow(e edge) bool {
	followed := l.shapes.follow(l.state, e)
	if followed == nil {
		return false
	}
	l.state = followed.next
	return true
}

// value walks the value that starts at text[i]. Its place is nil if there was no room for one.
func (l *lesson) value(i int, p *place) int {
	if p == nil {
		return failed
	}
	if l.text[i] == '{' || l.text[i] == '[' {
		return l.composite(i, p)
	}
	end, _ := l.scanner.scalar(l.text, i)
	e := edge{slot: l.shapes.slotOf(p), usualSize: uint16(end - i), action: readScalar}
	if !l.step(i, e, point{place: p, action: readScalar}) {
		return failed
	}
	l.spelled = end
	return end
}

// composite walks an object or an array. Its brackets are plain parts of literals, unless it has a slot.
func (l *lesson) composite(i int, p *place) (end int) {
	slot := l.shapes.slotOf(p)
	opened := point{place: p, action: openComposite, bracket: l.text[i]}
	if slot != noSlot && !l.step(i+1, edge{slot: slot, action: openComposite}, opened) {
		return failed
	}

	if l.text[i] == '{' {
		end = l.object(skipSpace(l.text, i+1), p)
	} else {
		end = l.array(skipSpace(l.text, i+1), p)
	}

	if end == failed || !p.selection.Wanted() {
		return end
	}
	if !l.step(end, edge{slot: slot, action: closeComposite}, point{place: p, action: closeComposite}) {
		return failed
	}
	return end
}

// object walks from the first name, or from the closing brace.
func (l *lesson) object(i int, p *place) int {
	followers := &p.first
	for l.text[i] != '}' {
		nameEnd, member := l.name(i, p)
		if member == nil {
			return failed
		}
		if p.entry == nil && !slices.Contains(*followers, member) {
			*followers = append(*followers, member)
			if len(*followers) > maxFollowers {
				l.makeMap(p)
				return failed
			}
		}
		followers = &member.followers

		i = l.value(l.afterSeparator(nameEnd), member)
		if i == failed {
			return failed
		}
		i = l.afterSeparator(i)
	}
	return i + 1
}

// afterSeparator skips any space, and any comma or colon in it.
func (l *lesson) afterSeparator(i int) int {
	i = skipSpace(l.text, i)
	if l.text[i] == ',' || l.text[i] == ':' {
		return skipSpace(l.text, i+1)
	}
	return i
}

// name walks a member's name, and returns the member's place too, or nil if there is no room.
func (l *lesson) name(i int, object *place) (end int, member *place) {
	end, t := l.scanner.string(l.text, i+1)
	quoted := l.text[i:end]
	selection := l.scanner.member(object.selection, quoted, t)
	if object.entry == nil || selection != nil {
		return end, l.memberOf(object, quoted, selection)
	}

	// A name that the matcher cannot tell from the selected names stays in the literal.
	e := edge{selectedNames: object.selectedNames, slot: nameSlot, action: skipName}
	if cannotBeSelected(quoted, t, e.selectedNames) {
		if !l.step(i, e, point{place: object.entry, action: skipName}) {
			return end, nil
		}
		l.spelled = end
	}
	return end, object.entry
}

func (l *lesson) memberOf(object *place, quoted []byte, selection *format.Selection) *place {
	if member := object.members[string(quoted)]; member != nil {
		return member
	}
	member := l.shapes.newPlace(selection, len(quoted))
	if member == nil {
		return nil
	}
	if object.members == nil {
		object.members = map[string]*place{}
	}
	object.members[string(quoted)] = member
	return member
}

func selectedNames(s *format.Selection) (bits uint64) {
	if s == nil {
		return 0
	}
	for name := range s.Members {
		bits |= nameBit([]byte(`"` + name + `"`))
	}
	return bits
}

// makeMap makes an object a map. The edges so far would lead texts away from the map's edges, so they must go.
func (l *lesson) makeMap(object *place) {
	object.entry = &place{}
	object.selectedNames = selectedNames(object.selection)
	object.members = nil
	object.first = nil
	l.shapes.forgetEdges()
}

// array walks from the first element, or from the closing bracket.
func (l *lesson) array(i int, p *place) int {
	element := &p.element
	for index := 0; l.text[i] != ']'; index++ {
		if *element == nil {
			*element = l.newElement(p.selection, index)
		}
		i = l.value(i, *element)
		if i == failed {
			return failed
		}
		i = l.afterSeparator(i)
		element = &(*element).nextElement
	}
	return i + 1
}

// newElement returns the place of the element with an index, or nil if there is no room.
func (l *lesson) newElement(array *format.Selection, index int) *place {
	if array != nil {
		for selected := range array.Elements {
			if selected >= index {
				return l.shapes.newPlace(array.Elements[index], 0)
			}
		}
	}
	rest := l.shapes.newPlace(nil, 0)
	if rest != nil {
		rest.nextElement = rest
	}
	return rest
}

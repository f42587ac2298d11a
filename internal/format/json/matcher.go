package json

import "github.com/sessionizer/sessionizer/internal/data/value"

// edge is one step through a text: a literal that must come next, and then an action. The literal holds whatever lies
// between two values, such as `},"page":`.
//
// A state of the matcher is a list of edges, and stands for one point in JSON's grammar with all the objects and
// arrays that are open there. The edges come from valid texts, so any text that a path spells is valid too.
// The zero edge is the state that has no edges yet. The assembly reads the fields.
type edge struct {
	literal [maxLiteralBytes]byte
	next    *edge // the state after the action
	other   *edge // the edge to try if this one does not match, or nil

	selectedNames uint64 // for skipName: the nameBit of each name that the object has a selection for
	slot          int32  // the capture that the action writes, or noSlot, or nameSlot
	usualSize     uint16 // of the scalar that taught the edge; the assembly clears it on meeting another size
	length        uint8  // the bytes of literal in use
	action        action
}

// maxLiteralBytes is the size of an AVX2 register.
const maxLiteralBytes = 32

// These slots stand for no capture.
const (
	noSlot   = -1
	nameSlot = -2 // is the slot of every skipName, so that one comparison sorts out all that has been scanned
)

// action is what an edge does after its literal.
type action uint8

const (
	refuse         action = iota
	readScalar            // scans a string, a number or a word
	skipName              // scans a member's name that is not selected
	continueText          // does nothing; the literal is a full piece of a longer one
	openComposite         // captures the start of an object or array, whose bracket was the last byte
	closeComposite        // captures the end of that object or array
	finish                // requires the end of the text
)

// nameBit hashes a name, with its quotes, to one bit.
func nameBit(quoted []byte) uint64 {
	size := len(quoted)
	return 1 << ((size + 2*int(quoted[1]) + 4*int(quoted[size-2])) % 64)
}

// matchAllPortable returns how many of the first texts match. It fills a row of captures, of the given width, for
// each of those, and may have written to the row of the next text. The captures must be clear.
func matchAllPortable(start *edge, texts [][]byte, captures []capture, width int) (matched int) {
	for row, text := range texts {
		if !match(start, text, captures[row*width:]) {
			return row
		}
	}
	return len(texts)
}

// match reports whether a path from an edge spells a text. It takes the first edge of each state that fits, and never
// goes back. A text that has a selected path twice does not match.
func match(e *edge, text []byte, captures []capture) bool {
	at := 0
	for e != nil {
		start := at + int(e.length)
		if start > len(text) || value.Borrow(text[at:start]) != value.Borrow(e.literal[:e.length]) {
			e = e.other
			continue
		}
		end, t := e.act(text, start)
		switch {
		case end == failed:
			e = e.other
			continue
		case e.action == finish:
			return true
		case e.slot < 0:
		case e.action == closeComposite:
			captures[e.slot].end = int32(end)
		case captures[e.slot].token != tokenAbsent:
			return false
		case e.action == openComposite:
			captures[e.slot] = capture{token: tokenComposite, start: int32(start - 1), end: int32(end)}
		default:
			captures[e.slot] = capture{token: t, start: int32(start), end: int32(end)}
		}
		at = end
		e = e.next
	}
	return false
}

// act scans what the edge's action takes from text[start] on. It returns the index after that, or failed.
func (e *edge) act(text []byte, start int) (int, token) {
	var s scanner
	switch {
	case e.action == continueText || e.action == openComposite || e.action == closeComposite:
		return start, tokenAbsent
	case e.action == finish && start == len(text):
		return start, tokenAbsent
	case e.action == readScalar && start < len(text):
		return s.scalar(text, start)
	case e.action == skipName && start < len(text) && text[start] == '"':
		end, t := s.string(text, start+1)
		if end != failed && cannotBeSelected(text[start:end], t, e.selectedNames) {
			return end, t
		}
	}
	return failed, tokenAbsent
}

// cannotBeSelected reports whether a quoted name is sure to be none of the names whose bits are given.
func cannotBeSelected(quoted []byte, t token, selectedNames uint64) bool {
	return selectedNames == 0 || t == tokenString && selectedNames&nameBit(quoted) == 0
}

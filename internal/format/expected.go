package format

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// expectedMember is the member that stood at some place in the last object.
// Producers write their members in a fixed order, so one comparison usually
// replaces scanning a name and looking it up.
type expectedMember struct {
	text    [expectedBytes]byte // from after the last comma up to the value
	length  int32               // of text; 0 if nothing is expected
	capture int32               // of a string here, or noCapture, or notForStrings
	mask    uint32              // a bit for each byte of text

	child *Selection
	// unwanted selects nothing, and serves to expect the members of an object here.
	unwanted *Selection
}

const (
	expectedBytes   = 32
	expectedMembers = 128

	noCapture     = -1
	notForStrings = -2 // paths lead on from here, so a string must also clear their captures
)

// expect remembers the text that led up to the value of an object's nth member.
func (s *Selection) expect(n int, text []byte, child *Selection) {
	if n >= expectedMembers {
		return
	}
	for len(s.expected) <= n {
		s.expected = append(s.expected, expectedMember{})
	}
	e := &s.expected[n]
	if len(text) > expectedBytes {
		e.length = 0
		return
	}
	e.length, e.mask, e.child = int32(copy(e.text[:], text)), 1<<len(text)-1, child
	switch {
	case child == nil:
		e.capture = noCapture
	case len(child.below) > 0:
		e.capture = notForStrings
	default:
		e.capture = int32(child.capture)
	}
}

// selectionFor returns the selection for the member's value, given its first
// byte. Only a top-level member gets an unwanted one, which bounds their number.
func (e *expectedMember) selectionFor(first byte, depth int) *Selection {
	if e.child != nil || first != '{' || depth > 1 {
		return e.child
	}
	if e.unwanted == nil {
		e.unwanted = &Selection{capture: noCapture}
	}
	return e.unwanted
}

// passStringsPortable is the scanner's fast path. From data[i] on, it passes
// members for as long as each has the expected name, a plain ASCII string as its
// value, and a comma after it. If the next has the expected name too, it stops at
// that one's value, and otherwise at its start. Stopping early is always right.
func passStringsPortable(data []byte, i int, expected []expectedMember, captures []capture) (stop, passed int, named bool) {
	for n := range expected {
		e := &expected[n]
		start := i + int(e.length)
		if start >= len(data) || start == i || !bytes.Equal(data[i:start], e.text[:e.length]) {
			return i, n, false
		}
		if data[start] != '"' || e.capture == notForStrings {
			return start, n, true
		}
		end := skipPlain(data, start+1)
		if end+1 >= len(data) || data[end] != '"' || data[end+1] != ',' {
			return start, n, true
		}
		if e.capture != noCapture {
			captures[e.capture] = capture{tokenString, int32(start), int32(end + 1)}
		}
		i = end + 2
	}
	return i, len(expected), false
}

// skipPlain returns the index of the first quote, backslash, control character
// or byte that is not ASCII, or len(data).
func skipPlain(data []byte, i int) int {
	const ones = 0x0101010101010101
	for ; i+8 <= len(data); i += 8 {
		// Each term sets the top bit of a special byte, and of no byte before it.
		// Flipping bit 1 moves the quote next to the control characters.
		w := binary.LittleEndian.Uint64(data[i : i+8])
		if special := ((w ^ ones*0x02 - ones*0x21) | (w ^ ones*'\\' - ones) | w) & (ones * 0x80); special != 0 {
			return i + bits.TrailingZeros64(special)/8
		}
	}
	for i < len(data) && int8(data[i]) >= ' ' && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}

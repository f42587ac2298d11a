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
	capture int32               // of a value here, or noCapture, or entered
	mask    uint32              // a bit for each byte of text

	child *Selection
	// unwanted selects nothing, and serves to expect the members of an object here.
	unwanted *Selection
}

const (
	expectedBytes   = 32
	expectedMembers = 128
	simpleDigits    = 32

	noCapture = -1
	entered   = -2 // paths lead on from here, so a value must also clear their captures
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
	e.length = int32(copy(e.text[:], text))
	e.mask = 1<<len(text) - 1
	e.child = child
	if child != nil {
		e.unwanted = nil
	}
	switch {
	case child == nil:
		e.capture = noCapture
	case len(child.below) > 0:
		e.capture = entered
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

// halt says where the fast path has stopped.
type halt uint8

const (
	beforeMember halt = iota // one that has not the expected name
	beforeValue              // of one that has
	afterObject
)

// passMembersPortable is the scanner's fast path. From data[i] on, it passes an
// object's members for as long as each has the expected name and a simple value:
// a plain ASCII string, a short whole number, a word, or an unwanted object of
// those. Stopping early is always right.
func passMembersPortable(data []byte, i int, expected []expectedMember, captures []capture) (stop, passed int, at halt) {
	for n := range expected {
		e := &expected[n]
		start := i + int(e.length)
		if start >= len(data) || start == i || !bytes.Equal(data[i:start], e.text[:e.length]) {
			return i, n, beforeMember
		}
		end, t := passSimple(data, start, e)
		if end == failed || end >= len(data) || data[end] != ',' && data[end] != '}' || e.capture == entered {
			return start, n, beforeValue
		}
		if e.capture != noCapture {
			captures[e.capture] = capture{token: t, start: int32(start), end: int32(end)}
		}
		i = end + 1
		if data[end] == '}' {
			return i, n + 1, afterObject
		}
	}
	return i, len(expected), beforeMember
}

// passSimple returns where a simple value ends, or failed.
func passSimple(data []byte, i int, e *expectedMember) (end int, t token) {
	switch c := data[i]; {
	case c == '"':
		end = skipPlain(data, i+1)
		if end < len(data) && data[end] == '"' {
			return end + 1, tokenString
		}
	case c == '0':
		return i + 1, tokenInteger
	case c-'0' <= 9:
		end = i
		for end < min(len(data), i+simpleDigits) && data[end]-'0' <= 9 {
			end++
		}
		return end, tokenInteger
	case c == '{' && e.unwanted != nil:
		if end, _, at := passMembersPortable(data, i+1, e.unwanted.expected, nil); at == afterObject {
			return end, tokenComposite
		}
	case bytes.HasPrefix(data[i:], []byte("true")):
		return i + 4, tokenTrue
	case bytes.HasPrefix(data[i:], []byte("false")):
		return i + 5, tokenFalse
	case bytes.HasPrefix(data[i:], []byte("null")):
		return i + 4, tokenNull
	}
	return failed, tokenAbsent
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

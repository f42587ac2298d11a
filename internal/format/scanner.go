package format

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// token is the class of a scanned JSON value.
type token uint8

const (
	tokenAbsent token = iota
	tokenNull
	tokenTrue
	tokenFalse
	tokenInteger
	tokenDecimal
	tokenString
	tokenEscapedString
	tokenComposite
)

// capture locates a wanted value in the record, quotes included.
type capture struct {
	token      token
	start, end int32
}

// fault is why a record is not acceptable JSON.
type fault uint8

const (
	faultSyntax fault = iota
	faultEncoding
	faultDepth
)

// scanner validates a JSON text in one pass, and notes where the selected
// values are. Its methods take the index at which something starts and return
// the index after it, or failed.
type scanner struct {
	captures []capture
	name     []byte // scratch for a member's name with escapes

	fault   fault
	faultAt int
}

const failed = -1

func (s *scanner) fail(at int, f fault) int {
	s.fault, s.faultAt = f, at
	return failed
}

// document scans a whole JSON text.
func (s *scanner) document(data []byte, i int, root *selection) bool {
	if i = s.value(data, i, root, 0); i == failed {
		return false
	}
	if i = skipSpace(data, i); i < len(data) {
		s.fail(i, faultSyntax)
		return false
	}
	return true
}

func skipSpace(data []byte, i int) int {
	for i < len(data) && data[i] <= ' ' && (data[i] == ' ' || data[i] == '\n' || data[i] == '\r' || data[i] == '\t') {
		i++
	}
	return i
}

// value scans a value, and the space before it. depth counts what encloses it.
func (s *scanner) value(data []byte, i int, sel *selection, depth int) int {
	if i = skipSpace(data, i); i >= len(data) {
		return s.fail(i, faultSyntax)
	}
	if sel != nil {
		// Of two members with one name the last counts, whole.
		for _, c := range sel.below {
			s.captures[c].token = tokenAbsent
		}
	}
	end, t := 0, tokenComposite
	switch data[i] {
	case '"':
		end, t = s.stringRest(data, i+1)
	case '{':
		end = s.object(data, i+1, sel, depth+1)
	case '[':
		end = s.array(data, i+1, sel, depth+1)
	case 't':
		end, t = s.literal(data, i, "true"), tokenTrue
	case 'f':
		end, t = s.literal(data, i, "false"), tokenFalse
	case 'n':
		end, t = s.literal(data, i, "null"), tokenNull
	default:
		end, t = s.number(data, i)
	}
	if sel != nil && sel.capture >= 0 {
		s.captures[sel.capture] = capture{t, int32(i), int32(end)}
	}
	return end
}

// object scans from after the opening brace.
func (s *scanner) object(data []byte, i int, sel *selection, depth int) int {
	if depth > MaxDepth {
		return s.fail(i, faultDepth)
	}
	if i = skipSpace(data, i); i < len(data) && data[i] == '}' {
		return i + 1
	}
	var expected []expectedMember
	if sel != nil {
		expected = sel.expected
	}
	for n := 0; ; n++ {
		if n < len(expected) {
			var matched int
			i, matched = s.expectedStrings(data, i, expected[n:])
			n += matched
		}
		if i = s.member(data, i, sel, n, depth); i == failed {
			return failed
		}
		if i = skipSpace(data, i); i >= len(data) || data[i] != ',' {
			return s.closing(data, i, '}')
		}
		i++
	}
}

// expectedStrings is the fast path. It scans members for as long as each has the
// expected name, a plain ASCII string as its value, and a comma after it. It
// returns where the first other member starts, and how many there were before.
func (s *scanner) expectedStrings(data []byte, i int, expected []expectedMember) (int, int) {
	for n := range expected {
		e := &expected[n]
		start := i + len(e.text)
		if len(data)-i <= expectedBytes || start == i || !e.matchesWords((*[expectedBytes]byte)(data[i:])) || data[start] != '"' {
			return i, n
		}
		end := start + 1
		for ; ; end += 8 {
			if len(data)-end <= 8 {
				return i, n
			}
			if special := specialBytes(binary.LittleEndian.Uint64(data[end : end+8])); special != 0 {
				end += bits.TrailingZeros64(special) / 8
				break
			}
		}
		if data[end] != '"' || data[end+1] != ',' {
			return i, n
		}
		if child := e.child; child != nil {
			if len(child.below) > 0 {
				return i, n
			}
			s.captures[child.capture] = capture{tokenString, int32(start), int32(end + 1)}
		}
		i = end + 2
	}
	return i, len(expected)
}

// member scans an object's nth name and value.
func (s *scanner) member(data []byte, i int, sel *selection, n, depth int) int {
	if sel != nil && n < len(sel.expected) {
		if e := &sel.expected[n]; len(e.text) > 0 && bytes.HasPrefix(data[i:], e.text) {
			child := e.child
			if i += len(e.text); child == nil && i < len(data) && data[i] == '{' {
				child = e.inside(depth)
			}
			return s.value(data, i, child, depth)
		}
	}
	i, child := s.memberName(data, i, sel, n)
	if i == failed {
		return failed
	}
	return s.value(data, i, child, depth)
}

// memberName scans an object's nth name and its colon.
func (s *scanner) memberName(data []byte, from int, sel *selection, n int) (int, *selection) {
	start := skipSpace(data, from)
	if start >= len(data) || data[start] != '"' {
		return s.fail(start, faultSyntax), nil
	}
	end, t := s.stringRest(data, start+1)
	if end == failed {
		return failed, nil
	}
	i := s.closing(data, skipSpace(data, end), ':')
	if i == failed || sel == nil {
		return i, nil
	}
	name := data[start+1 : end-1]
	if t == tokenEscapedString {
		s.name = appendUnescaped(s.name[:0], name)
		name = s.name
	}
	child := sel.members[string(name)]
	i = skipSpace(data, i)
	sel.expect(n, data[from:i], child)
	return i, child
}

// array scans from after the opening bracket.
func (s *scanner) array(data []byte, i int, sel *selection, depth int) int {
	if depth > MaxDepth {
		return s.fail(i, faultDepth)
	}
	if i = skipSpace(data, i); i < len(data) && data[i] == ']' {
		return i + 1
	}
	for n := 0; ; n++ {
		var child *selection
		if sel != nil {
			child = sel.elements[n]
		}
		if i = s.value(data, i, child, depth); i == failed {
			return failed
		}
		if i = skipSpace(data, i); i < len(data) && data[i] == ',' {
			i++
			continue
		}
		return s.closing(data, i, ']')
	}
}

func (s *scanner) closing(data []byte, i int, want byte) int {
	if i < len(data) && data[i] == want {
		return i + 1
	}
	return s.fail(i, faultSyntax)
}

func (s *scanner) literal(data []byte, i int, word string) int {
	if end := i + len(word); end <= len(data) && string(data[i:end]) == word {
		return end
	}
	return s.fail(i, faultSyntax)
}

func (s *scanner) number(data []byte, i int) (int, token) {
	if data[i] == '-' {
		i++
	}
	if i < len(data) && data[i] == '0' {
		i++
	} else if i = s.digits(data, i); i == failed {
		return failed, tokenAbsent
	}
	t := tokenInteger
	if i < len(data) && data[i] == '.' {
		if i, t = s.digits(data, i+1), tokenDecimal; i == failed {
			return failed, tokenAbsent
		}
	}
	if i < len(data) && data[i]|0x20 == 'e' {
		if i++; i < len(data) && (data[i] == '+' || data[i] == '-') {
			i++
		}
		return s.digits(data, i), tokenDecimal
	}
	return i, t
}

func (s *scanner) digits(data []byte, start int) int {
	i := start
	for i < len(data) && data[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return s.fail(i, faultSyntax)
	}
	return i
}

// specialBytes sets the top bit of the first byte of w that is a quote, a
// backslash, a control character or not ASCII. Later bytes may be set wrongly.
func specialBytes(w uint64) uint64 {
	const ones = 0x0101010101010101
	// Flipping bit 1 moves the quote next to the control characters.
	return ((w ^ ones*0x02 - ones*0x21) | (w ^ ones*'\\' - ones) | w) & (ones * 0x80)
}

// stringRest scans from after the opening quote.
func (s *scanner) stringRest(data []byte, i int) (int, token) {
	t := tokenString
	for {
		for i+8 <= len(data) {
			if special := specialBytes(binary.LittleEndian.Uint64(data[i:])); special != 0 {
				i += bits.TrailingZeros64(special) / 8
				break
			}
			i += 8
		}
		if i >= len(data) {
			return s.fail(i, faultSyntax), t
		}
		switch c := data[i]; {
		case c == '"':
			return i + 1, t
		case c == '\\':
			if i, t = s.escape(data, i+1), tokenEscapedString; i == failed {
				return failed, t
			}
		case c < ' ':
			return s.fail(i, faultSyntax), t
		case c < utf8.RuneSelf:
			i++
		default:
			_, size := utf8.DecodeRune(data[i:])
			if size == 1 {
				return s.fail(i, faultEncoding), t
			}
			i += size
		}
	}
}

// escape scans from after a backslash.
func (s *scanner) escape(data []byte, i int) int {
	switch {
	case i >= len(data):
	case bytes.IndexByte([]byte(escapeLetters), data[i]) >= 0:
		return i + 1
	case data[i] == 'u' && hexRune(data[i+1:]) >= 0:
		return i + 5
	}
	return s.fail(i, faultSyntax)
}

package json

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
)

// token is the class of a scanned value.
type token uint8

// The tokens. The three strings are in rising order of the work that decoding them takes.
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
	tokenInvalidUTF8String // it may have escapes too
)

// capture locates a selected value as data[start:end], with its quotes if it is a string.
type capture struct {
	token      token
	start, end int32
}

// fault is why a text is not acceptable JSON.
type fault uint8

const (
	faultSyntax fault = iota
	faultDepth
)

// failed is the index that the scanner's methods return after a fault.
const failed = -1

// scanner validates a JSON text in one pass, and notes where the selected values are.
// Each method takes the index at which something starts, and returns the index after it or failed.
type scanner struct {
	root     *node
	captures []capture
	name     []byte // a buffer for a member's name that has escapes

	// mayNeedRepair means that the text may hold what JSON forbids and readers accept: bytes that are not UTF-8,
	// half a surrogate pair, or one of nonFiniteWords.
	mayNeedRepair bool

	fault   fault
	faultAt int
}

// newScanner returns a scanner of the selected paths. Later changes to the Selection have no effect on it.
func newScanner(s *format.Selection) scanner {
	last := s.Capture
	for _, c := range s.Descendants {
		last = max(last, c)
	}
	return scanner{root: newNode(s), captures: make([]capture, last+1)}
}

func (s *scanner) fail(at int, f fault) int {
	s.fault = f
	s.faultAt = at
	return failed
}

// rejection describes the fault after document has reported false.
func (s *scanner) rejection(data []byte) record.Rejection {
	if s.fault == faultDepth {
		return record.Overnested
	}
	detail := "the JSON ends before it is complete; a record holds one whole object"
	if s.faultAt < len(data) {
		detail = fmt.Sprintf("unexpected %q at byte %d", data[s.faultAt:s.faultAt+1], s.faultAt+1)
	}
	return record.Rejection{Reason: record.InvalidJSON, Detail: detail}
}

// document reports whether data[i:] is one whole JSON text.
func (s *scanner) document(data []byte, i int) bool {
	s.mayNeedRepair = false
	i = s.value(data, i, s.root, 0)
	if i == failed {
		return false
	}

	i = skipSpace(data, i)
	if i < len(data) {
		s.fail(i, faultSyntax)
		return false
	}
	return true
}

func skipSpace(data []byte, i int) int {
	// The first comparison settles nearly every byte.
	for i < len(data) && data[i] <= ' ' && (data[i] == ' ' || data[i] == '\n' || data[i] == '\r' || data[i] == '\t') {
		i++
	}
	return i
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// value scans a value and the space before it. depth counts the objects and arrays around the value.
func (s *scanner) value(data []byte, i int, n *node, depth int) int {
	i = skipSpace(data, i)
	if i >= len(data) {
		return s.fail(i, faultSyntax)
	}
	if n != nil {
		// Of two members with one name, the last replaces the first entirely.
		for _, c := range n.descendants {
			s.captures[c].token = tokenAbsent
		}
	}

	var end int
	t := tokenComposite
	switch data[i] {
	case '"':
		end, t = s.string(data, i+1)
	case '{':
		end = s.object(data, i+1, n, depth+1)
	case '[':
		end = s.array(data, i+1, n, depth+1)
	case 't':
		end = s.literal(data, i, "true")
		t = tokenTrue
	case 'f':
		end = s.literal(data, i, "false")
		t = tokenFalse
	case 'n':
		end = s.literal(data, i, "null")
		t = tokenNull
	default:
		end, t = s.number(data, i)
		if end == failed {
			end = s.nonFinite(data, i)
			t = tokenNull
		}
	}

	if n != nil && n.capture >= 0 {
		s.captures[n.capture] = capture{token: t, start: int32(i), end: int32(end)}
	}
	return end
}

// object scans from after the opening brace.
func (s *scanner) object(data []byte, i int, n *node, depth int) int {
	if depth > record.MaxDepth {
		return s.fail(i, faultDepth)
	}
	i = skipSpace(data, i)
	if i < len(data) && data[i] == '}' {
		return i + 1
	}

	for position := 0; ; position++ {
		at := beforeMember
		if n != nil && position < len(n.expected) {
			var matched int
			i, matched, at = matchMembers(data, i, n.expected[position:], s.captures)
			if at == afterObject {
				return i
			}
			position += matched
		}

		// The fast path has left this member, or only its value, to the scanner.
		var child *node
		if at == beforeValue {
			child = n.expected[position].nodeFor(data[i], depth)
		} else {
			i, child = s.memberName(data, i, n, position)
			if i == failed {
				return failed
			}
		}
		i = s.value(data, i, child, depth)
		if i == failed {
			return failed
		}

		i = skipSpace(data, i)
		if i >= len(data) || data[i] != ',' {
			return s.delimiter(data, i, '}')
		}
		i++
	}
}

// memberName scans a member's name and its colon, and returns the member's node too.
// The parent then expects the same text at that position of the next object.
func (s *scanner) memberName(data []byte, from int, parent *node, position int) (int, *node) {
	start := skipSpace(data, from)
	if start >= len(data) || data[start] != '"' {
		return s.fail(start, faultSyntax), nil
	}
	end, t := s.string(data, start+1)
	if end == failed {
		return failed, nil
	}
	i := s.delimiter(data, skipSpace(data, end), ':')
	if i == failed || parent == nil {
		return i, nil
	}

	name := data[start+1 : end-1]
	if t == tokenEscapedString {
		s.name, _ = format.AppendUnescaped(s.name[:0], name)
		name = s.name
	}
	child := parent.members[string(name)]

	i = skipSpace(data, i)
	parent.expect(position, data[from:i], child)
	return i, child
}

// array scans from after the opening bracket.
func (s *scanner) array(data []byte, i int, n *node, depth int) int {
	if depth > record.MaxDepth {
		return s.fail(i, faultDepth)
	}
	i = skipSpace(data, i)
	if i < len(data) && data[i] == ']' {
		return i + 1
	}

	for index := 0; ; index++ {
		var child *node
		if n != nil {
			child = n.elements[index]
		}
		i = s.value(data, i, child, depth)
		if i == failed {
			return failed
		}

		i = skipSpace(data, i)
		if i >= len(data) || data[i] != ',' {
			return s.delimiter(data, i, ']')
		}
		i++
	}
}

func (s *scanner) delimiter(data []byte, i int, want byte) int {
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
	} else {
		i = s.digits(data, i)
		if i == failed {
			return failed, tokenAbsent
		}
	}

	t := tokenInteger
	if i < len(data) && data[i] == '.' {
		i = s.digits(data, i+1)
		if i == failed {
			return failed, tokenAbsent
		}
		t = tokenDecimal
	}

	if i < len(data) && data[i]|lowerCaseBit == 'e' {
		i++
		if i < len(data) && (data[i] == '+' || data[i] == '-') {
			i++
		}
		return s.digits(data, i), tokenDecimal
	}
	return i, t
}

// lowerCaseBit makes an ASCII letter lower case.
const lowerCaseBit = 0x20

// nonFinite scans one of nonFiniteWords where number has failed. If there is none, the number's fault stands.
func (s *scanner) nonFinite(data []byte, i int) int {
	length := nonFiniteLength(data[i:])
	if length == 0 {
		return failed
	}
	s.mayNeedRepair = true
	return i + length
}

func (s *scanner) digits(data []byte, start int) int {
	i := start
	for i < len(data) && isDigit(data[i]) {
		i++
	}
	if i == start {
		return s.fail(i, faultSyntax)
	}
	return i
}

// string scans from after the opening quote.
func (s *scanner) string(data []byte, i int) (int, token) {
	t := tokenString
	for {
		i = format.SkipPlain(data, i)
		if i >= len(data) {
			return s.fail(i, faultSyntax), t
		}
		switch c := data[i]; {
		case c == '"':
			return i + 1, t
		case c == '\\':
			i = s.escape(data, i+1)
			t = max(t, tokenEscapedString)
			if i == failed {
				return failed, t
			}
		case c < ' ':
			return s.fail(i, faultSyntax), t
		default:
			_, size := utf8.DecodeRune(data[i:])
			if size == 1 {
				s.mayNeedRepair = true
				t = tokenInvalidUTF8String
			}
			i += size
		}
	}
}

// escape scans from after a backslash.
func (s *scanner) escape(data []byte, i int) int {
	if i >= len(data) {
		return s.fail(i, faultSyntax)
	}
	if bytes.IndexByte([]byte(format.EscapeLetters), data[i]) >= 0 {
		return i + 1
	}
	if data[i] != 'u' || format.HexRune(data[i+1:]) < 0 {
		return s.fail(i, faultSyntax)
	}
	if data[i+1]|lowerCaseBit == 'd' { // Every surrogate starts with this digit.
		s.mayNeedRepair = true
	}
	return i + len("u0000")
}

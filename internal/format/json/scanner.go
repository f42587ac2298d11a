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

// The tokens. A string of either sort may hold bytes that are not UTF-8.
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
	captures []capture
	name     []byte // a buffer for a member's name that has escapes

	fault   fault
	faultAt int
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
func (s *scanner) document(data []byte, i int, root *format.Selection) bool {
	i = s.value(data, i, root, 0)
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
func (s *scanner) value(data []byte, i int, n *format.Selection, depth int) int {
	i = skipSpace(data, i)
	if i >= len(data) {
		return s.fail(i, faultSyntax)
	}
	if n != nil {
		// Of two members with one name, the last replaces the first entirely.
		for _, c := range n.Descendants {
			s.captures[c].token = tokenAbsent
		}
	}

	var end int
	t := tokenComposite
	switch data[i] {
	case '{':
		end = s.object(data, i+1, n, depth+1)
	case '[':
		end = s.array(data, i+1, n, depth+1)
	default:
		end, t = s.scalar(data, i)
	}

	if n.Wanted() {
		s.captures[n.Capture] = capture{token: t, start: int32(i), end: int32(end)}
	}
	return end
}

// scalar scans a string, a number or a word. The text must have a byte at i.
func (s *scanner) scalar(data []byte, i int) (int, token) {
	switch data[i] {
	case '"':
		return s.string(data, i+1)
	case 't':
		return s.literal(data, i, "true"), tokenTrue
	case 'f':
		return s.literal(data, i, "false"), tokenFalse
	case 'n':
		return s.literal(data, i, "null"), tokenNull
	}
	if end, t := s.number(data, i); end != failed {
		return end, t
	}
	return nonFinite(data, i), tokenNull
}

// object scans from after the opening brace.
func (s *scanner) object(data []byte, i int, n *format.Selection, depth int) int {
	if depth > record.MaxDepth {
		return s.fail(i, faultDepth)
	}
	i = skipSpace(data, i)
	if i < len(data) && data[i] == '}' {
		return i + 1
	}

	for {
		var child *format.Selection
		i, child = s.memberName(data, i, n)
		if i == failed {
			return failed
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

// memberName scans a member's name and its colon, and returns the member's selection too.
func (s *scanner) memberName(data []byte, from int, parent *format.Selection) (int, *format.Selection) {
	start := skipSpace(data, from)
	if start >= len(data) || data[start] != '"' {
		return s.fail(start, faultSyntax), nil
	}
	end, t := s.string(data, start+1)
	if end == failed {
		return failed, nil
	}
	i := s.delimiter(data, skipSpace(data, end), ':')
	if i == failed {
		return failed, nil
	}
	return i, s.member(parent, data[start:end], t)
}

// member returns the selection of the member with a quoted name, or nil.
func (s *scanner) member(parent *format.Selection, quoted []byte, t token) *format.Selection {
	if parent == nil {
		return nil
	}
	name := quoted[1 : len(quoted)-1]
	if t == tokenEscapedString {
		s.name, _ = format.AppendUnescaped(s.name[:0], name)
		name = s.name
	}
	return parent.Members[string(name)]
}

// array scans from after the opening bracket.
func (s *scanner) array(data []byte, i int, n *format.Selection, depth int) int {
	if depth > record.MaxDepth {
		return s.fail(i, faultDepth)
	}
	i = skipSpace(data, i)
	if i < len(data) && data[i] == ']' {
		return i + 1
	}

	for index := 0; ; index++ {
		var child *format.Selection
		if n != nil {
			child = n.Elements[index]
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
func nonFinite(data []byte, i int) int {
	length := nonFiniteLength(data[i:])
	if length == 0 {
		return failed
	}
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
			t = tokenEscapedString
			if i == failed {
				return failed, t
			}
		case c < ' ':
			return s.fail(i, faultSyntax), t
		default:
			for i < len(data) && data[i] >= utf8.RuneSelf {
				i++
			}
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
	return i + len("u0000")
}

package format

import (
	"bytes"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/record"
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
	tokenFlawedString // it has bytes that are not UTF-8, and perhaps escapes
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
	faultDepth
)

// scanner validates a JSON text in one pass, and notes where the selected
// values are. Its methods take the index at which something starts and return
// the index after it, or failed.
type scanner struct {
	captures []capture
	name     []byte // scratch for a member's name with escapes

	// flawed means that the text may have what JSON does not allow, and reading forgives: bytes
	// that are not UTF-8, half a surrogate pair, or a word of nonFinite.
	flawed bool

	fault   fault
	faultAt int
}

const failed = -1

func (s *scanner) fail(at int, f fault) int {
	s.fault = f
	s.faultAt = at
	return failed
}

// document scans a whole JSON text.
func (s *scanner) document(data []byte, i int, root *Selection) bool {
	s.flawed = false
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
	for i < len(data) && data[i] <= ' ' && (data[i] == ' ' || data[i] == '\n' || data[i] == '\r' || data[i] == '\t') {
		i++
	}
	return i
}

// value scans a value, and the space before it. depth counts what encloses it.
func (s *scanner) value(data []byte, i int, sel *Selection, depth int) int {
	i = skipSpace(data, i)
	if i >= len(data) {
		return s.fail(i, faultSyntax)
	}
	if sel != nil {
		// Of two members with one name the last counts, whole.
		for _, c := range sel.below {
			s.captures[c].token = tokenAbsent
		}
	}
	var end int
	t := tokenComposite
	switch data[i] {
	case '"':
		end, t = s.stringRest(data, i+1)
	case '{':
		end = s.object(data, i+1, sel, depth+1)
	case '[':
		end = s.array(data, i+1, sel, depth+1)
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
	if sel != nil && sel.capture >= 0 {
		s.captures[sel.capture] = capture{token: t, start: int32(i), end: int32(end)}
	}
	return end
}

// object scans from after the opening brace.
func (s *scanner) object(data []byte, i int, sel *Selection, depth int) int {
	if depth > record.MaxDepth {
		return s.fail(i, faultDepth)
	}
	i = skipSpace(data, i)
	if i < len(data) && data[i] == '}' {
		return i + 1
	}
	for n := 0; ; n++ {
		var child *Selection
		at := beforeMember
		if sel != nil && n < len(sel.expected) {
			var passed int
			i, passed, at = passMembers(data, i, sel.expected[n:], s.captures)
			if at == afterObject {
				return i
			}
			n += passed
		}
		if at == beforeValue {
			child = sel.expected[n].selectionFor(data[i], depth)
		} else if i, child = s.memberName(data, i, sel, n); i == failed {
			return failed
		}
		i = s.value(data, i, child, depth)
		if i == failed {
			return failed
		}
		i = skipSpace(data, i)
		if i >= len(data) || data[i] != ',' {
			return s.closing(data, i, '}')
		}
		i++
	}
}

// memberName scans an object's nth name and its colon.
func (s *scanner) memberName(data []byte, from int, sel *Selection, n int) (int, *Selection) {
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
		s.name, _ = appendUnescaped(s.name[:0], name)
		name = s.name
	}
	child := sel.Members[string(name)]
	i = skipSpace(data, i)
	sel.expect(n, data[from:i], child)
	return i, child
}

// array scans from after the opening bracket.
func (s *scanner) array(data []byte, i int, sel *Selection, depth int) int {
	if depth > record.MaxDepth {
		return s.fail(i, faultDepth)
	}
	i = skipSpace(data, i)
	if i < len(data) && data[i] == ']' {
		return i + 1
	}
	for n := 0; ; n++ {
		var child *Selection
		if sel != nil {
			child = sel.Elements[n]
		}
		i = s.value(data, i, child, depth)
		if i == failed {
			return failed
		}
		i = skipSpace(data, i)
		if i < len(data) && data[i] == ',' {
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
		i = s.digits(data, i+1)
		t = tokenDecimal
		if i == failed {
			return failed, tokenAbsent
		}
	}
	if i < len(data) && data[i]|0x20 == 'e' {
		i++
		if i < len(data) && (data[i] == '+' || data[i] == '-') {
			i++
		}
		return s.digits(data, i), tokenDecimal
	}
	return i, t
}

// nonFinite follows a number that has failed, and leaves its fault.
func (s *scanner) nonFinite(data []byte, i int) int {
	length := nonFiniteLength(data[i:])
	if length == 0 {
		return failed
	}
	s.flawed = true
	return i + length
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

// stringRest scans from after the opening quote.
func (s *scanner) stringRest(data []byte, i int) (int, token) {
	t := tokenString
	for {
		i = skipPlain(data, i)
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
				s.flawed = true
				t = tokenFlawedString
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
		s.flawed = s.flawed || data[i+1]|0x20 == 'd'
		return i + 5
	}
	return s.fail(i, faultSyntax)
}

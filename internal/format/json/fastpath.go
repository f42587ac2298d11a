package json

import (
	"bytes"

	"github.com/sessionizer/sessionizer/internal/format"
)

// stopPoint says where the fast path has stopped.
type stopPoint uint8

const (
	beforeMember stopPoint = iota // the member does not have the expected name
	beforeValue                   // the member has the expected name, but its value is not simple
	afterObject
)

// maxSimpleDigits is how many digits of a number the assembly sees at once.
const maxSimpleDigits = 32

// matchMembersPortable is the scanner's fast path. From data[i] on, it scans an object's members for as long as each
// has the expected name and a simple value: a plain ASCII string, a short whole number, true, false, null, or an
// unwanted object of such values. It returns the index at which it stopped, and how many members it has scanned.
//
// Stopping early is always correct, because the scanner goes on from there.
func matchMembersPortable(
	data []byte, i int, expected []expectedMember, captures []capture,
) (stop, matched int, at stopPoint) {
	for n := range expected {
		e := &expected[n]
		start := i + int(e.length)
		if start >= len(data) || start == i || !bytes.Equal(data[i:start], e.text[:e.length]) {
			return i, n, beforeMember
		}

		end, t := skipSimpleValue(data, start, e)
		if end == failed || end >= len(data) || e.capture == hasDescendants {
			return start, n, beforeValue
		}
		separator := data[end]
		if separator != ',' && separator != '}' {
			return start, n, beforeValue
		}

		if e.capture != noCapture {
			captures[e.capture] = capture{token: t, start: int32(start), end: int32(end)}
		}
		i = end + 1
		if separator == '}' {
			return i, n + 1, afterObject
		}
	}
	return i, len(expected), beforeMember
}

// skipSimpleValue returns the index after the simple value at data[i], or failed.
func skipSimpleValue(data []byte, i int, e *expectedMember) (end int, t token) {
	switch c := data[i]; {
	case c == '"':
		end = format.SkipPlain(data, i+1)
		if end < len(data) && data[end] == '"' {
			return end + 1, tokenString
		}
	case c == '0':
		return i + 1, tokenInteger
	case isDigit(c):
		end = i
		for end < min(len(data), i+maxSimpleDigits) && isDigit(data[end]) {
			end++
		}
		return end, tokenInteger
	case c == '{' && e.unwanted != nil:
		if end, _, at := matchMembersPortable(data, i+1, e.unwanted.expected, nil); at == afterObject {
			return end, tokenComposite
		}
	case bytes.HasPrefix(data[i:], []byte("true")):
		return i + len("true"), tokenTrue
	case bytes.HasPrefix(data[i:], []byte("false")):
		return i + len("false"), tokenFalse
	case bytes.HasPrefix(data[i:], []byte("null")):
		return i + len("null"), tokenNull
	}
	return failed, tokenAbsent
}

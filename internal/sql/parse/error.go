// Package parse turns SQL text into a syntax tree.
package parse

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text is SQL, with the name of the setting or file that it came from.
type Text struct {
	Origin string
	SQL    string
}

// Span is the half-open range of bytes [start, end) of a Text.
type Span struct {
	Text       *Text
	Start, End int
}

func (s Span) String() string { return s.Text.SQL[s.Start:s.End] }

func (s Span) Through(last Span) Span { return Span{Text: s.Text, Start: s.Start, End: last.End} }

// Error is a mistake at a place in a Text.
type Error struct {
	Message string
	At      Span
}

// excerptWidth is how many characters of a long line are shown around a mistake.
const excerptWidth = 60

func (e *Error) Error() string {
	before := e.At.Text.SQL[:e.At.Start]
	after := e.At.Text.SQL[e.At.Start:]
	line := strings.Count(before, "\n") + 1
	left := []rune(before[strings.LastIndexByte(before, '\n')+1:])
	after, _, _ = strings.Cut(after, "\n")
	right := []rune(strings.TrimRight(after, "\r"))
	column := len(left) + 1
	if len(left) > excerptWidth {
		left = append([]rune("..."), left[len(left)-excerptWidth:]...)
	}
	width := max(1, min(utf8.RuneCountInString(e.At.String()), len(right), excerptWidth))
	if len(right) > excerptWidth {
		right = append(right[:excerptWidth], []rune("...")...)
	}
	excerpt := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, string(left)+string(right))
	return fmt.Sprintf("%s, line %d, column %d: %s\n  %s\n  %s%s",
		e.At.Text.Origin, line, column, e.Message, excerpt, strings.Repeat(" ", len(left)), strings.Repeat("^", width))
}

// Fail abandons parsing or planning. Compile recovers the Error.
func Fail(at Span, message string, args ...any) {
	const kept = 200 // characters at each end of a message that quotes something very long
	text := []rune(fmt.Sprintf(message, args...))
	if len(text) > 3*kept {
		text = slices.Concat(text[:kept], []rune(" ... "), text[len(text)-kept:])
	}
	panic(&Error{Message: string(text), At: at})
}

func Catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case *Error:
		*err = caught
	default:
		panic(caught)
	}
}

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

// Span is the half-open range of bytes [Start, End) of a Text.
type Span struct {
	Text       *Text
	Start, End int
}

func (t *Text) span(start, end int) Span { return Span{Text: t, Start: start, End: end} }

// String returns the text that the span covers.
func (s Span) String() string { return s.Text.SQL[s.Start:s.End] }

// Through returns the span from the start of s to the end of last.
func (s Span) Through(last Span) Span { return s.Text.span(s.Start, last.End) }

// Error is a mistake at a place in a Text.
type Error struct {
	Message string
	At      Span
}

// excerptWidth is how many characters of a long line are shown on each side of a mistake.
const excerptWidth = 60

// Error gives the origin, line, column and message, and then the line itself with the mistake underlined.
func (e *Error) Error() string {
	before := e.At.Text.SQL[:e.At.Start]
	restOfLine, _, _ := strings.Cut(e.At.Text.SQL[e.At.Start:], "\n")
	left := []rune(before[strings.LastIndexByte(before, '\n')+1:])
	right := []rune(strings.TrimRight(restOfLine, "\r"))

	line := strings.Count(before, "\n") + 1
	column := len(left) + 1
	underlined := max(1, min(utf8.RuneCountInString(e.At.String()), len(right), excerptWidth))

	if len(left) > excerptWidth {
		left = append([]rune("..."), left[len(left)-excerptWidth:]...)
	}
	if len(right) > excerptWidth {
		right = append(right[:excerptWidth], []rune("...")...)
	}
	excerpt := strings.Map(controlToSpace, string(left)+string(right))
	underline := strings.Repeat(" ", len(left)) + strings.Repeat("^", underlined)

	return fmt.Sprintf("%s, line %d, column %d: %s\n  %s\n  %s",
		e.At.Text.Origin, line, column, e.Message, excerpt, underline)
}

// controlToSpace keeps tabs from moving the underline, and escape sequences from reaching a terminal.
func controlToSpace(r rune) rune {
	if unicode.IsControl(r) {
		return ' '
	}
	return r
}

// Fail abandons parsing or planning with an *Error. It panics, so the function that began the work must defer Catch.
func Fail(at Span, message string, args ...any) {
	const kept = 200 // characters at each end of a message that quotes something very long
	text := []rune(fmt.Sprintf(message, args...))
	if len(text) > 3*kept {
		text = slices.Concat(text[:kept], []rune(" ... "), text[len(text)-kept:])
	}
	panic(&Error{Message: string(text), At: at})
}

// Catch stores the error of a call to Fail in err. It must be deferred, and it lets any other panic go on.
func Catch(err *error) {
	caught := recover()
	if caught == nil {
		return
	}
	mistake, isMistake := caught.(*Error)
	if !isMistake {
		panic(caught)
	}
	*err = mistake
}

package replay

import (
	"errors"
	"io"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// element is the state of the search for a record's end. Sound JSON ends where
// its brackets balance. A damaged record runs up to what seems to be the next,
// by the grammar and the layout. Judging it is left to the decoder.
type element struct {
	startLine int64 // 0 between elements
	indent    int   // the margin of that line
	end       int   // after the last token that is not a comma
	open      []byte
	last      token
	layout    layout
	inString  bool
	bare      bool // a lone string, number or word so far
	damaged   bool
	spilling  bool // its start is no longer held

	// The first line that looks like the next record's, if its index is above 0,
	// and end as it was there. It counts only if this record proves damaged.
	sibling    place
	siblingEnd int
}

// token is a punctuation mark, or one of these.
type token byte

const (
	nameToken   token = 'n'
	stringToken token = 's'
	wordToken   token = 'w'
)

// layout is how an object's members are set out.
type layout uint8

const (
	oneLine layout = iota
	indented
	flush // on lines of their own, so indentation says nothing
)

// scan goes on through the element, and reports whether it is complete.
func (s *splitter) scan() bool {
	for s.at.index < len(s.rest) {
		if s.inString {
			if !s.scanString() {
				break
			}
			continue
		}
		c := s.rest[s.at.index]
		if isSpace(c) {
			s.at.pass(c)
			s.at.index++
			continue
		}
		if s.at.fresh {
			s.noteLine(c)
		}
		if s.sibling.index > 0 && (s.damaged || s.sibling.index < s.retraced) {
			return s.retrace()
		}
		if s.endsBefore(c) {
			return s.sibling.index == 0 || s.retrace()
		}
		s.accept(c)
		if len(s.open) == 0 && !s.damaged && !s.bare {
			return true
		}
	}
	ended := errors.Is(s.err, io.EOF)
	if s.sibling.index > 0 && (ended || s.full()) {
		return s.retrace()
	}
	return ended && (s.spilling || !s.full())
}

// noteLine learns from the first token of a line.
func (s *splitter) noteLine(c byte) {
	outer := s.at.margin <= s.indent
	switch {
	case c == '"' && s.layout == oneLine && outer:
		s.layout = flush
	case c == '"' && s.layout == oneLine:
		s.layout = indented
	case (c == '{' || c == '[') && outer && s.layout != flush && s.sibling.index == 0 && (!s.spilling || s.damaged):
		s.sibling = s.at
		s.siblingEnd = s.end
	}
}

// retrace ends the element at its sibling. No byte is gone back over twice, so time stays linear.
func (s *splitter) retrace() bool {
	s.retraced = max(s.retraced, s.at.index)
	s.at = s.sibling
	s.end = s.siblingEnd
	s.open = append(s.open, '{') // it was cut short
	return true
}

// endsBefore reports whether c belongs to what follows the element.
func (s *splitter) endsBefore(c byte) bool {
	if c != '{' && len(s.open) > 0 || s.layout == indented && s.at.margin > s.indent {
		return false
	}
	switch c {
	case ',':
		return s.bare
	case ']':
		return s.arrayLine != 0
	case '[':
		return s.at.fresh && !s.wantsValue()
	case '{':
		if s.wantsValue() {
			return false
		}
		// Within a line, a colon or a comma is missing rather than a brace.
		slip := !s.at.fresh && len(s.open) > 0 && (s.last == nameToken || s.last == stringToken || s.inside(0) == '[')
		return !slip && (s.last != ',' || s.inside(1) != '[')
	}
	return false
}

// accept passes a token's first byte.
func (s *splitter) accept(c byte) {
	next := token(c)
	switch c {
	case ',':
		s.at.pass(c)
		s.at.index = s.at.index + 1
		s.last = next
		return
	case ':':
		s.damaged = s.damaged || s.last != nameToken
		s.bare = false
	case '{', '[':
		s.push(c)
	case '}':
		s.pop('{')
	case ']':
		s.pop('[')
	case '"':
		switch {
		case s.last == wordToken && !isSpace(s.rest[s.at.index-1]):
			next = wordToken // the opening quote is missing
		case s.inside(0) == '{' && (s.last == '{' || s.last == ','):
			next = nameToken
			s.inString = true
		default:
			next = stringToken
			s.inString = true
		}
	default:
		next = wordToken
	}
	s.at.index++
	s.end = s.at.index
	s.last = next
	s.at.fresh = false
}

func (s *splitter) push(bracket byte) {
	if !s.wantsValue() {
		s.damaged = true
		if bracket == '{' && s.last == ',' && s.inside(1) == '[' {
			return // it takes the place of an object that was not closed
		}
	}
	if len(s.open) <= record.MaxBytes {
		s.open = append(s.open, bracket)
	}
}

func (s *splitter) pop(bracket byte) {
	switch {
	case s.inside(0) == bracket:
		s.open = s.open[:len(s.open)-1]
		s.damaged = s.damaged || s.last == ':'
	case s.inside(1) == bracket:
		s.open = s.open[:len(s.open)-2]
		s.damaged = true
	default:
		s.damaged = true
	}
}

// inside returns the bracket so many levels out from the innermost, or 0.
func (e *element) inside(levels int) byte {
	if levels >= len(e.open) {
		return 0
	}
	return e.open[len(e.open)-1-levels]
}

func (e *element) wantsValue() bool {
	return e.last == 0 || e.last == ':' || e.inside(0) == '[' && (e.last == '[' || e.last == ',')
}

// scanString goes on through a string, and reports whether it has ended.
func (s *splitter) scanString() bool {
	text := s.rest
	i := s.at.index
	for ; i < len(text); i++ {
		c := text[i]
		if c != '"' && c != '\\' && c != '\n' {
			continue
		}
		after := byte(' ')
		if i+1 < len(text) {
			after = text[i+1]
		} else if c != '\n' && !errors.Is(s.err, io.EOF) {
			break
		}
		switch {
		case c == '\\' && (after == '"' || after == '\\'):
			i++
			continue
		case c == '\\':
			continue
		case c == '"' && (after == ':' || after == ',' || after == '}' || after == ']' || isSpace(after)):
			i++
		default:
			// The closing quote is missing, so the punctuation before here was not text.
			for i > 0 && strings.IndexByte("{}[]:, \t\r", text[i-1]) >= 0 {
				i--
			}
			s.damaged = true
		}
		s.at.index = i
		s.end = i
		s.inString = false
		return true
	}
	s.at.index = i
	s.end = i
	return false
}

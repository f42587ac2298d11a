package recordfile

import (
	"bytes"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// element is the state of the splitter's search for the end of one element.
//
// Sound JSON ends where its brackets balance. A damaged element must not take its neighbours with it, so it ends at
// the first bracket that, by the grammar or by the indentation, starts the next element. The search only finds the
// end. Rejecting the element is left to the decoder.
type element struct {
	startLine int64 // 0 between elements
	indent    int   // the margin of that line
	end       int   // the index after the last token that is not a comma

	brackets  []byte // those that are open, outermost first
	lastToken token  // 0 before the first
	members   memberLayout
	inString  bool

	isScalar   bool // so far the element is a lone string, number or word
	isDamaged  bool
	isStreamed bool // the element is too large, and its start is no longer in the buffer

	// resync is the first line inside the element that looks like the start of the next one, if its index is above 0.
	// resyncEnd is what end was at that point. They are used only if the element proves to be damaged.
	resync    position
	resyncEnd int
}

// token is a punctuation mark of JSON, or one of the constants below.
type token byte

const (
	nameToken   token = 'n'
	stringToken token = 's'
	wordToken   token = 'w' // one byte of a number, of true, false or null, or of garbage
)

// memberLayout is how an element sets out the members of its objects.
type memberLayout uint8

const (
	membersInline     memberLayout = iota
	membersIndented                // on lines of their own, deeper than the element
	membersUnindented              // on lines of their own but no deeper, so indentation says nothing
)

// scan goes on through the element, and reports whether the element is complete.
func (s *splitter) scan() bool {
	for s.at.index < len(s.unread) {
		if s.inString {
			if !s.scanString() {
				break
			}
			continue
		}

		c := s.unread[s.at.index]
		if isSpace(c) {
			s.at.passSeparator(c)
			s.at.index++
			continue
		}
		if s.at.atLineStart {
			s.noteLineStart(c)
		}

		// No byte is scanned more than twice, so that the time stays linear.
		if s.hasResync() && (s.isDamaged || s.resync.index < s.rescanned) {
			s.endAtResync()
			return true
		}
		if s.endsBefore(c) {
			if s.hasResync() {
				s.endAtResync()
			}
			return true
		}

		s.scanToken(c)
		if len(s.brackets) == 0 && !s.isDamaged && !s.isScalar {
			return true
		}
	}
	return s.endsWithBuffer()
}

// endsWithBuffer reports whether an element that reaches the end of the buffer is complete nevertheless.
func (s *splitter) endsWithBuffer() bool {
	if s.hasResync() && (s.atEOF() || s.full()) {
		s.endAtResync()
		return true
	}
	mustBeRejected := s.full() && !s.isStreamed
	return s.atEOF() && !mustBeRejected
}

func (e *element) hasResync() bool { return e.resync.index > 0 }

// noteLineStart learns what it can from the first byte of a line inside the element.
func (s *splitter) noteLineStart(c byte) {
	isDeeper := s.at.margin > s.indent
	switch c {
	case '"':
		if s.members != membersInline {
			return
		}
		s.members = membersUnindented
		if isDeeper {
			s.members = membersIndented
		}
	case '{', '[':
		looksLikeNext := !isDeeper && s.members != membersUnindented
		canGoBack := !s.isStreamed || s.isDamaged // a damaged element ends at once, before the buffer moves
		if looksLikeNext && canGoBack && !s.hasResync() {
			s.resync = s.at
			s.resyncEnd = s.end
		}
	}
}

// endAtResync ends the element before the resync line, and goes back to that line.
func (s *splitter) endAtResync() {
	s.rescanned = max(s.rescanned, s.at.index)
	s.at = s.resync
	s.end = s.resyncEnd
	s.brackets = append(s.brackets, '{') // so that the element counts as unclosed
}

// endsBefore reports whether a byte belongs to what follows the element.
func (s *splitter) endsBefore(c byte) bool {
	if c != '{' && len(s.brackets) > 0 {
		return false
	}
	if s.members == membersIndented && s.at.margin > s.indent {
		return false
	}

	switch c {
	case ',':
		return s.isScalar
	case ']':
		return s.inArray()
	case '[':
		return s.at.atLineStart && !s.expectsValue()
	case '{':
		return !s.expectsValue() && !s.lacksSeparator() && !s.followsUnclosedObject()
	}
	return false
}

// lacksSeparator reports whether an unexpected brace inside a line more likely lacks a colon or a comma before it,
// than starts the next element.
func (s *splitter) lacksSeparator() bool {
	if s.at.atLineStart || len(s.brackets) == 0 {
		return false
	}
	return s.lastToken == nameToken || s.lastToken == stringToken || s.enclosing(0) == '['
}

// followsUnclosedObject reports whether an unexpected brace starts the next object of an inner array, whose previous
// object lacks its closing brace.
func (e *element) followsUnclosedObject() bool { return e.lastToken == ',' && e.enclosing(1) == '[' }

func (e *element) expectsValue() bool {
	switch e.lastToken {
	case 0, ':':
		return true
	case '[', ',':
		return e.enclosing(0) == '['
	}
	return false
}

// enclosing returns the open bracket at the given number of levels out from the innermost, or 0.
func (e *element) enclosing(levels int) byte {
	if levels >= len(e.brackets) {
		return 0
	}
	return e.brackets[len(e.brackets)-1-levels]
}

// scanToken passes the first byte of a token.
func (s *splitter) scanToken(c byte) {
	next := token(c)
	switch c {
	case ',':
		s.at.passSeparator(c)
		s.at.index++
		s.lastToken = next
		return
	case ':':
		if s.lastToken != nameToken {
			s.isDamaged = true
		}
		s.isScalar = false
	case '{', '[':
		s.openBracket(c)
	case '}':
		s.closeBracket('{')
	case ']':
		s.closeBracket('[')
	case '"':
		switch {
		case s.lastToken == wordToken && !isSpace(s.unread[s.at.index-1]):
			next = wordToken // this closes a string whose opening quote is missing
		case s.enclosing(0) == '{' && (s.lastToken == '{' || s.lastToken == ','):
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
	s.at.atLineStart = false
	s.end = s.at.index
	s.lastToken = next
}

func (e *element) openBracket(bracket byte) {
	if !e.expectsValue() {
		e.isDamaged = true
		if bracket == '{' && e.followsUnclosedObject() {
			return // this brace takes the place of the unclosed one
		}
	}
	if len(e.brackets) <= record.MaxBytes {
		e.brackets = append(e.brackets, bracket)
	}
}

// closeBracket passes the bracket that closes the given opening one.
func (e *element) closeBracket(opening byte) {
	switch opening {
	case e.enclosing(0):
		e.brackets = e.brackets[:len(e.brackets)-1]
		if e.lastToken == ':' {
			e.isDamaged = true
		}
	case e.enclosing(1): // the innermost bracket was never closed
		e.brackets = e.brackets[:len(e.brackets)-2]
		e.isDamaged = true
	default:
		e.isDamaged = true
	}
}

// scanString goes on through a string, and reports whether the string has ended.
func (s *splitter) scanString() bool {
	text := s.unread
	i := s.at.index
	for ; i < len(text); i++ {
		c := text[i]
		if c != '"' && c != '\\' && c != '\n' {
			continue
		}

		next := byte(' ')
		if i+1 < len(text) {
			next = text[i+1]
		} else if c != '\n' && !s.atEOF() {
			break // the next byte decides, and it has not arrived
		}
		if c == '\\' {
			if next == '"' || next == '\\' {
				i++
			}
			continue
		}

		if c == '"' && canFollowString(next) {
			i++
		} else {
			// The closing quote is missing, so the punctuation just before here was not a part of the string.
			i = len(bytes.TrimRight(text[:i], "{}[]:, \t\r"))
			s.isDamaged = true
		}
		s.inString = false
		break
	}

	s.at.index = i
	s.end = i
	return !s.inString
}

func canFollowString(c byte) bool { return c == ':' || c == ',' || c == '}' || c == ']' || isSpace(c) }

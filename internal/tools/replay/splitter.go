package replay

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// splitter is a reader of JSON in any layout. A record is an element of an
// outermost array, or a value outside one. Only separators are left out: space,
// commas, byte-order marks and those arrays' brackets.
type splitter struct {
	*window // rest starts with the current element, if there is one
	element
	at place

	arrayLine int64 // where the open array starts, or 0
	cutShort  bool  // the last element was left open, which reports its array too
	retraced  int   // rest[:retraced] has been gone back over, and will not be again
}

// place is a position in the text.
type place struct {
	index  int   // into rest
	line   int64 // from 1
	margin int   // the separators that start the line
	fresh  bool  // the line has had nothing else yet
}

func newSplitter(text *window) *splitter {
	return &splitter{window: text, at: place{line: 1, fresh: true}}
}

func (s *splitter) line() int64 { return s.at.line }

func (s *splitter) read(yield func(record []byte, line int64)) error {
	for yielded := 0; yielded <= readBytes; {
		if s.startLine == 0 {
			if err := s.seek(); err != nil {
				return err
			}
		}
		switch {
		case s.startLine != 0 && s.scan():
			line := s.startLine
			record := s.take()
			yielded += len(record)
			yield(record, line)
		case yielded > 0:
			return nil
		case s.full():
			return &refusal{why: record.Oversized, line: s.startLine, copy: s.copyElement}
		case s.err == nil:
			s.fill()
		case errors.Is(s.err, io.EOF) && s.arrayLine != 0:
			return s.abandonArray()
		default:
			return s.err
		}
	}
	return nil
}

// seek drops separators, and starts an element if it comes to one.
func (s *splitter) seek() error {
	for ; len(s.rest) > 0; s.drop(1) {
		c := s.rest[0]
		mayStartArray := c == '[' && s.arrayLine != 0 && s.at.fresh && s.at.margin == 0
		if s.err == nil && (mayStartArray && len(s.rest) < 2 || c == byteOrderMark[0] && len(s.rest) < len(byteOrderMark)) {
			return nil
		}
		switch {
		case isSpace(c) || c == ',':
			s.at.pass(c)
		case c == ']':
			s.arrayLine = 0
		case c == '[' && s.arrayLine == 0:
			s.arrayLine = s.at.line
			s.cutShort = false
			s.at.pass(c)
		case mayStartArray && len(s.rest) > 1 && (s.rest[1] == '{' || s.rest[1] == '\r' || s.rest[1] == '\n'):
			if err := s.abandonArray(); err != nil {
				return err
			}
			return s.seek()
		case bytes.HasPrefix(s.rest, []byte(byteOrderMark)):
			s.drop(len(byteOrderMark) - 1)
		default:
			s.element = element{startLine: s.at.line, indent: s.at.margin, open: s.open[:0], bare: c != '{' && c != '['}
			s.at.fresh = false
			return nil
		}
	}
	return nil
}

// abandonArray leaves an array that has no end, and reports it unless its last element does.
func (s *splitter) abandonArray() error {
	why := record.Rejection{Reason: record.InvalidJSON, Detail: fmt.Sprintf("the array that starts on line %d is cut off before its closing bracket", s.arrayLine)}
	s.arrayLine = 0
	if s.cutShort {
		return nil
	}
	return &refusal{why: why, line: s.at.line}
}

// take hands out the element that scan has completed.
func (s *splitter) take() []byte {
	record := s.rest[:s.end]
	s.drop(s.at.index)
	s.at.index = 0
	s.startLine = 0
	s.cutShort = len(s.open) > 0
	return record
}

func (s *splitter) drop(n int) {
	s.rest = s.rest[n:]
	s.retraced = max(s.retraced-n, 0)
}

// copyElement moves the current element to w, however long it is.
func (s *splitter) copyElement(w io.Writer) error {
	const kept = 1 << 10 // for scan to look back on
	s.spilling = true
	for ; !s.scan(); s.fill() {
		if s.err != nil {
			return s.err
		}
		n := max(s.at.index-kept, 0)
		if _, err := w.Write(s.rest[:n]); err != nil {
			return err
		}
		s.drop(n)
		s.at.index = s.at.index - n
		s.end = max(s.end-n, 0)
	}
	_, err := w.Write(s.take())
	return err
}

// pass notes a separator.
func (p *place) pass(c byte) {
	if c == '\n' {
		p.line = p.line + 1
		p.margin = 0
		p.fresh = true
	} else if p.fresh {
		p.margin++
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

package recordfile

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// splitter is the Reader of JSON in any layout. It yields elements: each value in an outermost array, and each
// value outside one. It leaves out only separators, which are spaces, commas, byte-order marks and the brackets of
// those arrays.
type splitter struct {
	*readBuffer // unread starts with the current element, if there is one
	element
	at position

	arrayLine int64 // the line on which the open outermost array starts, or 0
	// lastUnclosed means that the last element was left open. Its rejection then stands for its array's too.
	lastUnclosed bool
	// rescanned bounds the bytes of unread that have been scanned twice, and that must not be scanned again.
	rescanned int
}

// position is a place in the text.
type position struct {
	index       int   // into unread
	line        int64 // from 1
	margin      int   // the number of separators that start the line
	atLineStart bool  // the line has had nothing but separators so far
}

// passSeparator accounts for a separator. The caller moves the index.
func (p *position) passSeparator(c byte) {
	if c == '\n' {
		p.line++
		p.margin = 0
		p.atLineStart = true
	} else if p.atLineStart {
		p.margin++
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

func newSplitter(text *readBuffer) *splitter {
	return &splitter{readBuffer: text, at: position{line: 1, atLineStart: true}}
}

func (s *splitter) Line() int64 { return s.at.line }

func (s *splitter) inElement() bool { return s.startLine != 0 }

func (s *splitter) inArray() bool { return s.arrayLine != 0 }

func (s *splitter) Read(yield func(rec []byte, line int64)) error {
	for yielded := 0; yielded <= ReadBytes; {
		if !s.inElement() {
			if err := s.seekElement(); err != nil {
				return err
			}
		}

		switch {
		case s.inElement() && s.scan():
			line := s.startLine
			rec := s.takeElement()
			yielded += len(rec)
			yield(rec, line)
		case yielded > 0:
			return nil
		case s.full():
			return &RejectedRecord{Why: record.Oversized, Line: s.startLine, CopyTo: s.copyElement}
		case s.err == nil:
			s.fill()
		case s.atEOF() && s.inArray():
			return s.abandonArray()
		default:
			return s.err
		}
	}
	return nil
}

// seekElement drops separators, and begins an element if it comes to one. It stops early if it needs more text.
func (s *splitter) seekElement() error {
	for len(s.unread) > 0 {
		c := s.unread[0]
		// A bracket in the first column may start a new array, after an array that was cut off.
		mayRestartArray := c == '[' && s.inArray() && s.at.atLineStart && s.at.margin == 0
		lacksNextByte := mayRestartArray && len(s.unread) < 2
		lacksRestOfMark := c == byteOrderMark[0] && len(s.unread) < len(byteOrderMark)
		if s.err == nil && (lacksNextByte || lacksRestOfMark) {
			return nil
		}

		switch {
		case isSpace(c) || c == ',':
			s.at.passSeparator(c)
			s.drop(1)
		case c == ']':
			s.arrayLine = 0
			s.drop(1)
		case c == '[' && !s.inArray():
			s.arrayLine = s.at.line
			s.lastUnclosed = false
			s.at.passSeparator(c)
			s.drop(1)
		case mayRestartArray && !lacksNextByte && strings.IndexByte("{\r\n", s.unread[1]) >= 0:
			if err := s.abandonArray(); err != nil {
				return err
			}
		case bytes.HasPrefix(s.unread, []byte(byteOrderMark)):
			s.drop(len(byteOrderMark))
		default:
			s.beginElement()
			return nil
		}
	}
	return nil
}

// beginElement starts an element at the first unread byte.
func (s *splitter) beginElement() {
	s.element = element{
		startLine: s.at.line,
		indent:    s.at.margin,
		brackets:  s.brackets[:0],
		isScalar:  s.unread[0] != '{' && s.unread[0] != '[',
	}
	s.at.atLineStart = false
}

// abandonArray leaves an array that has no closing bracket. It returns a *RejectedRecord for the array, unless the
// array's last element will be rejected as cut off.
func (s *splitter) abandonArray() error {
	detail := fmt.Sprintf("the array that starts on line %d is cut off before its closing bracket", s.arrayLine)
	s.arrayLine = 0
	if s.lastUnclosed {
		return nil
	}
	return &RejectedRecord{Why: record.Rejection{Reason: record.InvalidJSON, Detail: detail}, Line: s.at.line}
}

// takeElement consumes and returns the element that scan has completed.
func (s *splitter) takeElement() []byte {
	rec := s.unread[:s.end]
	s.drop(s.at.index)
	s.at.index = 0
	s.startLine = 0
	s.lastUnclosed = len(s.brackets) > 0
	return rec
}

func (s *splitter) drop(bytes int) {
	s.unread = s.unread[bytes:]
	s.rescanned = max(s.rescanned-bytes, 0)
}

// copyElement moves the current element to w, however long it is.
func (s *splitter) copyElement(w io.Writer) error {
	const lookBehind = 1 << 10 // bytes that stay in the buffer, for scan to look back on
	s.isStreamed = true

	for !s.scan() {
		if s.err != nil {
			return s.err
		}
		copied := max(s.at.index-lookBehind, 0)
		if _, err := w.Write(s.unread[:copied]); err != nil {
			return err
		}
		s.drop(copied)
		s.at.index -= copied
		s.end = max(s.end-copied, 0)
		s.fill()
	}

	_, err := w.Write(s.takeElement())
	return err
}

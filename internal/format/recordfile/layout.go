package recordfile

import (
	"cmp"
	"io"
	"regexp"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// maxLayoutLines is how many lines may leave a file's layout undecided.
const maxLayoutLines = 100

var (
	// opensArray matches the first line of an array of objects.
	opensArray = regexp.MustCompile(`^\[\s*(\{|$)`)
	// continuesValue matches a line that makes sense only as a part of a value that began earlier.
	continuesValue = regexp.MustCompile(`^("[^"]*"\s*:|[,}\]])`)
)

// isJSONLines tells JSON Lines from arrays, and from objects in any other layout. The first line that is typical of
// either decides, so a damaged line at the start does not. If no line does, the file is JSON Lines unless it starts
// with a bracket.
//
// It consumes nothing, and reads no further than the line that decides, so the answer does not depend on how the text
// arrives.
func isJSONLines(text *readBuffer) bool {
	var first, previous byte // the first byte of the file, and the last byte of the line before
	lines := 0
	listLines := 0

	for start := 0; lines < maxLayoutLines; {
		raw := peekLine(text, start)
		if len(raw) == 0 {
			break
		}
		start += len(raw)
		line := trimRecord(raw)
		if len(line) == 0 {
			continue
		}
		lines++
		first = cmp.Or(first, line[0])

		if opensArray.Match(line) || lines > 1 && continuesValue.Match(line) {
			return false
		}
		switch size := leadingObjectSize(line); {
		case size == len(line):
			mayBeNested := isSpace(raw[0]) || previous == '[' || previous == ',' || previous == ':'
			if lines == 1 || !mayBeNested {
				return true
			}
		case size > 0: // an object, and then a comma or more objects
			listLines++
			if listLines == 2 {
				return false
			}
		}
		previous = line[len(line)-1]
	}
	return first != '{' && first != '['
}

// peekLine returns the line that starts at an index of the unread text, with its line feed, or as much of the line as
// the buffer can hold. It does not wait for the end of an array of objects, which may be the whole file.
func peekLine(text *readBuffer, start int) []byte {
	end := text.awaitLine(start, 0)
	if end < 0 {
		partial := trimRecord(text.unread[start:])
		if len(partial) == 1 || !opensArray.Match(partial) {
			end = text.awaitLine(start, record.MaxBytes)
		}
	}

	if end < 0 {
		return text.unread[start:]
	}
	return text.unread[start : end+1]
}

// leadingObjectSize returns the length of the object that a line starts with, or 0 if no object starts and ends there.
func leadingObjectSize(line []byte) int {
	if line[0] != '{' {
		return 0
	}
	s := newSplitter(&readBuffer{unread: line, err: io.EOF})
	s.beginElement()
	if !s.scan() || len(s.brackets) > 0 {
		return 0
	}
	return s.end
}

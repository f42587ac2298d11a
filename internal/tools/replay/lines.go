package replay

import (
	"bytes"
	"errors"
	"io"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// lineReader is a reader for which each line is a record.
type lineReader struct {
	*window
	passed int64 // lines
}

func (l *lineReader) line() int64 { return l.passed + 1 }

func (l *lineReader) read(yield func(record []byte, line int64)) error {
	end := l.awaitLine(0, record.MaxBytes)
	for held := len(l.rest); end >= 0; end = bytes.IndexByte(l.rest, '\n') {
		if held-len(l.rest) > readBytes {
			return nil
		}
		l.passed++
		yield(l.rest[:end], l.passed)
		l.rest = l.rest[end+1:]
	}
	switch {
	case l.full():
		l.passed++
		return &refusal{why: record.Oversized, line: l.passed, copy: l.copyLine}
	case errors.Is(l.err, io.EOF) && len(l.rest) > 0:
		l.passed++
		yield(l.rest, l.passed)
		l.rest = nil
	}
	return l.err
}

// copyLine moves the current line to w, however long it is.
func (l *lineReader) copyLine(w io.Writer) error {
	for {
		line, rest, complete := bytes.Cut(l.rest, []byte{'\n'})
		l.rest = rest
		if _, err := w.Write(line); err != nil || complete {
			return err
		}
		if l.err != nil {
			return l.err
		}
		l.fill()
	}
}

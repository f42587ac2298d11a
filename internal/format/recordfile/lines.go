package recordfile

import (
	"bytes"
	"io"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// lineReader is the Reader for which each line is a record.
type lineReader struct {
	*readBuffer
	linesRead int64
}

func (l *lineReader) Line() int64 { return l.linesRead + 1 }

func (l *lineReader) Read(yield func(rec []byte, line int64)) error {
	end := l.awaitLine(0, record.MaxBytes)
	held := len(l.unread)
	for end >= 0 {
		if yielded := held - len(l.unread); yielded > ReadBytes {
			return nil
		}
		l.linesRead++
		yield(l.unread[:end], l.linesRead)
		l.unread = l.unread[end+1:]
		end = bytes.IndexByte(l.unread, '\n')
	}

	if l.full() {
		l.linesRead++
		return &RejectedRecord{Why: record.Oversized, Line: l.linesRead, CopyTo: l.copyLine}
	}
	if l.atEOF() && len(l.unread) > 0 { // the last line has no line feed
		l.linesRead++
		yield(l.unread, l.linesRead)
		l.unread = nil
	}
	return l.err
}

// copyLine moves the current line to w, however long it is.
func (l *lineReader) copyLine(w io.Writer) error {
	for {
		line, rest, complete := bytes.Cut(l.unread, []byte{'\n'})
		l.unread = rest
		if _, err := w.Write(line); err != nil {
			return err
		}
		if complete {
			return nil
		}
		if l.err != nil {
			return l.err
		}
		l.fill()
	}
}

package replay

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/sessionizer/sessionizer/internal/format"
)

// readBytes is about one batch of ordinary events, and fits the processor's cache.
const readBytes = 240 << 10

var errLongLine = errors.New("line too long")

// lineReader splits a stream at line feeds, a buffer at a time.
type lineReader struct {
	source io.Reader
	buffer []byte
	rest   []byte // the part of buffer that is not yet handed out
	err    error  // from source
}

func newLineReader(file io.Reader) (*lineReader, error) {
	buffered := bufio.NewReader(file)
	l := &lineReader{source: buffered, buffer: make([]byte, readBytes)}
	var err error
	switch magic, _ := buffered.Peek(2); string(magic) {
	case "\x1f\x8b":
		l.source, err = gzip.NewReader(buffered)
	case "\xff\xfe", "\xfe\xff":
		err = errors.New("the file is UTF-16, and JSON Lines is UTF-8; save it as UTF-8")
	}
	return l, err
}

// read waits for a complete line, and yields all that it then has. They
// are valid until the next call. After errLongLine, call copyLine.
func (l *lineReader) read(yield func(line []byte)) error {
	for searched := 0; l.err == nil && len(l.rest) <= format.MaxRecordBytes && bytes.IndexByte(l.rest[searched:], '\n') < 0; {
		searched = len(l.rest)
		l.fill()
	}
	for {
		end := bytes.IndexByte(l.rest, '\n')
		if end < 0 {
			break
		}
		yield(l.rest[:end])
		l.rest = l.rest[end+1:]
	}
	switch {
	case len(l.rest) > format.MaxRecordBytes:
		return errLongLine
	case errors.Is(l.err, io.EOF) && len(l.rest) > 0:
		yield(l.rest)
		l.rest = nil
	}
	return l.err
}

// fill reads more after rest.
func (l *lineReader) fill() {
	if len(l.rest) == len(l.buffer) {
		l.buffer = make([]byte, min(2*len(l.buffer), format.MaxRecordBytes+1))
	}
	kept := len(l.rest)
	if kept > 0 && &l.rest[0] != &l.buffer[0] {
		copy(l.buffer, l.rest)
	}
	var n int
	n, l.err = l.source.Read(l.buffer[kept:min(kept+readBytes, len(l.buffer))])
	l.rest = l.buffer[:kept+n]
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

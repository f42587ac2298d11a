package replay

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/sessionizer/sessionizer/internal/format"
)

// reader cuts a file into records.
type reader interface {
	// read waits for a record, and yields about a buffer of them, each with the
	// line on which it starts. They are valid until the next call, and count also
	// if there is an error. That is io.EOF at the end. Reading goes on after a *refusal.
	read(yield func(record []byte, line int64)) error
	// line is where reading has got to, from 1.
	line() int64
}

// refusal is a record that a reader itself rejects.
type refusal struct {
	why  format.Rejection
	line int64
	// copy, unless nil, streams the record past. Call it before the next read.
	copy func(io.Writer) error
}

func (r *refusal) Error() string { return r.why.Detail }

// newReader picks a reader by how a stream starts.
func newReader(stream io.Reader) (reader, error) {
	text := newText(stream)
	if name := otherFormat(text.rest); name != "" {
		return nil, fmt.Errorf("it is %s", name)
	}
	if isJSONLines(text) {
		return &lineReader{window: text}, nil
	}
	return newSplitter(text), nil
}

// gunzip unpacks a file if it is gzipped.
func gunzip(file io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(file)
	switch start, err := buffered.Peek(2); {
	case len(start) < 2:
		return io.MultiReader(bytes.NewReader(start), ended{err}), nil
	case string(start) == "\x1f\x8b":
		return gzip.NewReader(buffered)
	}
	return buffered, nil
}

// ended repeats an error that its source may give only once, as a terminal does with io.EOF.
type ended struct{ err error }

func (e ended) Read([]byte) (int, error) { return 0, e.err }

package replay

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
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
	why  record.Rejection
	line int64
	// copy, unless nil, streams the record past. Call it before the next read.
	copy func(io.Writer) error
}

func (r *refusal) Error() string { return r.why.Detail }

// open picks a reader by the settings and by how a stream starts, and says how its records are written.
func open(stream io.Reader, in format.Input) (reader, format.Input, error) {
	file := bufio.NewReader(stream)
	if startsWith(file, avro.Magic) {
		container, err := avro.OpenContainer(file)
		if err != nil {
			return nil, in, err
		}
		return &containerReader{Container: container}, format.Input{Value: format.Encoding{Format: format.Avro, Schema: container.Schema}, Zone: in.Zone}, nil
	}
	if in.Framing == format.Newline {
		in.Framing = "" // the readers of text do that, and keep a pretty-printed object whole
	}
	switch in.Value.Format {
	case format.Avro:
		return nil, in, errors.New("it is no Avro container file, which SESSIONIZER_FORMAT=avro asks for; unset that to read JSON")
	case format.Protobuf:
		if startsWith(file, `{"`) && hasJSONLine(file) {
			return nil, in, errors.New("it is JSON Lines; unset SESSIONIZER_FORMAT and SESSIONIZER_SCHEMA_FILE to read it")
		}
		return &delimitedReader{window: newWindow(file)}, in, nil
	}
	source, err := newReader(file, in.Value.Format)
	return source, in, err
}

// startsWith waits for no more bytes than it takes to tell.
func startsWith(file *bufio.Reader, magic string) bool {
	for size := range len(magic) {
		if start, _ := file.Peek(size + 1); string(start) != magic[:size+1] {
			return false
		}
	}
	return true
}

func hasJSONLine(file *bufio.Reader) bool {
	start, _ := file.Peek(file.Buffered())
	line, _, _ := bytes.Cut(start, []byte{'\n'})
	return json.Valid(line)
}

// newReader picks a reader of text.
func newReader(stream io.Reader, f format.Format) (reader, error) {
	text := newText(stream)
	if name := otherFormat(text.rest); name != "" {
		return nil, fmt.Errorf("it is %s", name)
	}
	if f == format.RawString || isJSONLines(text) {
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

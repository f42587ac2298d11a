// Package recordfile cuts a file into records: JSON in any layout, lines of text, the data of an Avro container, or
// delimited Protobuf messages. It unpacks gzip and Zstandard, and decodes text that has a byte-order mark.
//
// A Reader only finds where each record starts and ends. Validating a record is left to package decode. Which records
// a file gives does not depend on how its bytes arrive.
package recordfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
)

// ErrNotText is the error for a file that should be text, and has a NUL in its first line.
var ErrNotText = errors.New("it is not text in UTF-8, or in UTF-16 with a byte-order mark")

// Reader cuts a file into records.
type Reader interface {
	// Read waits for a record, and then yields about a buffer of records, each with the line on which it starts.
	// The records are valid until the next call, and count even if Read returns an error. The error is io.EOF at
	// the end of the file. After a *RejectedRecord, reading can go on.
	Read(yield func(rec []byte, line int64)) error
	// Line returns the line that reading has reached, from 1.
	Line() int64
}

// RejectedRecord is the error for a record that a reader rejects itself, such as a record too large to hold.
type RejectedRecord struct {
	Why  record.Rejection
	Line int64
	Text []byte // the record, if the reader could hold it
	// CopyTo, unless it is nil, reads past the record and writes it out. It must be called before the next Read.
	CopyTo func(io.Writer) error
}

func (r *RejectedRecord) Error() string { return r.Why.Detail }

// Open returns the reader for a file, and the format of the records that it yields. That is the configured
// format, unless the file is an Avro container, which has its own schema.
func Open(file io.Reader, configured format.Input) (Reader, format.Input, error) {
	unpacked, err := unpack(file)
	if err != nil {
		return nil, format.Input{}, err
	}
	stream := bufio.NewReader(unpacked)

	if StartsWith(stream, avro.Magic) {
		container, err := avro.OpenContainer(stream)
		if err != nil {
			return nil, format.Input{}, err
		}
		encoding := format.Encoding{Format: format.Avro, Schema: container.Schema}
		return &containerReader{container: container}, format.Input{Value: encoding, Zone: configured.Zone}, nil
	}

	if configured.Framing == format.Newline {
		configured.Framing = "" // the readers of text split lines themselves, and keep a pretty-printed object whole
	}
	var reader Reader
	switch configured.Value.Format {
	case format.Avro:
		err = errors.New("it is no Avro container file, which SESSIONIZER_FORMAT=avro asks for; " +
			"unset that to read JSON")
	case format.Protobuf:
		reader = &delimitedReader{readBuffer: newReadBuffer(stream)}
	default:
		reader, err = newTextReader(stream, configured.Value.Format)
	}
	return reader, configured, err
}

func newTextReader(stream io.Reader, recordFormat format.Format) (Reader, error) {
	text := newTextBuffer(stream)
	if isBinary(text.unread) {
		return nil, ErrNotText
	}
	if recordFormat == format.RawString || isJSONLines(text) {
		return &lineReader{readBuffer: text}, nil
	}
	return newSplitter(text), nil
}

// StartsWith reports whether a stream starts with a prefix. It waits for no more bytes than it takes to tell.
func StartsWith(stream *bufio.Reader, prefix string) bool {
	for size := 1; size <= len(prefix); size++ {
		if start, _ := stream.Peek(size); string(start) != prefix[:size] {
			return false
		}
	}
	return true
}

// unpack returns the content of a file that may be compressed.
func unpack(file io.Reader) (io.Reader, error) {
	const (
		gzipMagic = "\x1f\x8b"
		zstdMagic = "\x28\xb5\x2f\xfd"
	)
	buffered := bufio.NewReader(file)
	start, err := buffered.Peek(len(gzipMagic))
	if len(start) < len(gzipMagic) {
		return io.MultiReader(bytes.NewReader(start), errorReader{err: err}), nil
	}
	if string(start) == gzipMagic {
		return gzip.NewReader(buffered)
	}
	if StartsWith(buffered, zstdMagic) {
		return zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1)) // so it starts no goroutine, and needs no Close
	}
	return buffered, nil
}

// errorReader repeats an error that its source may give only once, as a terminal does with io.EOF.
type errorReader struct{ err error }

func (e errorReader) Read([]byte) (int, error) { return 0, e.err }

// ExplainError adds the cause to a read error that does not name it.
func ExplainError(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the file is cut off: %w", err)
	}
	return err
}

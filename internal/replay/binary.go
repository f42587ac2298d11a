package replay

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
)

// Binary files have no lines, so these readers give each record's number for its line.

// containerReader is a reader of an Avro container file.
type containerReader struct {
	*avro.Container
	passed int64
}

func (c *containerReader) line() int64 { return c.passed + 1 }

func (c *containerReader) read(yield func(record []byte, line int64)) error {
	return c.Read(engine.BatchRecords, func(record []byte) {
		c.passed++
		yield(record, c.passed)
	})
}

// delimitedReader is a reader of Protobuf messages that each follow their length, as a varint.
type delimitedReader struct {
	file   *bufio.Reader
	buffer []byte
	passed int64
}

func (d *delimitedReader) line() int64 { return d.passed + 1 }

func (d *delimitedReader) read(yield func(record []byte, line int64)) error {
	d.buffer = slices.Grow(d.buffer[:0], readBytes)
	for i := 0; i == 0 || i < engine.BatchRecords && len(d.buffer) < readBytes && d.file.Buffered() > 0; i++ {
		size, err := binary.ReadUvarint(d.file)
		if errors.Is(err, io.EOF) {
			return err
		}
		start := len(d.buffer)
		if err == nil && size > format.MaxRecordBytes {
			err = errors.New("a length is over the limit of 16 MiB")
		} else if err == nil {
			d.buffer = append(d.buffer, make([]byte, size)...)
			_, err = io.ReadFull(d.file, d.buffer[start:])
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errors.New("the file ends inside a message")
		}
		if err != nil {
			return fmt.Errorf("%w; with SESSIONIZER_FORMAT=protobuf, each message follows its length as a varint", err)
		}
		d.passed++
		yield(d.buffer[start:], d.passed)
	}
	return nil
}

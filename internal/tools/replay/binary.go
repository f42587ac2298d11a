package replay

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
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
	*window
	passed int64
	size   int // of the next message, once its length is passed
	sized  bool
}

func (d *delimitedReader) line() int64 { return d.passed + 1 }

func (d *delimitedReader) read(yield func(record []byte, line int64)) error {
	const layout = "; with SESSIONIZER_FORMAT=protobuf, each message follows its length as a varint"
	for yielded := 0; yielded < engine.BatchRecords; {
		if !d.sized {
			size, used := binary.Uvarint(d.rest)
			if used < 0 || size > record.MaxBytes {
				return errors.New("a length is over the limit of 16 MiB" + layout)
			}
			d.rest = d.rest[used:]
			d.size = int(size)
			d.sized = used > 0
		}
		switch {
		case d.sized && len(d.rest) >= d.size:
			d.passed++
			yield(d.rest[:d.size], d.passed)
			d.rest = d.rest[d.size:]
			d.sized = false
			yielded = yielded + 1
		case errors.Is(d.err, io.EOF) && (d.sized || len(d.rest) > 0):
			return errors.New("the file ends inside a message" + layout)
		case d.err != nil || yielded > 0:
			return d.err
		default:
			d.fill()
		}
	}
	return nil
}

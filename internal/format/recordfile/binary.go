package recordfile

import (
	"encoding/binary"
	"errors"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format/avro"
)

// Binary files have no lines, so these readers give each record's number in place of its line.

// recordsPerRead is the most records that one Read yields. It is one batch of the engine's.
const recordsPerRead = 1024

// containerReader is the Reader of an Avro container file.
type containerReader struct {
	container   *avro.Container
	recordsRead int64
}

func (c *containerReader) Line() int64 { return c.recordsRead + 1 }

func (c *containerReader) Read(yield func(rec []byte, line int64)) error {
	return c.container.Read(recordsPerRead, func(rec []byte) {
		c.recordsRead++
		yield(rec, c.recordsRead)
	})
}

const delimitedLayout = "; with SESSIONIZER_FORMAT=protobuf, each message follows its length as a varint"

// delimitedReader is the Reader of Protobuf messages that each follow their length, as a varint.
type delimitedReader struct {
	*readBuffer
	recordsRead int64

	// The length is consumed before its message has arrived, since the buffer cannot hold both at the limit.
	hasLength bool
	length    int
}

func (d *delimitedReader) Line() int64 { return d.recordsRead + 1 }

func (d *delimitedReader) Read(yield func(rec []byte, line int64)) error {
	for yielded := 0; yielded < recordsPerRead; {
		if !d.hasLength {
			length, used := binary.Uvarint(d.unread)
			if used < 0 || length > record.MaxBytes {
				return errors.New("a length is over the limit of 16 MiB" + delimitedLayout)
			}
			d.unread = d.unread[used:]
			d.length = int(length)
			d.hasLength = used > 0
		}

		insideMessage := d.hasLength || len(d.unread) > 0
		switch {
		case d.hasLength && len(d.unread) >= d.length:
			d.recordsRead++
			yield(d.unread[:d.length], d.recordsRead)
			d.unread = d.unread[d.length:]
			d.hasLength = false
			yielded++
		case insideMessage && d.atEOF():
			return errors.New("the file ends inside a message" + delimitedLayout)
		case d.err != nil || yielded > 0:
			return d.err
		default:
			d.fill()
		}
	}
	return nil
}

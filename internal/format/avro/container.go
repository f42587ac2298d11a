package avro

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/avro/ocf"
)

// Magic starts a container file.
const Magic = "Obj\x01"

// maxBlockBytes bounds a block, compressed or not, and the header.
const maxBlockBytes = 256 << 20

// Container reads an object container file. The library's reader gives Go
// values, and this one each record's bytes.
type Container struct {
	Schema *Schema

	file  *bufio.Reader
	codec ocf.BoundedDecompressor // or nil
	sync  [16]byte
	raw   bytes.Buffer
	block reader // that only passes records
	left  int64  // records in the block
}

// OpenContainer reads the header of a file that starts with Magic.
func OpenContainer(file *bufio.Reader) (*Container, error) {
	c := &Container{file: file}
	header, err := c.readHeader()
	if err != nil {
		return nil, fmt.Errorf("the Avro header is damaged: %w", err)
	}
	c.Schema, err = Parse(header["avro.schema"])
	if err != nil {
		return nil, fmt.Errorf("the schema in the Avro header: %w", err)
	}
	c.block.root = planner{}.step(c.Schema.root, nil)
	var codec ocf.Codec
	switch name := header["avro.codec"]; name {
	case "", "null":
	case "deflate":
		codec = ocf.DeflateCodec(flate.DefaultCompression)
	case "snappy":
		c.codec = snappyCodec{ocf.SnappyCodec().(ocf.BoundedDecompressor)}
	case "zstandard":
		codec, err = ocf.ZstdCodec(nil, nil)
	case "bzip2":
		c.codec = bzip2Codec{}
	default:
		err = fmt.Errorf("the Avro codec %.40q is not supported; null, deflate, snappy, zstandard and bzip2 are", name)
	}
	if bounded, ok := codec.(ocf.BoundedDecompressor); ok {
		c.codec = bounded
	}
	return c, err
}

func (c *Container) readHeader() (header map[string]string, err error) {
	header = map[string]string{}
	_, err = c.read(int64(len(Magic)))
	for count := int64(1); count != 0 && err == nil; {
		count, err = c.long()
		if count < 0 {
			count = -count
			_, err = c.long()
		}
		for i := int64(0); i < count && err == nil; i++ {
			var key string
			key, err = c.text()
			if err == nil {
				header[key], err = c.text()
			}
		}
	}
	if err == nil {
		c.sync, err = c.marker()
	}
	return header, err
}

var errCutShort = errors.New("the Avro file is cut short")

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

func (c *Container) long() (int64, error) {
	next, err := c.file.Peek(binary.MaxVarintLen64)
	n, size := binary.Varint(next)
	switch {
	case size > 0:
		_, err = c.file.Discard(size)
	case size < 0 || err == nil:
		err = errors.New("a number in the Avro file is too long")
	}
	return n, cutShort(err)
}

func (c *Container) marker() (marker [16]byte, err error) {
	_, err = io.ReadFull(c.file, marker[:])
	return marker, cutShort(err)
}

func (c *Container) text() (string, error) {
	text, err := c.sized()
	return string(text), err
}

// sized reads bytes that follow their length.
func (c *Container) sized() ([]byte, error) {
	size, err := c.long()
	if err != nil {
		return nil, err
	}
	return c.read(size)
}

// read returns bytes that are valid until the next call.
func (c *Container) read(size int64) ([]byte, error) {
	if size < 0 || size > maxBlockBytes {
		return nil, fmt.Errorf("an Avro block claims %d bytes, and the limit is %d MiB", size, maxBlockBytes>>20)
	}
	c.raw.Reset()
	_, err := io.CopyN(&c.raw, c.file, size)
	return c.raw.Bytes(), cutShort(err)
}

// Read yields up to so many records, which are valid until the next call. At the file's end it returns io.EOF.
func (c *Container) Read(most int, yield func(record []byte)) error {
	if c.left == 0 {
		if err := c.readBlock(); err != nil {
			return err
		}
	}
	for b := &c.block; c.left > 0 && most > 0; c.left, most = c.left-1, most-1 {
		start := b.at
		b.read(&b.root, 0)
		if b.fault != nil {
			return fmt.Errorf("an Avro block does not fit the file's schema: %s", b.fault.Detail)
		}
		yield(b.data[start:b.at])
	}
	if c.left == 0 && c.block.at < len(c.block.data) {
		return errors.New("an Avro block is longer than its records")
	}
	return nil
}

func (c *Container) readBlock() error {
	if _, err := c.file.Peek(1); err != nil {
		return err
	}
	count, err := c.long()
	if err != nil {
		return err
	}
	data, err := c.sized()
	if err != nil {
		return err
	}
	if marker, err := c.marker(); err != nil {
		return err
	} else if marker != c.sync {
		return errors.New("an Avro block is damaged: its sync marker is wrong")
	}
	if c.codec != nil {
		data, err = c.codec.DecompressBounded(data, maxBlockBytes)
		if err != nil {
			return fmt.Errorf("an Avro block cannot be decompressed: %w", err)
		}
	}
	if data == nil {
		data = []byte{} // a record of no bytes is no tombstone
	}
	c.block.reset(data)
	if count < 0 || count > int64(c.block.items) {
		return errors.New("an Avro block is damaged: its count is wrong")
	}
	c.left = count
	return nil
}

// snappyCodec makes no more room than the data could fill, whatever size it claims.
type snappyCodec struct{ ocf.BoundedDecompressor }

func (c snappyCodec) DecompressBounded(data []byte, most int64) ([]byte, error) {
	const bestRatio = 22 // three bytes copy 64
	return c.BoundedDecompressor.DecompressBounded(data, min(most, bestRatio*int64(len(data)+1)))
}

type bzip2Codec struct{}

func (bzip2Codec) DecompressBounded(data []byte, most int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(bzip2.NewReader(bytes.NewReader(data)), most+1))
	if int64(len(data)) > most {
		err = fmt.Errorf("it is over the limit of %d MiB", most>>20)
	}
	return data, err
}

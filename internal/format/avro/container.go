package avro

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/avro/ocf"
)

// Magic starts a container file.
const Magic = "Obj\x01"

// maxBlockBytes bounds a block, compressed or not, and each string of the header.
const maxBlockBytes = 256 << 20

// Container reads an object container file. It gives the bytes of each record, whereas the library's reader gives
// Go values.
type Container struct {
	Schema *Schema

	file       *bufio.Reader
	codec      ocf.BoundedDecompressor // nil if blocks are not compressed
	syncMarker [16]byte
	buffer     bytes.Buffer // holds what readBytes returned last

	block     reader // selects nothing, and only finds where each record of the current block ends
	remaining int64  // the records of the current block that are still to be read
}

// OpenContainer reads the header of a file that starts with Magic.
func OpenContainer(file *bufio.Reader) (*Container, error) {
	c := &Container{file: file}
	metadata, err := c.readHeader()
	if err != nil {
		return nil, fmt.Errorf("the Avro header is damaged: %w", err)
	}
	c.Schema, err = Parse(metadata["avro.schema"])
	if err != nil {
		return nil, fmt.Errorf("the schema in the Avro header: %w", err)
	}
	c.codec, err = newCodec(metadata["avro.codec"])
	if err != nil {
		return nil, err
	}
	c.block.root = planner{}.plan(c.Schema.root, nil)
	return c, nil
}

// readHeader reads the magic, the metadata and the sync marker.
func (c *Container) readHeader() (map[string]string, error) {
	if _, err := c.readBytes(int64(len(Magic))); err != nil {
		return nil, err
	}

	metadata := map[string]string{}
	for {
		count, err := c.readEntryCount()
		if err != nil {
			return nil, err
		}
		if count == 0 {
			break
		}
		for range count {
			key, err := c.readString()
			if err != nil {
				return nil, err
			}
			metadata[key], err = c.readString()
			if err != nil {
				return nil, err
			}
		}
	}

	var err error
	c.syncMarker, err = c.readMarker()
	return metadata, err
}

// readEntryCount reads how many entries the next block of the metadata has.
func (c *Container) readEntryCount() (int64, error) {
	count, err := c.readLong()
	if err != nil || count >= 0 {
		return count, err
	}
	_, err = c.readLong() // A negative count is followed by the block's size.
	return -count, err
}

// Read yields at most limit records, all of one block, which are valid until the next call.
// At the end of the file it returns io.EOF.
func (c *Container) Read(limit int, yield func(record []byte)) error {
	if c.remaining == 0 {
		if err := c.readBlock(); err != nil {
			return err
		}
	}

	block := &c.block
	for range min(c.remaining, int64(limit)) {
		start := block.at
		block.read(&block.root, 0)
		if block.fault != nil {
			return fmt.Errorf("an Avro block does not fit the file's schema: %s", block.fault.Detail)
		}
		yield(block.data[start:block.at])
		c.remaining--
	}

	if c.remaining == 0 && block.at < len(block.data) {
		return errors.New("an Avro block is longer than its records")
	}
	return nil
}

func (c *Container) readBlock() error {
	if _, err := c.file.Peek(1); err != nil {
		return err // Only here is io.EOF a clean end.
	}
	count, err := c.readLong()
	if err != nil {
		return err
	}
	data, err := c.readSized()
	if err != nil {
		return err
	}
	marker, err := c.readMarker()
	if err != nil {
		return err
	}
	if marker != c.syncMarker {
		return errors.New("an Avro block is damaged: its sync marker is wrong")
	}

	if c.codec != nil {
		data, err = c.codec.DecompressBounded(data, maxBlockBytes)
		if err != nil {
			return fmt.Errorf("an Avro block cannot be decompressed: %w", err)
		}
	}
	if data == nil {
		data = []byte{} // A record of no bytes must not become a tombstone.
	}

	c.block.reset(data)
	if count < 0 || count > int64(c.block.budget) {
		return errors.New("an Avro block is damaged: its count is wrong")
	}
	c.remaining = count
	return nil
}

var errCutShort = errors.New("the Avro file is cut short")

// unexpectedEnd replaces an end of file with errCutShort, and returns any other error as it is.
func unexpectedEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

func (c *Container) readLong() (int64, error) {
	next, err := c.file.Peek(binary.MaxVarintLen64)
	n, size := binary.Varint(next)
	switch {
	case size > 0:
		_, err = c.file.Discard(size)
	case size < 0 || err == nil:
		err = errors.New("a number in the Avro file is too long")
	}
	return n, unexpectedEnd(err)
}

func (c *Container) readMarker() (marker [16]byte, err error) {
	_, err = io.ReadFull(c.file, marker[:])
	return marker, unexpectedEnd(err)
}

func (c *Container) readString() (string, error) {
	text, err := c.readSized()
	return string(text), err
}

// readSized reads a length, and then that many bytes.
func (c *Container) readSized() ([]byte, error) {
	size, err := c.readLong()
	if err != nil {
		return nil, err
	}
	return c.readBytes(size)
}

// readBytes returns bytes that are valid until the next call. The buffer grows only as bytes arrive, so a false size
// allocates nothing.
func (c *Container) readBytes(size int64) ([]byte, error) {
	if size < 0 || size > maxBlockBytes {
		return nil, fmt.Errorf("an Avro block claims %d bytes, and the limit is %d MiB", size, maxBlockBytes>>20)
	}
	c.buffer.Reset()
	_, err := io.CopyN(&c.buffer, c.file, size)
	return c.buffer.Bytes(), unexpectedEnd(err)
}

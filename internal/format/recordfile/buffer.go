package recordfile

import (
	"bytes"
	"errors"
	"io"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// ReadBytes is about one batch of ordinary events, and fits the processor's cache.
const ReadBytes = 240 << 10

// readBuffer holds the next part of a stream. It grows to at most one byte more than the longest record.
type readBuffer struct {
	source  io.Reader
	storage []byte
	unread  []byte // the part of storage that has not been yielded yet
	err     error  // from the last read of source
}

func newReadBuffer(source io.Reader) *readBuffer {
	return &readBuffer{source: source, storage: make([]byte, ReadBytes)}
}

// full reports whether the unread bytes are too many to be one record.
func (b *readBuffer) full() bool { return len(b.unread) > record.MaxBytes }

func (b *readBuffer) atEOF() bool { return errors.Is(b.err, io.EOF) }

// fill reads more of the stream after the unread bytes. It may overwrite what has been yielded.
func (b *readBuffer) fill() {
	kept := len(b.unread)
	if kept == len(b.storage) {
		b.storage = make([]byte, min(2*len(b.storage), record.MaxBytes+1))
	}
	if kept > 0 && &b.unread[0] != &b.storage[0] {
		copy(b.storage, b.unread)
	}

	n, err := b.source.Read(b.storage[kept:min(kept+ReadBytes, len(b.storage))])
	b.unread = b.storage[:kept+n]
	b.err = err
}

// awaitLine returns the index in unread of the first line feed from an index on, and reads as far as it must. It
// returns -1 if the stream ends first, or if unread grows longer than limit.
func (b *readBuffer) awaitLine(from, limit int) int {
	for {
		if i := bytes.IndexByte(b.unread[from:], '\n'); i >= 0 {
			return from + i
		}
		from = len(b.unread)
		if b.err != nil || from > limit {
			return -1
		}
		b.fill()
	}
}

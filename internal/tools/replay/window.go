package replay

import (
	"bytes"
	"io"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// readBytes is about one batch of ordinary events, and fits the processor's cache.
const readBytes = 240 << 10

// window holds the next part of a stream: at most one byte more than a record.
type window struct {
	source io.Reader
	buffer []byte
	rest   []byte // the part of buffer that is not yet handed out
	err    error  // from source
}

func newWindow(source io.Reader) *window {
	return &window{source: source, buffer: make([]byte, readBytes)}
}

func (w *window) full() bool { return len(w.rest) > record.MaxBytes }

// fill reads more after rest. It may overwrite what has been handed out.
func (w *window) fill() {
	if len(w.rest) == len(w.buffer) {
		w.buffer = make([]byte, min(2*len(w.buffer), record.MaxBytes+1))
	}
	kept := len(w.rest)
	if kept > 0 && &w.rest[0] != &w.buffer[0] {
		copy(w.buffer, w.rest)
	}
	var n int
	n, w.err = w.source.Read(w.buffer[kept:min(kept+readBytes, len(w.buffer))])
	w.rest = w.buffer[:kept+n]
}

// awaitLine returns the index of the first line feed in rest[from:]. It is -1
// if the stream ends first, or rest grows longer than limit.
func (w *window) awaitLine(from, limit int) int {
	for {
		if i := bytes.IndexByte(w.rest[from:], '\n'); i >= 0 {
			return from + i
		}
		from = len(w.rest)
		if w.err != nil || from > limit {
			return -1
		}
		w.fill()
	}
}

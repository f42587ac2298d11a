package replay

import (
	"bufio"
	"bytes"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	byteOrderMark = "\uFEFF"
	space         = " \t\r\n"
	headBytes     = 64 << 10
	arrivalBytes  = readBytes - 16<<10 // fits in a window after the start of a record
)

// newText returns a stream as UTF-8 with line feeds. The window holds its
// first line, or at least headBytes of that.
func newText(stream io.Reader) *window {
	arrived := bufio.NewReaderSize(stream, arrivalBytes)
	stream = gathering{transform.NewReader(arrived, unicode.BOMOverride(transform.Nop)), arrived}
	w := newWindow(stream)
	w.awaitLine(0, headBytes)
	head := w.rest[:min(len(w.rest), headBytes)]
	if !bytes.Contains(head, []byte{'\n'}) && bytes.Contains(bytes.TrimRight(head, "\r"), []byte{'\r'}) {
		feedLines(w.rest)
		w.source = returnsOnly{stream}
	}
	return w
}

// gathering joins a decoder's small reads into a batch, as far as it can without waiting for input.
type gathering struct {
	decoded io.Reader
	arrived *bufio.Reader // what decoded reads
}

func (g gathering) Read(p []byte) (int, error) {
	n, err := g.decoded.Read(p)
	for err == nil && n < len(p) && g.arrived.Buffered() >= utf8.UTFMax {
		var more int
		more, err = g.decoded.Read(p[n:])
		n += more
	}
	return n, err
}

// returnsOnly is text whose lines end in a carriage return alone.
type returnsOnly struct{ io.Reader }

func (r returnsOnly) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	feedLines(p[:n])
	return n, err
}

func feedLines(text []byte) {
	for i, c := range text {
		if c == '\r' {
			text[i] = '\n'
		}
	}
}

// trim removes what the decoder ignores around a record.
func trim(record []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(record, []byte(byteOrderMark)), space)
}

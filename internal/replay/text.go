package replay

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
)

const (
	byteOrderMark = "\uFEFF"
	space         = " \t\r\n"
	headBytes     = 64 << 10
)

// newText returns a stream as UTF-8 with line feeds. The window holds its
// first line, or at least headBytes of that.
func newText(stream io.Reader) *window {
	start, stream := peek(stream)
	if start == "\xff\xfe" || start == "\xfe\xff" {
		stream = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(stream)
	}
	w := newWindow(stream)
	w.awaitLine(0, headBytes)
	head := w.rest[:min(len(w.rest), headBytes)]
	if !bytes.Contains(head, []byte{'\n'}) && bytes.Contains(bytes.TrimRight(head, "\r"), []byte{'\r'}) {
		feedLines(w.rest)
		w.source = returnsOnly{stream}
	}
	return w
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

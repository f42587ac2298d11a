package recordfile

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
	jsonSpace     = " \t\r\n"

	// headBytes bounds the search for the end of a file's first line.
	headBytes = 64 << 10
	// arrivalBytes fits in a readBuffer behind the start of an ordinary record.
	arrivalBytes = ReadBytes - 16<<10
)

// newTextBuffer returns a stream as UTF-8 whose lines end in a line feed. The buffer already holds the first line, or
// at least headBytes of it.
func newTextBuffer(stream io.Reader) *readBuffer {
	arrived := bufio.NewReaderSize(stream, arrivalBytes)
	decoded := transform.NewReader(arrived, unicode.BOMOverride(transform.Nop))
	text := newReadBuffer(batchingReader{decoded: decoded, arrived: arrived})
	text.awaitLine(0, headBytes)

	head := text.unread[:min(len(text.unread), headBytes)]
	hasLineFeed := bytes.IndexByte(head, '\n') >= 0
	if !hasLineFeed && bytes.IndexByte(bytes.TrimRight(head, "\r"), '\r') >= 0 {
		returnsToLineFeeds(text.unread)
		text.source = carriageReturnReader{Reader: text.source}
	}
	return text
}

// OpenText returns a file as UTF-8, unpacked if it is compressed. Its lines end as they do in the file.
func OpenText(file io.Reader) (io.Reader, error) {
	unpacked, err := unpack(file)
	if err != nil {
		return nil, err
	}
	text := newReadBuffer(transform.NewReader(unpacked, unicode.BOMOverride(transform.Nop)))
	text.awaitLine(0, headBytes)
	if isBinary(text.unread) {
		return nil, ErrNotText
	}

	rest := text.source
	if text.err != nil {
		rest = errorReader{err: text.err}
	}
	return io.MultiReader(bytes.NewReader(text.unread), rest), nil
}

// isBinary reports whether a file's first line has a NUL, which text does not. An archive can hold whole lines of
// JSON, so it would otherwise pass for JSON Lines with a few bad records.
func isBinary(head []byte) bool {
	const minBytes = 8                  // a binary header can have a line feed before its first NUL
	head = bytes.TrimLeft(head, "\x00") // a log that was truncated while open starts with NULs
	if end := bytes.IndexByte(head, '\n'); end >= 0 {
		head = head[:min(max(end, minBytes), len(head))]
	}
	return bytes.IndexByte(head, 0) >= 0
}

// batchingReader joins a decoder's small reads into one, as far as it can without waiting for input.
type batchingReader struct {
	decoded io.Reader
	arrived *bufio.Reader // what the decoder reads
}

func (b batchingReader) Read(p []byte) (int, error) {
	filled := 0
	for {
		n, err := b.decoded.Read(p[filled:])
		filled += n
		if err != nil || filled == len(p) || b.arrived.Buffered() < utf8.UTFMax {
			return filled, err
		}
	}
}

// carriageReturnReader reads text whose lines end in a carriage return alone.
type carriageReturnReader struct{ io.Reader }

func (c carriageReturnReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	returnsToLineFeeds(p[:n])
	return n, err
}

func returnsToLineFeeds(text []byte) {
	for i, c := range text {
		if c == '\r' {
			text[i] = '\n'
		}
	}
}

// trimRecord removes what the decoder ignores around a record.
func trimRecord(rec []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(rec, []byte(byteOrderMark)), jsonSpace)
}

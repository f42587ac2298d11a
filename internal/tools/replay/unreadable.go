package replay

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
)

const (
	unpackFirst = "; unpack it first, as only gzip is read directly"
	exportFirst = "; export its events as JSON"
)

var signatures = []struct {
	at          int
	magic, name string
}{
	{0, "PK\x03\x04", "a zip archive or an Excel workbook; unpack it, or export its events as JSON"},
	{0, "\x28\xb5\x2f\xfd", "compressed with zstd" + unpackFirst},
	{4, "1AY&SY", "compressed with bzip2" + unpackFirst},
	{0, "\xfd7zXZ\x00", "compressed with xz" + unpackFirst},
	{0, "\x04\x22\x4d\x18", "compressed with LZ4" + unpackFirst},
	{0, "\xff\x06\x00\x00sNaPpY", "compressed with Snappy" + unpackFirst},
	{0, "\x1f\x8b\x08", "gzipped twice; unpack it once"},
	{0, "7z\xbc\xaf\x27\x1c", "a 7-Zip archive" + unpackFirst},
	{257, "ustar\x00", "a tar archive" + unpackFirst},
	{257, "ustar  \x00", "a tar archive" + unpackFirst},
	{0, "PAR1\x15", "a Parquet file" + exportFirst},
	{0, "ARROW1\x00", "an Arrow file" + exportFirst},
	{0, "SQLite format 3\x00", "an SQLite database" + exportFirst},
	{0, "\xd0\xcf\x11\xe0", "an Excel or other Office file" + exportFirst},
	{0, "%PDF-", "a PDF document" + exportFirst},
}

// otherFormat names the well-known format that starts so, and what to do about it, or is empty.
func otherFormat(head []byte) string {
	for _, s := range signatures {
		if len(head) > s.at && bytes.HasPrefix(head[s.at:], []byte(s.magic)) {
			return s.name
		}
	}
	return ""
}

// explain adds the cause to a read error that does not name it.
func explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the file is cut off: %w", err)
	}
	return err
}

// legibility finds out whether any record of a file can be decoded.
type legibility struct {
	format  format.Format
	decoded int64 // records, by the worker's census, before the file
	fault   error // of the first unreadable record
}

func (l *legibility) rejected(why record.Rejection, from origin, rec []byte) {
	switch unreadable := []record.Reason{l.format.Invalid(), record.NotAnObject, record.TooLarge, record.TooDeep}; {
	case l.fault != nil || !slices.Contains(unreadable, why.Reason):
	case l.format.Invalid() == record.InvalidJSON && l.format != format.ConnectJSON:
		l.fault = fmt.Errorf("cannot read %s: no record in it is a readable JSON object (%s: %s: %s); it seems to be %s",
			from.file, from, why.Reason, why.Cause(), guess(why.Reason, trim(rec)))
	default:
		l.fault = fmt.Errorf("cannot read %s: no record in it is readable as %s (%s: %s: %s)", from.file, l.format, from, why.Reason, why.Detail)
	}
}

// err is for the end of the file.
func (l *legibility) err(decoded int64) error {
	if decoded > l.decoded {
		return nil
	}
	return l.fault
}

// guess says what kind of file has such a record.
func guess(reason record.Reason, rec []byte) string {
	const asText = "; SESSIONIZER_FORMAT=raw_string reads each line as text"
	switch {
	case reason == record.TooLarge:
		return "one huge value or line, where each event should be a record of its own"
	case reason == record.NotAnObject:
		return "JSON values other than objects" + asText
	case bytes.ContainsFunc(rec, func(r rune) bool { return r < '\t' }):
		return "binary, or text in an encoding other than UTF-8 and UTF-16 with a byte-order mark"
	case len(rec) == 0 || rec[0] == '{' || reason == record.TooDeep:
		return "damaged JSON"
	case rec[0] == '<':
		return "XML or HTML" + asText
	case bytes.ContainsRune(rec, '\t'):
		return "TSV" + asText
	case bytes.Count(rec, []byte(","))+bytes.Count(rec, []byte(";")) > bytes.Count(rec, []byte(" "))/2:
		return "CSV" + asText
	}
	return "plain text" + asText
}

// Package rowfile finds out what kind a file is, and opens the reader of that kind. Tables and events share it.
package rowfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
	"github.com/sessionizer/sessionizer/internal/format/csv"
	"github.com/sessionizer/sessionizer/internal/format/parquet"
	"github.com/sessionizer/sessionizer/internal/format/recordfile"
)

// The first bytes of the workbooks of Excel and its like, old and new.
const (
	zipMagic      = "PK\x03\x04"
	compoundMagic = "\xd0\xcf\x11\xe0"
)

// ErrEmpty is the error for a file with nothing in it, not even a header.
var ErrEmpty = errors.New("it is empty")

// File is a file that has been identified, and is yet to be read.
type File struct {
	Kind format.FileKind
	// Stream has all of the file's bytes.
	Stream *bufio.Reader

	source io.Reader
}

// Identify tells a file's kind by its first bytes, or else by its name. Text with an unknown ending has no kind.
// Identify waits for no more bytes than it takes to tell.
func Identify(name string, source io.Reader) (*File, error) {
	f := &File{Kind: format.KindByEnding(name), Stream: bufio.NewReader(source), source: source}
	if _, err := f.Stream.Peek(1); err != nil {
		return nil, emptyAtEOF(err)
	}

	switch {
	case recordfile.StartsWith(f.Stream, zipMagic) || recordfile.StartsWith(f.Stream, compoundMagic):
		return nil, errors.New("it is a spreadsheet's workbook or an archive; save the sheet as CSV, or unpack the archive")
	case recordfile.StartsWith(f.Stream, avro.Magic):
		f.Kind = format.AvroFile
	case f.Kind != format.CSVFile && recordfile.StartsWith(f.Stream, parquet.Magic):
		f.Kind = format.ParquetFile
	case f.Kind == format.CSVFile && recordfile.StartsWith(f.Stream, `{"`):
		f.Kind = format.JSONFile
	}
	return f, nil
}

// SniffText gives a file that has no kind one: JSON if the file starts as that does, and otherwise CSV.
func (f *File) SniffText() error {
	if f.Kind != format.UnknownFile {
		return nil
	}
	text, err := recordfile.OpenText(f.Stream)
	if err != nil {
		return err
	}

	f.Stream = bufio.NewReader(text)
	f.Kind = format.CSVFile
	head, _ := f.Stream.Peek(f.Stream.Size()) // an error comes again with the next read
	if bytes.HasPrefix(bytes.TrimLeft(head, "[ \t\r\n"), []byte("{")) {
		f.Kind = format.JSONFile
	}
	return nil
}

// Rows returns a reader of some paths. A file that has no kind is read as JSON. Times that state no zone are read in
// zone, where nil means UTC. The reader calls warn if it has had to choose between two readings.
func (f *File) Rows(paths []format.Path, zone *time.Location, warn func(string)) (rows format.RowReader, err error) {
	switch f.Kind {
	case format.ParquetFile:
		rows, err = parquet.Open(f.source, paths, zone)
	case format.CSVFile:
		rows, err = csv.Open(f.Stream, paths, warn)
	default:
		rows, err = recordfile.OpenRows(f.Stream, paths, zone)
	}
	return rows, emptyAtEOF(err)
}

func emptyAtEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return ErrEmpty
	}
	return err
}

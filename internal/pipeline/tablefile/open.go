package tablefile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
	"github.com/sessionizer/sessionizer/internal/format/csv"
	"github.com/sessionizer/sessionizer/internal/format/parquet"
	"github.com/sessionizer/sessionizer/internal/format/recordfile"
)

// Locate returns where a table's file is, given its path in a query. A relative path is looked for beside the query's
// file, if there is one, and otherwise in the working directory.
func Locate(path, queryFile string) string {
	if queryFile == "" || filepath.IsAbs(path) {
		return path
	}
	besideQuery := filepath.Join(filepath.Dir(queryFile), path)
	if exists(path) && !exists(besideQuery) {
		return path
	}
	return besideQuery
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// fileKind says which reader a file needs.
type fileKind uint8

const (
	unknownKind fileKind = iota
	csvKind
	jsonKind
	avroKind
	parquetKind
)

func kindByEnding(path string) fileKind {
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz")) {
	case ".csv", ".tsv", ".tab":
		return csvKind
	case ".json", ".jsonl", ".ndjson":
		return jsonKind
	case ".parquet":
		return parquetKind
	}
	return unknownKind
}

// The first bytes of the workbooks of Excel and its like, old and new.
const (
	zipMagic      = "PK\x03\x04"
	compoundMagic = "\xd0\xcf\x11\xe0"
)

// openFile is a file that is being read.
type openFile struct {
	format.RowReader
	kind fileKind
}

// unit returns what the places of the file's rows count.
func (f openFile) unit() string {
	if f.kind == avroKind || f.kind == parquetKind {
		return "row"
	}
	return "line"
}

// declaresColumns reports whether the file says which columns it has before its rows.
func (f openFile) declaresColumns() bool { return f.kind == csvKind || f.kind == parquetKind }

// errEmpty is the error for a file with nothing in it, not even a header.
var errEmpty = errors.New("it is empty")

// openRows returns a reader of some paths. A file's ending says what kind it is, or else its first bytes do.
func openRows(file *os.File, paths []format.Path, zone *time.Location, warn func(string)) (f openFile, err error) {
	stream := bufio.NewReader(file)
	magic, err := stream.Peek(len(zipMagic))
	if len(magic) == 0 {
		return f, emptyAtEOF(err)
	}

	f.kind = kindByEnding(file.Name())
	switch start := string(magic); {
	case start == zipMagic || start == compoundMagic:
		return f, errors.New("it is a spreadsheet's workbook or an archive; save the sheet as CSV, or unpack the archive")
	case start == avro.Magic:
		f.kind = avroKind
	case f.kind == unknownKind && start == parquet.Magic:
		f.kind = parquetKind
	case f.kind == unknownKind:
		stream, f.kind, err = sniffText(stream)
		if err != nil {
			return f, err
		}
	}

	switch f.kind {
	case parquetKind:
		f.RowReader, err = parquet.Open(file, paths, zone)
	case csvKind:
		f.RowReader, err = csv.Open(stream, paths, warn)
	default:
		f.RowReader, err = recordfile.OpenRows(stream, paths, zone)
	}
	return f, emptyAtEOF(err)
}

func emptyAtEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return errEmpty
	}
	return err
}

// sniffText tells JSON from delimited text, and returns a stream that still has all of the text.
func sniffText(file io.Reader) (*bufio.Reader, fileKind, error) {
	text, err := recordfile.OpenText(file)
	if err != nil {
		return nil, unknownKind, err
	}
	stream := bufio.NewReader(text)
	head, _ := stream.Peek(stream.Size()) // an error comes again with the next read
	if bytes.HasPrefix(bytes.TrimLeft(head, "[ \t\r\n"), []byte("{")) {
		return stream, jsonKind, nil
	}
	return stream, csvKind, nil
}

// eachBatch passes on the file's rows, up to its end or the first error. A bad row is an error.
func (f openFile) eachBatch(take func(*format.Rows) error) error {
	for {
		rows, readErr := f.Read()
		if err := take(rows); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}

// explain names the file in an error, and adds what the error leaves out.
func explain(what, path string, err error) error {
	if ofPath, ok := errors.AsType[*os.PathError](err); ok {
		err = ofPath.Err
	}
	if errors.Is(err, recordfile.ErrNotText) {
		err = fmt.Errorf("%w; a table is CSV, TSV, JSON Lines or Parquet", err)
	}
	return fmt.Errorf("cannot read %s %s: %w", what, path, recordfile.ExplainError(err))
}

package tablefile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/recordfile"
	"github.com/sessionizer/sessionizer/internal/format/rowfile"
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

// openFile is a file that is being read.
type openFile struct {
	format.RowReader
	kind format.FileKind
}

// openRows returns a reader of some paths. A file's ending says what kind it is, or else its first bytes do.
func openRows(file *os.File, paths []format.Path, zone *time.Location, warn func(string)) (openFile, error) {
	identified, err := rowfile.Identify(file.Name(), file)
	if err != nil {
		return openFile{}, err
	}
	if err := identified.SniffText(); err != nil {
		return openFile{}, err
	}
	rows, err := identified.Rows(paths, zone, warn)
	return openFile{RowReader: rows, kind: identified.Kind}, err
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

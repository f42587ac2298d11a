// Package resultfile writes the results of a replay to a file: JSON Lines, CSV, TSV or Parquet.
//
// Results arrive as JSON Lines. A table's columns and their types depend on its last row as much as on its first, so
// the lines wait in a spool. Commit reads them once to find the columns (table.go, shape.go), and once to write them.
// The file keeps its old content until Commit has succeeded.
package resultfile

import (
	"bufio"
	"errors"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/tools/wholefile"
)

// ErrUnknownEnding is the error for a file whose name does not say how to write it.
var ErrUnknownEnding = errors.New("end the name in .jsonl, .csv or .tsv, with or without .gz, or in .parquet; " +
	"with no file, the results go to stdout as JSON Lines")

// Columns is what the query says of its results.
type Columns struct {
	Type *format.Type // an object
	// Star is the index among the Type's members at which any other columns go, or negative for the end.
	Star int
}

// File takes results as JSON Lines, in pieces of any size. It is not safe for concurrent use, except for Discard.
type File struct {
	draft    *wholefile.Draft
	buffered *bufio.Writer // leads to the draft
	packer   *gzip.Writer  // leads to buffered, or is nil
	out      io.Writer     // is the first of those

	// Both are nil for JSON Lines.
	table      *table
	writeTable func(io.Writer, *table) error
}

// Create begins a file, in the format that its ending names. The caller must call Discard, even after Commit.
func Create(path string, columns Columns) (*File, error) {
	f := &File{}
	name, isPacked := strings.CutSuffix(strings.ToLower(path), ".gz")
	switch ending := filepath.Ext(name); {
	case ending == ".jsonl" || ending == ".ndjson" || ending == ".json":
	case ending == ".csv":
		f.writeTable = delimited{separator: ','}.write
	case ending == ".tsv":
		f.writeTable = delimited{separator: '\t'}.write
	case ending == ".parquet" && !isPacked:
		f.writeTable = writeParquet
	default:
		return nil, ErrUnknownEnding
	}

	draft, err := wholefile.Create(path)
	if err != nil {
		return nil, err
	}
	f.draft = draft
	f.buffered = bufio.NewWriterSize(draft, bufferBytes)
	f.out = f.buffered
	if isPacked {
		f.packer = gzip.NewWriter(f.buffered)
		f.out = f.packer
	}
	if f.writeTable != nil {
		f.table = newTable(columns)
	}
	return f, nil
}

const bufferBytes = 64 << 10

// Write implements io.Writer.
func (f *File) Write(lines []byte) (int, error) {
	if f.table != nil {
		return f.table.add(lines)
	}
	return f.out.Write(lines)
}

// Commit completes the file, and puts it in the place of any old one.
func (f *File) Commit() error {
	if f.table != nil {
		defer f.table.lines.Close()
		if err := f.writeTable(f.out, f.table); err != nil {
			return err
		}
	}
	if f.packer != nil {
		if err := f.packer.Close(); err != nil {
			return err
		}
	}
	if err := f.buffered.Flush(); err != nil {
		return err
	}
	return f.draft.Commit()
}

// Discard deletes what has been written, unless it has been committed. Any goroutine may call it at any time.
func (f *File) Discard() { f.draft.Discard() }

package eventfile

import (
	"errors"
	"io"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/recordfile"
	"github.com/sessionizer/sessionizer/internal/format/rowfile"
)

// This file decides how a file is read for a query, so that replay and test agree.

// Identify tells the kind of the file, which is open as source. Where the configured format is JSON, a header that
// names one of the query's fields makes text CSV.
func (f File) Identify(source io.Reader, configured format.Input, fields []format.Field) (*rowfile.File, error) {
	file, err := rowfile.Identify(f.Name, source)
	if err == nil && configured.Value.Format == format.JSON {
		file.SniffHeader(fields)
	}
	return file, err
}

// ColumnInput reports whether a file is read by columns, as CSV or Parquet, and returns the format of its rows if so.
// Under FORMAT=raw_string, CSV is lines of text.
func ColumnInput(file *rowfile.File, configured format.Input) (input format.Input, isByColumns bool) {
	input.Zone = configured.Zone
	switch {
	case file.Kind == format.ParquetFile:
		input.Value.Format = format.Parquet
	case file.Kind == format.CSVFile && configured.Value.Format != format.RawString:
		input.Value.Format = format.CSV
	default:
		return format.Input{}, false
	}
	return input, true
}

// RejectBadRow makes a *recordfile.RejectedRecord of a *format.BadRow, and returns any other error as it is.
func RejectBadRow(err error) error {
	bad, isBad := errors.AsType[*format.BadRow](err)
	if !isBad {
		return err
	}
	why := record.Rejection{Reason: record.InvalidCSV, Detail: bad.Detail}
	return &recordfile.RejectedRecord{Why: why, Line: bad.Line, Text: value.Bytes(bad.Text)}
}

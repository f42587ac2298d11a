package eventfile

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/recordfile"
	"github.com/sessionizer/sessionizer/internal/format/rowfile"
)

// Visitor receives what File.ReadEvents reads. All its functions must be set.
type Visitor struct {
	// Event takes an event as a JSON object, which is valid until the call returns. An error ends the reading.
	Event func(object value.Value) error
	// Bad takes a row that cannot be read.
	Bad func(row *format.BadRow)
	// Warn takes a message that names the file, if the reader has had to choose between two readings.
	Warn func(message string)
}

// ReadEvents reads each of the file's events whole, with its partitions. A cell of CSV is a string or null, and a time
// of Parquet or Avro is a string in RFC 3339. Times that state no zone are read in zone, where nil means UTC.
func (f File) ReadEvents(zone *time.Location, visit Visitor) error {
	source, err := f.Open()
	if err != nil {
		return err
	}
	defer source.Close()

	file, err := rowfile.Identify(f.Name, source)
	var reader format.RowReader
	if err == nil {
		reader, err = file.Rows([]format.Path{nil}, zone, func(message string) { visit.Warn(f.Name + ": " + message) })
	}

	var object []byte
	for err == nil {
		var rows *format.Rows
		rows, err = reader.Read()
		for row := range rows.Len() {
			event := rows.Columns[0].At(row)
			object = format.AppendWithConstants(object[:0], event.Text, f.Partitions)
			event.Text = value.Borrow(object)
			if err := visit.Event(event); err != nil {
				return err
			}
		}
		if bad, isBad := errors.AsType[*format.BadRow](err); isBad {
			visit.Bad(bad)
			err = nil
		}
	}

	if errors.Is(err, io.EOF) || errors.Is(err, rowfile.ErrEmpty) {
		return nil
	}
	return fmt.Errorf("cannot read %s: %w", f.Name, recordfile.ExplainError(err))
}

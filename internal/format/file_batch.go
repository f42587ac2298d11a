package format

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// FileBatch is what a file says of some consecutive records, apart from their values.
type FileBatch struct {
	Constants []Constant
	// Columns is nil unless the file is read by a RowReader. It then has a column for each of the query's fields, and
	// the records' values are not decoded. The columns of fields that are not in a record's value have no rows.
	Columns column.Batch
	// Seen says, for each of the Columns, whether the file has had its field so far.
	Seen []bool
	// Names lists the file's columns in its first batch, for suggestions.
	Names []string
	// FirstOffset is the offset of the record in the first row of the Columns.
	FirstOffset int64
	// HasDayCounts means that the file is CSV, and that one of the Columns starts with numbers that pass IsDayCount.
	HasDayCounts bool
}

// IsDayCount reports whether a value is a number that a spreadsheet would show as a date from 1990 to 2099.
func IsDayCount(v value.Value) bool {
	const (
		firstDay = 32_874
		lastDay  = 73_050
	)
	number := v.Number()
	return !number.IsNull() && number.Float64() >= firstDay && number.Float64() < lastDay+1
}

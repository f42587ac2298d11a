package format

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/column"
)

// RowReader reads some paths from each row of a file that has named columns. The empty path is the whole row, as an
// object. A RowReader is not safe for concurrent use.
type RowReader interface {
	// Read returns the next rows, which are valid until the next call, and count even if there is an error. The error
	// is io.EOF at the end of the file. After a *BadRow, reading can go on.
	Read() (*Rows, error)
	// Has reports whether the file has the path with an index. A path that it lacks is NULL in every row. For a file
	// that does not declare its columns, the answer covers the rows so far.
	Has(path int) bool
	// HasSeen is Has, except that a path into a list, a map or JSON counts only once some row has had a value there.
	HasSeen(path int) bool
	// Names returns the file's columns as a query would spell them, for a message.
	Names() []string
}

// Rows are consecutive rows of a file.
type Rows struct {
	Columns column.Batch // one for each path
	// Places has the line on which each row starts, or the row's number in a file that has no lines. Both are from 1.
	Places []int64
	// Texts has each row as it is written, if the file is CSV. Otherwise it has no rows.
	Texts column.Column
}

// One Read returns at most MaxRows, and ends soon after their text has reached MaxRowsText bytes.
const (
	MaxRows     = 1024
	MaxRowsText = 1 << 20
)

// NewRows returns empty Rows with a number of columns.
func NewRows(columns int) *Rows { return &Rows{Columns: column.New(columns)} }

// Len returns the number of rows.
func (r *Rows) Len() int { return len(r.Places) }

// Reset removes the rows, and keeps their buffers.
func (r *Rows) Reset() {
	column.ResetAll(r.Columns)
	r.Places = r.Places[:0]
	r.Texts.Reset()
}

// IsFull reports whether the rows are as many, or have as much text, as one Read may return.
func (r *Rows) IsFull() bool {
	textBytes := r.Texts.TextSize()
	for i := range r.Columns {
		textBytes += r.Columns[i].TextSize()
	}
	return r.Len() >= MaxRows || textBytes >= MaxRowsText
}

// BadRow is the error for one row that cannot be read.
type BadRow struct {
	Line   int64
	Detail string
	Text   string // the row as it is written, if the reader could hold it
}

func (b *BadRow) Error() string { return fmt.Sprintf("line %d: %s", b.Line, b.Detail) }

// NoColumn is the index of a column that a file lacks.
const NoColumn = -1

// FindColumn returns the index of a name among a file's columns, or NoColumn. If no column has exactly that name,
// case is ignored. It is an error if two columns fit equally.
func FindColumn(columns []string, name string) (int, error) {
	fits := func(column string) bool { return column == name }
	if !slices.ContainsFunc(columns, fits) {
		fits = func(column string) bool { return strings.EqualFold(column, name) }
	}

	first := slices.IndexFunc(columns, fits)
	if gap := slices.IndexFunc(columns[first+1:], fits); gap >= 0 {
		return NoColumn, fmt.Errorf("columns %d and %d are both named %.80q; rename one", first+1, first+gap+2, name)
	}
	return first, nil
}

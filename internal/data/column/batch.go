package column

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Batch is the columns of some rows, as operators take and yield them. A column that nothing needs may have no rows.
//
// A Batch is an arrow.RecordBatch whose columns are named by their indexes. Arrow's descriptors are made only when a
// method of that interface asks for them, and are valid until the columns change.
type Batch []Column

var _ arrow.RecordBatch = Batch(nil)

// Len returns the number of rows.
func (b Batch) Len() int {
	rows := 0
	for i := range b {
		rows = max(rows, b[i].Len())
	}
	return rows
}

// Named returns the batch under a name for each column.
func (b Batch) Named(names []string) arrow.RecordBatch {
	arrays := b.Columns()
	fields := make([]arrow.Field, len(b))
	for i, values := range arrays {
		fields[i] = arrow.Field{Name: names[i], Type: values.DataType(), Nullable: true}
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, b.NumRows())
}

func (b Batch) numbered() arrow.RecordBatch {
	names := make([]string, len(b))
	for i := range names {
		names[i] = b.ColumnName(i)
	}
	return b.Named(names)
}

// Column returns a column as an Arrow array. A column with no rows gives NULLs.
func (b Batch) Column(i int) arrow.Array {
	if b[i].Len() == 0 {
		return array.NewNull(b.Len())
	}
	return b[i].Array()
}

// Columns returns each Column.
func (b Batch) Columns() []arrow.Array {
	arrays := make([]arrow.Array, len(b))
	for i := range arrays {
		arrays[i] = b.Column(i)
	}
	return arrays
}

// ColumnName returns a column's index as text.
func (Batch) ColumnName(i int) string { return strconv.Itoa(i) }

// NumRows returns Len.
func (b Batch) NumRows() int64 { return int64(b.Len()) }

// NumCols returns the number of columns.
func (b Batch) NumCols() int64 { return int64(len(b)) }

// Schema returns the types that the columns have in this batch.
func (b Batch) Schema() *arrow.Schema { return b.numbered().Schema() }

// NewSlice returns a view of the rows [from, to), with the same Schema.
func (b Batch) NewSlice(from, to int64) arrow.RecordBatch { return b.numbered().NewSlice(from, to) }

// SetColumn returns a record batch that has another array for one column. The Batch does not change.
func (b Batch) SetColumn(i int, values arrow.Array) (arrow.RecordBatch, error) {
	return b.numbered().SetColumn(i, values)
}

// MarshalJSON writes an object for each row, as Arrow does.
func (b Batch) MarshalJSON() ([]byte, error) { return b.numbered().MarshalJSON() }

// Retain does nothing, since the garbage collector owns the memory.
func (Batch) Retain() {}

// Release does nothing, since the garbage collector owns the memory.
func (Batch) Release() {}

package decode

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// FileFields reads a query's fields by columns, from a file that declares its columns.
type FileFields struct {
	reader format.RowReader
	fields []format.Field
	paths  []int    // for each field, the index of its path in the reader, or format.NoColumn
	names  []string // of the file's columns, until a batch with rows has taken them
}

// OpenFileFields calls open with the paths that the fields may need.
func OpenFileFields(fields []format.Field, open func([]format.Path) (format.RowReader, error)) (*FileFields, error) {
	f := &FileFields{fields: fields}
	var paths []format.Path
	for _, field := range fields {
		if !isValueField(field) {
			f.paths = append(f.paths, format.NoColumn)
			continue
		}
		f.paths = append(f.paths, len(paths))
		paths = append(paths, field.Path)
		if field.Qualified {
			paths = append(paths, field.Path[1:])
		}
	}

	reader, err := open(paths)
	if err != nil {
		return nil, err
	}
	f.reader = reader
	f.names = reader.Names()
	for i, field := range fields {
		if field.Qualified && !reader.Has(f.paths[i]) {
			f.paths[i]++ // The first step is the table's name.
		}
	}
	return f, nil
}

// Read is format.RowReader.Read, but leaves the values in a batch. It takes the batch's old buffers in exchange, so the
// values stay valid after the next call. The Columns of the Rows are not to be used.
func (f *FileFields) Read(batch *format.FileBatch) (*format.Rows, error) {
	if batch.Columns == nil {
		batch.Columns = column.New(len(f.fields))
		batch.Seen = make([]bool, len(f.fields))
	}
	batch.Names = f.names
	ofCSV, isCSV := f.reader.(interface{ HasDayCounts() bool })
	batch.HasDayCounts = isCSV && ofCSV.HasDayCounts()

	rows, err := f.reader.Read()
	for i, path := range f.paths {
		if path == format.NoColumn {
			continue
		}
		spent := batch.Columns[i]
		batch.Columns[i] = rows.Columns[path]
		batch.Seen[i] = f.reader.HasSeen(path)
		rows.Columns[path] = spent
		if f.fields[i].Presence {
			batch.Columns[i].Reset()
			batch.Columns[i].AppendRepeated(value.Bool(f.reader.Has(path)), rows.Len())
		}
	}
	if rows.Len() > 0 {
		f.names = nil
	}
	return rows, err
}

package exchange

import (
	"bytes"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Release 6763c9c reads only records of versions 1 and 2. Their rows are an Arrow IPC stream of one batch, in which
// every column has column.MixedType. Version 1 has no marks.

// readIPC returns the fixed columns and the Shape's columns of a stream. It ignores any others.
func readIPC(stream []byte, shape Shape) (column.Batch, error) {
	stored, err := readBatch(stream)
	if err != nil {
		return nil, err
	}
	schema := stored.Schema()
	match, err := matchColumns(shape, schema.NumFields(), func(name string) int { return columnIndex(schema, name) })
	if err != nil {
		return nil, err
	}

	rows := int(stored.NumRows())
	batch := column.New(shape.width())
	for _, found := range match.found {
		values := stored.Column(found.stored)
		if !isWellFormed(values, rows) {
			return nil, errMalformed
		}
		batch[found.wanted], err = column.FromArray(values)
		if err != nil {
			return nil, err
		}
	}
	for _, lacked := range match.lacked {
		appendNulls(&batch[lacked.wanted], rows, lacked.marks)
	}
	return batch, nil
}

// columnIndex returns the index of a column, or -1. The schema may have the name in the spelling of version 1.
func columnIndex(schema *arrow.Schema, name string) int {
	if found := schema.FieldIndices(name); len(found) > 0 {
		return found[0]
	}
	return slices.IndexFunc(schema.Fields(), func(field arrow.Field) bool { return expr.WasSpelt(name, field.Name) })
}

// downgrade returns a record that encode has written in version 2, unless that version cannot hold its rows.
func downgrade(encoded []byte, shape Shape) []byte {
	m, err := open(encoded, shape)
	if err == nil && m.rows > 0 {
		err = m.seek(encoded, 0, m.rows)
	}
	if err != nil {
		panic(err) // this process has just written the record
	}
	defer m.close()

	buffer := bytes.NewBuffer(appendHead(nil, ipcVersion, m.times))
	if m.rows == 0 {
		return withChecksum(buffer.Bytes())
	}
	if !fitsIPC(m.batch) {
		return encoded
	}

	var fields []arrow.Field
	var arrays []arrow.Array
	for i, name := range shape.allColumns() {
		fields = append(fields, arrow.Field{Name: name, Type: column.MixedType})
		arrays = append(arrays, m.batch[i].MixedArray())
	}
	batch := array.NewRecordBatch(arrow.NewSchema(fields, nil), arrays, int64(m.rows))
	w := ipc.NewWriter(buffer, ipc.WithSchema(batch.Schema()))
	if err := errors.Join(w.Write(batch), w.Close()); err != nil {
		panic(err) // a buffer takes every write, and the schema is the batch's own
	}
	return withChecksum(buffer.Bytes())
}

// fitsIPC reports whether a batch has no erasure, and no value that release 6763c9c would take for another value.
func fitsIPC(batch column.Batch) bool {
	for i := fixedColumns; i < len(batch); i++ {
		for row := range batch[i].Len() {
			v := batch[i].At(row)
			hasNote := v.HasText() && v.Bits != 0 || v.Kind == value.KindTime && v.Text != ""
			if hasNote || v.Kind == value.KindElapsed {
				return false
			}
		}
	}
	return !hasErasures(&batch[originColumn])
}

package resultfile

import (
	"io"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/sessionizer/sessionizer/internal/format"
)

const (
	// rowGroupBytes is about the memory that the values of one row group take while they wait.
	rowGroupBytes = 16 << 20
	// levelBytes and valueBytes are the memory of an entry's levels, and of a value apart from its text.
	levelBytes = 4
	valueBytes = 24

	noFieldID = -1
)

// field is a part of a file's schema. Every field may be NULL.
type field struct {
	*shape
	fields []*field // one for each of the shape's children
	cells  []string // a buffer for the members of an object

	// Only a field with no children has these. It has a level of each sort for every value, NULL and empty list.
	storage                  storage
	definitions, repetitions []int16
}

// levels place an entry among the structs and lists around it, as Parquet's format describes.
type levels struct {
	definition int16 // how many of the fields around the entry are there
	repetition int16 // the depth of the list in which the entry starts a new element, or 0 for a new row
	lists      int16 // how many lists are around the entry
}

// parquetWriter splits rows into the columns of a row group.
type parquetWriter struct {
	file         *file.Writer
	leaves       []*field
	pendingBytes int
}

func writeParquet(out io.Writer, t *table) error {
	shapes, err := findShapes(t)
	if err != nil {
		return err
	}

	var w parquetWriter
	var nodes schema.FieldList
	fields := make([]*field, len(shapes))
	names := nameSet{}
	for _, index := range t.order() {
		shapes[index].name = names.claim(t.columns[index].name)
		fields[index] = w.newField(shapes[index])
		nodes = append(nodes, fields[index].node())
	}
	root := schema.MustGroup(schema.NewGroupNode("results", parquet.Repetitions.Required, nodes, noFieldID))
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy))
	w.file, err = file.NewParquetWriterWithError(struct{ io.Writer }{out}, root, file.WithWriterProps(properties))
	if err != nil {
		return err
	}

	err = t.eachRow(func(cells []string) error {
		for index, json := range cells {
			w.add(fields[index], json, levels{})
		}
		if w.pendingBytes < rowGroupBytes {
			return nil
		}
		return w.writeRowGroup()
	})
	if err == nil && w.pendingBytes > 0 {
		err = w.writeRowGroup()
	}
	if err != nil {
		return err
	}
	return w.file.Close()
}

// findShapes returns the settled shape of each of a table's columns.
func findShapes(t *table) (shapes []*shape, err error) {
	nested := 0
	addNewColumns := func() {
		for _, c := range t.columns[len(shapes):] {
			shapes = append(shapes, &shape{declared: c.declared, nested: &nested})
		}
	}

	addNewColumns()
	err = t.eachRow(func(cells []string) error {
		addNewColumns()
		for index, json := range cells {
			shapes[index].observe(json)
		}
		return nil
	})
	for _, s := range shapes {
		s.settle()
	}
	return shapes, err
}

// newField must be called in the order of the schema.
func (w *parquetWriter) newField(s *shape) *field {
	f := &field{shape: s}
	for _, child := range s.children {
		f.fields = append(f.fields, w.newField(child))
	}
	if len(f.fields) == 0 {
		f.storage = storageOf(s)
		w.leaves = append(w.leaves, f)
	}
	return f
}

// node returns the field's schema. arrow-go refuses only a logical type that does not fit its physical type.
func (f *field) node() schema.Node {
	optional := parquet.Repetitions.Optional
	var nodes schema.FieldList
	for _, child := range f.fields {
		nodes = append(nodes, child.node())
	}

	switch f.kind {
	case objectKind:
		return schema.Must(schema.NewGroupNode(f.name, optional, nodes, noFieldID))
	case arrayKind:
		return schema.Must(schema.ListOfWithName(f.name, nodes[0], optional, noFieldID))
	}
	return schema.Must(
		schema.NewPrimitiveNodeLogical(f.name, optional, f.storage.logical, f.storage.physical, decimalBytes, noFieldID))
}

// add gives each leaf at or below a field its entries for one value.
func (w *parquetWriter) add(f *field, json string, at levels) {
	if json == format.Null {
		w.addLevels(f, at)
		return
	}

	at.definition++
	switch f.kind {
	case objectKind:
		f.cells = padWithNulls(f.cells[:0], len(f.fields))
		for label, text := range format.Parts(json) {
			f.cells[f.indexes[partName(label)]] = text
		}
		for i, member := range f.fields {
			w.add(member, f.cells[i], at)
		}
	case arrayKind:
		w.addElements(f, json, at)
	default:
		w.addLevels(f, at)
		f.storage.values.add(json)
		w.pendingBytes += valueBytes + len(json)
	}
}

func (w *parquetWriter) addElements(list *field, json string, at levels) {
	if json == "[]" {
		w.addLevels(list, at)
		return
	}
	at.definition++
	at.lists++
	for _, element := range format.Parts(json) {
		w.add(list.fields[0], element, at)
		at.repetition = at.lists
	}
}

// addLevels gives each leaf at or below a field one entry.
func (w *parquetWriter) addLevels(f *field, at levels) {
	for _, child := range f.fields {
		w.addLevels(child, at)
	}
	if len(f.fields) == 0 {
		f.definitions = append(f.definitions, at.definition)
		f.repetitions = append(f.repetitions, at.repetition)
		w.pendingBytes += levelBytes
	}
}

func (w *parquetWriter) writeRowGroup() error {
	group, err := w.file.AppendRowGroupChecked()
	if err != nil {
		return err
	}
	for _, leaf := range w.leaves {
		chunk, err := group.NextColumn()
		if err != nil {
			return err
		}
		if err := leaf.storage.values.flush(chunk, leaf.definitions, leaf.repetitions); err != nil {
			return err
		}
		leaf.definitions = nil
		leaf.repetitions = nil
	}
	w.pendingBytes = 0
	return group.Close()
}

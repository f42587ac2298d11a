package column

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Type is the Arrow type of the columns of a Builder.
var Type = MixedType

// Builder makes one Arrow record batch after another from the same buffers.
type Builder struct {
	Columns []Column

	schema   *arrow.Schema
	wrappers []arrowWrapper
	arrays   []arrow.Array
}

// NewBuilder returns an empty Builder with a column for each name.
func NewBuilder(names []string) *Builder {
	b := &Builder{
		Columns: New(len(names)),
		arrays:  make([]arrow.Array, len(names)),
	}
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		fields[i] = arrow.Field{Name: name, Type: Type}
		b.wrappers = append(b.wrappers, newArrowWrapper())
	}
	b.schema = arrow.NewSchema(fields, nil)
	return b
}

// Reset empties the columns. Record batches that were made before are no longer valid.
func (b *Builder) Reset() { ResetAll(b.Columns) }

// Record returns the columns, which have the given number of rows, as an Arrow record batch, without a copy. The
// garbage collector owns the memory, so the batch needs no Release.
func (b *Builder) Record(rows int) arrow.RecordBatch {
	for i := range b.Columns {
		b.arrays[i] = b.wrappers[i].wrap(&b.Columns[i])
	}
	return array.NewRecordBatch(b.schema, b.arrays, int64(rows))
}

// View returns a read-only Column over an array of Type, without a copy.
func View(a arrow.Array) Column {
	parts := a.(*array.Struct)
	text := parts.Field(2).(*array.Binary)
	c := Column{
		kinds:   arrow.GetData[value.Kind](parts.Field(0).(*array.Uint8).Values()),
		bits:    parts.Field(1).(*array.Int64).Values(),
		offsets: text.ValueOffsets(),
	}
	if data := text.Data().Buffers()[2]; data != nil {
		c.text = data.Bytes()
	}
	return c
}

// arrowWrapper holds Arrow's descriptors of one column, so that they are not allocated again for each batch.
type arrowWrapper struct {
	buffers       [3][]*memory.Buffer // by child; each child's first buffer is its absent validity bitmap
	children      []arrow.ArrayData
	parentBuffers []*memory.Buffer
	parent        *array.Data
}

func newArrowWrapper() arrowWrapper {
	empty := func() *memory.Buffer { return memory.NewBufferBytes(nil) }
	w := arrowWrapper{
		buffers:       [3][]*memory.Buffer{{nil, empty()}, {nil, empty()}, {nil, empty(), empty()}},
		parentBuffers: []*memory.Buffer{nil},
	}
	for i, buffers := range w.buffers {
		w.children = append(w.children, array.NewData(Type.Field(i).Type, 0, buffers, nil, 0, 0))
	}
	w.parent = array.NewData(Type, 0, w.parentBuffers, w.children, 0, 0)
	return w
}

// wrap points the descriptors at the buffers of a column, and returns the Arrow array that they describe.
func (w *arrowWrapper) wrap(c *Column) arrow.Array {
	w.buffers[0][1].Reset(arrow.GetBytes(c.kinds))
	w.buffers[1][1].Reset(arrow.GetBytes(c.bits))
	w.buffers[2][1].Reset(arrow.GetBytes(c.offsets))
	w.buffers[2][2].Reset(c.text)
	for i, child := range w.children {
		child.Reset(child.DataType(), c.Len(), w.buffers[i], nil, 0, 0)
	}
	w.parent.Reset(Type, c.Len(), w.parentBuffers, w.children, 0, 0)
	return array.NewStructData(w.parent)
}

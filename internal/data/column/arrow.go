package column

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Type is the Arrow type of every column: the three parts of a value.Value.
// NULL is a kind, so there are no validity bitmaps.
var Type = arrow.StructOf(
	arrow.Field{Name: "kind", Type: arrow.PrimitiveTypes.Uint8},
	arrow.Field{Name: "bits", Type: arrow.PrimitiveTypes.Int64},
	arrow.Field{Name: "text", Type: arrow.BinaryTypes.Binary},
)

// Builder makes one Arrow record after another from the same buffers.
type Builder struct {
	Columns []Column

	schema *arrow.Schema
	shells []shell
	arrays []arrow.Array
}

// NewBuilder returns an empty Builder with a column for each name.
func NewBuilder(names []string) *Builder {
	b := &Builder{Columns: make([]Column, len(names)), arrays: make([]arrow.Array, len(names))}
	fields := make([]arrow.Field, len(names))
	for i, name := range names {
		fields[i] = arrow.Field{Name: name, Type: Type}
		b.shells = append(b.shells, newShell())
	}
	b.schema = arrow.NewSchema(fields, nil)
	b.Reset()
	return b
}

// Reset empties the columns. Records made before are no longer valid.
func (b *Builder) Reset() { ResetAll(b.Columns) }

// Record presents the columns, which have the given length, without a copy.
// The memory is the garbage collector's, so the record needs no Release.
func (b *Builder) Record(rows int) arrow.RecordBatch {
	for i := range b.Columns {
		b.arrays[i] = b.shells[i].wrap(&b.Columns[i])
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

// shell holds Arrow's descriptors of one column, which outlive each batch.
type shell struct {
	buffers  [3][]*memory.Buffer // of each child; the first is the absent validity bitmap
	children []arrow.ArrayData
	own      []*memory.Buffer
	parent   *array.Data
}

func newShell() shell {
	empty := func() *memory.Buffer { return memory.NewBufferBytes(nil) }
	s := shell{
		buffers: [3][]*memory.Buffer{{nil, empty()}, {nil, empty()}, {nil, empty(), empty()}},
		own:     []*memory.Buffer{nil},
	}
	for i, buffers := range s.buffers {
		s.children = append(s.children, array.NewData(Type.Field(i).Type, 0, buffers, nil, 0, 0))
	}
	s.parent = array.NewData(Type, 0, s.own, s.children, 0, 0)
	return s
}

func (s *shell) wrap(c *Column) arrow.Array {
	s.buffers[0][1].Reset(arrow.GetBytes(c.kinds))
	s.buffers[1][1].Reset(arrow.GetBytes(c.bits))
	s.buffers[2][1].Reset(arrow.GetBytes(c.offsets))
	s.buffers[2][2].Reset(c.text)
	for i, child := range s.children {
		child.Reset(child.DataType(), c.Len(), s.buffers[i], nil, 0, 0)
	}
	s.parent.Reset(Type, c.Len(), s.own, s.children, 0, 0)
	return array.NewStructData(s.parent)
}

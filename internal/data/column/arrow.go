package column

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// MixedType is the Arrow type of a column that no plain type can hold. It has the three parts of a value.Value, with
// the marks in the kind's byte. NULL is a kind, so it has no validity bitmaps.
var MixedType = arrow.StructOf(
	arrow.Field{Name: "kind", Type: arrow.PrimitiveTypes.Uint8},
	arrow.Field{Name: "bits", Type: arrow.PrimitiveTypes.Int64},
	arrow.Field{Name: "text", Type: arrow.BinaryTypes.Binary},
)

// ExactType is the Arrow type of a column of floats that keep their digits. An inexact float has none.
var ExactType = arrow.StructOf(
	arrow.Field{Name: "value", Type: arrow.PrimitiveTypes.Float64},
	arrow.Field{Name: "digits", Type: arrow.BinaryTypes.String},
)

// numberTypes has the plain Arrow type of each kind whose values are in their Bits.
var numberTypes = map[value.Kind]arrow.DataType{
	value.KindNull:     arrow.Null,
	value.KindBool:     arrow.FixedWidthTypes.Boolean,
	value.KindInt:      arrow.PrimitiveTypes.Int64,
	value.KindFloat:    arrow.PrimitiveTypes.Float64,
	value.KindTime:     arrow.FixedWidthTypes.Timestamp_us,
	value.KindInterval: arrow.FixedWidthTypes.Duration_us,
}

// DataType returns the plainest Arrow type that holds all of the column.
func (c *Column) DataType() arrow.DataType {
	kind, isTyped := c.KindBesideNulls()
	plain, isNumber := numberTypes[kind]
	switch {
	case !isTyped || c.HasMarks():
		return MixedType
	case isNumber && c.TextSize() == 0:
		return plain
	case kind == value.KindFloat:
		return ExactType
	case kind == value.KindString && !c.HasBits() && c.IsUTF8(0):
		return arrow.BinaryTypes.String
	default:
		return MixedType
	}
}

// Array returns the column as an Arrow array of its DataType, which is valid until the column changes. The array
// shares the column's buffers; only bitmaps and marks are written out. It needs no Release.
func (c *Column) Array() arrow.Array {
	dataType := c.DataType()
	if dataType == arrow.Null {
		return array.NewNull(c.Len())
	}

	bits := arrow.GetBytes(c.bits)
	offsets := arrow.GetBytes(c.offsets)
	var buffers [][]byte
	var children []arrow.ArrayData
	switch dataType {
	case MixedType:
		return c.MixedArray()
	case ExactType:
		children = []arrow.ArrayData{c.childData(ExactType, 0, bits), c.childData(ExactType, 1, offsets, c.text)}
	case arrow.BinaryTypes.String:
		buffers = [][]byte{offsets, c.text}
	case arrow.FixedWidthTypes.Boolean:
		buffers = [][]byte{bitmapOfNonZero(c.bits)}
	default:
		buffers = [][]byte{bits}
	}
	return array.MakeFromData(c.arrayData(dataType, c.HasNulls(), buffers, children))
}

// MixedArray is like Array, but the array has MixedType whatever the column holds.
func (c *Column) MixedArray() arrow.Array {
	return array.MakeFromData(c.arrayData(MixedType, false, nil, []arrow.ArrayData{
		c.childData(MixedType, 0, c.tags()),
		c.childData(MixedType, 1, arrow.GetBytes(c.bits)),
		c.childData(MixedType, 2, arrow.GetBytes(c.offsets), c.text),
	}))
}

// childData describes a field of a struct that has a row for each of the column's rows.
func (c *Column) childData(parent *arrow.StructType, field int, contents ...[]byte) arrow.ArrayData {
	return c.arrayData(parent.Field(field).Type, false, contents, nil)
}

// arrayData describes an array that has a row for each of the column's rows.
func (c *Column) arrayData(
	dataType arrow.DataType, withValidity bool, contents [][]byte, children []arrow.ArrayData,
) arrow.ArrayData {
	buffers := []*memory.Buffer{nil}
	nulls := 0
	if withValidity {
		buffers[0] = memory.NewBufferBytes(bitmapOfNonZero(c.kinds))
		nulls = c.Count(value.KindNull)
	}
	for _, content := range contents {
		buffers = append(buffers, memory.NewBufferBytes(content))
	}
	return array.NewData(dataType, c.Len(), buffers, children, nulls, 0)
}

// tags returns each row's kind and marks in one byte.
func (c *Column) tags() []byte {
	if !c.HasMarks() {
		return arrow.GetBytes(c.kinds)
	}
	tags := make([]byte, c.Len())
	for row := range tags {
		tags[row] = c.MarkedAt(row).Tag()
	}
	return tags
}

func bitmapOfNonZero[T value.Kind | int64](elements []T) []byte {
	bitmap := make([]byte, bitutil.BytesForBits(int64(len(elements))))
	for i, element := range elements {
		if element != 0 {
			bitutil.SetBit(bitmap, i)
		}
	}
	return bitmap
}

package column

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// FromArray undoes MixedArray. The array must be well-formed, and an array of any other type gives an error.
func FromArray(values arrow.Array) (Column, error) {
	if !arrow.TypeEqual(values.DataType(), MixedType) {
		return Column{}, fmt.Errorf("the Arrow type %s is not that of a mixed column", values.DataType())
	}
	parts := values.(*array.Struct)
	tags := parts.Field(0).(*array.Uint8)
	bits := parts.Field(1).(*array.Int64)
	text := parts.Field(2).(*array.Binary)

	var c Column
	c.Reset()
	c.Reserve(values.Len())
	for row := range values.Len() {
		kind, marks := value.SplitTag(tags.Value(row))
		if values.IsNull(row) || kind > value.LastKind {
			c.Append(value.Null)
			continue
		}
		v := value.Value{Kind: kind, Bits: bits.Value(row), Text: text.ValueString(row)}
		c.AppendMarked(value.Marked{Value: v, Marks: marks})
	}
	return c, nil
}

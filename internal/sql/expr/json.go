package expr

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

// newJSONParser returns the kernel of parse_json, which leaves any value but a string as it is.
func newJSONParser() batchKernel {
	parse := json.NewParser()
	return eachRow(func(v value.Value) value.Value {
		if v.Kind == value.KindString {
			return parse(v.Raw().Text)
		}
		return v
	})
}

// eachRow returns a batchKernel that applies f to the first argument, and never fails.
func eachRow(f func(value.Value) value.Value) batchKernel {
	return func(args []*column.Column, from, to int, out *column.Column) error {
		for row := from; row < to; row++ {
			out.Append(f(args[0].At(row)))
		}
		return nil
	}
}

// onArray implements a function whose first argument is a JSON array, from an event or from array_agg. Any other
// first argument gives NULL.
func onArray(f func(scratch *[]byte, elements, args []value.Value) value.Value) implementation {
	return withScratch(func(scratch *[]byte, args []value.Value) value.Value {
		if !format.IsArray(args[0]) {
			return value.Null
		}

		var elements []value.Value
		for _, text := range format.Parts(args[0].Text) {
			elements = append(elements, format.ValueOf(text))
		}
		return f(scratch, elements, args)
	})
}

func arrayLength(_ *[]byte, elements, _ []value.Value) value.Value {
	return value.Int(int64(len(elements)))
}

func arrayContains(_ *[]byte, elements, args []value.Value) value.Value {
	matches := func(element value.Value) bool { return !element.IsNull() && value.Equal(element, args[1]) }
	return value.Bool(slices.ContainsFunc(elements, matches))
}

func arrayToString(scratch *[]byte, elements, args []value.Value) value.Value {
	return join(scratch, args[1], elements)
}

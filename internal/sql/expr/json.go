package expr

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// These take a JSON array from an event, or the result of array_agg.
var arrayFunctions = map[string]function{
	"array_length": onArray(1, func(_ *[]byte, elements, _ []value.Value) value.Value {
		return value.Int(int64(len(elements)))
	}),
	"array_contains": onArray(2, func(_ *[]byte, elements, a []value.Value) value.Value {
		return value.Bool(slices.ContainsFunc(elements, func(v value.Value) bool { return !v.IsNull() && value.Equal(v, a[1]) }))
	}),
	"array_to_string": onArray(2, func(scratch *[]byte, elements, a []value.Value) value.Value {
		return join(scratch, a[1], elements)
	}),
}

func onArray(arguments int, f func(scratch *[]byte, elements, a []value.Value) value.Value) function {
	return function{min: arguments, max: arguments, kernel: func(scratch *[]byte, a []value.Value) value.Value {
		if !format.IsArray(a[0]) {
			return value.Null
		}
		var elements []value.Value
		for _, text := range format.Parts(a[0].Text) {
			elements = append(elements, format.ValueOf(text))
		}
		return f(scratch, elements, a)
	}}
}

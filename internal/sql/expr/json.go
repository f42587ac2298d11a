package expr

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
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

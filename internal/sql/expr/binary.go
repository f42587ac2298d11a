package expr

import (
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// A Kafka key or a header that is not UTF-8 is only shown in hexadecimal. Functions of text work on its bytes.

// textFunctions names those.
var textFunctions = slices.AppendSeq([]string{"||", "VARCHAR"}, maps.Keys(merged(stringFunctions, patternFunctions, urlFunctions)))

// overBytes returns a kernel that gives another the bytes of its binary arguments.
func overBytes(compute kernel) kernel {
	return func(scratch *[]byte, args []value.Value) value.Value {
		if !slices.ContainsFunc(args, value.Value.IsBinary) {
			return compute(scratch, args)
		}
		raw := make([]value.Value, len(args))
		for i, arg := range args {
			raw[i] = arg.Raw()
		}
		result := compute(scratch, raw)
		switch {
		case result.Kind != value.KindString:
			return result
		case strings.Contains(result.Text, value.Replacement): // as lower writes for a byte that is no character
			return value.FromUTF8(result.Text).Repaired()
		}
		return value.FromBytes(result.Text)
	}
}

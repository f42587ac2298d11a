package expr

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// overBytes wraps a kernel so that it gets the original bytes of binary arguments. A Kafka key or a header that is
// not UTF-8 is only shown in hexadecimal, and functions of text work on its bytes.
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
		case strings.Contains(result.Text, value.Replacement): // lower writes U+FFFD for a byte that is not UTF-8
			return value.FromUTF8(result.Text).Repaired()
		}
		return value.FromBytes(result.Text)
	}
}

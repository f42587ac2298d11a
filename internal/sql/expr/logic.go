package expr

import (
	"cmp"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// connective implements AND, for which false is decisive, or OR, for which true is. One decisive operand settles the
// result, even beside NULL.
func connective(decisive bool) implementation {
	settled := value.Bool(decisive)
	return withScratch(func(_ *[]byte, args []value.Value) value.Value {
		a := args[0].Truth()
		b := args[1].Truth()
		switch {
		case a == settled || b == settled:
			return settled
		case a.IsNull() || b.IsNull():
			return value.Null
		}
		return value.Bool(!decisive)
	})
}

func not(args []value.Value) value.Value {
	if truth := args[0].Truth(); !truth.IsNull() {
		return value.Bool(!truth.IsTrue())
	}
	return value.Null
}

func isNull(args []value.Value) value.Value { return value.Bool(args[0].IsNull()) }

func isTrue(args []value.Value) value.Value { return value.Bool(args[0].IsTrue()) }

func isFalse(args []value.Value) value.Value { return value.Bool(not(args).IsTrue()) }

// searchedCase takes pairs of a condition and a result, and then perhaps a default.
func searchedCase(args []value.Value) value.Value {
	for ; len(args) >= 2; args = args[2:] {
		if args[0].IsTrue() {
			return args[1]
		}
	}
	return coalesce(args)
}

// isCaseResult reports whether the argument at an index of CASE is a result, and not a condition.
func isCaseResult(index, args int) bool { return index%2 == 1 || index+1 == args }

func coalesce(args []value.Value) value.Value {
	for _, v := range args {
		if !v.IsNull() {
			return v
		}
	}
	return value.Null
}

// For RESPECT NULLS, the planner puts KeepNull around an aggregate's argument and RestoreNull around its result.
const (
	KeepNull    = "KEEP_NULL"
	RestoreNull = "RESTORE_NULL"
)

func keepNull(args []value.Value) value.Value { return cmp.Or(args[0], value.KeptNull) }

func restoreNull(args []value.Value) value.Value {
	if args[0] == value.KeptNull {
		return value.Null
	}
	return args[0]
}

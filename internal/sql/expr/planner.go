package expr

import (
	"encoding/hex"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// These serve the planner, where a stage reads the rows of the one before.
var rowOperators = map[string]function{
	// WINDOW_ID takes an operator's identity column, and the window's start.
	"WINDOW_ID": {min: 2, max: 2, kernel: func(scratch *[]byte, a []value.Value) value.Value {
		id := groupkey.WindowID(a[0].Text, a[1].Bits, uint64(a[0].Bits))
		return built(scratch, hex.AppendEncode(*scratch, id[:]))
	}},
	"MEMBER": fixed(2, func(a []value.Value) value.Value { return format.Enter(a[0], format.Step{Name: a[1].Text}) }),
	"ELEMENT": fixed(2, func(a []value.Value) value.Value {
		return format.Enter(a[0], format.Step{Index: int(a[1].Bits), IsIndex: true})
	}),
}

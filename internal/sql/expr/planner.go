package expr

import (
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

// Only the planner calls these operators, so they do not check the kinds of their arguments.

// windowObject takes a window's start and end, and returns the window as JSON.
func windowObject(scratch *[]byte, args []value.Value) value.Value {
	text := json.AppendWindow(*scratch, args[0].Bits, args[1].Bits)
	return value.JSON(builtText(scratch, text).Text)
}

// windowID returns a result's _id in hexadecimal. The first argument has the encoded key as its text and the
// window's number as its bits. The second argument is the window's start.
func windowID(scratch *[]byte, args []value.Value) value.Value {
	id := groupkey.WindowID(args[0].Text, args[1].Bits, uint64(args[0].Bits))
	return builtText(scratch, format.AppendID(*scratch, &id))
}

package format

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Stamp is what a result has besides its columns. Times are in microseconds.
type Stamp struct {
	Start, End       int64 // the window's bounds, if HasWindow
	ID               ID    // valid if HasID
	Time             int64 // the result's _timestamp
	HasWindow, HasID bool
}

// ID is a window's _id.
type ID = [16]byte

// AppendID appends an id in hexadecimal, eight digits at a time.
func AppendID(dst []byte, id *ID) []byte {
	const ones = 0x0101010101010101
	for i := 0; i < len(id); i += 4 {
		// The shifts give each half of a byte a byte of its own.
		digits := uint64(binary.BigEndian.Uint32(id[i:]))
		digits = (digits | digits<<16) & 0x0000ffff0000ffff
		digits = (digits | digits<<8) & 0x00ff00ff00ff00ff
		digits = (digits | digits<<4) & (ones * 0x0f)
		areLetters := (digits + ones*6) >> 4 & ones
		dst = binary.BigEndian.AppendUint64(dst, digits+ones*'0'+areLetters*('a'-'0'-10))
	}
	return dst
}

// Pane is a result's _pane.
type Pane struct {
	Index    uint64
	Timing   string // empty if the result has no _pane
	Replaces []ID
	// Retraction means that HAVING or an erasure has removed the pane. The result then consists of its _pane alone.
	Retraction bool
}

// WindowType is the type of a result's window.
var WindowType = ObjectOf(
	Member{Name: "start", Type: TypeOf(value.KindTime)},
	Member{Name: "end", Type: TypeOf(value.KindTime)},
)

// PaneType is the type of a result's _pane.
var PaneType = ObjectOf(
	Member{Name: "index", Type: TypeOf(value.KindInt)},
	Member{Name: "timing", Type: TypeOf(value.KindString)},
	Member{Name: "replaces", Type: ArrayOf(TypeOf(value.KindString))},
)

// CappedName names the member of a result that lists the columns which have the mark value.Capped.
const CappedName = "_capped"

// CappedType is the type of the member CappedName. Encoders recognize the member by this pointer, so no other member
// may use it.
var CappedType = ArrayOf(TypeOf(value.KindString))

// Package value defines the dynamically typed values that queries work on, and the one set of rules by which they
// convert, compare and print.
//
// No conversion fails: a value that cannot be converted gives NULL or reports false. A Value usually borrows its
// text from a batch, so a caller that keeps a Value beyond the batch must Clone it. A function that takes a scratch
// buffer may write its result's text there, and that result is valid until the buffer is next written.
package value

import (
	"math"
	"strings"
	"unsafe"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

// Kind is the type of a Value. The numbers are stored in checkpoints.
type Kind uint8

// The kinds, with what Value.Bits and Value.Text hold for each.
const (
	// KindNull is SQL's NULL.
	KindNull Kind = iota
	// KindBool has 0 or 1 in Bits.
	KindBool
	// KindInt has the integer in Bits.
	KindInt
	// KindFloat is any other number. Bits is the IEEE 754 form. Text has the digits if the number is exact.
	KindFloat
	// KindString has the decoded string in Text. Bits is 0 unless the input was not UTF-8, or the string is a
	// Formatted number.
	KindString
	// KindTime has microseconds since the epoch in Bits. Text is empty, unless the input stated no zone, so that
	// AT TIME ZONE could still move the time. Text is then the local time that was read, and is never shown.
	KindTime
	// KindInterval has a length in microseconds in Bits.
	KindInterval
	// KindJSON has a compact JSON object or array in Text. Bits is as for a string.
	KindJSON
	// KindElapsed is the difference of two epoch numbers that are not in seconds. It acts as the number in Text,
	// except beside an interval, where it acts as the microseconds in the high part of Bits.
	KindElapsed

	LastKind = KindElapsed
)

// Value is one SQL value. The zero Value is NULL.
//
// Text usually borrows a buffer that is reused for the next batch. Whoever
// keeps a Value beyond that must copy its text.
type Value struct {
	Kind Kind
	Bits int64
	Text string
}

// Null is SQL's NULL.
var Null Value

// KeptNull stands for NULL inside an aggregate with RESPECT NULLS, because accumulators skip a real NULL.
var KeptNull = JSON("null")

// Bool returns b as a Value.
func Bool(b bool) Value {
	if b {
		return Value{Kind: KindBool, Bits: 1}
	}
	return Value{Kind: KindBool}
}

// Int returns n as a Value.
func Int(n int64) Value { return Value{Kind: KindInt, Bits: n} }

// Float returns x as an inexact number. NaN and the infinities give NULL, because JSON cannot write them.
func Float(x float64) Value {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return Null
	}
	return Value{Kind: KindFloat, Bits: int64(math.Float64bits(x))}
}

// String returns s as a Value.
func String(s string) Value { return Value{Kind: KindString, Text: s} }

// Time returns the time as a Value, or NULL outside the years 1 to 9999.
func Time(micros int64) Value {
	if !timetext.InRange(micros) {
		return Null
	}
	return Value{Kind: KindTime, Bits: micros}
}

// Interval returns a length of time as a Value.
func Interval(micros int64) Value { return Value{Kind: KindInterval, Bits: micros} }

// JSON returns a compact JSON object or array as a Value.
func JSON(text string) Value { return Value{Kind: KindJSON, Text: text} }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.Kind == KindNull }

// Float64 returns the number in a Value of KindInt or KindFloat.
func (v Value) Float64() float64 {
	if v.Kind == KindInt {
		return float64(v.Bits)
	}
	return math.Float64frombits(uint64(v.Bits))
}

// Clone returns a Value that owns its text.
func (v Value) Clone() Value {
	v.Text = strings.Clone(v.Text)
	return v
}

// Bytes views s as bytes, which must not be written.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Borrow views b as a string, which is valid until b is next written.
func Borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// HasText reports whether v is a string, an object or an array.
func (v Value) HasText() bool { return v.Kind == KindString || v.Kind == KindJSON }

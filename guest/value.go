package guest

import (
	"math"
	"time"
)

// Kind is the type of a Value. The numbers are those of the ABI.
type Kind uint8

// The kinds.
const (
	KindNull Kind = iota
	KindBool
	KindInt
	KindFloat
	KindString
	KindTime
	KindInterval
	KindJSON
)

var kindNames = [...]string{"null", "bool", "int", "float", "string", "time", "interval", "json"}

// String returns the kind's name in the ABI.
func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		return "unknown"
	}
	return kindNames[k]
}

// Value is one SQL value. The zero Value is NULL. Values can be kept, and
// compared with ==.
type Value struct {
	kind Kind
	bits int64
	text string
}

// Null returns NULL.
func Null() Value { return Value{} }

// Bool returns b as a Value.
func Bool(b bool) Value {
	if b {
		return Value{kind: KindBool, bits: 1}
	}
	return Value{kind: KindBool}
}

// Int returns n as a Value.
func Int(n int64) Value { return Value{kind: KindInt, bits: n} }

// Float returns x as a Value. As a result, NaN or an infinity fails its row.
func Float(x float64) Value { return Value{kind: KindFloat, bits: int64(math.Float64bits(x))} }

// String returns s as a Value. As a result, it must be UTF-8.
func String(s string) Value { return Value{kind: KindString, text: s} }

// Time returns t, to the microsecond. As a result, it must be in the years 1 to 9999.
func Time(t time.Time) Value { return Value{kind: KindTime, bits: t.UnixMicro()} }

// Interval returns d, to the microsecond.
func Interval(d time.Duration) Value { return Value{kind: KindInterval, bits: d.Microseconds()} }

// JSON returns the text of a JSON object or array as a Value.
func JSON(text string) Value { return Value{kind: KindJSON, text: text} }

// Kind returns v's type.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.kind == KindNull }

// Bool returns v's boolean, and reports whether v is a boolean.
func (v Value) Bool() (b, ok bool) {
	if v.kind != KindBool {
		return false, false
	}
	return v.bits != 0, true
}

// Int returns v's integer, and reports whether v is an integer.
func (v Value) Int() (n int64, ok bool) {
	if v.kind != KindInt {
		return 0, false
	}
	return v.bits, true
}

// Float returns v's number, and reports whether v is a float or an integer.
func (v Value) Float() (x float64, ok bool) {
	switch v.kind {
	case KindFloat:
		return math.Float64frombits(uint64(v.bits)), true
	case KindInt:
		return float64(v.bits), true
	default:
		return 0, false
	}
}

// Text returns v's string, and reports whether v is a string.
func (v Value) Text() (s string, ok bool) {
	if v.kind != KindString {
		return "", false
	}
	return v.text, true
}

// Time returns v's time in UTC, and reports whether v is a time. A time in a record's JSON is a
// string or a number, unless the query casts it.
func (v Value) Time() (t time.Time, ok bool) {
	if v.kind != KindTime {
		return time.Time{}, false
	}
	return time.UnixMicro(v.bits).UTC(), true
}

// Interval returns v's length of time, and reports whether v is an interval that a Duration can hold.
func (v Value) Interval() (d time.Duration, ok bool) {
	const longest = int64(math.MaxInt64 / time.Microsecond)
	if v.kind != KindInterval || v.bits > longest || v.bits < -longest {
		return 0, false
	}
	return time.Duration(v.bits) * time.Microsecond, true
}

// JSON returns v's text, and reports whether v is a JSON object or array.
func (v Value) JSON() (text string, ok bool) {
	if v.kind != KindJSON {
		return "", false
	}
	return v.text, true
}

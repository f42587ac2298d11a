package value

import (
	"math"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/timetext"
)

// ParseNumber reads a decimal number. An integer that fits 64 bits stays exact.
// Anything else is NULL.
func ParseNumber(s string) Value {
	s = strings.TrimSpace(s)
	integer, digits := true, false
	for i := range len(s) {
		switch c := s[i]; {
		case c >= '0' && c <= '9':
			digits = true
		case c == '.' || c == 'e' || c == 'E':
			integer = false
		case c != '-' && c != '+', i > 0 && s[i-1]|0x20 != 'e':
			return Null
		}
	}
	if !digits {
		return Null
	}
	if integer {
		if n, err := strconv.ParseInt(s, 10, 64); err == nil {
			return Int(n)
		}
	}
	x, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return Null
	}
	return Float(x)
}

// FromJSONNumber reads a valid JSON number, and keeps its spelling unless it
// is a plain integer.
func FromJSONNumber(s string) Value {
	if !strings.ContainsAny(s, ".eE") && s != "-0" {
		if n, err := strconv.ParseInt(s, 10, 64); err == nil {
			return Int(n)
		}
	}
	return SpeltFloat(s)
}

// SpeltFloat reads a valid JSON number as a float that keeps its spelling.
func SpeltFloat(s string) Value {
	x, _ := strconv.ParseFloat(s, 64) // out of range gives an infinity, which still orders rightly
	return Value{Kind: KindFloat, Bits: int64(math.Float64bits(x)), Text: s}
}

// Number returns v as an integer or a float, or NULL if it does not read as
// one. An interval is a number of seconds.
func (v Value) Number() Value {
	switch v.Kind {
	case KindInt, KindFloat:
		return v
	case KindBool:
		return Int(v.Bits)
	case KindString:
		return ParseNumber(v.Text)
	case KindInterval:
		return Seconds(v.Bits)
	default:
		return Null
	}
}

// Seconds returns microseconds as a number of seconds.
func Seconds(micros int64) Value {
	if micros%timetext.Second == 0 {
		return Int(micros / timetext.Second)
	}
	return Float(float64(micros) / timetext.Second)
}

// Integer returns v as a number, rounded half away from zero.
func (v Value) Integer() (int64, bool) {
	n := v.Number()
	if n.Kind != KindFloat {
		return n.Bits, n.Kind == KindInt
	}
	x := math.Round(n.Float64())
	return int64(x), x >= -(1<<63) && x < 1<<63
}

// Truth returns v as a boolean, or NULL if it does not read as one.
func (v Value) Truth() Value {
	switch {
	case v.Kind == KindBool:
		return v
	case v.Kind == KindString && strings.EqualFold(v.Text, "true"):
		return Bool(true)
	case v.Kind == KindString && strings.EqualFold(v.Text, "false"):
		return Bool(false)
	}
	if n := v.Number(); !n.IsNull() {
		return Bool(n.Float64() != 0)
	}
	return Null
}

// IsTrue reports whether v passes a WHERE clause.
func (v Value) IsTrue() bool {
	if v.Kind == KindBool {
		return v.Bits != 0
	}
	return v.Truth().Bits != 0
}

// TimeIn reads v as a time that is spelt in the given format.
func (v Value) TimeIn(f timetext.Format) (int64, bool) {
	switch v.Kind {
	case KindTime:
		return v.Bits, true
	case KindInt:
		return f.FromInt(v.Bits)
	case KindString, KindFloat:
		return f.Parse(v.String())
	default:
		return 0, false
	}
}

// Timestamp reads v as a time in an expression, where a date alone and a time
// with no seconds are allowed too.
func (v Value) Timestamp() (int64, bool) {
	t, ok := v.TimeIn(timetext.Format{})
	if ok || v.Kind != KindString {
		return t, ok
	}
	const padding = "0000-00-00T00:00:00"
	if n := len(v.Text); n == len("0000-00-00") || n == len("0000-00-00T00:00") {
		return timetext.ParseTimestamp(v.Text + padding[n:])
	}
	return 0, false
}

// IsTimestamp reports whether v is a time, or text that can only be one.
func (v Value) IsTimestamp() bool {
	if v.Kind == KindString && len(v.Text) >= len("0000-00-00") && v.Text[4] == '-' && v.Text[7] == '-' {
		_, ok := v.Timestamp()
		return ok
	}
	return v.Kind == KindTime
}

// Duration reads an interval, a number of seconds or text such as '5m', in microseconds.
func (v Value) Duration() (int64, bool) {
	if v.Kind == KindInterval {
		return v.Bits, true
	}
	if n := v.Number(); !n.IsNull() {
		micros := math.Round(n.Float64() * timetext.Second)
		return int64(micros), math.Abs(micros) <= timetext.Latest
	}
	d, err := timetext.ParseDuration(v.Text)
	return d.Microseconds(), err == nil
}

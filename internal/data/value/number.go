package value

import (
	"math"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/decimal"
)

// A number is exact if it is an integer, or a float whose Text holds its digits, up to decimal.MaxDigits of them.
// The Bits of an exact float are the float64 nearest to its digits. Bits that differ therefore settle a comparison,
// and exact floats need no stored kind of their own.

// ParseNumber reads a decimal number, and keeps its digits. Anything else is NULL.
func ParseNumber(s string) Value {
	s = strings.TrimSpace(s)
	if !hasOnlyNumberBytes(s) {
		return Null
	}
	d, exact := decimal.Parse(s)
	if !exact {
		return parseInexact(s)
	}
	if n, fits := d.Int64(); fits && !strings.ContainsAny(s, ".eE") {
		return Int(n)
	}
	if !isJSONNumber(s) {
		s = d.String()
	}
	return floatWithText(d.Float64(), s)
}

// hasOnlyNumberBytes reports whether each byte of a text can be part of a number. It spares most other text a parse.
func hasOnlyNumberBytes(s string) bool {
	for _, c := range []byte(s) {
		if c-'0' > 9 && c != '.' && c != '-' && c != '+' && c != 'e' && c != 'E' {
			return false
		}
	}
	return true
}

// parseInexact reads a decimal number as the nearest float. Anything else is NULL.
func parseInexact(s string) Value {
	if s == "" || !hasOnlyNumberBytes(s) { // ParseFloat takes more than decimal digits
		return Null
	}
	x, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return Null
	}
	return Float(x)
}

// isJSONNumber reports whether JSON allows a number to be written so. The text must be one that decimal.Parse reads.
func isJSONNumber(s string) bool {
	s = strings.TrimPrefix(s, "-")
	isDigit := func(i int) bool { return i < len(s) && s[i]-'0' <= 9 }
	if !isDigit(0) {
		return false
	}
	if s[0] == '0' && isDigit(1) {
		return false
	}
	point := strings.IndexByte(s, '.')
	return point < 0 || isDigit(point+1)
}

// FromJSONNumber reads a valid JSON number. The value keeps the text, unless the number is a plain integer.
func FromJSONNumber(s string) Value {
	if !strings.ContainsAny(s, ".eE") && s != "-0" {
		if n, err := strconv.ParseInt(s, 10, 64); err == nil {
			return Int(n)
		}
	}
	return FloatFromJSON(s)
}

// FloatFromJSON reads a valid JSON number as a float that keeps the text.
func FloatFromJSON(s string) Value {
	const shortDigits = 15 // up to this length, one division gives the nearest float
	if len(s) <= shortDigits {
		if d, exact := decimal.Parse(s); exact {
			return floatWithText(d.Float64(), s)
		}
	}
	x, _ := strconv.ParseFloat(s, 64) // out of range gives an infinity, which still orders rightly
	return floatWithText(x, s)
}

func floatWithText(x float64, digits string) Value {
	return Value{Kind: KindFloat, Bits: int64(math.Float64bits(x)), Text: digits}
}

// Exact returns d as an exact float, whose digits it writes over scratch.
func Exact(d decimal.Decimal, scratch *[]byte) Value {
	*scratch = d.Append((*scratch)[:0])
	return floatWithText(d.Float64(), Borrow(*scratch))
}

// ExactOrInt is like Exact, but returns an integer if d is whole and fits 64 bits.
func ExactOrInt(d decimal.Decimal, scratch *[]byte) Value {
	if n, fits := d.Int64(); fits {
		return Int(n)
	}
	return Exact(d, scratch)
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
		if v.IsBinary() {
			return Null // although its hexadecimal may have only digits
		}
		return ParseNumber(v.numberText())
	case KindInterval:
		return Seconds(v.Bits, new([]byte))
	case KindElapsed:
		if v.Bits&inexactBit != 0 {
			return parseInexact(v.Text)
		}
		return FromJSONNumber(v.Text)
	default:
		return Null
	}
}

// Decimal returns the number that v reads as, and whether that number is exact.
func (v Value) Decimal() (decimal.Decimal, bool) {
	switch v.Kind {
	case KindInt, KindBool:
		return decimal.FromInt(v.Bits), true
	case KindFloat:
		return decimal.Parse(v.Text)
	case KindElapsed:
		d, ok := decimal.Parse(v.Text)
		return d, ok && v.Bits&inexactBit == 0
	case KindString:
		d, ok := decimal.Parse(strings.TrimSpace(v.numberText()))
		return d, ok && !v.IsBinary()
	case KindInterval:
		return decimal.Scaled(v.Bits, microsecondPlaces), true
	default:
		return decimal.Decimal{}, false
	}
}

// IsNumeric reports whether v reads as a number.
func (v Value) IsNumeric() bool {
	if _, exact := v.Decimal(); exact {
		return true
	}
	return !v.Number().IsNull()
}

const microsecondPlaces = 6

// Seconds returns microseconds as a number of seconds, whose text may be written over scratch.
func Seconds(micros int64, scratch *[]byte) Value {
	if micros%timetext.Second == 0 {
		return Int(micros / timetext.Second)
	}
	return Exact(decimal.Scaled(micros, microsecondPlaces), scratch)
}

// Integer returns v as a number rounded half away from zero, and whether v is a number that then fits 64 bits.
func (v Value) Integer() (int64, bool) {
	if v.Kind == KindInt {
		return v.Bits, true
	}
	if d, exact := v.Decimal(); exact {
		d, _ = d.Round(0, decimal.HalfAwayFromZero) // dropping a fraction leaves room for a carry
		return d.Int64()
	}

	n := v.Number()
	x := math.Round(n.Float64())
	fits := x >= -(1<<63) && x < 1<<63
	return int64(x), fits && !n.IsNull()
}

package format

import (
	"encoding/base64"
	"encoding/hex"
	"math/big"
	"strconv"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// This file converts the types that schemas declare and JSON lacks. The text of each value lives in the Row.

// Decimal returns unscaled × 10^-scale with every digit kept. The integer is in big-endian two's complement.
// Decimal reports false for a number with thousands of digits.
func (r *Row) Decimal(unscaled []byte, scale int) (value.Value, bool) {
	const (
		maxBytes = 1024
		maxScale = 16383
	)
	if len(unscaled) > maxBytes || scale > maxScale || scale < -maxScale {
		return value.Null, false
	}

	start := len(r.Text)
	var buffer [48]byte
	digits := appendTwosComplement(buffer[:0], unscaled)
	if digits[0] == '-' {
		r.Text = append(r.Text, '-')
		digits = digits[1:]
	}
	wholeDigits := len(digits) - scale
	switch {
	case scale <= 0:
		r.Text = append(r.Text, digits...)
		if digits[0] != '0' {
			r.Text = appendZeros(r.Text, -scale)
		}
	case wholeDigits > 0:
		r.Text = append(r.Text, digits[:wholeDigits]...)
		r.Text = append(r.Text, '.')
		r.Text = append(r.Text, digits[wholeDigits:]...)
	default:
		r.Text = append(r.Text, "0."...)
		r.Text = appendZeros(r.Text, -wholeDigits)
		r.Text = append(r.Text, digits...)
	}
	return value.FromJSONNumber(r.Since(start)), true
}

// appendTwosComplement appends a big-endian integer in decimal.
func appendTwosComplement(dst, integer []byte) []byte {
	if len(integer) > 0 && len(integer) <= 8 {
		small := int64(int8(integer[0]))
		for _, next := range integer[1:] {
			small = small<<8 | int64(next)
		}
		return strconv.AppendInt(dst, small, 10)
	}

	var n big.Int
	n.SetBytes(integer)
	if len(integer) > 0 && integer[0] >= 0x80 {
		modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*len(integer)))
		n.Sub(&n, modulus)
	}
	return n.Append(dst, 10)
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

// Date returns a count of days from the epoch as text, or NULL outside the years 1 to 9999.
func (r *Row) Date(days int64) value.Value {
	midnight := timetext.Micros(days, 24*time.Hour)
	if !timetext.InRange(midnight) {
		return value.Null
	}
	return r.timeText(midnight, time.DateOnly)
}

// TimeOfDay returns the microseconds since midnight as text, or NULL outside the day.
func (r *Row) TimeOfDay(micros int64) value.Value {
	if micros < 0 || micros >= timetext.Day {
		return value.Null
	}
	return r.timeText(micros, "15:04:05.999999")
}

func (r *Row) timeText(micros int64, layout string) value.Value {
	start := len(r.Text)
	r.Text = time.UnixMicro(micros).UTC().AppendFormat(r.Text, layout)
	return value.String(r.Since(start))
}

// LocalTime returns a time that states no zone, read in the Row's zone, or NULL outside the years 1 to 9999.
// wall is the clock's reading in microseconds, counted as if it were in UTC.
func (r *Row) LocalTime(wall int64) value.Value {
	reading, ok := r.local.Local(wall)
	if !ok || !timetext.InRange(wall) {
		return value.Null
	}
	start := len(r.Text)
	r.Text = r.times.Append(r.Text, wall)
	r.Text = r.Text[:len(r.Text)-len("Z")]
	return value.Value{Kind: value.KindTime, Bits: reading.First, Text: r.Since(start)}
}

// Binary returns bytes as text in base64.
func (r *Row) Binary(data []byte) value.Value {
	start := len(r.Text)
	r.Text = base64.StdEncoding.AppendEncode(r.Text, data)
	return value.String(r.Since(start))
}

// Float32 widens x to the double that has the same shortest spelling, so that 0.1 stays 0.1.
func Float32(x float32) value.Value {
	var buffer [24]byte
	spelling := strconv.AppendFloat(buffer[:0], float64(x), 'g', -1, 32)
	wide, _ := strconv.ParseFloat(value.Borrow(spelling), 64)
	return value.Float(wide)
}

// AppendUUID appends a UUID as five groups of hexadecimal digits.
func AppendUUID(dst []byte, id [16]byte) []byte {
	for _, group := range [][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
		dst = hex.AppendEncode(dst, group)
		dst = append(dst, '-')
	}
	return hex.AppendEncode(dst, id[10:])
}

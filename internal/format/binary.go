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

// These make values of what the binary formats have and JSON lacks. Their text is the Row's.

// Decimal reads an unscaled integer, in two's complement with the highest byte
// first. It keeps every digit. It reports false for one of an absurd size.
func (r *Row) Decimal(unscaled []byte, scale int) (value.Value, bool) {
	const mostBytes, mostScale = 1024, 16383
	if len(unscaled) > mostBytes || scale > mostScale || scale < -mostScale {
		return value.Null, false
	}
	var n big.Int
	n.SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(&n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	start := len(r.Text)
	if n.Sign() < 0 {
		r.Text = append(r.Text, '-')
	}
	var room [48]byte
	digits := n.Abs(&n).Append(room[:0], 10)
	switch whole := len(digits) - scale; {
	case scale <= 0:
		r.Text = append(r.Text, digits...)
		if n.Sign() != 0 {
			r.Text = appendZeros(r.Text, -scale)
		}
	case whole > 0:
		r.Text = append(append(append(r.Text, digits[:whole]...), '.'), digits[whole:]...)
	default:
		r.Text = append(appendZeros(append(r.Text, "0."...), -whole), digits...)
	}
	return value.FromJSONNumber(r.Since(start)), true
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

// LocalTime returns a time that states no zone, given as if in UTC, or NULL outside the years 1 to 9999.
func (r *Row) LocalTime(wall int64) value.Value {
	reading, ok := r.local.Local(wall)
	if !ok || !timetext.InRange(wall) {
		return value.Null
	}
	start := len(r.Text)
	r.Text = timetext.AppendLocal(r.Text, wall)
	return value.Value{Kind: value.KindTime, Bits: reading.First, Text: r.Since(start)}
}

// Binary returns bytes as text in base64.
func (r *Row) Binary(data []byte) value.Value {
	start := len(r.Text)
	r.Text = base64.StdEncoding.AppendEncode(r.Text, data)
	return value.String(r.Since(start))
}

// Float32 returns the number that x is written as, so that 0.1 stays 0.1.
func Float32(x float32) value.Value {
	var room [24]byte
	wide, _ := strconv.ParseFloat(value.Borrow(strconv.AppendFloat(room[:0], float64(x), 'g', -1, 32)), 64)
	return value.Float(wide)
}

// AppendUUID writes a UUID in its usual form.
func AppendUUID(dst []byte, id [16]byte) []byte {
	for _, group := range [][]byte{id[:4], id[4:6], id[6:8], id[8:10]} {
		dst = append(hex.AppendEncode(dst, group), '-')
	}
	return hex.AppendEncode(dst, id[10:])
}

// Separate writes the comma that comes before a member or an element of JSON, unless it is the first.
func Separate(json []byte) []byte {
	if last := json[len(json)-1]; last == '{' || last == '[' {
		return json
	}
	return append(json, ',')
}

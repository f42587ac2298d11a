package value

import (
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

// String returns v as text, as CAST does. NULL is empty.
func (v Value) String() string {
	if v.Kind == KindString || (v.Text != "" && v.Kind != KindTime) {
		return v.Text
	}
	var buf [40]byte
	return string(v.AppendText(buf[:0]))
}

// AppendText writes v as text, as CAST does. NULL is empty.
func (v Value) AppendText(dst []byte) []byte {
	if v.Text != "" && v.Kind != KindTime {
		return append(dst, v.Text...)
	}
	switch v.Kind {
	case KindBool:
		return strconv.AppendBool(dst, v.Bits != 0)
	case KindInt:
		return strconv.AppendInt(dst, v.Bits, 10)
	case KindFloat:
		return appendFloat(dst, v.Float64())
	case KindTime:
		return timetext.Append(dst, v.Bits)
	case KindInterval:
		return appendFloat(dst, float64(v.Bits)/timetext.Second)
	default:
		return dst
	}
}

// FromKey undoes AppendKey for a value of the given kind.
func FromKey(kind Kind, text string) Value {
	switch kind {
	case KindString:
		return FromBytes(text)
	case KindNull:
		return Null
	case KindBool:
		return Bool(text == "true")
	case KindInt, KindFloat, KindElapsed:
		return FromJSONNumber(text)
	case KindTime:
		t, _ := timetext.ParseTimestamp(text)
		return Time(t)
	case KindInterval:
		return Interval(int64(math.Round(FloatFromJSON(text).Float64() * timetext.Second)))
	default:
		return Value{Kind: kind, Text: text}
	}
}

// appendFloat appends the shortest digits that read as x, with an exponent only if x is very small or very large.
func appendFloat(dst []byte, x float64) []byte {
	if x == 0 {
		return append(dst, '0')
	}
	size := math.Abs(x)
	if size < 1e-6 || size >= 1e21 {
		return strconv.AppendFloat(dst, x, 'e', -1, 64)
	}
	// No two numbers of 15 digits are the same float, so if such a number gives x, no shorter number does.
	if millionths := math.RoundToEven(size * 1e6); millionths < 1e15 && millionths/1e6 == size {
		if x < 0 {
			dst = append(dst, '-')
		}
		return appendMillionths(dst, uint64(millionths))
	}
	return strconv.AppendFloat(dst, x, 'f', -1, 64)
}

// appendMillionths appends a number of millionths as a decimal, with no zeros at the end of its fraction.
func appendMillionths(dst []byte, millionths uint64) []byte {
	dst = strconv.AppendUint(dst, millionths/1e6, 10)
	fraction := millionths % 1e6
	if fraction != 0 {
		dst = append(dst, '.')
	}
	for fraction != 0 {
		dst = append(dst, '0'+byte(fraction/1e5))
		fraction = fraction % 1e5 * 10
	}
	return dst
}

// AppendJSON writes v as JSON.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.Kind {
	case KindNull:
		return append(dst, "null"...)
	case KindString:
		return AppendQuoted(dst, v.Text)
	case KindTime:
		dst = append(dst, '"')
		dst = timetext.Append(dst, v.Bits)
		return append(dst, '"')
	default:
		return v.AppendText(dst)
	}
}

// AppendQuoted writes s as a JSON string. Half a surrogate pair, which a checkpoint of
// version 1 may hold as three bytes, becomes its escape. Other bytes that are not UTF-8 become U+FFFD.
func AppendQuoted(dst []byte, s string) []byte {
	dst = append(dst, '"')
	copied := 0 // s[:copied] is in dst
	for i := 0; i < len(s); {
		c := s[i]
		if c >= ' ' && c < utf8.RuneSelf && c != '"' && c != '\\' {
			i++
			continue
		}

		r, size := utf8.DecodeRuneInString(s[i:])
		if size > 1 {
			i += size
			continue
		}

		if startsWithSurrogate(s[i:]) {
			r = 0xD000 | rune(s[i+1]&0x3F)<<6 | rune(s[i+2]&0x3F)
			size = surrogateBytes
		}
		dst = append(dst, s[copied:i]...)
		dst = appendEscape(dst, r)
		i += size
		copied = i
	}
	dst = append(dst, s[copied:]...)
	return append(dst, '"')
}

func appendEscape(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	switch r {
	case '"', '\\':
		return append(dst, '\\', byte(r))
	case '\n':
		return append(dst, `\n`...)
	case '\r':
		return append(dst, `\r`...)
	case '\t':
		return append(dst, `\t`...)
	}
	return append(dst, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
}

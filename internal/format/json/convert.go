package json

import (
	"encoding/binary"
	"math"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// convert decodes a scanned value. The value's text is a part of the given text, or is appended to buffer.
func convert(t token, text []byte, buffer *[]byte) value.Value {
	switch t {
	case tokenString:
		return value.FromUTF8(value.Borrow(text[1 : len(text)-1]))
	case tokenEscapedString:
		content, lostBytes := value.Repair(value.Borrow(text[1 : len(text)-1]))
		start := len(*buffer)
		var lostHalf bool
		*buffer, lostHalf = format.AppendUnescaped(*buffer, value.Bytes(content))
		return value.String(value.Borrow((*buffer)[start:])).RepairedIf(lostBytes || lostHalf)
	case tokenInteger:
		return parseInteger(text)
	case tokenDecimal:
		return parseDecimal(text)
	case tokenTrue, tokenFalse:
		return value.Bool(t == tokenTrue)
	case tokenComposite:
		return convertComposite(value.Borrow(text), buffer)
	default:
		return value.Null
	}
}

// maxShortDigits is how many digits always fit an int64.
const maxShortDigits = 18

func parseInteger(text []byte) value.Value {
	if n, ok := parseShortInteger(text, 0); ok {
		return value.Int(n)
	}
	return value.FromJSONNumber(value.Borrow(text))
}

// parseShortInteger reads the scanned integer text[start:], unless it may not fit or is -0, which is a float.
func parseShortInteger(text []byte, start int) (n int64, ok bool) {
	isNegative := text[start] == '-'
	if isNegative {
		start++
	}
	switch digits := len(text) - start; {
	case digits <= 8 && len(text) >= 8:
		n = lastDigits(text, digits)
	case digits <= 16 && len(text) >= 16:
		n = lastDigits(text[:len(text)-8], digits-8)*1e8 + lastDigits(text, 8)
	case digits <= maxShortDigits:
		for _, digit := range text[start:] {
			n = n*10 + int64(digit-'0')
		}
	default:
		return 0, false
	}
	if isNegative {
		return -n, n != 0
	}
	return n, true
}

// lastDigits returns the number that 1 to 8 digits make at the end of a text, which has at least 8 bytes.
func lastDigits(text []byte, count int) int64 {
	word := binary.LittleEndian.Uint64(text[len(text)-8:])
	word &= 0x0f0f0f0f0f0f0f0f << ((64 - 8*count) & 63)

	// Each step joins neighbours: digits to pairs, pairs to fours, and fours to the whole.
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return int64(word * (10000<<32 + 1) >> 32)
}

// exactPowers has the powers of ten by which parseDecimal divides.
var exactPowers = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// parseDecimal is value.FloatFromJSON. A float holds up to 15 digits exactly, so one division then rounds correctly.
func parseDecimal(text []byte) value.Value {
	if len(text) >= len(exactPowers) {
		return value.FloatFromJSON(value.Borrow(text))
	}
	var digits int64
	places := 0
	for i, c := range text {
		switch {
		case isDigit(c):
			digits = digits*10 + int64(c-'0')
		case c == '.':
			places = len(text) - 1 - i
		case i > 0: // It starts an exponent.
			return value.FloatFromJSON(value.Borrow(text))
		}
	}
	if text[0] == '-' {
		digits = -digits
	}
	bits := math.Float64bits(float64(digits) / exactPowers[places])
	return value.Value{Kind: value.KindFloat, Bits: int64(bits), Text: value.Borrow(text)}
}

// convertComposite appends a scanned object or array to buffer, with no space between its tokens.
func convertComposite(text string, buffer *[]byte) value.Value {
	start := len(*buffer)
	*buffer = format.AppendCompact(*buffer, text)
	compact := value.Borrow((*buffer)[start:])
	if mayNeedRepair(compact) {
		return repairComposite(compact)
	}
	return value.JSON(compact)
}

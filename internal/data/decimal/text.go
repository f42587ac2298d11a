package decimal

import (
	"math"
	"strconv"
	"strings"
)

// Parse reads digits with an optional sign, decimal point and exponent. It reports
// false for any other text, and for a number that has more than MaxDigits.
func Parse(text string) (Decimal, bool) {
	negative := false
	if text != "" && (text[0] == '-' || text[0] == '+') {
		negative = text[0] == '-'
		text = text[1:]
	}
	if len(text) > wordDigits {
		return parseLong(text, negative)
	}

	var digits uint64
	point := -1
	for i := range len(text) {
		switch c := text[i]; {
		case c-'0' <= 9:
			digits = digits*10 + uint64(c-'0')
		case c == '.' && point < 0:
			point = i
		default:
			return parseLong(text, negative)
		}
	}

	scale := 0
	if point >= 0 {
		scale = len(text) - point - 1
	}
	for scale > 0 && digits%10 == 0 {
		digits /= 10
		scale--
	}
	hasDigits := text != "" && text != "."
	return signed(uint128{low: digits}, negative, uint8(scale)), hasDigits
}

// parseLong is the general case of Parse. It takes the text after the sign.
func parseLong(text string, negative bool) (Decimal, bool) {
	exponent := 0
	if at := strings.IndexAny(text, "eE"); at >= 0 {
		written, err := strconv.ParseInt(text[at+1:], 10, 32)
		if err != nil {
			return Decimal{}, false
		}
		exponent = int(written)
		text = text[:at]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	exponent -= len(fraction)

	var magnitude uint128
	pendingZeros := 0 // zeros join the magnitude only if another digit follows them
	for _, digits := range [...]string{whole, fraction} {
		for i := range len(digits) {
			digit := uint64(digits[i] - '0')
			if digit == 0 {
				pendingZeros++
				continue
			}
			shifted, fits := magnitude.multiply(powersOfTen[min(pendingZeros+1, MaxDigits)])
			if digit > 9 || !fits {
				return Decimal{}, false
			}
			magnitude = shifted.add(uint128{low: digit})
			pendingZeros = 0
		}
	}
	exponent += pendingZeros
	switch {
	case magnitude.isZero():
		return Decimal{}, whole != "" || fraction != ""
	case exponent < 0:
		return Decimal{magnitude: magnitude, negative: negative, scale: uint8(-exponent)}, -exponent <= MaxDigits
	}
	magnitude, fits := magnitude.multiply(powersOfTen[min(exponent, MaxDigits)])
	return Decimal{magnitude: magnitude, negative: negative}, fits
}

// FromFloat returns the shortest number that reads as x. For the float nearest to 0.1, it returns exactly 0.1.
func FromFloat(x float64) (Decimal, bool) {
	var buffer [32]byte
	return Parse(string(strconv.AppendFloat(buffer[:0], x, 'e', -1, 64)))
}

// Append writes the number with no exponent, and no zeros at the end of a fraction.
func (d Decimal) Append(dst []byte) []byte {
	d = d.trimmed()
	if d.negative {
		dst = append(dst, '-')
	}
	var buffer [2 * wordDigits]byte
	digits := d.magnitude.appendDigits(buffer[:0])
	whole := len(digits) - int(d.scale)
	switch {
	case d.scale == 0:
		return append(dst, digits...)
	case whole > 0:
		dst = append(dst, digits[:whole]...)
		dst = append(dst, '.')
		return append(dst, digits[whole:]...)
	}
	dst = append(dst, "0."...)
	dst = append(dst, zeros[:-whole]...)
	return append(dst, digits...)
}

const zeros = "00000000000000000000000000000000000000"

func (u uint128) appendDigits(dst []byte) []byte {
	if u.high == 0 {
		return strconv.AppendUint(dst, u.low, 10)
	}
	upper, lower := u.divide(powersOfTen[wordDigits].low)
	var buffer [wordDigits]byte
	tail := strconv.AppendUint(buffer[:0], lower, 10)
	dst = strconv.AppendUint(dst, upper.low, 10)
	dst = append(dst, zeros[len(tail):wordDigits]...)
	return append(dst, tail...)
}

// String returns the text that Append writes.
func (d Decimal) String() string { return string(d.Append(nil)) }

// Float64 returns the nearest float.
func (d Decimal) Float64() float64 {
	// Up to these bounds a float holds the magnitude and the power of ten exactly, so one division rounds correctly.
	const exactMagnitude, exactScale = 1 << 53, 22
	if d.magnitude.high != 0 || d.magnitude.low > exactMagnitude || d.scale > exactScale {
		var buffer [MaxDigits + len("-0.")]byte
		x, _ := strconv.ParseFloat(string(d.Append(buffer[:0])), 64) // the text is a number, and in range
		return x
	}
	x := float64(d.magnitude.low) / math.Pow10(int(d.scale))
	if d.negative {
		return -x
	}
	return x
}

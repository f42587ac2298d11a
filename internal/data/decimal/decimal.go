// Package decimal does exact arithmetic on numbers of up to 38 digits.
//
// A number is a 128-bit integer and a count of decimal places. An operation whose result needs more digits reports
// false instead of rounding, and the caller must then ignore the result. The usual cases allocate nothing.
package decimal

import (
	"cmp"
	"math"
	"math/big"
)

// MaxDigits is the most significant digits, and also the most decimal places, that a number can have.
const MaxDigits = 38

// Decimal is ±magnitude ÷ 10^scale. The zero Decimal is 0.
//
// Results of Parse and FromInt are == if they are the same number. Other results
// may have zeros at the end of their fraction, so they need Compare.
type Decimal struct {
	magnitude uint128
	negative  bool // never for 0
	scale     uint8
}

// FromInt returns an integer as a Decimal.
func FromInt(n int64) Decimal { return Scaled(n, 0) }

// Scaled returns n ÷ 10^scale. The scale is at most MaxDigits.
func Scaled(n int64, scale uint8) Decimal {
	if n < 0 {
		return Decimal{magnitude: uint128{low: -uint64(n)}, negative: true, scale: scale}
	}
	return Decimal{magnitude: uint128{low: uint64(n)}, scale: scale}
}

// Unscaled returns the arguments from which Scaled makes d, and whether the digits fit 64 bits.
func (d Decimal) Unscaled() (n int64, scale uint8, fits bool) {
	low := d.magnitude.low
	if d.negative {
		return -int64(low), d.scale, d.magnitude.high == 0 && low <= 1<<63
	}
	return int64(low), d.scale, d.magnitude.high == 0 && low < 1<<63
}

// Int64 returns the number, and whether it is whole and fits 64 bits.
func (d Decimal) Int64() (int64, bool) {
	n, scale, fits := d.trimmed().Unscaled()
	return n, fits && scale == 0
}

// IsWhole reports whether the number has no fraction.
func (d Decimal) IsWhole() bool { return d.trimmed().scale == 0 }

// Sign returns -1, 0 or 1.
func (d Decimal) Sign() int {
	switch {
	case d.negative:
		return -1
	case d.magnitude.isZero():
		return 0
	}
	return 1
}

// Negate returns −d.
func (d Decimal) Negate() Decimal { return signed(d.magnitude, !d.negative, d.scale) }

// FitsWhole reports whether the part before the decimal point has at most the given number of digits.
func (d Decimal) FitsWhole(digits int) bool {
	digits += int(d.scale)
	return digits > MaxDigits || d.magnitude.compare(powersOfTen[digits]) < 0
}

// signed returns a Decimal, and keeps the rule that zero is never negative.
func signed(magnitude uint128, negative bool, scale uint8) Decimal {
	return Decimal{magnitude: magnitude, negative: negative && !magnitude.isZero(), scale: scale}
}

// trimmed drops the zeros at the end of the fraction.
func (d Decimal) trimmed() Decimal {
	for d.scale > 0 {
		quotient, remainder := d.magnitude.divide(10)
		if remainder != 0 {
			break
		}
		d.magnitude = quotient
		d.scale--
	}
	return d
}

// align returns both magnitudes at the larger scale, and whether both have at most MaxDigits at that scale.
func align(a, b Decimal) (x, y uint128, scale uint8, fits bool) {
	switch {
	case a.scale < b.scale:
		x, fits = a.magnitude.multiply(powersOfTen[b.scale-a.scale])
		return x, b.magnitude, b.scale, fits
	case a.scale > b.scale:
		y, fits = b.magnitude.multiply(powersOfTen[a.scale-b.scale])
		return a.magnitude, y, a.scale, fits
	}
	return a.magnitude, b.magnitude, a.scale, true
}

// Compare returns -1, 0 or 1 as a is below, at or above b.
func Compare(a, b Decimal) int {
	if order := cmp.Compare(a.Sign(), b.Sign()); order != 0 {
		return order
	}
	x, y, _, fits := align(a, b)
	if !fits { // the number with fewer places has overflowed, so its magnitude is the larger
		return cmp.Compare(b.scale, a.scale) * a.Sign()
	}
	return x.compare(y) * a.Sign()
}

// Add returns a + b, and whether the sum has at most MaxDigits.
func Add(a, b Decimal) (Decimal, bool) {
	x, y, scale, fits := align(a, b)
	if fits && a.negative != b.negative {
		if x.compare(y) >= 0 {
			return signed(x.subtract(y), a.negative, scale), true
		}
		return Decimal{magnitude: y.subtract(x), negative: b.negative, scale: scale}, true
	}
	if sum := x.add(y); fits && sum.fits() {
		return Decimal{magnitude: sum, negative: a.negative, scale: scale}, true
	}

	// The sum may still fit once digits have cancelled, or the zeros at the end of its fraction are dropped.
	return fromBig(new(big.Int).Add(a.big(scale), b.big(scale)), int(scale))
}

// Subtract returns a − b, and whether the difference has at most MaxDigits.
func Subtract(a, b Decimal) (Decimal, bool) { return Add(a, b.Negate()) }

// Multiply returns a × b, and whether the product has at most MaxDigits.
func Multiply(a, b Decimal) (Decimal, bool) {
	scale := a.scale + b.scale
	if product, fits := a.magnitude.multiply(b.magnitude); fits && scale <= MaxDigits {
		return signed(product, a.negative != b.negative, scale), true
	}
	return fromBig(new(big.Int).Mul(a.big(a.scale), b.big(b.scale)), int(scale))
}

// Remainder returns what is left of a ÷ b, with the sign of a. It reports false if b is 0.
func Remainder(a, b Decimal) (Decimal, bool) {
	if b.Sign() == 0 {
		return Decimal{}, false
	}
	x, y, scale, fits := align(a, b)
	if fits && y.high == 0 {
		_, remainder := x.divide(y.low)
		return signed(uint128{low: remainder}, a.negative, scale), true
	}
	return fromBig(new(big.Int).Rem(a.big(scale), b.big(scale)), int(scale))
}

// Rounding says which way Round goes.
type Rounding uint8

// The roundings.
const (
	HalfAwayFromZero Rounding = iota
	TowardZero
	Down
	Up
)

// Round rounds to a number of decimal places, which may be negative. It reports false if the result has more than
// MaxDigits.
func (d Decimal) Round(places int64, rounding Rounding) (Decimal, bool) {
	if places >= int64(d.scale) {
		return d, true
	}
	places = max(places, -2*MaxDigits)
	kept, firstDropped, anyDropped := d.magnitude.dropDigits(int(d.scale) - int(places))

	var away bool // from zero
	switch rounding {
	case HalfAwayFromZero:
		away = firstDropped >= 5
	case Down:
		away = anyDropped && d.negative
	case Up:
		away = anyDropped && !d.negative
	}
	if away {
		kept = kept.add(uint128{low: 1})
	}

	if places >= 0 || kept.isZero() {
		return signed(kept, d.negative, uint8(max(places, 0))), true
	}
	whole, fits := kept.multiply(powersOfTen[min(-places, MaxDigits)])
	return signed(whole, d.negative, 0), fits
}

// big returns the number times 10^scale. The scale must be at least d.scale.
func (d Decimal) big(scale uint8) *big.Int {
	n := d.magnitude.big()
	n.Mul(n, powersOfTen[scale-d.scale].big())
	if d.negative {
		n.Neg(n)
	}
	return n
}

// fromBig returns n ÷ 10^scale, and whether it has at most MaxDigits without the zeros at the end of its fraction.
// It overwrites n.
func fromBig(n *big.Int, scale int) (Decimal, bool) {
	negative := n.Sign() < 0
	n.Abs(n)

	ten := big.NewInt(10)
	var quotient, remainder big.Int
	for ; scale > 0; scale-- {
		quotient.QuoRem(n, ten, &remainder)
		if remainder.Sign() != 0 {
			break
		}
		n.Set(&quotient)
	}
	if scale > MaxDigits || n.Cmp(powersOfTen[MaxDigits].big()) >= 0 {
		return Decimal{}, false
	}

	low := new(big.Int).And(n, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
	high := n.Rsh(n, 64).Uint64()
	return signed(uint128{high: high, low: low}, negative, uint8(scale)), true
}

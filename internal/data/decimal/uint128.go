package decimal

import (
	"cmp"
	"math/big"
	"math/bits"
)

// uint128 is an unsigned 128-bit integer.
type uint128 struct{ high, low uint64 }

var powersOfTen = func() (powers [MaxDigits + 1]uint128) {
	powers[0].low = 1
	for i := 1; i <= MaxDigits; i++ {
		carry, low := bits.Mul64(powers[i-1].low, 10)
		powers[i] = uint128{high: powers[i-1].high*10 + carry, low: low}
	}
	return powers
}()

func (u uint128) isZero() bool { return u.high|u.low == 0 }

// fits reports whether u has at most MaxDigits.
func (u uint128) fits() bool { return u.high == 0 || u.compare(powersOfTen[MaxDigits]) < 0 }

func (u uint128) compare(v uint128) int {
	if u.high != v.high {
		return cmp.Compare(u.high, v.high)
	}
	return cmp.Compare(u.low, v.low)
}

// add returns u + v, which cannot overflow if both have at most MaxDigits.
func (u uint128) add(v uint128) uint128 {
	low, carry := bits.Add64(u.low, v.low, 0)
	return uint128{high: u.high + v.high + carry, low: low}
}

func (u uint128) subtract(v uint128) uint128 {
	low, borrow := bits.Sub64(u.low, v.low, 0)
	return uint128{high: u.high - v.high - borrow, low: low}
}

// multiply returns u × v, and whether the product has at most MaxDigits.
func (u uint128) multiply(v uint128) (uint128, bool) {
	if v.high != 0 {
		u, v = v, u
	}
	carry, low := bits.Mul64(u.low, v.low)
	beyond, high := bits.Mul64(u.high, v.low)
	high, overflow := bits.Add64(high, carry, 0)
	product := uint128{high: high, low: low}
	return product, v.high|beyond|overflow == 0 && product.fits()
}

func (u uint128) divide(by uint64) (quotient uint128, remainder uint64) {
	if u.high == 0 {
		return uint128{low: u.low / by}, u.low % by
	}
	quotient.high = u.high / by
	quotient.low, remainder = bits.Div64(u.high%by, u.low, by)
	return quotient, remainder
}

// wordDigits is how many digits always fit 64 bits.
const wordDigits = 19

// dropDigits removes the last count digits, where count is at least 1. It also returns the most significant of the
// dropped digits, and whether any dropped digit is not 0.
func (u uint128) dropDigits(count int) (kept uint128, first uint64, anyDropped bool) {
	count--
	for ; count > 0; count -= wordDigits {
		var dropped uint64
		u, dropped = u.divide(powersOfTen[min(count, wordDigits)].low)
		anyDropped = anyDropped || dropped != 0
	}
	kept, first = u.divide(10)
	return kept, first, anyDropped || first != 0
}

func (u uint128) big() *big.Int {
	n := new(big.Int).SetUint64(u.high)
	n.Lsh(n, 64)
	return n.Or(n, new(big.Int).SetUint64(u.low))
}

package expr

import (
	"cmp"
	"math"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// unaryFloat implements a function of one float.
func unaryFloat(f func(float64) float64) implementation {
	return simple(func(args []value.Value) value.Value { return inFloat(args[0], f) })
}

// binaryFloat implements a function of two floats.
func binaryFloat(f func(x, y float64) float64) implementation {
	return simple(func(args []value.Value) value.Value { return inFloats(args[0], args[1], f) })
}

// inFloat is inFloats for a function of one argument.
func inFloat(v value.Value, f func(float64) float64) value.Value {
	if n := v.Number(); !n.IsNull() {
		return value.Float(f(n.Float64()))
	}
	return value.Null
}

func pi([]value.Value) value.Value { return value.Float(math.Pi) }

func radians(x float64) float64 { return x * math.Pi / 180 }

func degrees(x float64) float64 { return x * 180 / math.Pi }

// logarithm takes a base and a number, or only a number for base 10.
func logarithm(args []value.Value) value.Value {
	if len(args) == 1 {
		return inFloat(args[0], log10)
	}
	return inFloats(args[0], args[1], func(base, x float64) float64 { return math.Log2(x) / math.Log2(base) })
}

// log10 is exact for powers of ten, where math.Log10 can fall just short and so put floor(log(1000)) in the wrong
// bucket.
func log10(x float64) float64 {
	log := math.Log10(x)
	if whole := math.Round(log); x > 0 && math.Pow10(int(whole)) == x {
		return whole
	}
	return log
}

func signOf(args []value.Value) value.Value {
	if n := args[0].Number(); !n.IsNull() {
		return value.Int(int64(cmp.Compare(n.Float64(), 0)))
	}
	return value.Null
}

func absolute(scratch *[]byte, args []value.Value) value.Value {
	v := args[0]
	if v.Kind == value.KindString || v.Kind == value.KindInterval || v.Kind == value.KindBool {
		v = multiplication.apply(scratch, v, value.Int(1)) // converts v to a number, and keeps it exact
	}

	switch n := v.Number(); {
	case n.IsNull():
		return value.Null
	case n.Float64() < 0:
		return negate(scratch, v)
	}
	return v
}

// rounding implements a function that rounds to a number of decimal places, which may be negative. mode and
// roundWhole are the same rounding, for exact numbers and for floats.
func rounding(mode decimal.Rounding, roundWhole func(float64) float64) implementation {
	return withScratch(func(scratch *[]byte, args []value.Value) value.Value {
		v := args[0]
		places, ok := optionalInteger(args, 1, 0)
		if !ok {
			return value.Null
		}
		if v.Kind == value.KindInt && places >= 0 {
			return v
		}

		if d, exact := v.Decimal(); exact {
			if rounded, fits := d.Round(places, mode); fits {
				return exactLike(rounded, v.Kind == value.KindFloat, scratch).In(v.Unit(), scratch)
			}
		} else if mode != decimal.HalfAwayFromZero && places != 0 {
			// The float nearest to 19.99 is a little less, so scaling it would cut a cent off.
			d, isShort := asDecimal(v)
			if rounded, fits := d.Round(places, mode); isShort && fits {
				return value.Float(rounded.Float64())
			}
		}
		return roundFloat(v.Number(), places, roundWhole)
	})
}

func roundFloat(n value.Value, places int64, roundWhole func(float64) float64) value.Value {
	const maxExponent = 308 // of a float64
	if n.IsNull() {
		return value.Null
	}

	x := n.Float64()
	scale := math.Pow10(int(min(math.Abs(float64(places)), maxExponent)))
	switch {
	case places < 0:
		return value.Float(roundWhole(x/scale) * scale)
	case math.IsInf(x*scale, 0):
		return value.Float(x)
	}
	return value.Float(roundWhole(x*scale) / scale)
}

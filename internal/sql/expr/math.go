package expr

import (
	"cmp"
	"math"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

var mathFunctions = map[string]function{
	"abs": {min: 1, max: 1, kernel: absolute},
	"sign": fixed(1, func(a []value.Value) value.Value {
		if n := a[0].Number(); !n.IsNull() {
			return value.Int(int64(cmp.Compare(n.Float64(), 0)))
		}
		return value.Null
	}),
	"round": rounding(decimal.HalfAwayFromZero, math.Round),
	"trunc": rounding(decimal.TowardZero, math.Trunc),
	"floor": rounding(decimal.Down, math.Floor),
	"ceil":  rounding(decimal.Up, math.Ceil),
	"mod":   {min: 2, max: 2, kernel: remainder},
	"power": fixed(2, func(a []value.Value) value.Value { return inFloats(a[0], a[1], math.Pow) }),
	"atan2": fixed(2, func(a []value.Value) value.Value { return inFloats(a[0], a[1], math.Atan2) }),
	"log10": floating(log10),
	"log": ranged(1, 2, func(a []value.Value) value.Value {
		if len(a) == 1 {
			return floating1(a[0], log10)
		}
		return inFloats(a[0], a[1], func(base, x float64) float64 { return math.Log2(x) / math.Log2(base) })
	}),
	"ln": floating(math.Log), "log2": floating(math.Log2), "exp": floating(math.Exp), "sqrt": floating(math.Sqrt),
	"sin": floating(math.Sin), "cos": floating(math.Cos), "tan": floating(math.Tan),
	"asin": floating(math.Asin), "acos": floating(math.Acos), "atan": floating(math.Atan),
	"radians": floating(func(x float64) float64 { return x * math.Pi / 180 }),
	"degrees": floating(func(x float64) float64 { return x * 180 / math.Pi }),
	"pi":      fixed(0, func([]value.Value) value.Value { return value.Float(math.Pi) }),
}

// log10 is exact for powers of ten, where math.Log10 can fall just short and
// so put floor(log(1000)) in the wrong bucket.
func log10(x float64) float64 {
	log := math.Log10(x)
	if whole := math.Round(log); x > 0 && math.Pow10(int(whole)) == x {
		return whole
	}
	return log
}

func floating(f func(float64) float64) function {
	return fixed(1, func(a []value.Value) value.Value { return floating1(a[0], f) })
}

func floating1(v value.Value, f func(float64) float64) value.Value {
	if n := v.Number(); !n.IsNull() {
		return value.Float(f(n.Float64()))
	}
	return value.Null
}

func absolute(scratch *[]byte, a []value.Value) value.Value {
	v := a[0]
	if v.Kind == value.KindString || v.Kind == value.KindInterval || v.Kind == value.KindBool {
		v = multiplication.apply(scratch, v, value.Int(1))
	}
	switch n := v.Number(); {
	case n.IsNull():
		return value.Null
	case n.Float64() < 0:
		return negate(scratch, v)
	}
	return v
}

// rounding rounds to a number of decimal places, which may be negative.
func rounding(exactly decimal.Rounding, inexactly func(float64) float64) function {
	return function{min: 1, max: 2, kernel: func(scratch *[]byte, a []value.Value) value.Value {
		v := a[0]
		places, ok := optionalInteger(a, 1, 0)
		switch {
		case !ok:
			return value.Null
		case v.Kind == value.KindInt && places >= 0:
			return v
		}
		if d, exact := v.Decimal(); exact {
			if rounded, fits := d.Round(places, exactly); fits {
				return exactLike(rounded, v.Kind == value.KindFloat, scratch).In(v.Unit(), scratch)
			}
		} else if exactly != decimal.HalfAwayFromZero && places != 0 {
			// The float for 19.99 is a little less, and scaling it would cut a cent off.
			d, isShort := asDecimal(v)
			if rounded, fits := d.Round(places, exactly); isShort && fits {
				return value.Float(rounded.Float64())
			}
		}
		return roundFloat(v.Number(), places, inexactly)
	}}
}

func roundFloat(n value.Value, places int64, round func(float64) float64) value.Value {
	x := n.Float64()
	scale := math.Pow10(int(min(math.Abs(float64(places)), 308)))
	switch {
	case n.IsNull():
		return value.Null
	case places < 0:
		return value.Float(round(x/scale) * scale)
	case math.IsInf(x*scale, 0):
		return value.Float(x)
	}
	return value.Float(round(x*scale) / scale)
}

func optionalInteger(a []value.Value, i int, otherwise int64) (int64, bool) {
	if i >= len(a) {
		return otherwise, true
	}
	return a[i].Integer()
}

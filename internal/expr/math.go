package expr

import (
	"cmp"
	"math"

	"github.com/sessionizer/sessionizer/internal/value"
)

var mathFunctions = map[string]function{
	"abs": fixed(1, func(a []value.Value) value.Value {
		n := a[0].Number()
		if n.Float64() < 0 {
			return multiply(n, value.Int(-1))
		}
		return n
	}),
	"sign": fixed(1, func(a []value.Value) value.Value {
		if n := a[0].Number(); !n.IsNull() {
			return value.Int(int64(cmp.Compare(n.Float64(), 0)))
		}
		return value.Null
	}),
	"round": rounding(math.Round),
	"trunc": rounding(math.Trunc),
	"floor": rounding(math.Floor),
	"ceil":  rounding(math.Ceil),
	"mod":   fixed(2, func(a []value.Value) value.Value { return remainder(a[0], a[1]) }),
	"power": fixed(2, func(a []value.Value) value.Value { return floating2(a, math.Pow) }),
	"atan2": fixed(2, func(a []value.Value) value.Value { return floating2(a, math.Atan2) }),
	"log": ranged(1, 2, func(a []value.Value) value.Value {
		if len(a) == 1 {
			return floating1(a[0], log10)
		}
		return floating2(a, func(base, x float64) float64 { return math.Log2(x) / math.Log2(base) })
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

func floating2(a []value.Value, f func(x, y float64) float64) value.Value {
	return numeric(a[0], a[1], func(int64, int64) (int64, bool) { return 0, false }, f)
}

// rounding rounds to a number of decimal places, which may be negative.
func rounding(round func(float64) float64) function {
	return ranged(1, 2, func(a []value.Value) value.Value {
		n := a[0].Number()
		places, ok := optionalInteger(a, 1, 0)
		if !ok || n.IsNull() {
			return value.Null
		}
		if n.Kind == value.KindInt && places >= 0 {
			return n
		}
		x, scale := n.Float64(), math.Pow10(int(min(math.Abs(float64(places)), 308)))
		switch {
		case places < 0:
			return value.Float(round(x/scale) * scale)
		case math.IsInf(x*scale, 0):
			return value.Float(x)
		}
		return value.Float(round(x*scale) / scale)
	})
}

func optionalInteger(a []value.Value, i int, otherwise int64) (int64, bool) {
	if i >= len(a) {
		return otherwise, true
	}
	return a[i].Integer()
}

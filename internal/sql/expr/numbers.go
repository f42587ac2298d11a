package expr

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// operation is an arithmetic operation on plain numbers, in three forms that are tried in turn. The first two report
// false if they cannot give the result.
type operation struct {
	integer func(x, y int64) (int64, bool)
	exact   func(x, y decimal.Decimal) (decimal.Decimal, bool)
	inexact func(x, y float64) float64
}

var (
	addition = operation{
		integer: func(x, y int64) (int64, bool) {
			sum := x + y
			return sum, (sum > x) == (y > 0)
		},
		exact:   decimal.Add,
		inexact: func(x, y float64) float64 { return x + y },
	}
	subtraction = operation{
		integer: func(x, y int64) (int64, bool) {
			difference := x - y
			return difference, (difference < x) == (y > 0)
		},
		exact:   decimal.Subtract,
		inexact: func(x, y float64) float64 { return x - y },
	}
	multiplication = operation{
		integer: func(x, y int64) (int64, bool) {
			product := x * y
			if x == -1 && y == math.MinInt64 { // the one overflow that division does not reveal
				return 0, false
			}
			return product, x == 0 || product/x == y
		},
		exact:   decimal.Multiply,
		inexact: func(x, y float64) float64 { return x * y },
	}
	modulo = operation{
		integer: func(x, y int64) (int64, bool) {
			if y == 0 {
				return 0, false
			}
			return x % y, true
		},
		exact:   decimal.Remainder,
		inexact: math.Mod,
	}
)

func (op *operation) apply(scratch *[]byte, a, b value.Value) value.Value {
	if a.Kind == value.KindInt && b.Kind == value.KindInt {
		if n, ok := op.integer(a.Bits, b.Bits); ok {
			return value.Int(n)
		}
	}

	x, exactA := a.Decimal()
	y, exactB := b.Decimal()
	if exactA && exactB {
		if result, ok := op.exact(x, y); ok {
			return exactLike(result, a.Kind == value.KindFloat || b.Kind == value.KindFloat, scratch)
		}
	}
	return inFloats(a, b, op.inexact)
}

// exactLike returns an exact result as an integer where it can, unless an operand was a float.
func exactLike(result decimal.Decimal, fromFloat bool, scratch *[]byte) value.Value {
	if fromFloat {
		return value.Exact(result, scratch)
	}
	return value.ExactOrInt(result, scratch)
}

// inFloats applies f to two values as floats. It gives NULL if either is no number, or f gives NaN or an infinity.
func inFloats(a, b value.Value, f func(x, y float64) float64) value.Value {
	a = a.Number()
	b = b.Number()
	if a.IsNull() || b.IsNull() {
		return value.Null
	}
	return value.Float(f(a.Float64(), b.Float64()))
}

// asDecimal is like Value.Decimal, but converts an inexact float to the shortest decimal that reads as that float.
func asDecimal(v value.Value) (decimal.Decimal, bool) {
	if v.Kind == value.KindFloat && v.Text == "" {
		return decimal.FromFloat(v.Float64())
	}
	return v.Decimal()
}

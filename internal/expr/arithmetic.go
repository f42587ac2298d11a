package expr

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/timetext"
	"github.com/sessionizer/sessionizer/internal/value"
)

// Integers stay integers until a result passes 64 bits, and then it is a float.

func add(a, b value.Value) value.Value {
	if b.IsTimestamp() || a.Kind == value.KindInterval {
		a, b = b, a
	}
	if a.IsTimestamp() || b.Kind == value.KindInterval {
		return shift(a, b, 1)
	}
	return numeric(a, b, func(x, y int64) (int64, bool) {
		sum := x + y
		return sum, (sum > x) == (y > 0)
	}, func(x, y float64) float64 { return x + y })
}

func subtract(a, b value.Value) value.Value {
	switch {
	case b.Kind == value.KindInterval, a.IsTimestamp() && !b.IsTimestamp() && !isEpoch(b):
		return shift(a, b, -1)
	case a.IsTimestamp() || b.IsTimestamp():
		x, okA := a.Timestamp()
		y, okB := b.Timestamp()
		if !okA || !okB {
			return value.Null
		}
		return value.Seconds(x - y)
	}
	return numeric(a, b, func(x, y int64) (int64, bool) {
		difference := x - y
		return difference, (difference < x) == (y > 0)
	}, func(x, y float64) float64 { return x - y })
}

// isEpoch tells a time from a length of time: nobody subtracts 20 years in seconds.
func isEpoch(v value.Value) bool {
	const twentyYears = 20 * 365 * 86400
	n := v.Number()
	return !n.IsNull() && n.Float64() >= twentyYears
}

// shift moves a time or an interval by a length of time. A number is seconds,
// or days beside a date that has no time of day.
func shift(from, by value.Value, sign int64) value.Value {
	if from.Kind == value.KindString && len(from.Text) == len("2006-01-02") && by.Kind == value.KindInt {
		by = multiply(by, value.Interval(timetext.Day))
	}
	micros, ok := by.Duration()
	if ok && from.Kind == value.KindInterval {
		return interval(float64(from.Bits + sign*micros))
	}
	t, isTime := from.Timestamp()
	if !ok || !isTime {
		return value.Null
	}
	return value.Time(t + sign*micros)
}

func interval(micros float64) value.Value {
	if math.Abs(micros) <= timetext.Latest {
		return value.Interval(int64(math.Round(micros)))
	}
	return value.Null
}

func multiply(a, b value.Value) value.Value {
	if b.Kind == value.KindInterval {
		a, b = b, a
	}
	if factor := b.Number(); a.Kind == value.KindInterval && !factor.IsNull() {
		return interval(float64(a.Bits) * factor.Float64())
	}
	return numeric(a, b, func(x, y int64) (int64, bool) {
		product := x * y
		return product, x == 0 || product/x == y && (x != -1 || y != math.MinInt64)
	}, func(x, y float64) float64 { return x * y })
}

// divide gives NULL for a zero divisor, as value.Float does for an infinity.
func divide(a, b value.Value) value.Value {
	x, y := a.Number(), b.Number()
	switch {
	case x.IsNull() || y.IsNull():
		return value.Null
	case a.Kind == value.KindInterval && b.Kind != value.KindInterval:
		return interval(float64(a.Bits) / y.Float64())
	}
	return value.Float(x.Float64() / y.Float64())
}

func remainder(a, b value.Value) value.Value {
	return numeric(a, b, func(x, y int64) (int64, bool) {
		if y == 0 {
			return 0, false
		}
		return x % y, true
	}, math.Mod)
}

func numeric(a, b value.Value, exact func(x, y int64) (int64, bool), inexact func(x, y float64) float64) value.Value {
	a, b = a.Number(), b.Number()
	if a.IsNull() || b.IsNull() {
		return value.Null
	}
	if a.Kind == value.KindInt && b.Kind == value.KindInt {
		if n, ok := exact(a.Bits, b.Bits); ok {
			return value.Int(n)
		}
	}
	return value.Float(inexact(a.Float64(), b.Float64()))
}

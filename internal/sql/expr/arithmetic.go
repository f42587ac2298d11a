package expr

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// The arithmetic operators take numbers, times and intervals. This file decides which of those each operand is, and
// numbers.go computes with plain numbers.

// operand is an argument of + or -.
type operand struct {
	value.Value
	format timetext.Format
	isSpan bool // see Times.Span
}

// operandReader returns a function that reads the two arguments of + or -. Text beside the time field may be in the
// time field's pattern.
func (s *site) operandReader() func(args []value.Value) (a, b operand) {
	first := operand{format: s.format(0), isSpan: s.args[0].Times.Span}
	second := operand{format: s.format(1), isSpan: s.args[1].Times.Span}
	shared := s.sharedFormat()
	return func(args []value.Value) (a, b operand) {
		a = first
		a.Value = args[0]
		b = second
		b.Value = args[1]
		if shared.IsPattern() && a.Kind == value.KindString && b.Kind == value.KindString {
			a.format = shared
			b.format = shared
		}
		return a, b
	}
}

// isTime reports whether the operand can only be a time.
func (o *operand) isTime() bool {
	if o.format.IsPattern() {
		return o.Ordered(o.format).Kind == value.KindTime
	}
	return o.IsTimestamp()
}

// isEpoch reports whether the operand is a number that stands for a time.
func (o *operand) isEpoch() bool {
	if o.Kind == value.KindElapsed || o.Kind == value.KindInterval {
		return false
	}
	return o.format.IsEpoch() || looksLikeEpoch(o.Value)
}

const twentyYears = 20 * 365 * 86400 // in seconds

// looksLikeEpoch tells a time from a length of time by its size: nobody subtracts 20 years in seconds.
func looksLikeEpoch(v value.Value) bool {
	n := v.Number()
	return !n.IsNull() && n.Float64() >= twentyYears
}

func prepareAdd(s *site) (kernel, error) {
	read := s.operandReader()
	patterned := s.sharedFormat().IsPattern()
	return func(scratch *[]byte, args []value.Value) value.Value {
		if isPlainNumber(args[0]) && isPlainNumber(args[1]) && !patterned {
			return addition.apply(scratch, args[0], args[1])
		}

		a, b := read(args)
		if b.isTime() || a.Kind == value.KindInterval {
			a, b = b, a // so that a time comes first, and an interval second
		}
		if a.isTime() || b.Kind == value.KindInterval {
			return a.shift(scratch, b.Value, 1)
		}
		return addition.apply(scratch, a.Value, b.Value).In(unitOfSum(&a, &b), scratch)
	}, nil
}

func isPlainNumber(v value.Value) bool { return v.Kind == value.KindInt || v.Kind == value.KindFloat }

// unitOfSum returns the unit of a sum or a difference. A length of time keeps its unit as it grows or shrinks, but an
// epoch number that has moved is not a length of time.
func unitOfSum(a, b *operand) value.Unit {
	unit := max(a.Unit(), b.Unit())
	if unit == value.InSeconds || a.isEpoch() || b.isEpoch() {
		return value.InSeconds
	}
	return unit
}

func prepareSubtract(s *site) (kernel, error) {
	read := s.operandReader()
	byConstant := s.args[1].isConstant()
	return func(scratch *[]byte, args []value.Value) value.Value {
		// This case is fast, because it gives each result of a window its time in the next stage.
		if args[0].Kind == value.KindTime && args[0].Text == "" && args[1].Kind == value.KindInterval {
			return value.Time(args[0].Bits - args[1].Bits)
		}

		a, b := read(args)
		aIsTime := a.isTime()
		bIsTime := b.isTime()
		switch {
		case b.Kind == value.KindInterval,
			aIsTime && !bIsTime && !b.isEpoch(),
			a.Kind == value.KindInterval && b.Kind == value.KindElapsed:
			return a.shift(scratch, b.Value, -1) // b is a length of time
		case aIsTime || bIsTime:
			micros, ok := microsBetween(&a, &b)
			if !ok {
				return value.Null
			}
			return value.Seconds(micros, scratch)
		}

		difference := subtraction.apply(scratch, a.Value, b.Value)
		if !a.isEpoch() || !b.isEpoch() {
			return difference.In(unitOfSum(&a, &b), scratch)
		}

		// The difference of two epoch numbers is also a length of time.
		micros, ok := microsBetween(&a, &b)
		unit := max(a.epochUnit(), b.epochUnit())
		if !ok || unit == value.InSeconds {
			return difference
		}
		// In ts - 2592000000, the constant is 30 days in milliseconds, and not a time in seconds.
		if byConstant && a.epochUnit() != b.epochUnit() {
			return difference
		}
		return value.Elapsed(difference, unit, micros, scratch)
	}, nil
}

// microsBetween returns a - b in microseconds, and whether both read as times.
func microsBetween(a, b *operand) (int64, bool) {
	x, okA := a.TimestampIn(a.format)
	y, okB := b.TimestampIn(b.format)
	return x - y, okA && okB
}

func (o *operand) epochUnit() value.Unit {
	n, _ := o.Integer()
	return value.UnitOf(o.format.Tick(n))
}

// shift adds a length of time, multiplied by sign, to a time or to another length of time. A number counts seconds,
// or days if it moves a date that has no time of day.
func (o *operand) shift(scratch *[]byte, by value.Value, sign int64) value.Value {
	micros, ok := by.Duration()
	if !ok {
		return value.Null
	}

	if length, isLength := o.length(); isLength {
		return interval(float64(length + sign*micros))
	}

	if o.HasText() && by.Kind == value.KindInt {
		if date, isDate := o.format.ReadDate(o.Text); isDate {
			moved, ok := o.format.Local(date.Wall + sign*timetext.Micros(by.Bits, day))
			return timeOrNull(moved, ok, scratch)
		}
	}

	from, ok := readInstant(o.Value, o.format)
	if !ok {
		return value.Null
	}
	return movedTo(from.First+sign*micros, from, o.format, scratch)
}

// length returns the microseconds of an interval or of a difference of times, and whether the operand is either.
func (o *operand) length() (int64, bool) {
	if o.Kind == value.KindInterval || o.Kind == value.KindElapsed {
		return o.Duration()
	}
	if o.isSpan && isPlainNumber(o.Value) && !o.isEpoch() {
		return o.Duration()
	}
	return 0, false
}

// interval returns a number of microseconds as an interval, or NULL if it is longer than the range of times.
func interval(micros float64) value.Value {
	if math.Abs(micros) <= timetext.Latest {
		return value.Interval(int64(math.Round(micros)))
	}
	return value.Null
}

// besideInterval converts a difference of epoch numbers to an interval, if the other operand is an interval.
func besideInterval(a, b value.Value) (value.Value, value.Value) {
	if a.Kind == value.KindInterval || b.Kind == value.KindInterval {
		return a.AsInterval(), b.AsInterval()
	}
	return a, b
}

// scaling implements * or /. A difference of epoch numbers keeps its unit through them, unless the other operand is
// a constant such as 1000 or 0.001, which converts the difference to another unit.
func scaling(scale func(scratch *[]byte, a, b value.Value) value.Value) implementation {
	return prepared(func(s *site) (kernel, error) {
		converts := convertsUnits(s.args[0]) || convertsUnits(s.args[1])
		return func(scratch *[]byte, args []value.Value) value.Value {
			a, b := besideInterval(args[0], args[1])
			result := scale(scratch, a, b)
			oneHasUnit := (a.Kind == value.KindElapsed) != (b.Kind == value.KindElapsed)
			if converts || !oneHasUnit {
				return result
			}
			return result.In(max(a.Unit(), b.Unit()), scratch)
		}, nil
	})
}

// convertsUnits reports whether an expression is a constant that looks like a factor between units of time.
func convertsUnits(e *Expr) bool {
	v, _ := e.Value()
	factor := math.Abs(v.Number().Float64())
	return factor != 0 && (factor <= 0.001 || math.Mod(factor, 1000) == 0)
}

func multiply(scratch *[]byte, a, b value.Value) value.Value {
	if b.Kind == value.KindInterval {
		a, b = b, a
	}
	if a.Kind != value.KindInterval {
		return multiplication.apply(scratch, a, b)
	}
	factor := b.Number()
	if factor.IsNull() {
		return value.Null
	}
	return interval(float64(a.Bits) * factor.Float64())
}

func unaryMinus(scratch *[]byte, args []value.Value) value.Value { return negate(scratch, args[0]) }

func negate(scratch *[]byte, v value.Value) value.Value {
	return multiply(scratch, v, value.Int(-1)).In(v.Unit(), scratch)
}

// divide gives NULL for a zero divisor, because the quotient is then infinite or NaN.
func divide(_ *[]byte, a, b value.Value) value.Value {
	if a.Kind != value.KindInterval || b.Kind == value.KindInterval {
		return inFloats(a, b, func(x, y float64) float64 { return x / y })
	}
	divisor := b.Number()
	if divisor.IsNull() {
		return value.Null
	}
	return interval(float64(a.Bits) / divisor.Float64())
}

func remainder(scratch *[]byte, args []value.Value) value.Value {
	a, b := besideInterval(args[0], args[1])
	return modulo.apply(scratch, a, b).In(a.Unit(), scratch)
}

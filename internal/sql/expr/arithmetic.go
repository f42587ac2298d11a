package expr

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// The operators of arithmetic take numbers, times and intervals. This file sorts those
// out, and numbers.go has what is done with plain numbers.

// operand is an argument of + or -.
type operand struct {
	value.Value
	format timetext.Format
	isSpan bool // see Times
}

// operands returns a function that reads the two arguments. Text beside the time field may be in its pattern.
func (s *site) operands() func(args []value.Value) (a, b operand) {
	first := operand{format: s.format(0), isSpan: s.args[0].Times.Span}
	second := operand{format: s.format(1), isSpan: s.args[1].Times.Span}
	shared := s.sharedFormat()
	return func(args []value.Value) (a, b operand) {
		a = first
		b = second
		a.Value, b.Value = args[0], args[1]
		if shared.IsPattern() && a.Kind == value.KindString && b.Kind == value.KindString {
			a.format, b.format = shared, shared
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
	return o.Kind != value.KindElapsed && o.Kind != value.KindInterval && (o.format.IsEpoch() || looksLikeEpoch(o.Value))
}

const twentyYears = 20 * 365 * 86400 // in seconds

// looksLikeEpoch tells a time from a length of time: nobody subtracts 20 years in seconds.
func looksLikeEpoch(v value.Value) bool {
	n := v.Number()
	return !n.IsNull() && n.Float64() >= twentyYears
}

func prepareAdd(s *site) (kernel, error) {
	read := s.operands()
	patterned := s.sharedFormat().IsPattern()
	return func(scratch *[]byte, args []value.Value) value.Value {
		if isPlainNumber(args[0]) && isPlainNumber(args[1]) && !patterned {
			return addition.apply(scratch, args[0], args[1])
		}
		a, b := read(args)
		if b.isTime() || a.Kind == value.KindInterval {
			a, b = b, a
		}
		if a.isTime() || b.Kind == value.KindInterval {
			return a.shift(scratch, b.Value, 1)
		}
		return addition.apply(scratch, a.Value, b.Value).In(unitOfSum(&a, &b), scratch)
	}, nil
}

func isPlainNumber(v value.Value) bool { return v.Kind == value.KindInt || v.Kind == value.KindFloat }

// unitOfSum returns that of a length of time that has grown or shrunk. An epoch number that has moved has none.
func unitOfSum(a, b *operand) value.Unit {
	unit := max(a.Unit(), b.Unit())
	if unit == value.InSeconds || a.isEpoch() || b.isEpoch() {
		return value.InSeconds
	}
	return unit
}

func prepareSubtract(s *site) (kernel, error) {
	read := s.operands()
	_, byConstant := s.args[1].Value()
	return func(scratch *[]byte, args []value.Value) value.Value {
		a, b := read(args)
		switch fromTime, isTime := a.isTime(), b.isTime(); {
		case b.Kind == value.KindInterval, fromTime && !isTime && !b.isEpoch(), a.Kind == value.KindInterval && b.Kind == value.KindElapsed:
			return a.shift(scratch, b.Value, -1)
		case fromTime || isTime:
			micros, ok := between(&a, &b)
			if !ok {
				return value.Null
			}
			return value.Seconds(micros, scratch)
		}
		difference := subtraction.apply(scratch, a.Value, b.Value)
		if !a.isEpoch() || !b.isEpoch() {
			return difference.In(unitOfSum(&a, &b), scratch)
		}
		micros, ok := between(&a, &b)
		unit := max(a.epochUnit(), b.epochUnit())
		// In ts - 2592000000, the constant is 30 days of milliseconds, and no time in seconds.
		if !ok || unit == value.InSeconds || byConstant && a.epochUnit() != b.epochUnit() {
			return difference
		}
		return value.Elapsed(difference, unit, micros, scratch)
	}, nil
}

// between returns a - b in microseconds, if both read as times.
func between(a, b *operand) (int64, bool) {
	x, okA := a.TimestampIn(a.format)
	y, okB := b.TimestampIn(b.format)
	return x - y, okA && okB
}

func (o *operand) epochUnit() value.Unit {
	n, _ := o.Integer()
	return value.UnitOf(o.format.Tick(n))
}

// shift moves a time or a length of time by a length of time. A number is seconds,
// or days beside a date that has no time of day.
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
			return timeOf(scratch)(o.format.Local(date.Wall + sign*timetext.Micros(by.Bits, day)))
		}
	}
	from, ok := readInstant(o.Value, o.format)
	if !ok {
		return value.Null
	}
	return movedTo(from.First+sign*micros, from, o.format, scratch)
}

// length returns the microseconds of an interval, or of a difference of times.
func (o *operand) length() (int64, bool) {
	if o.Kind == value.KindInterval || o.Kind == value.KindElapsed || o.isSpan && isPlainNumber(o.Value) && !o.isEpoch() {
		return o.Duration()
	}
	return 0, false
}

func interval(micros float64) value.Value {
	if math.Abs(micros) <= timetext.Latest {
		return value.Interval(int64(math.Round(micros)))
	}
	return value.Null
}

// besideInterval makes an interval of a difference of epoch numbers that meets one.
func besideInterval(a, b value.Value) (value.Value, value.Value) {
	if a.Kind == value.KindInterval || b.Kind == value.KindInterval {
		return a.AsInterval(), b.AsInterval()
	}
	return a, b
}

// scaling prepares * or /. A difference of epoch numbers keeps its unit through them, unless
// the other operand is a constant such as 1000 or 0.001, which converts it to another.
func scaling(scale func(scratch *[]byte, a, b value.Value) value.Value) func(*site) (kernel, error) {
	return func(s *site) (kernel, error) {
		converts := convertsUnits(s.args[0]) || convertsUnits(s.args[1])
		return func(scratch *[]byte, args []value.Value) value.Value {
			a, b := besideInterval(args[0], args[1])
			result := scale(scratch, a, b)
			if converts || (a.Kind == value.KindElapsed) == (b.Kind == value.KindElapsed) {
				return result
			}
			return result.In(max(a.Unit(), b.Unit()), scratch)
		}, nil
	}
}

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

func negate(scratch *[]byte, v value.Value) value.Value {
	return multiply(scratch, v, value.Int(-1)).In(v.Unit(), scratch)
}

// divide gives NULL for a zero divisor, as value.Float does for an infinity.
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

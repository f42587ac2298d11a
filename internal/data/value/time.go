package value

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

// ReadTime reads v as an event time that is spelt in the given format.
func (v Value) ReadTime(f timetext.Format) (timetext.Reading, bool) {
	switch {
	case v.Kind == KindTime && v.Text != "":
		return f.Auto().Read(v.Text)
	case v.Kind == KindTime:
		return timetext.Instant(v.Bits), true
	case v.Kind == KindInt:
		return f.ReadInt(v.Bits)
	case v.Kind == KindString && !v.IsBinary(), v.Kind == KindFloat, v.Kind == KindElapsed, v.Kind == KindJSON && f.IsAuto():
		return f.Read(v.String())
	}
	return timetext.Reading{}, false
}

// ReadTimestamp reads v as a time in an expression. What the format does not read may
// be in the format auto there, or a date alone.
func (v Value) ReadTimestamp(f timetext.Format) (timetext.Reading, bool) {
	r, ok := v.ReadTime(f)
	if !ok && !f.IsAuto() {
		r, ok = v.ReadTime(f.Auto())
	}
	if !ok && v.HasText() {
		return f.ReadDate(v.Text)
	}
	return r, ok
}

// TimestampIn is ReadTimestamp for the time's first instant.
func (v Value) TimestampIn(f timetext.Format) (int64, bool) {
	if v.Kind == KindTime {
		return v.Bits, true
	}
	r, ok := v.ReadTimestamp(f)
	return r.First, ok
}

// Timestamp is TimestampIn the format auto, in UTC.
func (v Value) Timestamp() (int64, bool) { return v.TimestampIn(timetext.Format{}) }

// IsTimestamp reports whether v is a time, or text or an array that can only be one.
func (v Value) IsTimestamp() bool {
	const shortest = len("2006-1-2")
	switch text := v.Text; {
	case len(text) < shortest:
	case v.Kind == KindString && text[4] == '-' && (text[6] == '-' || text[7] == '-'), v.Kind == KindJSON && text[5] == ',':
		_, ok := v.Timestamp()
		return ok
	}
	return v.Kind == KindTime
}

// Ordered returns a value that orders and subtracts, by this package's other rules, as v does under a format.
// That is a time where v is in the format's pattern, or is a time that may need the format's zone.
func (v Value) Ordered(f timetext.Format) Value {
	if v.Kind == KindTime || f == (timetext.Format{}) {
		return v
	}
	if f.IsPattern() {
		if r, ok := v.ReadTime(f); ok {
			return Time(r.First)
		}
	}
	if v.IsTimestamp() {
		t, _ := v.TimestampIn(f.Auto())
		return Time(t)
	}
	return v
}

// TimeOf returns a Reading as a time. One that stated no zone keeps what it showed, written over scratch.
func TimeOf(r timetext.Reading, scratch *[]byte) Value {
	v := Time(r.First)
	if r.Zoneless && !v.IsNull() {
		*scratch = timetext.AppendLocal((*scratch)[:0], r.Wall)
		v.Text = Borrow(*scratch)
	}
	return v
}

// Duration reads an interval, a number of seconds or text such as '5m', in microseconds.
func (v Value) Duration() (int64, bool) {
	switch v.Kind {
	case KindInterval:
		return v.Bits, true
	case KindElapsed:
		return v.Bits >> elapsedShift, true
	}
	if n := v.Number(); !n.IsNull() {
		micros := math.Round(n.Float64() * timetext.Second)
		return int64(micros), math.Abs(micros) <= timetext.Latest
	}
	d, err := timetext.ParseDuration(v.Text)
	return d.Microseconds(), err == nil
}

// Unit is that of an epoch number. The numbers are stored.
type Unit uint8

// The units. A plain number that meets an interval is in seconds.
const (
	InSeconds Unit = iota
	InMilliseconds
	InMicroseconds
	InNanoseconds
)

// The Bits of KindElapsed are the microseconds, then whether the number is an inexact float, and then the Unit.
const (
	unitMask     = 3
	inexactBit   = 4
	elapsedShift = 3
)

// UnitOf returns the unit that is so many nanoseconds long.
func UnitOf(tick int64) (unit Unit) {
	for ; tick < 1e9; tick *= 1000 {
		unit++
	}
	return unit
}

// Unit returns that of a value of KindElapsed, and otherwise InSeconds.
func (v Value) Unit() Unit {
	if v.Kind != KindElapsed {
		return InSeconds
	}
	return Unit(v.Bits & unitMask)
}

// Elapsed returns a number that is also a length of time. If the number has no text, that is written over scratch.
func Elapsed(number Value, unit Unit, micros int64, scratch *[]byte) Value {
	bits := micros<<elapsedShift | int64(unit)
	if number.Text == "" && number.Kind == KindFloat {
		bits |= inexactBit
	}
	if number.Text == "" {
		*scratch = number.AppendText((*scratch)[:0])
		number.Text = Borrow(*scratch)
	}
	return Value{Kind: KindElapsed, Bits: bits, Text: number.Text}
}

// In returns a number, or NULL, as a count of the unit. It may write over scratch, as Elapsed does.
func (v Value) In(unit Unit, scratch *[]byte) Value {
	if unit == InSeconds || v.IsNull() {
		return v
	}
	micros := math.Round(v.Float64() * timetext.Second / math.Pow10(3*int(unit)))
	if math.Abs(micros) > timetext.Latest {
		return v
	}
	return Elapsed(v, unit, int64(micros), scratch)
}

// AsInterval returns a value of KindElapsed as an interval, and any other as it is.
func (v Value) AsInterval() Value {
	if v.Kind == KindElapsed {
		return Interval(v.Bits >> elapsedShift)
	}
	return v
}

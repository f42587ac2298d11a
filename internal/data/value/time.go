package value

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

// ReadTime reads v as an event time that is written in the format f.
func (v Value) ReadTime(f timetext.Format) (timetext.Reading, bool) {
	switch {
	case v.Kind == KindTime && v.Text != "":
		return f.Auto().Read(v.Text)
	case v.Kind == KindTime:
		return timetext.Instant(v.Bits), true
	case v.Kind == KindInt:
		return f.ReadInt(v.Bits)
	case v.Kind == KindString && !v.IsBinary(),
		v.Kind == KindFloat,
		v.Kind == KindElapsed,
		v.Kind == KindJSON && f.IsAuto():
		return f.Read(v.String())
	}
	return timetext.Reading{}, false
}

// ReadTimestamp reads v as a time in an expression. It is more lenient than ReadTime: if the format f does not read
// v, it tries the format auto, and then a date with no time of day.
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

// TimestampIn is like ReadTimestamp, but returns one instant: the earlier, if a local time occurs twice.
func (v Value) TimestampIn(f timetext.Format) (int64, bool) {
	if v.Kind == KindTime {
		return v.Bits, true
	}
	r, ok := v.ReadTimestamp(f)
	return r.First, ok
}

// Timestamp is TimestampIn with the format auto, in UTC.
func (v Value) Timestamp() (int64, bool) { return v.TimestampIn(timetext.Format{}) }

// IsTimestamp reports whether v is a time, or text or an array that can only be one.
func (v Value) IsTimestamp() bool {
	const shortest = len("2006-1-2")
	text := v.Text
	if v.Kind == KindTime || len(text) < shortest {
		return v.Kind == KindTime
	}

	// The punctuation rules out nearly all other text, and every epoch number, without parsing.
	mark := text[4]
	startsWithDate := v.Kind == KindString && (mark == '-' || mark == '/') && (text[6] == mark || text[7] == mark)
	isDateArray := v.Kind == KindJSON && text[5] == ','
	if !startsWithDate && !isDateArray {
		return false
	}
	_, ok := v.Timestamp()
	return ok
}

// Ordered returns a value that needs no format to compare and subtract as v does under the format f. It returns a
// time if v matches the pattern of f, or is a timestamp that may need the zone of f. Otherwise it returns v.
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

// TimeOf returns a Reading as a time. If the reading stated no zone, the value keeps the local time as its text,
// which is written over scratch.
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

// Unit is the unit of an epoch number. The constants' numbers are stored.
type Unit uint8

// The units. A plain number that meets an interval is in seconds.
const (
	InSeconds Unit = iota
	InMilliseconds
	InMicroseconds
	InNanoseconds
)

// From high to low, the Bits of KindElapsed hold the microseconds, whether the number is inexact, and the Unit.
const (
	unitMask     = 3
	inexactBit   = 4
	elapsedShift = 3
)

// UnitOf returns the unit that is tick nanoseconds long.
func UnitOf(tick int64) (unit Unit) {
	for ; tick < 1e9; tick *= 1000 {
		unit++
	}
	return unit
}

// Unit returns the unit of a value of KindElapsed, and InSeconds for any other value.
func (v Value) Unit() Unit {
	if v.Kind != KindElapsed {
		return InSeconds
	}
	return Unit(v.Bits & unitMask)
}

// Elapsed returns a number that is also a length of time. If the number has no text, Elapsed writes its digits over
// scratch.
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

// In returns v, which is a number or NULL, as a length of time in the given unit. Seconds need no such note, and a
// number that is too large to be a length of time stays plain. In may write over scratch, as Elapsed does.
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

// AsInterval returns a value of KindElapsed as an interval, and any other value as it is.
func (v Value) AsInterval() Value {
	if v.Kind == KindElapsed {
		return Interval(v.Bits >> elapsedShift)
	}
	return v
}

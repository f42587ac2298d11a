package avro

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/twmb/avro"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// logicalType is one of Avro's logical types. An unknown or invalid logical type is read as its underlying type.
type logicalType uint8

// The order matters: the instants come first, and then the local times.
const (
	noLogicalType logicalType = iota
	timestampMillis
	timestampMicros
	timestampNanos
	localMillis
	localMicros
	localNanos
	decimal
	bigDecimal
	wholeDecimal // a decimal with no fraction, and few enough digits for an integer
	date
	timeMillis
	timeMicros
	uuid
	duration
)

// logicalTypes is keyed by the underlying type and the logical type's name.
var logicalTypes = map[string]logicalType{
	"long timestamp-millis":       timestampMillis,
	"long timestamp-micros":       timestampMicros,
	"long timestamp-nanos":        timestampNanos,
	"long local-timestamp-millis": localMillis,
	"long local-timestamp-micros": localMicros,
	"long local-timestamp-nanos":  localNanos,
	"int date":                    date,
	"int time-millis":             timeMillis,
	"long time-micros":            timeMicros,
	"bytes decimal":               decimal,
	"fixed decimal":               decimal,
	"bytes big-decimal":           bigDecimal,
	"fixed uuid":                  uuid,
	"fixed duration":              duration,
}

// fixedSizes has the length in bytes of the logical types that need a fixed of one length.
var fixedSizes = map[logicalType]int{uuid: 16, duration: 12}

// setLogicalType ignores an invalid logical type, as the specification asks.
func (n *node) setLogicalType(a attributes) {
	logical := logicalTypes[a.text("type")+" "+a.text("logicalType")]
	if size, isFixed := fixedSizes[logical]; isFixed && n.size != size {
		return
	}
	if logical == decimal {
		n.setDecimal(a)
		return
	}
	n.logical = logical
}

// setDecimal makes the type a decimal, if its precision and scale are valid.
func (n *node) setDecimal(a attributes) {
	const digitsThatAlwaysFit = 18
	precision := a.count("precision")
	if a["scale"] != nil {
		n.scale = a.count("scale")
	}
	if precision <= 0 || n.scale < 0 || n.scale > precision {
		return
	}
	digitsInFixed := (8*float64(n.size) - 1) * math.Log10(2)
	if n.kind == fixedKind && float64(precision) > digitsInFixed {
		return
	}

	n.logical = decimal
	if n.scale == 0 && precision <= digitsThatAlwaysFit {
		n.logical = wholeDecimal
	}
}

// valueKind returns the kind that the type reads as. It does not cover decimal and bigDecimal.
func (l logicalType) valueKind() value.Kind {
	switch {
	case l <= localNanos:
		return value.KindTime
	case l == wholeDecimal:
		return value.KindInt
	}
	return value.KindString
}

// ticks has the unit of each type that counts time.
var ticks = [...]time.Duration{
	timestampMillis: time.Millisecond,
	timestampMicros: time.Microsecond,
	timestampNanos:  time.Nanosecond,
	localMillis:     time.Millisecond,
	localMicros:     time.Microsecond,
	localNanos:      time.Nanosecond,
	timeMillis:      time.Millisecond,
	timeMicros:      time.Microsecond,
}

// fromLong converts an int or a long. It gives NULL for a time outside the years 1 to 9999, or outside the day.
func (l logicalType) fromLong(n int64, row *format.Row) value.Value {
	switch {
	case l == date:
		return row.Date(n)
	case l <= timestampNanos:
		return value.Time(timetext.Micros(n, ticks[l]))
	case l <= localNanos:
		return row.LocalTime(timetext.Micros(n, ticks[l]))
	}
	return row.TimeOfDay(timetext.Micros(n, ticks[l]))
}

// fromBytes converts bytes or a fixed. It reports false for a decimal that is malformed or too long.
func (n *node) fromBytes(data []byte, row *format.Row) (value.Value, bool) {
	switch n.logical {
	case decimal, wholeDecimal:
		return row.Decimal(data, n.scale)
	case bigDecimal:
		return readBigDecimal(data, row)
	case uuid:
		start := len(row.Text)
		row.Text = format.AppendUUID(row.Text, [16]byte(data))
		return value.String(row.Since(start)), true
	case duration:
		return value.String(avro.DurationFromBytes(data).String()), true
	}
	return row.Binary(data), true
}

// readBigDecimal reads the unscaled integer as Avro's bytes, and then the scale as Avro's int.
func readBigDecimal(data []byte, row *format.Row) (value.Value, bool) {
	size, sizeBytes := binary.Varint(data)
	if sizeBytes <= 0 || size < 0 || size >= int64(len(data)-sizeBytes) {
		return value.Null, false
	}
	rest := data[sizeBytes:]
	scale, scaleBytes := binary.Varint(rest[size:])
	if scaleBytes <= 0 {
		return value.Null, false
	}
	return row.Decimal(rest[:size], int(scale))
}

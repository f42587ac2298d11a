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

// logical is a logical type. One that is not known, or is invalid, is read as the type beneath it.
type logical uint8

const (
	plain logical = iota
	timestampMillis
	timestampMicros
	timestampNanos
	localMillis
	localMicros
	localNanos
	decimal
	bigDecimal
	wholeDecimal // with no fraction, and few enough digits for an integer
	date
	timeMillis
	timeMicros
	uuid
	duration
)

// logicals has each by the type beneath it and its name.
var logicals = map[string]logical{
	"long timestamp-millis": timestampMillis, "long timestamp-micros": timestampMicros, "long timestamp-nanos": timestampNanos,
	"long local-timestamp-millis": localMillis, "long local-timestamp-micros": localMicros, "long local-timestamp-nanos": localNanos,
	"int date": date, "int time-millis": timeMillis, "long time-micros": timeMicros,
	"bytes decimal": decimal, "fixed decimal": decimal, "bytes big-decimal": bigDecimal, "fixed uuid": uuid, "fixed duration": duration,
}

// setLogical ignores one that is invalid, as the specification asks.
func (n *node) setLogical(a attributes) {
	const integerDigits = 18
	l := logicals[a.text("type")+" "+a.text("logicalType")]
	switch precision := a.count("precision"); {
	case l == uuid && n.size != 16, l == duration && n.size != 12:
		return
	case l == decimal:
		if a["scale"] != nil {
			n.scale = a.count("scale")
		}
		if precision <= 0 || n.scale < 0 || n.scale > precision || n.kind == fixedKind && float64(precision) > (8*float64(n.size)-1)*math.Log10(2) {
			return
		}
		if n.scale == 0 && precision <= integerDigits {
			l = wholeDecimal
		}
	}
	n.logical = l
}

// kind is for all but the decimals that may have a fraction.
func (l logical) kind() value.Kind {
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
	timestampMillis: time.Millisecond, timestampMicros: time.Microsecond, timestampNanos: time.Nanosecond,
	localMillis: time.Millisecond, localMicros: time.Microsecond, localNanos: time.Nanosecond,
	timeMillis: time.Millisecond, timeMicros: time.Microsecond,
}

// ofLong gives NULL for a time outside the years 1 to 9999, or outside the day.
func (l logical) ofLong(n int64, row *format.Row) value.Value {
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

// ofBytes reads bytes or a fixed, and reports whether they are sound.
func (n *node) ofBytes(data []byte, row *format.Row) (value.Value, bool) {
	switch n.logical {
	case decimal, wholeDecimal:
		return row.Decimal(data, n.scale)
	case bigDecimal:
		size, used := binary.Varint(data)
		if used <= 0 || size < 0 || size >= int64(len(data)-used) {
			return value.Null, false
		}
		scale, last := binary.Varint(data[used+int(size):])
		v, ok := row.Decimal(data[used:][:size], int(scale))
		return v, ok && last > 0
	case uuid:
		start := len(row.Text)
		row.Text = format.AppendUUID(row.Text, [16]byte(data))
		return value.String(row.Since(start)), true
	case duration:
		return value.String(avro.DurationFromBytes(data).String()), true
	}
	return row.Binary(data), true
}

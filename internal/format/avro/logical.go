package avro

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/twmb/avro"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/timetext"
	"github.com/sessionizer/sessionizer/internal/value"
)

// logical is a logical type. One that is not known, or is invalid, is read as the type beneath it.
type logical uint8

const (
	plain logical = iota
	timestampMillis
	timestampMicros
	timestampNanos
	decimal
	bigDecimal
	wholeDecimal // with no fraction, and few enough digits for an integer
	date
	timeMillis
	timeMicros
	uuid
	duration
)

// logicals has each by the type beneath it and its name. A local timestamp has no
// zone, and is read as UTC like any other such time.
var logicals = map[string]logical{
	"long timestamp-millis": timestampMillis, "long timestamp-micros": timestampMicros, "long timestamp-nanos": timestampNanos,
	"long local-timestamp-millis": timestampMillis, "long local-timestamp-micros": timestampMicros, "long local-timestamp-nanos": timestampNanos,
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

func (l logical) kind() value.Kind {
	switch {
	case l <= timestampNanos:
		return value.KindTime
	case l <= bigDecimal:
		return value.KindFloat
	case l == wholeDecimal:
		return value.KindInt
	}
	return value.KindString
}

// scaled multiplies, with a result that is out of every time's range where it would overflow.
func scaled(n, by int64) int64 { return min(max(n, -(1<<62)/by), 1<<62/by) * by }

// ofLong gives NULL for a time outside the years 1 to 9999, or outside the day.
func (l logical) ofLong(n int64, row *format.Row) value.Value {
	text := func(micros int64, layout string) value.Value {
		start := len(row.Text)
		row.Text = time.UnixMicro(micros).UTC().AppendFormat(row.Text, layout)
		return value.String(row.Since(start))
	}
	if l == timestampMillis || l == timeMillis {
		n = scaled(n, timetext.Millisecond)
	}
	switch l {
	case timestampMillis, timestampMicros:
		return value.Time(n)
	case timestampNanos:
		return value.Time(time.Unix(0, n).UnixMicro())
	case date:
		if n = scaled(n, timetext.Day); timetext.InRange(n) {
			return text(n, time.DateOnly)
		}
	case timeMillis, timeMicros:
		if n >= 0 && n < timetext.Day {
			return text(n, "15:04:05.999999")
		}
	}
	return value.Null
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

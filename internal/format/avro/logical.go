package avro

import (
	"encoding/binary"
	"time"

	"github.com/twmb/avro"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/timetext"
	"github.com/sessionizer/sessionizer/internal/value"
)

// logical is a logical type. One that is not known is read as the type beneath it.
type logical uint8

const (
	plain logical = iota
	timestampMillis
	timestampMicros
	timestampNanos
	decimal
	bigDecimal
	date
	timeMillis
	timeMicros
	uuid
	duration
)

// A local timestamp has no zone, and is read as UTC like any other such time.
var logicals = map[string]logical{
	"timestamp-millis": timestampMillis, "timestamp-micros": timestampMicros, "timestamp-nanos": timestampNanos,
	"local-timestamp-millis": timestampMillis, "local-timestamp-micros": timestampMicros, "local-timestamp-nanos": timestampNanos,
	"decimal": decimal, "big-decimal": bigDecimal, "date": date, "time-millis": timeMillis, "time-micros": timeMicros,
	"uuid": uuid, "duration": duration,
}

func (l logical) kind() value.Kind {
	switch {
	case l <= timestampNanos:
		return value.KindTime
	case l <= bigDecimal:
		return value.KindFloat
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
	case decimal:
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

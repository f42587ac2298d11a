package json

import (
	"encoding/base64"
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// logicalDecoder decodes a value of a logical type. It reports false for a value that does not have the type, and
// the caller then leaves that value as it is.
type logicalDecoder func(v value.Value, row *format.Row) (value.Value, bool)

// connectDecimalName is the one logical type that takes a parameter.
const connectDecimalName = "org.apache.kafka.connect.data.Decimal"

// logicalDecoders has the other logical types of Kafka Connect, and those of Debezium, whose timestamps state no zone.
var logicalDecoders = map[string]logicalDecoder{
	"org.apache.kafka.connect.data.Date":      fromInteger((*format.Row).Date),
	"org.apache.kafka.connect.data.Time":      fromTicks(time.Millisecond, clockTime),
	"org.apache.kafka.connect.data.Timestamp": fromTicks(time.Millisecond, instant),

	"io.debezium.time.Date":                 fromInteger((*format.Row).Date),
	"io.debezium.time.Time":                 fromTicks(time.Millisecond, clockTime),
	"io.debezium.time.MicroTime":            fromTicks(time.Microsecond, clockTime),
	"io.debezium.time.NanoTime":             fromTicks(time.Nanosecond, clockTime),
	"io.debezium.time.Timestamp":            fromTicks(time.Millisecond, (*format.Row).LocalTime),
	"io.debezium.time.MicroTimestamp":       fromTicks(time.Microsecond, (*format.Row).LocalTime),
	"io.debezium.time.NanoTimestamp":        fromTicks(time.Nanosecond, (*format.Row).LocalTime),
	"io.debezium.data.VariableScaleDecimal": variableScaleDecimal,
}

// fromInteger returns the decoder of a type that is written as an integer.
func fromInteger(convert func(*format.Row, int64) value.Value) logicalDecoder {
	return func(v value.Value, row *format.Row) (value.Value, bool) {
		if v.Kind != value.KindInt {
			return v, false
		}
		return convert(row, v.Bits), true
	}
}

// fromTicks returns the decoder of a type that is written as a count of ticks.
func fromTicks(tick time.Duration, convert func(row *format.Row, micros int64) value.Value) logicalDecoder {
	return fromInteger(func(row *format.Row, ticks int64) value.Value {
		return convert(row, timetext.Micros(ticks, tick))
	})
}

func instant(_ *format.Row, micros int64) value.Value { return value.Time(micros) }

// clockTime is like Row.TimeOfDay, but also takes MySQL's TIME, which may be negative or longer than a day.
func clockTime(row *format.Row, micros int64) value.Value {
	if inDay := row.TimeOfDay(micros); !inDay.IsNull() {
		return inDay
	}

	sign := ""
	length := uint64(micros)
	if micros < 0 {
		sign = "-"
		length = -length
	}
	afterHours := row.TimeOfDay(int64(length % timetext.Hour)).Text[len("00"):]
	return value.String(fmt.Sprintf("%s%02d%s", sign, length/timetext.Hour, afterHours))
}

// scaledDecimal returns the decoder of decimals in base64. With decimal.format=NUMERIC a decimal is a number already,
// and is left as it is.
func scaledDecimal(scale value.Value) logicalDecoder {
	places, hasScale := scale.Integer()
	return func(v value.Value, row *format.Row) (value.Value, bool) {
		if !hasScale || v.Kind != value.KindString {
			return v, false
		}
		var buffer [24]byte
		unscaled, err := base64.StdEncoding.AppendDecode(buffer[:0], value.Bytes(v.Text))
		if err != nil || len(unscaled) == 0 {
			return v, false
		}
		return row.Decimal(unscaled, int(places))
	}
}

func variableScaleDecimal(v value.Value, row *format.Row) (value.Value, bool) {
	decoder := scaledDecimal(member(v, "scale"))
	return decoder(member(v, "value"), row)
}

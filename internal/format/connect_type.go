package format

import (
	"encoding/base64"
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// connectType is a Kafka Connect schema, as far as it leads to logical types. A nil one has none.
type connectType struct {
	logical logicalDecoder
	fields  map[string]*connectType // of a struct
	items   *connectType            // of an array
	values  *connectType            // of a map whose keys are strings
	pair    []*connectType          // the key and the value, of an entry of any other map
}

// logicalDecoder reports false for a value that is not of its type, which then stays as it is.
type logicalDecoder func(v value.Value, row *Row) (value.Value, bool)

// connectLogicals has Connect's own types and Debezium's, whose timestamps state no zone.
var connectLogicals = map[string]logicalDecoder{
	"org.apache.kafka.connect.data.Date":      fromInteger((*Row).Date),
	"org.apache.kafka.connect.data.Time":      fromTicks(time.Millisecond, clockTime),
	"org.apache.kafka.connect.data.Timestamp": fromTicks(time.Millisecond, func(_ *Row, t int64) value.Value { return value.Time(t) }),

	"io.debezium.time.Date":                 fromInteger((*Row).Date),
	"io.debezium.time.Time":                 fromTicks(time.Millisecond, clockTime),
	"io.debezium.time.MicroTime":            fromTicks(time.Microsecond, clockTime),
	"io.debezium.time.NanoTime":             fromTicks(time.Nanosecond, clockTime),
	"io.debezium.time.Timestamp":            fromTicks(time.Millisecond, (*Row).LocalTime),
	"io.debezium.time.MicroTimestamp":       fromTicks(time.Microsecond, (*Row).LocalTime),
	"io.debezium.time.NanoTimestamp":        fromTicks(time.Nanosecond, (*Row).LocalTime),
	"io.debezium.data.VariableScaleDecimal": variableScaleDecimal,
}

func fromInteger(decode func(*Row, int64) value.Value) logicalDecoder {
	return func(v value.Value, row *Row) (value.Value, bool) {
		if v.Kind != value.KindInt {
			return v, false
		}
		return decode(row, v.Bits), true
	}
}

func fromTicks(tick time.Duration, decode func(row *Row, micros int64) value.Value) logicalDecoder {
	return fromInteger(func(row *Row, n int64) value.Value { return decode(row, timetext.Micros(n, tick)) })
}

// clockTime is Row.TimeOfDay, but MySQL's TIME may also be negative or longer than a day.
func clockTime(row *Row, micros int64) value.Value {
	if inDay := row.TimeOfDay(micros); !inDay.IsNull() {
		return inDay
	}
	sign := ""
	length := uint64(micros)
	if micros < 0 {
		sign = "-"
		length = -length
	}
	inHour := row.TimeOfDay(int64(length % timetext.Hour)).Text[len("00"):]
	return value.String(fmt.Sprintf("%s%02d%s", sign, length/timetext.Hour, inHour))
}

// scaledDecimal decodes base64. With decimal.format=NUMERIC a decimal is a number already.
func scaledDecimal(scale value.Value) logicalDecoder {
	places, ok := scale.Integer()
	return func(v value.Value, row *Row) (value.Value, bool) {
		if !ok || v.Kind != value.KindString {
			return v, false
		}
		var room [24]byte
		unscaled, err := base64.StdEncoding.AppendDecode(room[:0], value.Bytes(v.Text))
		if err != nil || len(unscaled) == 0 {
			return v, false
		}
		return row.Decimal(unscaled, int(places))
	}
}

func variableScaleDecimal(v value.Value, row *Row) (value.Value, bool) {
	return scaledDecimal(member(v, "scale"))(member(v, "value"), row)
}

func member(object value.Value, name string) value.Value { return Enter(object, Step{Name: name}) }

func parseConnectType(schema value.Value) *connectType {
	name := member(schema, "name").Text
	if name == "org.apache.kafka.connect.data.Decimal" {
		return &connectType{logical: scaledDecimal(member(member(schema, "parameters"), "scale"))}
	}
	if decode := connectLogicals[name]; decode != nil {
		return &connectType{logical: decode}
	}
	switch member(schema, "type").Text {
	case "struct":
		return parseConnectStruct(member(schema, "fields"))
	case "array":
		if items := parseConnectType(member(schema, "items")); items != nil {
			return &connectType{items: items}
		}
	case "map":
		keys := parseConnectType(member(schema, "keys"))
		values := parseConnectType(member(schema, "values"))
		if keys != nil || values != nil {
			return &connectType{values: values, items: &connectType{pair: []*connectType{keys, values}}}
		}
	}
	return nil
}

func parseConnectStruct(fields value.Value) *connectType {
	if !IsArray(fields) {
		return nil
	}
	t := &connectType{fields: map[string]*connectType{}}
	for _, text := range Parts(fields.Text) {
		field := ValueOf(text)
		if own := parseConnectType(field); own != nil {
			t.fields[member(field, "field").Text] = own
		}
	}
	if len(t.fields) == 0 {
		return nil
	}
	return t
}

// at returns the type of a member or an element.
func (t *connectType) at(step Step) *connectType {
	switch {
	case !step.IsIndex && t.fields != nil:
		return t.fields[step.Name]
	case !step.IsIndex:
		return t.values
	case step.Index < len(t.pair):
		return t.pair[step.Index]
	}
	return t.items
}

// decodeSelected decodes the values that a Row has for a Selection and its parts.
func (t *connectType) decodeSelected(s *Selection, row *Row) {
	if t == nil {
		return
	}
	if s.Wanted() {
		row.values[s.capture] = t.decode(row.values[s.capture], row)
	}
	for name, part := range s.Members {
		t.at(Step{Name: name}).decodeSelected(part, row)
	}
	for index, part := range s.Elements {
		t.at(Step{Index: index, IsIndex: true}).decodeSelected(part, row)
	}
}

func (t *connectType) decode(v value.Value, row *Row) value.Value {
	if t.logical != nil {
		if decoded, ok := t.logical(v, row); ok {
			return decoded
		}
		return v
	}
	if v.Kind != value.KindJSON {
		return v
	}
	json := append(make([]byte, 0, len(v.Text)), v.Text[0])
	index := 0
	for name, text := range Parts(v.Text) {
		json = Separate(json)
		step := Step{Index: index, IsIndex: true}
		if name != "" {
			step = Step{Name: unquoted(name)}
			json = append(append(json, name...), ':')
		}
		if part := t.at(step); part != nil && len(json) <= 2*record.MaxBytes {
			json = appendPart(json, part.decode(ValueOf(text), row))
		} else {
			json = append(json, text...)
		}
		index++
	}
	v.Text = value.Borrow(append(json, v.Text[len(v.Text)-1]))
	return v
}

// appendPart keeps a time that states no zone so, for AT TIME ZONE.
func appendPart(json []byte, v value.Value) []byte {
	if v.Kind == value.KindTime && v.Text != "" {
		return value.AppendQuoted(json, v.Text)
	}
	return v.AppendJSON(json)
}

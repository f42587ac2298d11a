package json_test

import (
	stdjson "encoding/json"
	"fmt"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

const connectDecimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`

// Each case has the schema of the field a, the field's JSON, and what that JSON reads as in Tokyo.
var connectCases = []struct{ schema, text, want string }{
	{connectDecimal, `"B88="`, `19.99`},
	{connectDecimal, `19.99`, `19.99`},
	{connectDecimal, `"no base64!"`, `"no base64!"`},
	{connectDecimal, `null`, `null`},
	{`"name":"io.debezium.data.VariableScaleDecimal"`, `{"scale":3,"value":"+DE="}`, `-1.999`},
	{`"name":"org.apache.kafka.connect.data.Date"`, `-1`, `"1969-12-31"`},
	{`"name":"org.apache.kafka.connect.data.Time"`, `3600500`, `"01:00:00.5"`},
	{`"name":"org.apache.kafka.connect.data.Timestamp"`, `1709287200000`, `"2024-03-01T10:00:00Z"`},
	{`"name":"io.debezium.time.MicroTimestamp"`, `1709287200000001`, `"2024-03-01T01:00:00.000001Z"`},
	{`"name":"io.debezium.time.MicroTime"`, `-90060000000`, `"-25:01:00"`},
	{`"name":"io.debezium.time.NanoTime"`, `1000`, `"00:00:00.000001"`},
	{
		`"type":"struct","fields":[{"field":"é",` + connectDecimal + `}]`,
		`{"\u00e9":"AQ==","other":"AQ=="}`,
		`{"\u00e9":0.01,"other":"AQ=="}`,
	},
	{`"type":"map","keys":{"type":"string"},"values":{` + connectDecimal + `}`, `{"k":"AQ=="}`, `{"k":0.01}`},
	{`"type":"map","keys":{"type":"int32"},"values":{` + connectDecimal + `}`, `[[1,"AQ=="]]`, `[[1,0.01]]`},
}

func connectRecord(schema, text string) []byte {
	const envelope = `{"schema":{"type":"struct","fields":[{"field":"a",%s}]},"payload":{"a":%s}}`
	return fmt.Appendf(nil, envelope, schema, text)
}

func connectDecoder() *decode.Decoder {
	in := format.Input{
		Value: format.Encoding{Format: format.ConnectJSON},
		Zone:  time.FixedZone("Tokyo", 9*60*60),
	}
	return decode.NewDecoder(in, formattest.Fields("a"))
}

func TestConnectsLogicalTypes(t *testing.T) {
	d := connectDecoder()
	for _, c := range connectCases {
		if got := formattest.Show(formattest.Decode(d, connectRecord(c.schema, c.text))); got != c.want {
			t.Errorf("%s as %s is %s, want %s", c.text, c.schema, got, c.want)
		}
	}
}

func FuzzConnectGivesValidJSON(f *testing.F) {
	for _, c := range connectCases {
		f.Add(connectRecord(c.schema, c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		row, _ := formattest.Decode(connectDecoder(), data)
		if row == nil {
			return
		}
		if text := row[0].AppendJSON(nil); !stdjson.Valid(text) || !utf8.Valid(text) {
			t.Errorf("%q gave %q", data, text)
		}
	})
}

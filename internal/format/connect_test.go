package format

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

const connectDecimal = `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`

// connectCases has the schema of the field a, its value, and what that reads as in Tokyo.
var connectCases = [][3]string{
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
	{`"type":"struct","fields":[{"field":"é",` + connectDecimal + `}]`, `{"\u00e9":"AQ==","other":"AQ=="}`, `{"\u00e9":0.01,"other":"AQ=="}`},
	{`"type":"map","keys":{"type":"string"},"values":{` + connectDecimal + `}`, `{"k":"AQ=="}`, `{"k":0.01}`},
	{`"type":"map","keys":{"type":"int32"},"values":{` + connectDecimal + `}`, `[[1,"AQ=="]]`, `[[1,0.01]]`},
}

func connectRecord(schema, value string) []byte {
	return fmt.Appendf(nil, `{"schema":{"type":"struct","fields":[{"field":"a",%s}]},"payload":{"a":%s}}`, schema, value)
}

func connectDecoder() *Decoder {
	in := Input{Value: Encoding{Format: ConnectJSON}, Zone: time.FixedZone("Tokyo", 9*60*60)}
	return NewDecoder(in, []Field{{Path: Path{{Name: "a"}}}})
}

func TestConnectsLogicalTypes(t *testing.T) {
	d := connectDecoder()
	for _, c := range connectCases {
		batch, unread, _ := d.Decode(record.Partition{}, []record.Record{{Value: connectRecord(c[0], c[1])}})
		a := column.View(batch.Column(0))
		if got := string(a.At(0).AppendJSON(nil)); got != c[2] || len(unread) > 0 {
			t.Errorf("%s as %s is %s, want %s; %v", c[1], c[0], got, c[2], unread)
		}
	}
}

func FuzzConnectGivesValidJSON(f *testing.F) {
	for _, c := range connectCases {
		f.Add(connectRecord(c[0], c[1]))
	}
	f.Fuzz(func(t *testing.T, rec []byte) {
		batch, _, _ := connectDecoder().Decode(record.Partition{}, []record.Record{{Value: rec}})
		a := column.View(batch.Column(0))
		if text := a.At(0).AppendJSON(nil); !json.Valid(text) || !utf8.Valid(text) {
			t.Errorf("%q gave %q", rec, text)
		}
	})
}

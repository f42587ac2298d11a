package avro

import (
	"fmt"
	"testing"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

// BenchmarkDecode reads the events as plain Avro, and as Avro whose fields may all be null.
func BenchmarkDecode(b *testing.B) {
	typeNames := map[string]string{"string": `"string"`, "int": `"long"`, "float64": `"double"`, "bool": `"boolean"`}
	for _, c := range []struct {
		name, fieldType string
		branch          []byte // comes before each value
	}{
		{"avro", "%s", nil},
		{"nullable", `["null",%s]`, datum(1)},
	} {
		var fields []string
		for _, f := range formattest.Events()[0] {
			fields = append(fields, f.Name, fmt.Sprintf(c.fieldType, typeNames[fmt.Sprintf("%T", f.Value)]))
		}
		encoding := format.Encoding{Format: format.Avro, Schema: mustParse(b, recordOf("Event", fields...))}
		formattest.BenchmarkDecode(b, c.name, encoding, func(event []formattest.EventField) (data []byte) {
			for _, f := range event {
				data = datum(data, c.branch, f.Value)
			}
			return data
		})
	}
}

package protobuf

import (
	"fmt"
	"testing"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

func BenchmarkDecode(b *testing.B) {
	typeNames := map[string]string{"string": "string", "int": "int64", "float64": "double", "bool": "bool"}
	source := proto3 + "message M {"
	for i, f := range formattest.Events()[0] {
		source += fmt.Sprintf("%s %s = %d;", typeNames[fmt.Sprintf("%T", f.Value)], f.Name, i+1)
	}

	encoding := format.Encoding{Format: format.Protobuf, Schema: messageM(b, source+"}")}
	formattest.BenchmarkDecode(b, "protobuf", encoding, func(event []formattest.EventField) (data []byte) {
		for i, f := range event {
			data = append(data, wire(i+1, f.Value)...)
		}
		return data
	})
}

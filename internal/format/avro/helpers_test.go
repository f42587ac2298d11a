package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

func mustParse(t testing.TB, text string, references ...string) *Schema {
	t.Helper()
	s, err := Parse(text, references...)
	if err != nil {
		t.Fatalf("%.300s: %v", text, err)
	}
	return s
}

// recordOf takes the name and the type of each field.
func recordOf(name string, fields ...string) string {
	var texts []string
	for i := 0; i < len(fields); i += 2 {
		texts = append(texts, fmt.Sprintf(`{"name":%q,"type":%s}`, fields[i], fields[i+1]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(texts, ","))
}

func arrayOf(items string) string { return `{"type":"array","items":` + items + "}" }

func mapOf(values string) string { return `{"type":"map","values":` + values + "}" }

// datum writes booleans, integers, floats and strings as Avro does, and bytes as they are.
func datum(parts ...any) []byte {
	data := []byte{}
	for _, part := range parts {
		switch part := part.(type) {
		case bool:
			data = append(data, map[bool]byte{false: 0, true: 1}[part])
		case int:
			data = binary.AppendVarint(data, int64(part))
		case float32:
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(part))
		case float64:
			data = binary.LittleEndian.AppendUint64(data, math.Float64bits(part))
		case string:
			data = append(binary.AppendVarint(data, int64(len(part))), part...)
		default:
			data = append(data, part.([]byte)...)
		}
	}
	return data
}

var codec = formattest.Codec{Format: format.Avro}

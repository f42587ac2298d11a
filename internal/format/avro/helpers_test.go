package avro

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/value"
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

// datum writes integers, floats and strings as Avro does, and bytes as they are.
func datum(parts ...any) []byte {
	data := []byte{}
	for _, part := range parts {
		switch part := part.(type) {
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

// fieldsOf reads paths such as a.0.b, where a number is an index. * is the record, and _key starts a path in its key.
func fieldsOf(paths ...string) []format.Field {
	fields := make([]format.Field, len(paths))
	for i, path := range paths {
		for name := range strings.SplitSeq(path, ".") {
			switch index, err := strconv.Atoi(name); {
			case name == "*":
				fields[i].Source = format.FromRecord
			case name == "_key":
				fields[i].Source = format.FromKey
			case err == nil:
				fields[i].Path = append(fields[i].Path, format.Step{Index: index, IsIndex: true})
			default:
				fields[i].Path = append(fields[i].Path, format.Step{Name: name})
			}
		}
	}
	return fields
}

func decoderOf(s format.Schema, paths ...string) *format.Decoder {
	e := format.Encoding{Format: format.Avro, Schema: s}
	return format.NewDecoder(format.Input{Value: e, Key: e}, fieldsOf(paths...))
}

// decode gives the data as a record's key and its value.
func decode(d *format.Decoder, data []byte) (row []value.Value, why format.Rejection) {
	batch, unread, _ := d.Decode(format.Partition{}, []format.Record{{Key: data, Value: data}})
	if len(unread) > 0 {
		return nil, unread[0].Rejection
	}
	for _, array := range batch.Columns() {
		c := column.View(array)
		row = append(row, c.At(0))
	}
	return row, why
}

// show returns the JSON at each path, with spaces between, or else why the record is bad.
func show(s format.Schema, data []byte, paths ...string) string {
	row, why := decode(decoderOf(s, paths...), data)
	if row == nil {
		return string(why.Reason) + ": " + why.Detail
	}
	var texts []string
	for _, v := range row {
		texts = append(texts, string(v.AppendJSON(nil)))
	}
	return strings.Join(texts, " ")
}

func expect(t *testing.T, s format.Schema, data []byte, paths, want string) {
	t.Helper()
	if got := show(s, data, strings.Fields(paths)...); got != want {
		t.Errorf("%s of %.60q is %.300s, want %.300s", paths, data, got, want)
	}
}

func spell(t *format.Type) string {
	switch {
	case t == nil:
		return "?"
	case t.IsObject():
		var members []string
		for _, m := range t.Members {
			members = append(members, m.Name+":"+spell(m.Type))
		}
		return "{" + strings.Join(members, " ") + "}"
	case t.Kind == value.KindJSON:
		return "[" + spell(t.Element) + "]"
	}
	return [...]string{"null", "bool", "int", "float", "string", "time", "interval"}[t.Kind]
}

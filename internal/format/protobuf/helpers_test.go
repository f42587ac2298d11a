package protobuf

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/value"
)

const (
	proto2   = `syntax = "proto2"; `
	proto3   = `syntax = "proto3"; `
	editions = `edition = "2023"; `
)

// parse takes the path and the source of each import.
func parse(source string, imports ...string) (*File, error) {
	return Parse("test.proto", source, func(path string) (string, bool) {
		for i := 0; i < len(imports); i += 2 {
			if imports[i] == path {
				return imports[i+1], true
			}
		}
		return "", false
	})
}

func mustParse(t testing.TB, source string, imports ...string) *File {
	t.Helper()
	f, err := parse(source, imports...)
	if err != nil {
		t.Fatalf("%.300s: %v", source, err)
	}
	return f
}

// messageM returns the message that is named M.
func messageM(t testing.TB, source string, imports ...string) *Message {
	t.Helper()
	m, err := mustParse(t, source, imports...).Message("M")
	if err != nil {
		t.Fatal(err)
	}
	return m
}

type group []byte

// wire takes the number and the value of each field. An int is a varint, and the sized numbers are fixed.
func wire(fields ...any) []byte {
	data := []byte{}
	for i := 0; i < len(fields); i += 2 {
		number := protowire.Number(fields[i].(int))
		tag := func(t protowire.Type) []byte { return protowire.AppendTag(data, number, t) }
		switch v := fields[i+1].(type) {
		case int:
			data = protowire.AppendVarint(tag(protowire.VarintType), uint64(v))
		case int32:
			data = protowire.AppendFixed32(tag(protowire.Fixed32Type), uint32(v))
		case int64:
			data = protowire.AppendFixed64(tag(protowire.Fixed64Type), uint64(v))
		case float32:
			data = protowire.AppendFixed32(tag(protowire.Fixed32Type), math.Float32bits(v))
		case float64:
			data = protowire.AppendFixed64(tag(protowire.Fixed64Type), math.Float64bits(v))
		case string:
			data = protowire.AppendString(tag(protowire.BytesType), v)
		case group:
			data = protowire.AppendGroup(tag(protowire.StartGroupType), number, v)
		default:
			data = protowire.AppendBytes(tag(protowire.BytesType), v.([]byte))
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
	e := format.Encoding{Format: format.Protobuf, Schema: s}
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

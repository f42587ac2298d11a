package protobuf

import (
	"math"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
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
		case bool:
			data = protowire.AppendVarint(tag(protowire.VarintType), protowire.EncodeBool(v))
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

var codec = formattest.Codec{Format: format.Protobuf}

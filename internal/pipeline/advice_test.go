package pipeline_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const (
	registryPrefix = "\x00\x00\x00\x00\x07"
	avroBytes      = "\x06ada\xd0\x0f"
	protobufBytes  = "\x0a\x04adam\x10\xe8\x07"
	useRegistry    = " and SESSIONIZER_SCHEMA_REGISTRY_URL"
)

// samples has records of every kind, each with the advice for a pipeline that cannot read that kind.
var samples = []struct{ kind, data, advice string }{
	{"json", `{"user":"ada","n":1000}`, "JSON: set SESSIONIZER_FORMAT=json"},
	{"prefixed json", registryPrefix + `{"user":"ada"}`, "JSON: set SESSIONIZER_FORMAT=json"},
	{"array", `[{"n":1},{"n":2}]`, "FRAMING=array"},
	{"lines", "{\"n\":1}\n{\"n\":2}", "FRAMING=newline"},
	{"text", `10.0.0.1 - - [01/Mar/2026:10:00:00 +0000] "GET /"`, "FORMAT=raw_string"},
	{"text", "[2026-03-01] ada\tlogin", "FORMAT=raw_string"},
	{"avro", avroBytes, "FORMAT=avro and SESSIONIZER_SCHEMA_FILE"},
	{"protobuf", protobufBytes, "FORMAT=protobuf and SESSIONIZER_SCHEMA_FILE"},
	{"registered", registryPrefix + avroBytes, "(schema 7): set SESSIONIZER_FORMAT=avro" + useRegistry},
	{
		"registered", registryPrefix + "\x00" + protobufBytes,
		"(schema 7): set SESSIONIZER_FORMAT=protobuf" + useRegistry,
	},
	{"registered", registryPrefix + "\x02\x02" + protobufBytes, "FORMAT=protobuf"},
	{"container", "Obj\x01\x04\x14avro.codec\xff", "Avro container"},
	{"gzip", "\x1f\x8b\x08\x00", "gzip"},
}

func TestARecordInAnotherFormatIsNamed(t *testing.T) {
	avsc := schemaFile(t, "e.avsc",
		`{"type":"record","name":"E","fields":[{"name":"user","type":"string"},{"name":"n","type":"long"}]}`)
	proto := schemaFile(t, "e.proto", `syntax = "proto3"; message E { string user = 1; int64 n = 2; }`)
	registry := testbed.NewRegistry(t)
	registry.Status.Store(http.StatusServiceUnavailable) // or its answer would race the records

	for _, c := range []struct{ settings, reads []string }{
		{nil, []string{"json", "prefixed json"}},
		{[]string{"FORMAT=avro", avsc}, []string{"avro"}},
		{[]string{"FORMAT=protobuf", proto}, []string{"protobuf"}},
		{[]string{"FORMAT=avro", registry.Setting()}, []string{"registered"}},
		{[]string{"FORMAT=raw_string"}, []string{"text", "json", "array", "lines"}},
	} {
		fields := []format.Field{{Path: format.Path{{Name: format.ValueField}}}}
		decoder := decode.NewDecoder(mustLoad(t, c.settings...).Job.Input, fields)
		for _, sample := range samples {
			_, rejected, pending := decoder.Decode(record.Partition{}, []record.Record{{Value: []byte(sample.data)}})
			if pending != nil && strings.HasPrefix(sample.data, registryPrefix) {
				continue // the record waits for the registry
			}

			isReadable := slices.Contains(c.reads, sample.kind)
			if isReadable && len(rejected) > 0 {
				t.Errorf("%v refused %q: %v", c.settings, sample.data, rejected)
			}
			if !isReadable && !strings.Contains(fmt.Sprint(rejected), sample.advice) {
				t.Errorf("%v gave %v for %q", c.settings, rejected, sample.data)
			}
		}
	}
}

package config_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestARecordInAnotherFormatIsNamed(t *testing.T) {
	const prefix, avro, protobuf = "\x00\x00\x00\x00\x07", "\x06ada\xd0\x0f", "\x0a\x04adam\x10\xe8\x07"
	records := []struct{ name, data, advice string }{
		{"json", `{"user":"ada","n":1000}`, "JSON: set SESSIONIZER_FORMAT=json"},
		{"json", prefix + `{"user":"ada"}`, "JSON: set SESSIONIZER_FORMAT=json"},
		{"array", `[{"n":1},{"n":2}]`, "FRAMING=array"},
		{"lines", "{\"n\":1}\n{\"n\":2}", "FRAMING=newline"},
		{"text", `10.0.0.1 - - [01/Mar/2026:10:00:00 +0000] "GET /"`, "FORMAT=raw_string"},
		{"text", "[2026-03-01] ada\tlogin", "FORMAT=raw_string"},
		{"avro", avro, "FORMAT=avro and SESSIONIZER_SCHEMA_FILE"},
		{"protobuf", protobuf, "FORMAT=protobuf and SESSIONIZER_SCHEMA_FILE"},
		{"registered", prefix + avro, "(schema 7): set SESSIONIZER_FORMAT=avro and SESSIONIZER_SCHEMA_REGISTRY_URL"},
		{"registered", prefix + "\x00" + protobuf, "(schema 7): set SESSIONIZER_FORMAT=protobuf and SESSIONIZER_SCHEMA_REGISTRY_URL"},
		{"registered", prefix + "\x02\x02" + protobuf, "FORMAT=protobuf"},
		{"container", "Obj\x01\x04\x14avro.codec\xff", "Avro container"},
		{"gzip", "\x1f\x8b\x08\x00", "gzip"},
	}
	avsc := testbed.File(t, "e.avsc", `{"type":"record","name":"E","fields":[{"name":"user","type":"string"},{"name":"n","type":"long"}]}`)
	proto := testbed.File(t, "e.proto", `syntax = "proto3"; message E { string user = 1; int64 n = 2; }`)
	registry := testbed.NewRegistry(t)
	registry.Status.Store(http.StatusServiceUnavailable) // or its answer would race the records
	for _, c := range []struct {
		settings []string
		takes    string
	}{
		{nil, "json"},
		{[]string{"FORMAT=avro", "SCHEMA_FILE=" + avsc}, "avro"},
		{[]string{"FORMAT=protobuf", "SCHEMA_FILE=" + proto}, "protobuf"},
		{[]string{"FORMAT=avro", registry.Setting()}, "registered"},
		{[]string{"FORMAT=raw_string"}, "text array lines"},
	} {
		cfg, _, err := load(c.settings...)
		testbed.Must(t, err)
		decoder := decode.NewDecoder(cfg.Job.Input, []format.Field{{Path: format.Path{{Name: format.ValueField}}}})
		for _, r := range records {
			_, unread, pending := decoder.Decode(record.Partition{}, []record.Record{{Value: []byte(r.data)}})
			isText := c.takes[0] == 't' && r.data[0] == '{'
			switch got := fmt.Sprint(unread); {
			case pending != nil && strings.HasPrefix(r.data, prefix):
			case isText || strings.Contains(c.takes, r.name):
				if len(unread) > 0 {
					t.Errorf("%v refused %q: %s", c.settings, r.data, got)
				}
			case !strings.Contains(got, r.advice):
				t.Errorf("%v gave %s for %q", c.settings, got, r.data)
			}
		}
	}
}

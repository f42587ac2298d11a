package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/format"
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
	for _, c := range []struct {
		settings []string
		takes    string
	}{
		{nil, "json"},
		{[]string{"FORMAT=avro", "SCHEMA_FILE=" + avsc}, "avro"},
		{[]string{"FORMAT=protobuf", "SCHEMA_FILE=" + proto}, "protobuf"},
		{[]string{"FORMAT=avro", testbed.NewRegistry(t).Setting()}, "registered"},
		{[]string{"FORMAT=raw_string"}, "text array lines"},
	} {
		cfg, _, err := config.Load(testbed.Environ(c.settings...))
		testbed.Must(t, err)
		decoder := format.NewDecoder(cfg.Job.Input, []format.Field{{Path: format.Path{{Name: format.ValueField}}}})
		for _, r := range records {
			_, unread, pending := decoder.Decode(format.Partition{}, []format.Record{{Value: []byte(r.data)}})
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

// No framing may lose a byte that is not a separator.
func FuzzFramingKeepsEveryEvent(f *testing.F) {
	for _, seed := range []string{`[{"a":"],\""},[1,2],3]`, "{}\r\n\n{\"a\":1}", `[1,,2`, `[{]},1] x`, "\x00\x00\x00\x00\n{}\n{}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, record string) {
		bare := func(text string) string {
			return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(",[]", r) }), "")
		}
		for _, framing := range []format.Framing{format.Newline, format.Array} {
			events, _ := framing.Split(nil, []byte(record))
			var all string
			for _, event := range events {
				all += bare(string(event))
			}
			if len(events) > 0 && all != bare(record) && (record[0] != 0 || all != bare(record[min(5, len(record)):])) {
				t.Errorf("%s split %q as %q", framing, record, events)
			}
		}
	})
}

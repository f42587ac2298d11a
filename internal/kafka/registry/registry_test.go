package registry_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// reading decodes whole records, as the settings say.
type reading struct {
	*pipeline.Pipeline
	t       *testing.T
	decoder *decode.Decoder
}

func newReading(t *testing.T, settings ...string) reading {
	t.Helper()
	cfg, _, err := pipeline.Load(testbed.Environ(settings...))
	testbed.Must(t, err)
	return reading{Pipeline: cfg, t: t, decoder: decode.NewDecoder(cfg.Job.Input, []format.Field{{Source: format.FromRecord}})}
}

// read returns the record's JSON, or its rejection, or why it waits after a failed try.
func (r reading) read(value []byte, headers ...record.Header) string {
	r.t.Helper()
	for tries := 0; ; tries++ {
		batch, unread, pending := r.decoder.Decode(record.Partition{}, []record.Record{{Value: value, Headers: headers}})
		switch {
		case len(unread) > 0:
			return fmt.Sprint(unread[0].Reason, ": ", unread[0].Detail)
		case pending == nil:
			whole := column.View(batch.Column(0))
			return strings.Clone(whole.Text(0))
		case pending.Failure != nil && tries > 1:
			return "waits: " + pending.Failure.Error()
		}
		select {
		case <-r.Registry.Answered():
		case <-time.After(testbed.Patience):
			r.t.Fatal("no try has ended")
		}
	}
}

func avroRecord(fields string) string {
	return `{"type":"record","name":"E","fields":[` + fields + `]}`
}

type object = map[string]any

func TestOldAndNewSchemasShareATopicAndAreFetchedOnce(t *testing.T) {
	server := testbed.NewRegistry(t)
	old := server.Avro("s", avroRecord(`{"name":"a","type":"int"}`))
	later := server.Avro("s", avroRecord(`{"name":"b","type":["null","string"],"default":null},{"name":"a","type":"long"}`))
	r := newReading(t, "FORMAT=avro", server.Setting())
	for range 3 {
		testbed.SameLines(t, []string{r.read(old(object{"a": 1})), r.read(later(object{"a": 2, "b": "x"}))}, []string{`{"a":1}`, `{"b":"x","a":2}`})
	}
	if n := server.Requests.Load(); n != 2 {
		t.Errorf("%d requests", n)
	}
}

func TestConfluentWritesBytesAloneWithNoLength(t *testing.T) {
	server := testbed.NewRegistry(t)
	prefix := server.Add("s", sr.Schema{Schema: `"bytes"`})
	testbed.Mentions(t, newReading(t, "FORMAT=avro", server.Setting()).read(append(prefix, "abc"...)), `{"value":"YWJj"}`)
}

func TestReferencesAreFollowed(t *testing.T) {
	server := testbed.NewRegistry(t)
	to := func(names ...string) (all []sr.SchemaReference) {
		for _, name := range names {
			all = append(all, sr.SchemaReference{Name: name, Subject: name, Version: 1})
		}
		return all
	}
	server.Add("x.Kind", sr.Schema{Schema: `{"type":"enum","name":"x.Kind","symbols":["A","B"]}`})
	server.Add("x.Page", sr.Schema{Schema: `{"type":"record","name":"x.Page","fields":[{"name":"kind","type":"Kind"}]}`, References: to("x.Kind")})
	prefix := server.Add("avro", sr.Schema{Schema: avroRecord(`{"name":"page","type":"x.Page"},{"name":"kind","type":"x.Kind"}`), References: to("x.Page", "x.Kind")})
	testbed.Mentions(t, newReading(t, "FORMAT=avro", server.Setting()).read(append(prefix, 2, 0)), `{"page":{"kind":"B"},"kind":"A"}`)

	proto := func(text string, imports ...string) sr.Schema {
		return sr.Schema{Schema: `syntax = "proto3"; ` + text, Type: sr.TypeProtobuf, References: to(imports...)}
	}
	server.Add("x/kind.proto", proto(`enum Kind { A = 0; B = 1; }`))
	server.Add("x/page.proto", proto(`import "x/kind.proto"; message Page { Kind kind = 1; }`, "x/kind.proto"))
	prefix = server.Add("proto", proto(`import "x/page.proto"; message First { int32 n = 1; } message Second { message Inner { Page page = 1; } }`, "x/page.proto"))
	r := newReading(t, "FORMAT=protobuf", server.Setting())
	testbed.SameLines(t, []string{
		r.read(slices.Concat(prefix, []byte{0, 8, 5})), r.read(slices.Concat(prefix, []byte{4, 2, 0, 10, 2, 8, 1})), r.read(slices.Concat(prefix, []byte{2, 4})),
	}, []string{`{"n":5}`, `{"page":{"kind":"B"}}`, "unknown_schema: schema 6: the record's message indexes name none of its messages"})
}

func TestTheSchemaMayBeNamedInAHeader(t *testing.T) {
	server := testbed.NewRegistry(t)
	whole := server.Avro("s", avroRecord(`{"name":"a","type":"int"}`))(object{"a": 1})
	schema, _ := server.GetSchema("s", 1)
	guid, err := hex.DecodeString("01" + strings.ReplaceAll(schema.GUID, "-", ""))
	testbed.Must(t, err)
	for _, id := range [][]byte{whole[:5], guid} {
		testbed.Mentions(t, newReading(t, "FORMAT=avro", server.Setting()).read(whole[5:], record.Header{Key: "__value_schema_id", Value: id}), `{"a":1}`)
	}
}

func TestOnlyTheRegistrysOwnWordMakesARecordBad(t *testing.T) {
	t.Parallel()
	server := testbed.NewRegistry(t)
	sound := server.Avro("s", avroRecord(`{"name":"a","type":"int"}`))(object{"a": 1})
	for _, status := range []int32{401, 403, 404, 429, 500, 503, http.StatusOK} {
		r := newReading(t, "FORMAT=avro", server.Setting())
		server.Status.Store(status)
		testbed.Mentions(t, r.read(sound), "waits: the schema registry")
		server.Status.Store(0)
		testbed.Eventually(t, "the record is read", func() bool { return r.read(sound) == `{"a":1}` })
	}
	r := newReading(t, "FORMAT=avro", server.Setting())
	unknown := append(format.AppendPrefix(nil, 77), 2)
	server.SeedSchema("broken", 1, 78, sr.Schema{Schema: `{"type":"Absent"}`})
	testbed.Mentions(t, r.read(unknown), "unknown_schema: the schema registry has no schema 77")
	testbed.Mentions(t, r.read([]byte{0, 255, 255, 255, 255, 0}), "unknown_schema: the schema registry has no schema 4294967295")
	testbed.Mentions(t, r.read(format.AppendPrefix(nil, 78)), "unknown_schema: schema 78 cannot be used")
	testbed.Mentions(t, newReading(t, "FORMAT=protobuf", server.Setting()).read(sound), "set SESSIONIZER_FORMAT=avro")
	server.SeedSchema("late", 1, 77, sr.Schema{Schema: `"int"`})
	testbed.Eventually(t, "a schema that came later is found", func() bool { return r.read(unknown) == `{"value":1}` })
	server.Close()
	testbed.Mentions(t, r.read(sound), "waits: the schema registry cannot be reached")
}

func TestBasicAuthenticationAndTLS(t *testing.T) {
	t.Parallel()
	server := testbed.NewRegistry(t, srfake.WithAuth("Basic YWRhOmh1bnRlcjIvQA==")) // ada:hunter2/@
	sound := server.Avro("s", `"int"`)(1)
	secure := httptest.NewUnstartedServer(server.Handler())
	secure.TLS, secure.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	key, err := x509.MarshalPKCS8PrivateKey(secure.TLS.Certificates[0].PrivateKey)
	testbed.Must(t, err)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}))
	const user, password = "SCHEMA_REGISTRY_USER=ada", "SCHEMA_REGISTRY_PASSWORD=hunter2/@"
	https := "SCHEMA_REGISTRY_URL=" + secure.URL
	ca := "SCHEMA_REGISTRY_CA_FILE=" + testbed.File(t, "ca.pem", certificate)
	client := "SCHEMA_REGISTRY_CERT_FILE=" + testbed.File(t, "client.pem", certificate+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	gone := httptest.NewServer(nil)
	gone.Close()
	busy := testbed.NewRegistry(t)
	empty := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	defer empty.Close()
	busy.Status.Store(http.StatusServiceUnavailable)
	for _, c := range []struct {
		says     string
		settings []string
	}{
		{`{"value":1}`, []string{server.Setting(), user, password}},
		{`{"value":1}`, []string{strings.Replace(server.Setting(), "//", "//ada:hunter2%2F%40@", 1) + "/"}},
		{`{"value":1}`, []string{"SCHEMA_REGISTRY_URL=" + gone.URL + ", " + strings.TrimPrefix(server.URL(), "http://"), user, password}},
		{`{"value":1}`, []string{busy.Setting() + "," + empty.URL + "," + server.URL(), user, password}},
		{`{"value":1}`, []string{https, ca, client, user, password}},
		{"waits: the schema registry answered", []string{strings.Replace(server.Setting(), "//", "//ada:hunter2@", 1)}},
		{"SCHEMA_REGISTRY_CA_FILE", []string{https, client, user, password}},
		{"waits: the schema registry cannot be reached", []string{https, ca, user, password}},
	} {
		got := newReading(t, append(c.settings, "FORMAT=avro")...).read(sound)
		testbed.Mentions(t, got, c.says)
		if strings.Contains(got, "hunter2") {
			t.Errorf("%v showed the password: %s", c.settings, got)
		}
	}
}

func TestRegistering(t *testing.T) {
	server := testbed.NewRegistry(t)
	r := newReading(t, "FORMAT=protobuf", "OUTPUT_FORMAT=protobuf", "KEY=k", server.Setting())
	testbed.Must(t, r.Registry.Probe(t.Context()))
	testbed.Must(t, r.Registry.Compatible(t.Context(), "out-value", r.Output.Value))
	prefix, err := r.Registry.Register(t.Context(), "out-value", r.Output.Value)
	testbed.Must(t, err)
	result, err := r.Output.Value.Append(prefix, `{"k":7,"events":2}`)
	testbed.Must(t, err)
	testbed.Mentions(t, r.read(result), `{"k":"7","events":2,"window":null,`)

	testbed.Must(t, server.SetMode("out-value", sr.ModeReadOnly))
	if again, err := r.Registry.Register(t.Context(), "out-value", r.Output.Value); err != nil || string(again) != string(prefix) {
		t.Errorf("a read-only registry gave %v, %v", again, err)
	}
	for status, fatal := range map[int32]bool{401: true, 403: true, 409: true, 422: true, 429: false, 503: false} {
		server.Status.Store(status)
		if _, err := r.Registry.Register(t.Context(), "out-value", r.Output.Value); err == nil || retry.IsFatal(err) != fatal || r.Registry.Probe(t.Context()) == nil {
			t.Errorf("status %d gave %v", status, err)
		}
	}
}

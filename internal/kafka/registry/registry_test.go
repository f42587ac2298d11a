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
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// reader decodes whole records, as the settings say.
type reader struct {
	*pipeline.Pipeline
	t       *testing.T
	decoder *decode.Decoder
	topic   string // the topic that the records are from
}

func newReader(t *testing.T, settings ...string) reader {
	t.Helper()
	cfg, _, err := pipeline.Load(testbed.Environ(settings...))
	testbed.Must(t, err)
	return reader{
		Pipeline: cfg,
		t:        t,
		decoder:  decode.NewDecoder(cfg.Job.Input, []format.Field{{Part: format.FromRecord}}),
	}
}

// read returns the record's JSON, or its rejection, or why the record still waits after a failed fetch.
func (r reader) read(value []byte, headers ...record.Header) string {
	r.t.Helper()
	records := []record.Record{{Value: value, Headers: headers}}
	for tries := 0; ; tries++ {
		batch, unread, pending := r.decoder.Decode(record.Partition{Topic: r.topic}, records)
		switch {
		case len(unread) > 0:
			return fmt.Sprint(unread[0].Reason, ": ", unread[0].Detail)
		case pending == nil:
			return strings.Clone(batch.Columns[0].Text(0))
		case pending.Failure != nil && tries > 1:
			return "waits: " + pending.Failure.Error()
		}
		select {
		case <-r.Registry.Answered():
		case <-time.After(testbed.Patience):
			r.t.Fatal("no fetch has ended")
		}
	}
}

// expect checks all that read returns for a record.
func (r reader) expect(value []byte, want string) {
	r.t.Helper()
	if got := r.read(value); got != want {
		r.t.Errorf("%q gave %s, want %s", value, got, want)
	}
}

// from returns a reader of a topic's records, with the same decoder and the same client.
func (r reader) from(topic string) reader {
	r.topic = topic
	return r
}

func probe(t *testing.T, pipe *pipeline.Pipeline) error {
	_, err := pipe.Registry.Probe(t.Context())
	return err
}

func avroRecord(fields string) string {
	return `{"type":"record","name":"E","fields":[` + fields + `]}`
}

type object = map[string]any

func TestOldAndNewSchemasShareATopicAndAreFetchedOnce(t *testing.T) {
	server := testbed.NewRegistry(t)
	old := server.Avro("s", avroRecord(`{"name":"a","type":"int"}`))
	later := server.Avro("s",
		avroRecord(`{"name":"b","type":["null","string"],"default":null},{"name":"a","type":"long"}`))
	r := newReader(t, "FORMAT=avro", server.Setting())
	for range 3 {
		r.expect(old(object{"a": 1}), `{"a":1}`)
		r.expect(later(object{"a": 2, "b": "x"}), `{"b":"x","a":2}`)
	}
	if n := server.Requests.Load(); n != 2 {
		t.Errorf("%d requests", n)
	}
}

func TestConfluentWritesBytesAloneWithNoLength(t *testing.T) {
	server := testbed.NewRegistry(t)
	prefix := server.Add("s", sr.Schema{Schema: `"bytes"`})
	newReader(t, "FORMAT=avro", server.Setting()).expect(append(prefix, "abc"...), `{"value":"YWJj"}`)
}

// referencesTo refers to the first version of each subject, under the subject's name.
func referencesTo(subjects ...string) (references []sr.SchemaReference) {
	for _, subject := range subjects {
		references = append(references, sr.SchemaReference{
			Name:    subject,
			Subject: subject,
			Version: 1,
		})
	}
	return references
}

func TestAvroReferencesAreFollowed(t *testing.T) {
	server := testbed.NewRegistry(t)
	server.Add("x.Kind", sr.Schema{Schema: `{"type":"enum","name":"x.Kind","symbols":["A","B"]}`})
	server.Add("x.Page", sr.Schema{
		Schema:     `{"type":"record","name":"x.Page","fields":[{"name":"kind","type":"Kind"}]}`,
		References: referencesTo("x.Kind"),
	})
	prefix := server.Add("avro", sr.Schema{
		Schema:     avroRecord(`{"name":"page","type":"x.Page"},{"name":"kind","type":"x.Kind"}`),
		References: referencesTo("x.Page", "x.Kind"),
	})

	newReader(t, "FORMAT=avro", server.Setting()).expect(append(prefix, 2, 0), `{"page":{"kind":"B"},"kind":"A"}`)
}

func TestProtobufImportsAreFollowed(t *testing.T) {
	server := testbed.NewRegistry(t)
	proto := func(text string, imports ...string) sr.Schema {
		return sr.Schema{
			Schema:     `syntax = "proto3"; ` + text,
			Type:       sr.TypeProtobuf,
			References: referencesTo(imports...),
		}
	}
	server.Add("x/kind.proto", proto(`enum Kind { A = 0; B = 1; }`))
	server.Add("x/page.proto", proto(`import "x/kind.proto"; message Page { Kind kind = 1; }`, "x/kind.proto"))
	prefix := server.Add("proto", proto(`import "x/page.proto";
		message First { int32 n = 1; } message Second { message Inner { Page page = 1; } }`, "x/page.proto"))

	r := newReader(t, "FORMAT=protobuf", server.Setting())
	r.expect(slices.Concat(prefix, []byte{0, 8, 5}), `{"n":5}`)
	r.expect(slices.Concat(prefix, []byte{4, 2, 0, 10, 2, 8, 1}), `{"page":{"kind":"B"}}`)
	r.expect(slices.Concat(prefix, []byte{2, 4}),
		"unknown_schema: schema 3: the record's message indexes name none of its messages")
}

func TestTheSchemaMayBeNamedInAHeader(t *testing.T) {
	server := testbed.NewRegistry(t)
	whole := server.Avro("s", avroRecord(`{"name":"a","type":"int"}`))(object{"a": 1})
	schema, _ := server.GetSchema("s", 1)
	guid, err := hex.DecodeString("01" + strings.ReplaceAll(schema.GUID, "-", ""))
	testbed.Must(t, err)
	for _, id := range [][]byte{whole[:5], guid} {
		r := newReader(t, "FORMAT=avro", server.Setting())
		testbed.Mentions(t, r.read(whole[5:], record.Header{Key: "__value_schema_id", Value: id}), `{"a":1}`)
	}
}

func TestOnlyTheRegistrysOwnWordMakesARecordBad(t *testing.T) {
	t.Parallel()
	server := testbed.NewRegistry(t)
	sound := server.Avro("s", avroRecord(`{"name":"a","type":"int"}`))(object{"a": 1})
	for _, status := range []int32{401, 403, 404, 429, 500, 503, http.StatusOK} {
		r := newReader(t, "FORMAT=avro", server.Setting())
		server.Status.Store(status)
		testbed.Mentions(t, r.read(sound), "waits: the schema registry")
		server.Status.Store(0)
		testbed.Eventually(t, "the record is read", func() bool { return r.read(sound) == `{"a":1}` })
	}

	r := newReader(t, "FORMAT=avro", server.Setting())
	unknown := append(format.AppendPrefix(nil, 77), 2)
	server.SeedSchema("broken", 1, 78, sr.Schema{Schema: `{"type":"Absent"}`})
	testbed.Mentions(t, r.read(unknown), "unknown_schema: the schema registry has no schema 77")
	testbed.Mentions(t, r.read([]byte{0, 255, 255, 255, 255, 0}),
		"unknown_schema: the schema registry has no schema 4294967295")
	testbed.Mentions(t, r.read(format.AppendPrefix(nil, 78)), "unknown_schema: schema 78 cannot be used")
	testbed.Mentions(t, newReader(t, "FORMAT=protobuf", server.Setting()).read(sound), "set SESSIONIZER_FORMAT=avro")

	server.SeedSchema("late", 1, 77, sr.Schema{Schema: `"int"`})
	testbed.Eventually(t, "a schema that came later is found", func() bool { return r.read(unknown) == `{"value":1}` })

	server.Close()
	testbed.Mentions(t, r.read(sound), "waits: the schema registry cannot be reached")
}

// adaLogin is the header that the user ada sends with the password hunter2/@.
const adaLogin = "Basic YWRhOmh1bnRlcjIvQA=="

// serveMutualTLS serves a handler by TLS, to clients that have a certificate. It returns the settings for the URL, for
// the authority to trust and for a client certificate.
func serveMutualTLS(t *testing.T, handler http.Handler) (url, ca, client string) {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)

	keyBytes, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	testbed.Must(t, err)
	key := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}))
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))

	url = "SCHEMA_REGISTRY_URL=" + server.URL
	ca = "SCHEMA_REGISTRY_CA_FILE=" + testbed.File(t, "ca.pem", certificate)
	client = "SCHEMA_REGISTRY_CERT_FILE=" + testbed.File(t, "client.pem", certificate+key)
	return url, ca, client
}

func TestBasicAuthenticationTLSAndSeveralAddresses(t *testing.T) {
	t.Parallel()
	const (
		user     = "SCHEMA_REGISTRY_USER=ada"
		password = "SCHEMA_REGISTRY_PASSWORD=hunter2/@"
	)
	server := testbed.NewRegistry(t, srfake.WithAuth(adaLogin))
	sound := server.Avro("s", `"int"`)(1)
	hostPort := strings.TrimPrefix(server.URL(), "http://")
	https, ca, client := serveMutualTLS(t, server.Handler())

	gone := httptest.NewServer(nil)
	gone.Close()
	busy := testbed.NewRegistry(t)
	busy.Status.Store(http.StatusServiceUnavailable)
	empty := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	defer empty.Close()

	for _, c := range []struct {
		says     string
		settings []string
	}{
		{`{"value":1}`, []string{server.Setting(), user, password}},
		{`{"value":1}`, []string{"SCHEMA_REGISTRY_URL=http://ada:hunter2%2F%40@" + hostPort + "/"}},
		{`{"value":1}`, []string{"SCHEMA_REGISTRY_URL=" + gone.URL + ", " + hostPort, user, password}},
		{`{"value":1}`, []string{busy.Setting() + "," + empty.URL + "," + server.URL(), user, password}},
		{`{"value":1}`, []string{https, ca, client, user, password}},
		{"waits: the schema registry answered", []string{"SCHEMA_REGISTRY_URL=http://ada:hunter2@" + hostPort}},
		{"SCHEMA_REGISTRY_CA_FILE", []string{https, client, user, password}},
		{"waits: the schema registry cannot be reached", []string{https, ca, user, password}},
	} {
		got := newReader(t, append(c.settings, "FORMAT=avro")...).read(sound)
		testbed.Mentions(t, got, c.says)
		if strings.Contains(got, "hunter2") {
			t.Errorf("%v showed the password: %s", c.settings, got)
		}
	}
}

func TestASchemaIsRegisteredAndARefusalIsFatal(t *testing.T) {
	server := testbed.NewRegistry(t)
	r := newReader(t, "FORMAT=protobuf", "OUTPUT_FORMAT=protobuf", "KEY=k", server.Setting())
	testbed.Must(t, probe(t, r.Pipeline))
	testbed.Must(t, r.Registry.Compatible(t.Context(), "out-value", r.Output.Value))
	prefix, err := r.Registry.Register(t.Context(), "out-value", r.Output.Value)
	testbed.Must(t, err)
	result, err := formattest.Encode(r.Output.Value, `{"k":7,"events":2}`)
	testbed.Must(t, err)
	testbed.Mentions(t, r.read(append(prefix, result...)), `{"k":"7","events":2,"window":null,`)

	testbed.Must(t, server.SetMode("out-value", sr.ModeReadOnly))
	again, err := r.Registry.Register(t.Context(), "out-value", r.Output.Value)
	if err != nil || string(again) != string(prefix) {
		t.Errorf("a read-only registry gave %v, %v", again, err)
	}

	for status, fatal := range map[int32]bool{401: true, 403: true, 409: true, 422: true, 429: false, 503: false} {
		server.Status.Store(status)
		_, err := r.Registry.Register(t.Context(), "out-value", r.Output.Value)
		if err == nil || retry.IsFatal(err) != fatal {
			t.Errorf("status %d gave %v", status, err)
		}
		if probe(t, r.Pipeline) == nil {
			t.Errorf("a probe passes with status %d", status)
		}
	}
}

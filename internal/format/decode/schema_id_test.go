package decode_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

// labelSchema reads every record as the field a, which holds the schema's label and the record's data.
type labelSchema string

func (labelSchema) Type() *format.Type { return nil }

func (s labelSchema) NewReader(selection *format.Selection) format.Reader {
	return labelReader{label: string(s), a: selection.Members["a"]}
}

type labelReader struct {
	label string
	a     *format.Selection
}

func (r labelReader) Read(data []byte, row *format.Row) *record.Rejection {
	row.SetAll(r.a, value.String(r.label+":"+string(data)))
	return nil
}

// The fake registry treats these schemas specially. Every other id is an Avro schema, labelled with the id.
const (
	pendingSchema = 100 + iota
	missingSchema
	protobufSchema
)

type fakeRegistry struct{}

func (fakeRegistry) Lookup(id format.SchemaID) (format.Registered, error) {
	switch id.Number {
	case pendingSchema:
		return format.Registered{}, &format.Pending{ID: id}
	case missingSchema:
		return format.Registered{}, errors.New("no such schema")
	case protobufSchema:
		return format.Registered{Format: format.Protobuf}, nil
	}
	choose := func(data []byte) (format.Schema, []byte, error) { return labelSchema(id.String()), data, nil }
	return format.Registered{Format: format.Avro, Choose: choose}, nil
}

func registryDecoder() *decode.Decoder {
	in := format.Input{Value: format.Encoding{Format: format.Avro, Registry: fakeRegistry{}}}
	return decode.NewDecoder(in, formattest.Fields("a"))
}

func prefixed(schema uint32) record.Record {
	return record.Record{Value: append(format.AppendPrefix(nil, schema), 'x')}
}

func TestEachRecordIsReadWithTheSchemaThatItNames(t *testing.T) {
	inHeader := func(id []byte) record.Record {
		return record.Record{Value: []byte("x"), Headers: []record.Header{{Key: "__value_schema_id", Value: id}}}
	}
	guid := bytes.Repeat([]byte{1}, 17)

	d := registryDecoder()
	for _, c := range []struct {
		record record.Record
		want   string
	}{
		{prefixed(1), `"1:x"`},
		{prefixed(1), `"1:x"`},
		{prefixed(2), `"2:x"`},
		{prefixed(1), `"1:x"`},
		{record.Record{Value: append(guid, 'x')}, `"01010101-0101-0101-0101-010101010101:x"`},
		{record.Record{Value: guid[:16]}, "invalid_avro: it lacks the schema registry's prefix"},
		{inHeader([]byte{}), "invalid_avro: its header __value_schema_id holds no schema's id"},
		{inHeader(format.AppendPrefix(nil, 3)), `"3:x"`},
		{inHeader(guid), `"01010101-0101-0101-0101-010101010101:x"`},
		{prefixed(missingSchema), "unknown_schema: no such schema"},
		{prefixed(protobufSchema), "unknown_schema: schema 102 is for another format; set SESSIONIZER_FORMAT=protobuf"},
	} {
		if got := show(d, c.record); !strings.HasPrefix(got, c.want) {
			t.Errorf("%v gave %s, want %s", c.record, got, c.want)
		}
	}
}

func TestABatchEndsBeforeAPendingSchema(t *testing.T) {
	records := []record.Record{prefixed(1), prefixed(pendingSchema), prefixed(1)}
	batch, unread, pending := registryDecoder().Decode(record.Partition{}, records)
	if batch.Rows != 1 || len(unread) > 0 || pending == nil || pending.ID.Number != pendingSchema {
		t.Errorf("got %d rows, %v and %v", batch.Rows, unread, pending)
	}
}

func TestKeysAndValuesAreLookedUpByTheirTopicsSubjects(t *testing.T) {
	var asked []string
	e := format.Encoding{Format: format.Avro, Registry: spyRegistry{&asked}}
	d := decode.NewDecoder(format.Input{Value: e, Key: e}, formattest.Fields("a", "_key.a"))
	rec := prefixed(1)
	rec.Key = rec.Value
	for _, topic := range []string{"x", "x", "y"} {
		if _, _, pending := d.Decode(record.Partition{Topic: topic}, []record.Record{rec, rec}); pending != nil {
			t.Fatal(pending)
		}
	}

	// Each value is looked up a second time for the sample of field names.
	if got := strings.Join(asked, " "); got != "x-value x-key x-value y-value y-key y-value" {
		t.Errorf("the lookups were for %s", got)
	}
}

// spyRegistry notes the subject of each lookup.
type spyRegistry struct{ subjects *[]string }

func (r spyRegistry) Lookup(id format.SchemaID) (format.Registered, error) {
	*r.subjects = append(*r.subjects, id.Subject)
	return fakeRegistry{}.Lookup(id)
}

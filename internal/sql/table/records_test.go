package table

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
	"github.com/sessionizer/sessionizer/internal/format/decode"
)

func loadIn(t *testing.T, table *Table, in format.Input, records ...record.Record) {
	t.Helper()
	l := table.NewLoader(in, 0)
	add(t, l, records...)
	l.Publish()
}

func TestDebeziumsDeletesAreTombstones(t *testing.T) {
	table := newTable("users", "_key", "after.plan op")
	load(t, table,
		recordAt(1, "a", `{"op":"c","after":{"plan":1},"source":{"ts_ms":1}}`),
		recordAt(2, "a", `{"op":"d","before":{"plan":1},"after":null,"source":{"ts_ms":2}}`),
		recordAt(1, "b", `{"op":"d","source":"an ordinary row"}`),
		recordAt(1, "c", `{"op":"kept","__deleted":"false"}`),
		recordAt(2, "c", `{"op":"gone","__deleted":"true"}`))
	expect(t, table, `1,"c" none null,"d" null,"kept" none`,
		eventAt(1, `"a"`), eventAt(2, `"a"`), eventAt(1, `"b"`), eventAt(1, `"c"`), eventAt(2, `"c"`))
}

func TestTheValueNullIsATombstone(t *testing.T) {
	for _, key := range conditions {
		table := newTable("users", key, "x")
		l := load(t, table, recordAt(1, "a", `{"k":"a","x":1}`), recordAt(3, "a", "null\n"))
		progress, err := l.AddRecords(record.Partition{}, []record.Record{
			recordAt(2, "a", `"null"`), recordAt(2, "a", `[null]`), recordAt(2, "a", `{"x":null`),
		})
		if err != nil || len(progress.Rejected) != 3 {
			t.Errorf("%s: values that are no rows give %+v and %v", key, progress, err)
		}
		expect(t, table, "1 none", eventAt(2, `"a"`), eventAt(3, `"a"`))
	}
}

func TestTextWithBinaryKeys(t *testing.T) {
	table := newTable("names", "_key", "value")
	loadIn(t, table, format.Input{Value: format.Encoding{Format: format.RawString}},
		recordAt(1, "\xff", "ann\n"), recordAt(1, "ff", "bo"), recordAt(2, "\xff", " "))

	binary := []value.Value{value.FromBytes("\xff")}
	expect(t, table, `"ann" none "bo"`, event{at: 1, key: binary}, event{at: 2, key: binary}, eventAt(2, `"ff"`))
}

func TestATombstoneDeletesARowWithADecodedKey(t *testing.T) {
	table := newTable("plans", "_key", "x")
	loadIn(t, table, format.Input{Key: format.Encoding{Format: format.IntKey}},
		recordAt(1, "\x00\x00\x00\x07", `{"x":1}`), recordAt(2, "\x00\x00\x00\x07", ""))
	expect(t, table, "1 none", eventAt(1, `7`), eventAt(2, `7`))
}

// slowRegistry has one Avro schema under every number, but knows only the numbers up to known.
type slowRegistry struct {
	schema format.Schema
	known  uint32
}

func (r *slowRegistry) Lookup(id format.SchemaID) (format.Registered, error) {
	if id.Number > r.known {
		return format.Registered{}, &format.Pending{ID: id}
	}
	choose := func(data []byte) (format.Schema, []byte, error) { return r.schema, data, nil }
	return format.Registered{Format: format.Avro, Choose: choose}, nil
}

func TestAvroWaitsForItsSchema(t *testing.T) {
	schema, err := avro.Parse(`{"type":"record","name":"plan","fields":[{"name":"seats","type":"long"}]}`)
	if err != nil {
		t.Fatal(err)
	}
	registry := &slowRegistry{schema: schema, known: 1}
	table := newTable("plans", "_key", "seats")
	l := table.NewLoader(format.Input{Value: format.Encoding{Format: format.Avro, Registry: registry}}, 0)
	l.Publish()

	records := []record.Record{
		recordAt(1, "a", "\x00\x00\x00\x00\x01\x02"),
		recordAt(2, "a", "\x00\x00\x00\x00\x02\x04"),
		recordAt(3, "a", ""),
	}
	progress, err := l.AddRecords(record.Partition{Topic: "plans"}, records)
	if err != nil || progress.Records != 1 || progress.Waiting == nil || progress.Waiting.ID.Subject != "plans-value" {
		t.Fatalf("the records give %+v and %v", progress, err)
	}
	expect(t, table, "1", eventAt(3, `"a"`))

	registry.known = 2
	add(t, l, records[1:]...)
	expect(t, table, "1 2 none", eventAt(1, `"a"`), eventAt(2, `"a"`), eventAt(3, `"a"`))
}

func TestABadRecordIsReportedAndChangesNothing(t *testing.T) {
	table := newTable("plans", "_key", "seats plam")
	l := load(t, table)
	records := make([]record.Record, chunkRows+5)
	for i := range records {
		records[i] = recordAt(int64(i), "a", `{"seats":1,"plan":2}`)
	}
	last := len(records) - 1
	records[last].Value = []byte(`{"seats":`)

	progress, err := l.AddRecords(record.Partition{}, records)
	if err != nil || progress.Records != len(records) || len(progress.Rejected) != 1 {
		t.Fatalf("the records give %+v and %v", progress, err)
	}
	if bad := progress.Rejected[0]; bad.Row != last || bad.Reason != record.InvalidJSON {
		t.Errorf("the rejected record is %+v", bad)
	}
	expect(t, table, "1,null", eventAt(int64(last), `"a"`))

	missing, _ := decode.MissingFields(l.SeenFields())
	if len(missing) != 1 || missing[0] != (decode.MissingField{Field: "plam", Nearest: "plan"}) {
		t.Errorf("the missing fields are %+v", missing)
	}
}

func TestVersionsFromColumns(t *testing.T) {
	for _, key := range []string{"_key", "k"} {
		fields := column.New(2)
		for i := range int64(3) {
			fields[0].Append(value.String("a"))
			fields[1].Append(value.Int(i))
		}
		table := newTable("plans", key, "x")
		l := table.NewLoader(format.Input{}, 0)
		err := l.AddVersions(fields, []Version{{Time: record.NoTime}, {Time: 5}, {Time: 9, Deleted: true}})
		if err != nil {
			t.Fatal(err)
		}
		l.Publish()
		expect(t, table, "0 1 none", eventAt(-50, `"a"`), eventAt(5, `"a"`), eventAt(9, `"a"`))
	}
}

package decode_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

func recordsOf(values ...string) (records []record.Record) {
	for _, v := range values {
		records = append(records, record.Record{Value: []byte(v)})
	}
	return records
}

func show(d *decode.Decoder, rec record.Record) string {
	return formattest.Show(formattest.DecodeRecord(d, rec))
}

func TestEveryRecordHasARow(t *testing.T) {
	d := decode.NewDecoder(format.Input{}, formattest.Fields("a"))
	batch, unread, _ := d.Decode(record.Partition{}, recordsOf(`{"a":1}`, `{"a":2`, " ", `{"a":4}`))

	a := &batch.Columns[0]
	for row, want := range []value.Value{value.Int(1), value.Null, value.Null, value.Int(4)} {
		if a.At(row) != want {
			t.Errorf("row %d is %v, want %v", row, a.At(row), want)
		}
	}
	if len(unread) != 2 || unread[0].Row != 1 || unread[0].Reason != record.InvalidJSON {
		t.Fatalf("the unread rows are %v", unread)
	}
	if unread[1] != (decode.Unread{Row: 2}) {
		t.Errorf("the blank record gave %v", unread[1])
	}
}

func TestABatchEndsOnceItHasMuchText(t *testing.T) {
	large := recordsOf(`{"a":"` + strings.Repeat("x", 12<<20) + `"}`)
	d := decode.NewDecoder(format.Input{}, formattest.Fields("a"))
	if batch, _, _ := d.Decode(record.Partition{}, slices.Repeat(large, 5)); batch.Rows != 3 {
		t.Errorf("the batch has %d rows, want 3", batch.Rows)
	}
}

func TestMetadataIsReadFromTheRecord(t *testing.T) {
	d := decode.NewDecoder(format.Input{}, []format.Field{
		{Part: format.FromKey},
		{Part: format.FromTopic},
		{Part: format.FromOffset},
		{Part: format.FromKafkaTime},
		{Part: format.FromHeader, Header: "h"},
	})
	got := show(d, record.Record{
		Key:     []byte("k"),
		Value:   []byte("{}"),
		Headers: []record.Header{{Key: "h", Value: []byte("first")}, {Key: "h", Value: []byte("last")}},
		Offset:  7,
		Time:    record.NoTime,
	})
	if want := `"k" null 7 null "last"`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPresenceAndQualifiedFieldsDependOnEachRecordAlone(t *testing.T) {
	d := decode.NewDecoder(format.Input{}, []format.Field{
		{Path: format.Path{{Name: "t"}}, Presence: true},
		{Path: format.Path{{Name: "t"}, {Name: "a"}}, Qualified: true},
		{Path: format.Path{{Name: "u"}, {Name: "b"}}, Qualified: true},
	})
	for _, c := range []struct{ data, want string }{
		{`{"t":{"a":1},"a":2,"b":3}`, "true 1 3"},
		{`{"a":2,"u":{"b":4}}`, "false 2 4"},
		{`{"t":null,"a":2}`, "true null null"},
		{`{"t":"text","a":2}`, "true 2 null"},
	} {
		if got := show(d, record.Record{Value: []byte(c.data)}); got != c.want {
			t.Errorf("%s gave %s, want %s", c.data, got, c.want)
		}
	}
}

func TestKeysAreReadInTheirFormat(t *testing.T) {
	const uuid = "30313233-3435-3637-3839-616263646566"
	for _, c := range []struct {
		format    format.Format
		key, want string
	}{
		{format.IntKey, "\xff\xff\xff\xfe", "-2"},
		{format.LongKey, "\x00\x00\x00\x01\x00\x00\x00\x00", "4294967296"},
		{format.UUIDKey, "0123456789abcdef", `"` + uuid + `"`},
		{format.UUIDKey, uuid, `"` + uuid + `"`},
		{format.HexKey, "\x00\xff", `"00ff"`},
		{format.JSON, `{"a": 1}`, `{"a":1}`},
		{format.JSON, "", "null"},
		{format.IntKey, "abc", "invalid_key: in the record's key: it has 3 bytes"},
		{format.UUIDKey, "x" + uuid[1:], "invalid_key: in the record's key: it has 36 bytes"},
	} {
		d := decode.NewDecoder(format.Input{Key: format.Encoding{Format: c.format}}, formattest.Fields("_key"))
		if got := show(d, record.Record{Key: []byte(c.key), Value: []byte("{}")}); !strings.HasPrefix(got, c.want) {
			t.Errorf("%q as %s gave %s, want %s", c.key, c.format, got, c.want)
		}
	}
}

func TestTextIsTheFieldValue(t *testing.T) {
	text := formattest.Codec{Format: format.RawString}
	text.Expect(t, nil, []byte("\uFEFFa \"b\"\r\n"), "value *", `"a \"b\"" {"value":"a \"b\""}`)
	if got := text.Show(nil, []byte("\xff\x01"), "value"); !strings.HasPrefix(got, "invalid_text") {
		t.Errorf("binary data gave %s", got)
	}
}

func TestARejectionNamesTheLikelyFormat(t *testing.T) {
	for data, want := range map[string]string{
		"Obj\x01":                      "an Avro container file",
		"\x1f\x8b":                     "gzip",
		"[{}]":                         "a JSON array of events",
		"{}\n{}":                       "several lines of JSON",
		"hello":                        "plain text",
		"\x00\x00\x00\x00\x07\x02a":    "avro with the schema registry's prefix (schema 7)",
		"\x00\x00\x00\x00\x07\x00\b\b": "protobuf with the schema registry's prefix",
		"\x02a":                        "avro with no prefix",
		"\b\x01":                       "protobuf with no prefix",
		`{"a":`:                        "",
		"12":                           "",
	} {
		_, rejection := formattest.Decode(decode.NewDecoder(format.Input{}, nil), []byte(data))
		_, got, _ := strings.Cut(rejection.Detail, record.LooksLike)
		if rejection.Reason == "" || !strings.HasPrefix(got, want) || (got == "") != (want == "") {
			t.Errorf("%q gave %v, want %q", data, rejection, want)
		}
	}
}

func TestConnectsEnvelopeIsNoticedOnce(t *testing.T) {
	const enveloped = `{"schema":{"type":"struct"},"payload":{}}`
	records := recordsOf(`{"schema":{},"payload":1}`, enveloped, enveloped)
	d := decode.NewDecoder(format.Input{}, nil)

	_, _, _ = d.Decode(record.Partition{}, records)
	if row, found := d.EnvelopeRow(); row != 1 || !found {
		t.Errorf("the first batch gave row %d, %t", row, found)
	}
	_, _, _ = d.Decode(record.Partition{}, records)
	if row, found := d.EnvelopeRow(); found {
		t.Errorf("the second batch gave row %d", row)
	}
}

func TestElementsFillOnlyTheColumnsOfTheirArray(t *testing.T) {
	d := decode.NewDecoder(format.Input{}, []format.Field{
		{Path: format.Path{{Name: "a"}}},
		{Part: format.FromElement, Array: "item", Path: format.Path{{Name: "a"}}},
	})
	columns := column.New(2)
	elements := d.Elements("item")
	elements.Append(columns, []byte(`{"a":1}`), false)
	elements.Append(columns, nil, false)

	if columns[0].Len() != 0 || columns[1].Len() != 2 {
		t.Fatalf("the columns have %d and %d rows", columns[0].Len(), columns[1].Len())
	}
	if columns[1].At(0) != value.Int(1) || !columns[1].At(1).IsNull() {
		t.Errorf("the elements gave %v and %v", columns[1].At(0), columns[1].At(1))
	}
}

func TestMissingFieldsAreThoseThatNoDecoderHasSeen(t *testing.T) {
	fields := formattest.Fields("nil", "ctx.UserId", "rare", "zebra", "_key")
	one := decode.NewDecoder(format.Input{}, fields)
	other := decode.NewDecoder(format.Input{}, fields)
	if missing, _ := decode.MissingFields(one.SeenFields()); missing != nil {
		t.Errorf("with no records, %v are missing", missing)
	}

	_, _, _ = one.Decode(record.Partition{}, recordsOf(`{"nil":null,"ctx":{"user_id":1}}`, `{"zebra":1`))
	_, _, _ = other.Decode(record.Partition{}, recordsOf(`{"rare":1}`))
	missing, records := decode.MissingFields(one.SeenFields(), other.SeenFields())
	want := []decode.MissingField{{Field: "ctx.UserId", Nearest: "ctx.user_id"}, {Field: "zebra"}}
	if records != 2 || !slices.Equal(missing, want) {
		t.Errorf("%v are missing from %d records", missing, records)
	}
}

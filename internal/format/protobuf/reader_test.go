package protobuf

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

const prelude = `package p;
	import "google/protobuf/any.proto";
	import "google/protobuf/duration.proto";
	import "google/protobuf/empty.proto";
	import "google/protobuf/field_mask.proto";
	import "google/protobuf/struct.proto";
	import "google/protobuf/timestamp.proto";
	import "google/protobuf/wrappers.proto";
	import "google/type/date.proto";
	import "confluent/type/decimal.proto";
	enum E { option allow_alias = true; A = 0; B = 1; ALSO_B = 1; C = -1; }`

// withField is a file whose message M has one field, named x.
func withField(declaration string) string {
	return proto3 + prelude + "message P { int32 a = 1; repeated string b = 2; } " +
		"message M { " + declaration + " x = 1; }"
}

var valueCases = []struct {
	declaration string
	data        []byte
	want, kind  string
}{
	{"bool", wire(1, 2), `true`, "bool"},
	{"int32", wire(1, -5), `-5`, "int"},
	{"int32", wire(1, 1<<32+7), `7`, "int"},
	{"int64", wire(1, math.MinInt64), `-9223372036854775808`, "int"},
	{"uint32", wire(1, math.MaxUint32), `4294967295`, "int"},
	{"uint64", wire(1, -1), `18446744073709551615`, "int"},
	{"sint32", wire(1, math.MaxUint32), `-2147483648`, "int"},
	{"sint64", wire(1, 3), `-2`, "int"},
	{"fixed32", wire(1, int32(-1)), `4294967295`, "int"},
	{"sfixed32", wire(1, int32(-1)), `-1`, "int"},
	{"fixed64", wire(1, int64(-1)), `18446744073709551615`, "int"},
	{"sfixed64", wire(1, int64(-1)), `-1`, "int"},
	{"float", wire(1, float32(0.1)), `0.1`, "float"},
	{"double", wire(1, 2.5), `2.5`, "float"},
	{"double", wire(1, math.NaN()), `null`, "float"},
	{"string", wire(1, "é\"\n"), `"é\"\n"`, "string"},
	{"string", wire(1, strings.Repeat("x", 128)), `"` + strings.Repeat("x", 128) + `"`, "string"},
	{"string", wire(1, "caf\xe9"), "\"caf\ufffd\"", "string"},
	{"bytes", wire(1, "\xff\x00"), `"/wA="`, "string"},
	{"E", wire(1, 1), `"B"`, "string"},
	{"E", wire(1, -1), `"C"`, "string"},
	{"E", wire(1, 9), `9`, "string"},

	// Presence
	{"bool", wire(), `false`, "bool"},
	{"uint64", wire(), `0`, "int"},
	{"float", wire(), `0`, "float"},
	{"string", wire(), `""`, "string"},
	{"bytes", wire(), `""`, "string"},
	{"E", wire(), `"A"`, "string"},
	{"optional int32", wire(), `null`, "int"},
	{"optional int32", wire(1, 0), `0`, "int"},
	{"optional E", wire(), `null`, "string"},
	{"P", wire(), `null`, "{a:int b:[string]}"},
	{"P", wire(1, ""), `{"a":0,"b":[]}`, "{a:int b:[string]}"},

	// Fields that occur again, and unknown ones
	{"int32", wire(1, 1, 1, 2), `2`, "int"},
	{"P", wire(1, wire(1, 1, 2, "a"), 1, wire(2, "b"), 1, wire(1, 2)), `{"a":2,"b":["a","b"]}`, "{a:int b:[string]}"},
	{"int32", wire(2, 1, 3, "a", 1, 7, 4, 1.5, 300, int32(1), 1<<29-1, group(wire(1, 8, 5, group(nil)))), `7`, "int"},
	{"repeated sint32", wire(1, 1, 1, "\x02\x03", 1, "", 1, 4), `[-1,1,-2,2]`, "[int]"},
	{"repeated float", wire(1, "\x00\x00\x80\x3f", 1, float32(2)), `[1,2]`, "[float]"},
	{"repeated E", wire(1, "\x01\x07"), `["B",7]`, "[string]"},
	{"repeated string", wire(1, "a", 2, 0, 1, ""), `["a",""]`, "[string]"},
	{"repeated P", wire(1, wire(1, 1), 1, ""), `[{"a":1,"b":[]},{"a":0,"b":[]}]`, "[{a:int b:[string]}]"},
	{"map<string, int32>", wire(), `{}`, "?"},
	{"map<string, E>", wire(1, wire(2, 1, 1, "k"), 1, ""), `{"k":"B","":"A"}`, "?"},
	{"map<sint64, string>", wire(1, wire(1, 1, 2, "a"), 1, wire(2, "b")), `{"-1":"a","0":"b"}`, "?"},
	{"map<bool, P>", wire(1, wire(1, 1)), `{"true":{"a":0,"b":[]}}`, "?"},
	{"map<string, google.protobuf.Duration>", wire(1, wire(1, "k")), `{"k":0}`, "?"},

	// Well-known types
	{"google.protobuf.Timestamp", wire(1, wire(1, 1700000000, 2, 123456789)), `"2023-11-14T22:13:20.123456Z"`, "time"},
	{"google.protobuf.Timestamp", wire(1, wire(1, -1, 2, 500000000)), `"1969-12-31T23:59:59.5Z"`, "time"},
	{"google.protobuf.Timestamp", wire(1, ""), `"1970-01-01T00:00:00Z"`, "time"},
	{"google.protobuf.Timestamp", wire(1, wire(1, 1<<58)), `null`, "time"},
	{"google.protobuf.Timestamp", wire(), `null`, "time"},
	{"google.protobuf.Duration", wire(1, wire(1, -1, 2, -500000000)), `-1.5`, "interval"},
	{"google.protobuf.Duration", wire(1, wire(1, 315576000000)), `315576000000`, "interval"},
	{"google.protobuf.Duration", wire(1, wire(1, math.MinInt64)), `null`, "interval"},
	{"google.protobuf.StringValue", wire(), `null`, "string"},
	{"google.protobuf.StringValue", wire(1, ""), `""`, "string"},
	{"google.protobuf.BytesValue", wire(1, wire(1, "abc")), `"YWJj"`, "string"},
	{"google.protobuf.BoolValue", wire(1, wire(1, 1)), `true`, "bool"},
	{"google.protobuf.Int32Value", wire(1, wire(1, -1)), `-1`, "int"},
	{"google.protobuf.Int64Value", wire(1, wire(1, -1)), `-1`, "int"},
	{"google.protobuf.UInt32Value", wire(1, wire(1, 1)), `1`, "int"},
	{"google.protobuf.UInt64Value", wire(1, wire(1, -1)), `18446744073709551615`, "int"},
	{"google.protobuf.FloatValue", wire(1, wire(1, float32(0.1))), `0.1`, "float"},
	{"google.protobuf.DoubleValue", wire(1, wire(1, 0.1)), `0.1`, "float"},
	{"google.protobuf.Empty", wire(1, ""), `{}`, "{}"},
	{"google.protobuf.FieldMask", wire(1, wire(1, "a.b_c", 1, "d")), `"a.b_c,d"`, "string"},
	{"google.protobuf.Value", wire(1, wire(3, "a", 1, 0)), `null`, "?"},
	{"google.protobuf.Value", wire(1, wire(4, 1, 2, 1.5)), `1.5`, "?"},
	{"google.protobuf.ListValue", wire(1, wire(1, wire(3, "a"), 1, wire(6, ""), 1, "")), `["a",[],null]`, "?"},
	{
		"google.protobuf.Struct",
		wire(1, wire(1, wire(1, "k", 2, wire(5, wire(1, wire(1, "j", 2, wire(4, 0))))))),
		`{"k":{"j":false}}`,
		"?",
	},
	{"google.protobuf.NullValue", wire(1, 0), `null`, "string"},
	{"google.protobuf.Any", wire(1, wire(1, "a/p.P", 2, wire(1, 5))), `{"@type":"a/p.P","a":5,"b":[]}`, "?"},
	{
		"google.protobuf.Any",
		wire(1, wire(1, "a/google.protobuf.Duration", 2, wire(1, 5))),
		`{"@type":"a/google.protobuf.Duration","value":5}`,
		"?",
	},
	{"google.protobuf.Any", wire(1, wire(1, "a/Other", 2, "abc")), `{"@type":"a/Other","value":"YWJj"}`, "?"},
	{
		"google.type.Date",
		wire(1, wire(1, 2024, 2, 2, 3, 29)),
		`{"year":2024,"month":2,"day":29}`,
		"{year:int month:int day:int}",
	},
	{"confluent.type.Decimal", wire(1, wire(1, "\xfb\x32", 2, 4, 3, 2)), `-12.30`, "float"},
	{"confluent.type.Decimal", wire(1, wire(1, "\x05", 3, -2)), `500`, "float"},
	{"confluent.type.Decimal", wire(1, ""), `0`, "float"},
}

func TestEveryTypeIsReadAloneAndInTheWholeRecord(t *testing.T) {
	for _, c := range valueCases {
		t.Run(c.declaration, func(t *testing.T) {
			m := messageM(t, withField(c.declaration))
			codec.Expect(t, m, c.data, "x", c.want)
			codec.Expect(t, m, c.data, "*", `{"x":`+c.want+"}")
			codec.Expect(t, m, c.data, "other", "null")
			if got := formattest.Spell(m.Type().Members[0].Type); got != c.kind {
				t.Errorf("the type is %s, want %s", got, c.kind)
			}
		})
	}
}

func TestProto2HasDefaultsAndGroups(t *testing.T) {
	m := messageM(t, proto2+`enum E { X = 3; Y = 4; }
		message M {
			required int32 needed = 1; optional string plain = 2; optional E first = 3;
			optional sint32 n = 4 [default = -7]; optional string s = 5 [default = "a\tb"];
			optional bytes b = 6 [default = "\377"];
			optional E e = 7 [default = Y]; optional float f = 8 [default = 0.1];
			optional double inf = 9 [default = inf];
			optional uint64 u = 10 [default = 18446744073709551615]; optional bool yes = 11 [default = true];
			optional group One = 12 { optional int32 a = 1; }
			repeated group Many = 13 { optional int32 a = 1; }
			repeated int32 packed = 14 [packed = true]; map<string, int32> counts = 15;
			extensions 100 to max;
			extend M { optional int32 inner = 101; }
		}
		extend M { optional string outer = 100; }`)
	codec.Expect(t, m, wire(), "needed plain first one n s b e f inf u yes",
		`null null null null -7 "a\tb" "/w==" "Y" 0.1 null 18446744073709551615 true`)
	data := wire(
		1, 1, 3, 9, 4, 0,
		12, group(wire(1, 5)),
		13, group(wire(1, 6)), 13, group(nil),
		14, 2, 15, wire(1, "k"),
		100, "a", 101, 1)
	codec.Expect(t, m, data, "needed first n one.a many many.0.a packed counts outer inner",
		`1 9 0 5 [{"a":6},{"a":null}] 6 [2] {"k":0} null null`)
}

func TestEditionsSetPresenceAndEncoding(t *testing.T) {
	m := messageM(t, editions+`enum E { option features.enum_type = CLOSED; X = 3; Y = 4; } message P { int32 a = 1; }
		message M {
			int32 explicit = 1; int32 implicit = 2 [features.field_presence = IMPLICIT]; E e = 3 [default = Y];
			P delimited = 4 [features.message_encoding = DELIMITED];
			int32 needed = 5 [features.field_presence = LEGACY_REQUIRED];
			repeated int32 list = 6 [features.repeated_field_encoding = EXPANDED];
		}`)
	codec.Expect(t, m, wire(4, group(wire(1, 5)), 6, 1), "*",
		`{"explicit":null,"implicit":0,"e":"Y","delimited":{"a":5},"needed":null,"list":[1]}`)
	m = messageM(t, editions+`option features.field_presence = IMPLICIT;
		option features.message_encoding = DELIMITED;
		import "google/protobuf/cpp_features.proto"; option features.(pb.cpp).string_type = VIEW;
		enum E { A = 0; } message P { int32 a = 1; }
		message M {
			string s = 1; P p = 2; map<string, P> m = 3; E e = 4;
			P sized = 5 [features.message_encoding = LENGTH_PREFIXED];
		}`)
	codec.Expect(t, m, wire(2, group(nil), 3, wire(1, "k", 2, wire(1, 5)), 5, ""), "*",
		`{"s":"","p":{"a":0},"m":{"k":{"a":5}},"e":"A","sized":{"a":0}}`)
}

func TestTheLastFieldOfAOneofClearsTheOthers(t *testing.T) {
	m := messageM(t, proto3+`message P { int32 a = 1; int32 b = 2; }
		message M { oneof one { int32 n = 1; P p = 2; } oneof other { string s = 3; bool ok = 4; } M m = 5; }`)
	codec.Expect(t, m, wire(), "n p s", `null null null`)
	codec.Expect(t, m, wire(1, 0, 3, "a"), "n p s", `0 null "a"`)
	codec.Expect(t, m, wire(1, 5, 2, ""), "n", `null`)
	codec.Expect(t, m, wire(2, wire(1, 1), 2, wire(2, 2)), "p", `{"a":1,"b":2}`)
	codec.Expect(t, m, wire(2, wire(1, 1), 1, 5, 2, wire(2, 2)), "p", `{"a":0,"b":2}`)
	codec.Expect(t, m, wire(5, wire(3, "a"), 5, wire(4, 1)), "m.s m.ok", `null true`)
}

var order = proto3 + prelude + `
	message Item { int32 unit_price = 1; google.protobuf.Timestamp at = 2; string note = 3; }
	message M {
		repeated Item items = 1; map<string, Item> by_name = 2;
		repeated int32 ns = 3; google.protobuf.Struct extra = 4;
		Item main = 5 [json_name = "chief"]; map<int32, bool> flags = 6;
		int32 user_id = 7; int32 other = 8 [json_name = "user_id"];
	}`

func TestPathsLeadThroughListsAndMaps(t *testing.T) {
	m := messageM(t, order)
	item := wire(1, 5, 2, wire(1, 60))
	data := wire(
		1, "", 1, item,
		2, wire(1, "k", 2, item), 2, wire(1, "j", 2, item), 2, wire(1, "j"),
		3, "\x01\x02", 3, 3, 3, "\x04",
		4, wire(1, wire(1, "k", 2, wire(3, "v"))),
		5, item, 6, wire(1, 7, 2, 1), 7, 1, 8, 2)
	codec.Expect(t, m, data, "items.0.unit_price items.1.unitPrice items.2.note items.note items.0",
		`0 5 null null {"unit_price":0,"at":null,"note":""}`)
	codec.Expect(t, m, data, "byName.k.unitPrice by_name.j.at by_name.none by_name.0", `5 null null null`)
	codec.Expect(t, m, data, "ns ns.0 ns.1 ns.2 ns.3 ns.4 ns.0.deeper", `[1,2,3,4] 1 2 3 4 null null`)
	codec.Expect(t, m, data, "extra.k chief.unit_price main.at.seconds user_id userId", `"v" 5 null 1 1`)
	codec.Expect(t, m, wire(), "main.unit_price items.0 by_name.k", `null null null`)
	row, _ := formattest.Decode(codec.Decoder(m, "items.1.at", "by_name.k.at"), data)
	if minute := value.Time(60e6); !slices.Equal(row, []value.Value{minute, minute}) {
		t.Errorf("times inside lists and maps are %#v", row)
	}
}

func TestOnlyWhatIsNamedIsDecoded(t *testing.T) {
	item := wire(1, 5, 3, "\xff")
	codec.Expect(t, messageM(t, order), wire(1, item, 1, "\xff", 2, wire(1, "k", 2, item), 5, "\xff"),
		"items.0.unit_price by_name.k.unit_price", "5 5")
}

func TestAWellKnownRootIsAnObjectOrTheFieldValue(t *testing.T) {
	file := mustParse(t, withField("bool"))
	for _, c := range []struct {
		name, paths string
		data        []byte
		want        string
	}{
		{"StringValue", "value * _key", wire(1, "a"), `"a" {"value":"a"} "a"`},
		{"Timestamp", "value", wire(1, 1), `"1970-01-01T00:00:01Z"`},
		{"ListValue", "value.0 *", wire(1, wire(4, 1)), `true {"value":[true]}`},
		{"Value", "*", wire(), `{"value":null}`},
		{"Struct", "k *", wire(1, wire(1, "k", 2, wire(4, 1))), `true {"k":true}`},
	} {
		m, err := file.Message("google.protobuf." + c.name)
		if err != nil {
			t.Fatal(err)
		}
		codec.Expect(t, m, c.data, c.paths, c.want)
	}
}

func TestADamagedValueIsRejected(t *testing.T) {
	const malformed = "a field is malformed or cut short"
	for _, c := range []struct {
		declaration string
		data        []byte
		want        string
	}{
		{"string", wire(1, "abc")[:4], malformed + ", at byte 1"},
		{"int32", append(wire(1, 1), 0x08), malformed + ", at byte 3"},
		{"int32", append(append([]byte{0x08}, bytes.Repeat([]byte{0xff}, 9)...), 2), malformed},
		{"int32", []byte{0x00, 0x00}, malformed},
		{"int32", []byte{0x02, 0x00}, malformed},
		{"int32", []byte{0x16}, malformed},
		{"int32", []byte{0x14}, malformed},
		{"int32", []byte{0x13, 0x1c}, malformed},
		{"int32", wire(1<<29, 1), malformed},
		{"double", wire(1, 1.5)[:8], malformed},
		{"string", protowire.AppendVarint([]byte{0x0a}, math.MaxUint64), malformed},
		{"P", wire(1, "\x12\x03a", 2, "bc"), malformed + ", at byte 3"},
		{"int32", wire(1, "a"), "field 1 is not written as"},
		{"repeated P", wire(1, 1), "p.M.x"},
		{"repeated fixed32", wire(1, "abcde"), "the list x is malformed, at byte 7"},
		{"confluent.type.Decimal", wire(1, wire(1, "\x01", 3, math.MaxInt32)), "thousands of digits"},
	} {
		got := codec.Show(messageM(t, withField(c.declaration)), c.data, "x")
		if !strings.HasPrefix(got, "invalid_protobuf: ") || !strings.Contains(got, c.want) {
			t.Errorf("%.20q as %s gave %s, want %q", c.data, c.declaration, got, c.want)
		}
	}
}

// nested wraps data in the given number of fields, whose numbers repeat from the inside out.
func nested(data []byte, levels int, numbers ...int) []byte {
	for i := range levels {
		data = wire(numbers[i%len(numbers)], data)
	}
	return data
}

func TestDepthIsLimited(t *testing.T) {
	m := messageM(t, withField("M"))
	for depth, want := range map[int]record.Reason{record.MaxDepth: "", record.MaxDepth + 1: record.TooDeep} {
		for _, path := range []string{"x.x", "*"} {
			data := nested(wire(), depth-1, 1)
			if _, rejection := formattest.Decode(codec.Decoder(m, path), data); rejection.Reason != want {
				t.Errorf("%s at depth %d gave %v, want %q", path, depth, rejection, want)
			}
		}
	}
}

func TestDeepGroupsAreRead(t *testing.T) {
	m := messageM(t, editions+"message M { M x = 1 [features.message_encoding = DELIMITED]; int32 n = 2; }")
	d := codec.Decoder(m, "*")
	for _, depth := range []int{20, 30, record.MaxDepth} {
		data := wire()
		want := `{"x":null,"n":null}`
		for i := range depth - 1 {
			data = wire(1, group(data), 2, i)
			want = fmt.Sprintf(`{"x":%s,"n":%d}`, want, i)
		}
		if row, rejection := formattest.Decode(d, data); row == nil || row[0].Text != want {
			t.Errorf("depth %d gave %v, %v", depth, row, rejection)
		}
	}
}

func TestEndlessNestingIsRejectedInLittleMemory(t *testing.T) {
	anys := wire()
	for range 1000 {
		anys = wire(1, "/google.protobuf.Any", 2, anys)
	}
	const delimited = editions + "message M { M x = 1 [features.message_encoding = DELIMITED]; }"
	groups := append(bytes.Repeat([]byte{0x0b}, 1<<20), bytes.Repeat([]byte{0x0c}, 1<<20)...)
	for source, data := range map[string][]byte{
		withField("google.protobuf.Any"):       wire(1, anys),
		withField("google.protobuf.ListValue"): wire(1, nested(wire(), 2000, 6, 1)),
		withField("map<int32, M>"):             nested(wire(), 2000, 2, 1),
		delimited:                              groups,
		proto3 + "message M {}":                groups,
	} {
		var rejection record.Rejection
		m := messageM(t, source)
		size := formattest.AllocatedBytes(func() { _, rejection = formattest.Decode(codec.Decoder(m, "x"), data) })
		if rejection.Reason != record.TooDeep || size > 1<<20 {
			t.Errorf("%s took %d bytes and gave %v", source[max(0, len(source)-60):], size, rejection)
		}
	}
}

func TestTextThatOutgrowsTheLimitIsRejected(t *testing.T) {
	m := messageM(t, proto3+fmt.Sprintf("message M { repeated M x = 1; bool %s = 2; }", strings.Repeat("x", 1<<16)))
	got := codec.Show(m, bytes.Repeat(wire(1, ""), 10_000), "x")
	if !strings.HasPrefix(got, "too_large") {
		t.Errorf("got %.60s", got)
	}
}

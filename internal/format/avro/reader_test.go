package avro

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

var linkedList = recordOf("List", "n", `"long"`, "next", `["null","List"]`)

func logicalOf(base, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name)
}

func fixedOf(size int, rest string) string {
	return fmt.Sprintf(`{"type":"fixed","name":"F","size":%d%s}`, size, rest)
}

func decimalOf(precision, scale int) string {
	return fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale)
}

var valueCases = []struct {
	schema     string
	data       []byte
	want, kind string
}{
	{`"null"`, datum(), `null`, "null"},
	{`"boolean"`, []byte{1}, `true`, "bool"},
	{`"int"`, datum(math.MinInt32), `-2147483648`, "int"},
	{`"long"`, datum(math.MaxInt64), `9223372036854775807`, "int"},
	{`"long"`, datum(math.MinInt64), `-9223372036854775808`, "int"},
	{`"float"`, datum(float32(0.1)), `0.1`, "float"},
	{`"double"`, datum(-2.5e300), `-2.5e+300`, "float"},
	{`"double"`, datum(math.NaN()), `null`, "float"},
	{`"float"`, datum(float32(math.Inf(1))), `null`, "float"},
	{`"string"`, datum("é\"\n"), `"é\"\n"`, "string"},
	{`"string"`, datum("caf\xe9"), "\"caf\ufffd\"", "string"},
	{`"string"`, datum(""), `""`, "string"},
	{`"string"`, datum(strings.Repeat("x", 64)), `"` + strings.Repeat("x", 64) + `"`, "string"},
	{`"bytes"`, datum("\xff\x00"), `"/wA="`, "string"},
	{fixedOf(3, ""), []byte("abc"), `"YWJj"`, "string"},
	{fixedOf(0, ""), datum(), `""`, "string"},
	{`{"type":"enum","name":"E","symbols":["A","B"]}`, datum(1), `"B"`, "string"},
	{`["null","string"]`, datum(0), `null`, "string"},
	{`["string","null"]`, datum(0, "a"), `"a"`, "string"},
	{`["null","string","long"]`, datum(2, 7), `7`, "?"},
	{arrayOf(`"long"`), datum(0), `[]`, "[int]"},
	{arrayOf(`"long"`), datum(2, 1, 2, -2, 2, 3, 4, 1, 5, 0), `[1,2,3,4,5]`, "[int]"},
	{arrayOf(`"null"`), datum(3, 0), `[null,null,null]`, "[null]"},
	{mapOf(`"long"`), datum(-1, 3, "a", 1, 1, "\"", 2, 0), `{"a":1,"\"":2}`, "?"},
	{recordOf("Empty"), datum(), `{}`, "{}"},
	{`{"type":"error","name":"E","fields":[{"name":"é","type":"int"}]}`, datum(1), `{"é":1}`, "{é:int}"},

	{logicalOf("long", "timestamp-millis"), datum(1700000000123), `"2023-11-14T22:13:20.123Z"`, "time"},
	{logicalOf("long", "timestamp-micros"), datum(-1), `"1969-12-31T23:59:59.999999Z"`, "time"},
	{logicalOf("long", "timestamp-nanos"), datum(-1), `"1969-12-31T23:59:59.999999Z"`, "time"},
	{logicalOf("long", "local-timestamp-millis"), datum(1000), `"1970-01-01T00:00:01Z"`, "time"},
	{logicalOf("long", "local-timestamp-micros"), datum(1000), `"1970-01-01T00:00:00.001Z"`, "time"},
	{logicalOf("long", "local-timestamp-nanos"), datum(1999), `"1970-01-01T00:00:00.000001Z"`, "time"},
	{logicalOf("long", "timestamp-millis"), datum(1 << 61), `null`, "time"},
	{logicalOf("long", "timestamp-micros"), datum(math.MinInt64), `null`, "time"},
	{logicalOf("int", "date"), datum(19782), `"2024-02-29"`, "string"},
	{logicalOf("int", "date"), datum(-719162), `"0001-01-01"`, "string"},
	{logicalOf("int", "date"), datum(math.MaxInt32), `null`, "string"},
	{logicalOf("int", "time-millis"), datum(45296500), `"12:34:56.5"`, "string"},
	{logicalOf("int", "time-millis"), datum(86400000), `null`, "string"},
	{logicalOf("long", "time-micros"), datum(86399999999), `"23:59:59.999999"`, "string"},
	{logicalOf("string", "uuid"), datum("as it is"), `"as it is"`, "string"},
	{
		fixedOf(16, `,"logicalType":"uuid"`),
		[]byte("0123456789abcdef"),
		`"30313233-3435-3637-3839-616263646566"`,
		"string",
	},
	{
		fixedOf(12, `,"logicalType":"duration"`),
		[]byte{14, 0, 0, 0, 3, 0, 0, 0, 0xdc, 5, 0, 0},
		`"P1Y2M3DT1.500S"`,
		"string",
	},
	{decimalOf(9, 2), datum("\x04\xce"), `12.30`, "float"},
	{decimalOf(9, 4), datum("\xff"), `-0.0001`, "float"},
	{decimalOf(9, 2), datum(""), `0.00`, "float"},
	{decimalOf(18, 0), datum("\x00\x80"), `128`, "int"},
	{decimalOf(38, 0), datum("\x01\x00\x00\x00\x00\x00\x00\x00\x01"), `18446744073709551617`, "float"},
	{fixedOf(2, `,"logicalType":"decimal","precision":4,"scale":1`), []byte{0xff, 0x85}, `-12.3`, "float"},
	{fixedOf(2, `,"logicalType":"decimal","precision":4`), []byte{0, 9}, `9`, "int"},
	{logicalOf("bytes", "big-decimal"), datum(string(datum("\x04\xd2", 3))), `1.234`, "float"},
	{logicalOf("bytes", "big-decimal"), datum(string(datum("\x05", -2))), `500`, "float"},

	// A logical type that is unknown or invalid is ignored.
	{logicalOf("long", "unheard-of"), datum(5), `5`, "int"},
	{logicalOf("int", "timestamp-millis"), datum(5), `5`, "int"},
	{logicalOf("long", "date"), datum(5), `5`, "int"},
	{logicalOf("string", "timestamp-millis"), datum("5"), `"5"`, "string"},
	{logicalOf("bytes", "uuid"), datum("abc"), `"YWJj"`, "string"},
	{logicalOf("bytes", "decimal"), datum("abc"), `"YWJj"`, "string"},
	{`{"type":"long","logicalType":7}`, datum(5), `5`, "int"},
	{`{"type":"double","logicalType":"decimal","precision":4,"scale":2}`, datum(1.5), `1.5`, "float"},
	{decimalOf(2, 3), datum("abc"), `"YWJj"`, "string"},
	{decimalOf(0, 0), datum("abc"), `"YWJj"`, "string"},
	{decimalOf(5, -1), datum("abc"), `"YWJj"`, "string"},
	{fixedOf(3, `,"logicalType":"decimal","precision":7`), []byte("abc"), `"YWJj"`, "string"},
	{fixedOf(3, `,"logicalType":"uuid"`), []byte("abc"), `"YWJj"`, "string"},
	{fixedOf(3, `,"logicalType":"duration"`), []byte("abc"), `"YWJj"`, "string"},
	{fixedOf(3, `,"logicalType":"big-decimal"`), []byte("abc"), `"YWJj"`, "string"},
}

// Each value is read alone, in the whole record, and skipped.
func TestEveryTypeIsReadSkippedAndCheckedForLength(t *testing.T) {
	for _, c := range valueCases {
		t.Run(c.schema, func(t *testing.T) {
			s := mustParse(t, recordOf("R", "x", c.schema, "end", `"int"`))
			data := datum(c.data, 9)
			codec.Expect(t, s, data, "x", c.want)
			codec.Expect(t, s, data, "*", `{"x":`+c.want+`,"end":9}`)
			codec.Expect(t, s, data, "end", "9")
			if got := formattest.Spell(s.Type().Members[0].Type); got != c.kind {
				t.Errorf("the type is %s, want %s", got, c.kind)
			}
			for size := range data {
				for _, path := range []string{"x", "*", "end"} {
					got := codec.Show(s, data[:size], path)
					if !strings.HasPrefix(got, "invalid_avro: the data ends before") {
						t.Errorf("%s of the first %d bytes is %s", path, size, got)
					}
				}
			}
		})
	}
}

func TestPathsLeadThroughArraysMapsAndUnions(t *testing.T) {
	point := recordOf("P", "x", `"long"`, "y", `["null","long"]`)
	s := mustParse(t,
		recordOf("R", "a", arrayOf(point), "m", mapOf(`["null","P"]`), "u", `["string","P",`+arrayOf(`"long"`)+"]"))
	data := datum(1, 1, 0, -1, 3, 2, 1, 3, 0, 3, "k", 1, 4, 1, 5, "j", 1, 6, 0, "k", 0, 0, 2, 1, 8, 0)
	codec.Expect(t, s, data, "a.0.x a.1.y a.2.x a.x a.1", `1 3 null null {"x":2,"y":3}`)
	codec.Expect(t, s, data, "m.j.x m.k.x m.k m.none m.0", `6 null null null null`)
	codec.Expect(t, s, data, "u u.0 u.x missing a.0.x.deeper", `[8] 8 null null null`)
	codec.Expect(t, mustParse(t, linkedList), datum(1, 1, 2, 1, 3, 0), "next.next.n next.next.next.n next",
		`3 null {"n":2,"next":{"n":3,"next":null}}`)
}

func TestAMapKeyThatIsNotUTF8IsRepaired(t *testing.T) {
	codec.Expect(t, mustParse(t, arrayOf(mapOf(`"null"`))), datum(1, 1, "\xff", 0, 0), "value", "[{\"\ufffd\":null}]")
}

func TestAFieldIsReadByItsAliases(t *testing.T) {
	s := mustParse(t, `{"type":"record","name":"R","fields":[
		{"name":"user","aliases":["uid","id","uid"],"type":"string"},{"name":"id","type":"long"},
		{"name":"gaps","aliases":["holes"],"type":`+arrayOf(`"null"`)+`}]}`)
	data := datum("ann", 7, 40_000, 0)
	codec.Expect(t, s, data, "uid", `"ann"`)
	codec.Expect(t, s, data, "user uid id gaps.0 holes.1", `"ann" "ann" 7 null null`)
}

func TestARootThatIsNotARecordIsTheFieldValue(t *testing.T) {
	codec.Expect(t, mustParse(t, `"string"`), datum("a"), "value * _key", `"a" {"value":"a"} "a"`)
	codec.Expect(t, mustParse(t, `"null"`), datum(), "value * _key", `null {"value":null} null`)
	codec.Expect(t, mustParse(t, `["null","long"]`), datum(0), "* _key", `{"value":null} null`)
	codec.Expect(t, mustParse(t, arrayOf(`"long"`)), datum(1, 5, 0), "value.0 * _key.0", `5 {"value":[5]} 5`)
	codec.Expect(t, mustParse(t, mapOf(`"long"`)), datum(1, "a", 5, 0), "a * _key.a", `5 {"a":5} 5`)
	optional := mustParse(t, `["null",`+linkedList+"]")
	codec.Expect(t, optional, datum(1, 5, 0), "n", `5`)
	_, rejection := formattest.Decode(codec.Decoder(optional, "*"), datum(0))
	if rejection.Reason != record.NotAnObject {
		t.Errorf("a null record gave %v", rejection)
	}
}

func TestRegisteredBytesHaveNoLength(t *testing.T) {
	for text, want := range map[string]string{`"bytes"`: `"AmE="`, `"string"`: `"a"`, `["bytes"]`: "invalid_avro"} {
		s, rest, err := mustParse(t, text).Choose(datum("a"))
		if got := codec.Show(s, rest, "value"); err != nil || !strings.HasPrefix(got, want) {
			t.Errorf("%s gave %s, %v, want %s", text, got, err, want)
		}
	}
	s, rest, _ := mustParse(t, `"bytes"`).Choose([]byte("abc"))
	codec.Expect(t, s, rest, "other", "null")
}

func TestADamagedValueIsRejected(t *testing.T) {
	for _, c := range []struct {
		schema string
		data   []byte
		want   string
	}{
		{`"boolean"`, []byte{2}, "a boolean is neither 0 nor 1"},
		{`"long"`, bytes.Repeat([]byte{0xff}, 11), "a number is too long"},
		{`"long"`, append(bytes.Repeat([]byte{0xff}, 9), 2), "a number is too long"},
		{`"long"`, datum(1, 2), "the schema ends before the data does, at byte 2"},
		{`"string"`, datum(-1, 0, 0), "a length is negative"},
		{`["null","long"]`, datum(2), "a union's branch is number 3 of 2"},
		{`{"type":"enum","name":"E","symbols":["A"]}`, datum(-1), "an enum's symbol is number 0 of 1"},
		{logicalOf("bytes", "big-decimal"), datum(string(datum("\x05"))), "a decimal is malformed"},
		{logicalOf("bytes", "big-decimal"), datum(string(datum("\x05", 1<<40))), "a decimal is malformed"},
		{decimalOf(9, 2), datum(strings.Repeat("x", 1<<16)), "thousands of digits"},
	} {
		got := codec.Show(mustParse(t, c.schema), c.data, "value")
		if !strings.HasPrefix(got, "invalid_avro: ") || !strings.Contains(got, c.want) {
			t.Errorf("%.20q as %s gave %s, want %q", c.data, c.schema, got, c.want)
		}
	}
}

func TestDepthIsLimited(t *testing.T) {
	s := mustParse(t, linkedList)
	for depth, want := range map[int]record.Reason{
		record.MaxDepth:     "",
		record.MaxDepth + 1: record.TooDeep,
		1 << 20:             record.TooDeep,
	} {
		for _, path := range []string{"n", "next", "*"} {
			data := datum(bytes.Repeat(datum(0, 1), depth-1), 0, 0)
			if _, rejection := formattest.Decode(codec.Decoder(s, path), data); rejection.Reason != want {
				t.Errorf("%s at depth %d gave %v, want %q", path, depth, rejection, want)
			}
		}
	}
}

// doubling is a record of 2^levels values that take no bytes.
func doubling(levels int) string {
	text := recordOf("R0", "a", `"null"`)
	for i := range levels {
		text = recordOf(fmt.Sprint("R", i+1), "a", text, "b", fmt.Sprintf(`"R%d"`, i))
	}
	return text
}

func TestHugeSizesAreRejectedInLittleMemory(t *testing.T) {
	var nulls []string
	for i := range 2000 {
		nulls = append(nulls, fmt.Sprint("f", i), `"null"`)
	}
	for name, c := range map[string]struct {
		schema string
		data   []byte
		want   record.Reason
	}{
		"a huge string":    {`"string"`, datum(math.MaxInt64), record.InvalidAvro},
		"a huge fixed":     {fixedOf(math.MaxInt32, ""), datum(0), record.InvalidAvro},
		"a huge count":     {arrayOf(`"null"`), datum(math.MaxInt64, 0), record.InvalidAvro},
		"the lowest count": {arrayOf(`"null"`), datum(math.MinInt64, 0, 0), record.InvalidAvro},
		"many blocks":      {arrayOf(`"null"`), datum(bytes.Repeat(datum(60_000), 1000), 0), record.InvalidAvro},
		"many arrays": {
			arrayOf(arrayOf(recordOf("E"))),
			datum(1000, bytes.Repeat(datum(60_000, 0), 1000), 0),
			record.InvalidAvro,
		},
		"wide items":         {arrayOf(recordOf("W", nulls...)), datum(60_000, 0), record.InvalidAvro},
		"a doubling schema":  {doubling(100), datum(), record.InvalidAvro},
		"a record in itself": {recordOf("Loop", "a", `"Loop"`, "b", `"Loop"`), datum(), record.TooDeep},
	} {
		for _, path := range []string{"other", "x", "x.0", "x.b.b"} {
			s := mustParse(t, recordOf("Top", "x", c.schema))
			var rejection record.Rejection
			size := formattest.AllocatedBytes(func() {
				_, rejection = formattest.Decode(codec.Decoder(s, path), c.data)
			})
			if rejection.Reason != c.want || size > 16<<20 {
				t.Errorf("%s, reading %s, took %d bytes and gave %v", name, path, size, rejection)
			}
		}
	}
}

func TestTextThatOutgrowsTheLimitIsRejected(t *testing.T) {
	const count = 2000
	long := recordOf("Long", strings.Repeat("x", 1<<14), `"null"`)
	s := mustParse(t, recordOf("R", "array", arrayOf(long), "map", mapOf(`"Long"`)))
	for _, path := range []string{"array", "map.k"} {
		got := codec.Show(s, datum(count, 0, count, bytes.Repeat(datum("k"), count), 0), path)
		if !strings.HasPrefix(got, "too_large") {
			t.Errorf("%s is %.60s", path, got)
		}
	}
}

// With 20 branches at each of 30 steps, there are far too many ways along this path to plan each.
func TestALongPathThroughWideUnions(t *testing.T) {
	branches := []string{`"long"`}
	for i := range 20 {
		branches = append(branches, recordOf(fmt.Sprint("B", i), "x", `"Top"`))
	}
	s := mustParse(t, recordOf("Top", "x", "["+strings.Join(branches, ",")+"]"))
	codec.Expect(t, s, datum(bytes.Repeat(datum(20), 30), 0, 7), strings.Repeat("x.", 60)+"x", "7")
}

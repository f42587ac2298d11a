package avro

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

const debezium = `{"type":"record","name":"Envelope","namespace":"shop-db.inventory.orders","fields":[
 {"name":"before","type":["null",{"type":"record","name":"Value","fields":[
  {"name":"id","type":{"type":"int","connect.default":0},"default":0},
  {"name":"total","type":{"type":"bytes","scale":2,"precision":10,"connect.version":1,
   "connect.parameters":{"scale":"2","connect.decimal.precision":"10"},"connect.default":"AA==",
   "connect.name":"org.apache.kafka.connect.data.Decimal","logicalType":"decimal"},"default":"\u0000"},
  {"name":"placed","type":{"type":"long","connect.version":1,"connect.name":"io.debezium.time.MicroTimestamp"}},
  {"name":"state","type":[{"type":"string","connect.parameters":{"allowed":"new,paid"},"connect.default":"new",
   "connect.name":"io.debezium.data.Enum"},"null"],"default":"new"}
 ],"connect.name":"shop-db.inventory.orders.Value"}],"default":null},
 {"name":"after","type":["null","Value"],"default":null},
 {"name":"source","type":{"type":"record","name":"Source","namespace":"io.debezium.connector.mysql","fields":[
  {"name":"db","type":"string"},{"name":"table","type":["null","string"],"default":null}],
  "connect.name":"io.debezium.connector.mysql.Source"}},
 {"name":"op","type":"string"},{"name":"ts_ms","type":["null","long"],"default":null}
],"connect.version":2,"connect.name":"shop-db.inventory.orders.Envelope"}`

var debeziumInsert = datum(0, 1, 7, "\x04\xd2", 1700000000000000, 0, "paid", "shop", 1, "orders", "c", 1, 1700000000123)

func TestDebeziumsEnvelopeIsRead(t *testing.T) {
	s := mustParse(t, debezium)
	codec.Expect(t, s, debeziumInsert, "before.id after.total source.table op ts_ms",
		`null 12.34 "orders" "c" 1700000000123`)
	codec.Expect(t, s, debeziumInsert, "after", `{"id":7,"total":12.34,"placed":1700000000000000,"state":"paid"}`)
}

func TestSchemasAreReadAsPeopleSaveThem(t *testing.T) {
	field := func(rest string) string { return `{"type":"record","name":"R","fields":[{"name":"a",` + rest + "}]}" }
	commented := field(`"doc":"http://a/* \" //", // why` + "\n" + `"type":["null","long"]`)
	for name, text := range map[string]string{
		"a default of the second branch": field(`"type":["null","long"],"default":5`),
		"null in quotes":                 field(`"type":["null","long"],"default":"null"`),
		"a default of no branch":         field(`"type":["string","long"],"default":null`),
		"an unknown order":               field(`"type":["null","long"],"order":"any","doc":null`),
		"a type in a type":               field(`"type":{"type":["null",{"type":{"type":"long"}}]}`),
		"Java's string":                  field(`"type":[{"type":"string","avro.java.string":"String"},"long"]`),

		"an unknown symbol": field(`"type":[{"type":"enum","name":"E","symbols":["a-b"],"default":"c"},"long"]`),
		"CRLF":              strings.ReplaceAll(field(`"type":["null","long"]`), ",", ",\r\n\t") + "\r\n",
		"comments":          "/* A licence,\r\n \"quoted\". */\n" + commented + "// end",
	} {
		t.Run(name, func(t *testing.T) { codec.Expect(t, mustParse(t, text), datum(1, 42), "*", `{"a":42}`) })
	}
}

func TestNamesResolveInTheirNamespace(t *testing.T) {
	enum := func(name, rest, symbol string) string {
		return fmt.Sprintf(`{"type":"enum","name":%q,%s"symbols":[%q]}`, name, rest, symbol)
	}
	s := mustParse(t, recordOf("a.R",
		"inherits", enum("E", "", "a"),
		"own", enum("E", `"namespace":"b",`, "b"),
		"none", enum("E", `"namespace":"",`, "none"),
		"dotted", enum("c.E", `"namespace":"ignored",`, "c"),
		"bare", enum("F", `"namespace":"",`, "f"),
		"keyword", enum("map", `"namespace":null,`, "m"),
		"inner", recordOf("b.R", "short", `"E"`, "full", `"a.E"`),
		"short", `"E"`,
		"full", `{"type":"c.E"}`,
		"rooted", `".E"`,
		"outer", `"F"`,
		"named", `"map"`))
	codec.Expect(t, s, make([]byte, 13), "inner short full rooted outer named",
		`{"short":"b","full":"a"} "a" "c" "none" "f" "m"`)
}

func TestReferencesDefineTypes(t *testing.T) {
	money := recordOf("x.Money", "cents", `"long"`)
	wider := recordOf("x.Money", "cents", `"long"`, "unit", `"string"`)
	left := recordOf("x.Left", "m", `"Money"`)
	right := recordOf("y.Right", "m", `"x.Money"`)
	top := recordOf("Top", "l", `"x.Left"`, "r", `"y.Right"`)
	for name, c := range map[string]struct {
		text       string
		references []string
		data       []byte
		want       string
	}{
		"a diamond": {
			top,
			[]string{money, left, right},
			datum(1, 2),
			`{"l":{"m":{"cents":1}},"r":{"m":{"cents":2}}}`,
		},
		"given twice": {
			top,
			[]string{money, left, money, right},
			datum(1, 2),
			`{"l":{"m":{"cents":1}},"r":{"m":{"cents":2}}}`,
		},
		"in two versions": {
			top,
			[]string{money, left, wider, right},
			datum(1, 2, "EUR"),
			`{"l":{"m":{"cents":1}},"r":{"m":{"cents":2,"unit":"EUR"}}}`,
		},
		"redefined inline": {
			recordOf("Top", "a", wider, "b", `"x.Money"`),
			[]string{money},
			datum(1, "a", 2, "b"),
			`{"a":{"cents":1,"unit":"a"},"b":{"cents":2,"unit":"b"}}`,
		},
		"a union of them": {`["x.Left","x.Money"]`, []string{money, left}, datum(1, 5), `{"cents":5}`},
		"only a name":     {`"x.Money"`, []string{money}, datum(5), `{"cents":5}`},
	} {
		t.Run(name, func(t *testing.T) { codec.Expect(t, mustParse(t, c.text, c.references...), c.data, "*", c.want) })
	}
}

func TestAWrongSchemaSaysWhatIsWrong(t *testing.T) {
	for text, want := range map[string]string{
		``:                                  "unexpected end of JSON",
		"/* a\n b */ {\n\"type\" \"long\"}": "line 3",
		`7`:                                 "7 is no type",
		`{"name":"R"}`:                      "a type is missing",
		recordOf("a.R", "x", `"Missing"`):   `in a.R.x: the type "Missing" is not defined`,
		recordOf("R", "x", `"long"`, "x", `"long"`): `R has two fields named "x"`,
		recordOf("R", "", `"long"`):                 "a field of R has no name",
		`{"type":"record","name":"R"}`:              "R has no list of fields",
		`{"type":"record","fields":[]}`:             "has no name",
		`{"type":"array"}`:                          "a type is missing",
		`{"type":"fixed","name":"F"}`:               "F has no size",
		`{"type":"fixed","name":"F","size":-1}`:     "F has no size",
		`{"type":"enum","name":"E","symbols":[1]}`:  "E has no list of symbols",
		`["null",["long"]]`:                         "a union is directly inside another",
		strings.Repeat("[", 20_000):                 "exceeded max depth",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s gave %v, want %q", text, err, want)
		}
	}
	_, err := Parse(`"long"`, `"Missing"`)
	if err == nil || !strings.Contains(err.Error(), "a schema that it refers to") {
		t.Errorf("a wrong reference gave %v", err)
	}
}

func TestATypeIsFoundByItsFullOrShortName(t *testing.T) {
	s := mustParse(t, "["+strings.Join([]string{
		recordOf("a.Click", "a", `"long"`), recordOf("b.Click", "b", `"long"`), recordOf("a.View", "c", `"long"`),
		recordOf("a.PageView", "d", `"long"`), recordOf("a.Buy", "e", `"long"`), recordOf("Buy", "f", `"long"`),
	}, ",")+"]")
	for name, want := range map[string]string{"b.Click": `{"b":1}`, "View": `{"c":1}`, "Buy": `{"f":1}`} {
		named, err := s.Named(name)
		if err != nil {
			t.Fatal(err)
		}
		codec.Expect(t, named, datum(1), "*", want)
	}
	for name, want := range map[string]string{
		"Click": "could be any of a.Click, b.Click",
		"lick":  "only Buy, a.Buy, a.Click",
	} {
		if _, err := s.Named(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", name, err, want)
		}
	}
}

func TestASchemaGivesTheTypesThatAreCertain(t *testing.T) {
	for text, want := range map[string]string{
		`["null","long"]`:                      "int",
		`["string","null"]`:                    "string",
		`["double"]`:                           "float",
		`["long","string"]`:                    "?",
		`[]`:                                   "?",
		mapOf(`"long"`):                        "?",
		arrayOf(arrayOf(`["null","boolean"]`)): "[[bool]]",
		linkedList:                             "{n:int next:?}",
		recordOf("R", "a", recordOf("P", "x", `"float"`), "b", `"P"`): "{a:{x:float} b:{x:float}}",
	} {
		if got := formattest.Spell(mustParse(t, text).Type()); got != want {
			t.Errorf("%s has the type %s, want %s", text, got, want)
		}
	}
}

package pipeline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

const clickSchema = `{"type":"record","name":"Click","fields":[
	{"name":"user","type":["null","string"]},
	{"name":"cents","type":"int"},
	{"name":"labels","type":{"type":"map","values":"string"}},
	{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
	{"name":"items","type":{"type":"array","items":
		{"type":"record","name":"Item","fields":[{"name":"price","type":"double"}]}}}]}`

// schemaFile returns the setting that names a new file with a schema.
func schemaFile(t *testing.T, name, schema string) string {
	return "SCHEMA_FILE=" + testbed.File(t, name, schema)
}

// doublingSchema returns a short Avro schema for a type with 2^60 members.
func doublingSchema() string {
	const twice = `{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`
	schema := `{"type":"record","name":"R0","fields":[]}`
	for i := range 60 {
		schema = fmt.Sprintf(twice, i+1, schema, i)
	}
	return schema
}

func TestAMistakeAboutFormatsNamesItsFix(t *testing.T) {
	const (
		toAvro = "OUTPUT_FORMAT=avro"
		byUser = " FROM e GROUP BY user, SESSION('1m')"
	)
	avsc := schemaFile(t, "click.avsc", clickSchema)
	oddNames := schemaFile(t, "odd.avsc", strings.Replace(clickSchema, "price", "unit-price", 1))
	huge := schemaFile(t, "huge.avsc", doublingSchema())
	proto := schemaFile(t, "click.proto", `syntax = "proto3";
		message Click { int32 n = 1; } message View { Click click = 1; } message Other {}`)

	for _, c := range []struct {
		says     string
		settings []string
	}{
		{"a name that is not allowed", []string{toAvro, "FORMAT=avro", oddNames, "QUERY=SELECT items FROM e"}},
		{"write CAST(a AS VARCHAR)", []string{toAvro, "FORMAT=avro", huge, "QUERY=SELECT a FROM e"}},
		{"did you mean protobuf?", []string{"FORMAT=protobuff"}},
		{"needs SESSIONIZER_SCHEMA_REGISTRY_URL", []string{"FORMAT=avro"}},
		{"or else SESSIONIZER_KEY_SCHEMA_FILE", []string{"KEY_FORMAT=protobuf"}},
		{"set SESSIONIZER_FORMAT to avro", []string{avsc}},
		{"no field usr, so it is NULL; did you mean user?", []string{"FORMAT=avro", avsc, "KEY=usr"}},
		{"no field items[].prize", []string{"FORMAT=avro", avsc, "QUERY=SELECT i.prize FROM e, UNNEST(items) AS i"}},
		{"a time is no number", []string{"FORMAT=avro", avsc, "QUERY=SELECT at::BIGINT FROM e"}},
		{"name a field of the element too", []string{"DEDUP_BY=id", "QUERY=SELECT i FROM e, UNNEST(items) AS i"}},
		{"no Avro schema", []string{"FORMAT=avro", proto}},
		{"click.avsc:1:1: syntax error", []string{"FORMAT=protobuf", avsc}},
		{"no such file", []string{"FORMAT=avro", "SCHEMA_FILE=absent"}},
		{"did you mean View?", []string{"FORMAT=protobuf", proto, "SCHEMA_MESSAGE=Veiw"}},
		{"records are read as View", []string{"FORMAT=protobuf", proto}},
		{"it cannot split avro", []string{"FORMAT=avro", "FRAMING=newline"}},
		{"the one column value", []string{"FORMAT=raw_string", "KEY=user"}},
		{"no certificate", []string{"SCHEMA_REGISTRY_CA_FILE=" + strings.TrimPrefix(avsc, "SCHEMA_FILE=")}},
		{"plain JSON is json", []string{"OUTPUT_FORMAT=json_schema"}},
		{"from 1MiB to 4GiB", []string{"UDF_MEMORY=128"}},
		{"SESSIONIZER_UDFS: absent.wasm", []string{"UDFS=absent.wasm"}},
		{"write CAST(user AS VARCHAR) AS user", []string{toAvro, "QUERY=SELECT user" + byUser}},
		{"CAST(max(t) - min(t) AS VARCHAR) AS d", []string{toAvro, "QUERY=SELECT max(t) - min(t) AS d" + byUser}},
		{"in array_agg(page), put a CAST around", []string{toAvro, "QUERY=SELECT array_agg(page)" + byUser}},
		{"CAST(median(at) AS VARCHAR) AS m", []string{toAvro, "QUERY=SELECT median(at) AS m" + byUser}},
		{"CAST(histogram(page) AS VARCHAR) AS h", []string{toAvro, "QUERY=SELECT histogram(page) AS h" + byUser}},
		{"give it one with AS", []string{toAvro, `QUERY=SELECT count(*) AS "page views"` + byUser}},
		{"those of * are not known", []string{toAvro, "QUERY=SELECT * FROM e"}},
		{"write CAST(labels AS VARCHAR) AS labels", []string{toAvro, "FORMAT=avro", avsc, "QUERY=SELECT * FROM e"}},
		{
			"an array of arrays",
			[]string{"OUTPUT_FORMAT=protobuf", "FORMAT=avro", avsc, "QUERY=SELECT array_agg(items)" + byUser},
		},
		{"exactly one", []string{"OUTPUT_FORMAT=raw_string"}},
		{
			"set SESSIONIZER_OUTPUT_MODE=upsert",
			[]string{"OUTPUT_FORMAT=raw_string", "ALLOWED_LATENESS=1m", "QUERY=SELECT count(*)" + byUser},
		},
	} {
		p, warnings, err := load(c.settings...)
		if err == nil {
			err = p.ForTopics()
		}
		testbed.Mentions(t, fmt.Sprint(warnings, err), c.says)
	}
}

func TestTheOutputsSchemaFollowsTheQueryAndTheSchemaFile(t *testing.T) {
	p := mustLoad(t, "OUTPUT_FORMAT=protobuf", "FORMAT=avro", schemaFile(t, "click.avsc", "\uFEFF"+clickSchema), `QUERY=
		SELECT user, sum(cents) AS cents, avg(cents) AS mean, max(at) - min(at) AS seconds, min(at) AS began,
			bool_or(cents > 0) AS paid, array_agg(item.price) AS prices, last(item) AS item,
			first(labels.x)::VARCHAR AS x, rank() OVER (PARTITION BY window ORDER BY count(*)) AS place
		FROM e, UNNEST(items) AS item GROUP BY user, TUMBLE(at, '1m')`)

	testbed.SameLines(t, strings.Split(p.Output.Value.Schema(), "\n"), strings.Split(`syntax = "proto3";
package sessionizer;

import "google/protobuf/timestamp.proto";

message Result {
  optional string user = 5;
  optional int64 cents = 6;
  optional double mean = 7;
  optional double seconds = 8;
  .google.protobuf.Timestamp began = 9;
  optional bool paid = 10;
  repeated double prices = 11;
  message Of_item {
    optional double price = 1;
  }
  Of_item item = 12;
  optional string x = 13;
  optional int64 place = 14;
  message Of_window {
    .google.protobuf.Timestamp start = 1;
    .google.protobuf.Timestamp end = 2;
  }
  Of_window window = 1;
  optional string _id = 2;
  .google.protobuf.Timestamp _timestamp = 3;
  message Of__pane {
    optional int64 index = 1;
    optional string timing = 2;
    repeated string replaces = 3;
  }
  Of__pane _pane = 4;
  repeated string _capped = 1000000;
}
`, "\n"))
}

func TestImportsAreFoundFromAFolderAbove(t *testing.T) {
	const click = `syntax = "proto3"; import "page.proto"; message Click { Page page = 1; }`
	root := filepath.Dir(testbed.File(t, "page.proto", `syntax = "proto3"; message Page { string url = 1; }`))
	path := filepath.Join(root, "v1", "click.proto")
	testbed.Must(t, os.Mkdir(filepath.Dir(path), 0o700))
	testbed.Must(t, os.WriteFile(path, []byte(click), 0o600))

	p := mustLoad(t, "FORMAT=protobuf", "SCHEMA_FILE="+path, "OUTPUT_FORMAT=avro", "QUERY=SELECT page.url FROM e")
	testbed.Mentions(t, p.Output.Value.Schema(), `{"name":"url","type":["null","string"],"default":null}`)
}

func TestFieldsKeepTheirTypesUnderOtherNamesAndThroughChoices(t *testing.T) {
	proto := schemaFile(t, "change.proto", `syntax = "proto3";
		message Row { int64 user_id = 1; } message Change { Row before = 1; Row after = 2; }`)
	p, warnings, err := load("FORMAT=protobuf", proto, "OUTPUT_FORMAT=protobuf",
		"QUERY=SELECT after.userId AS a, coalesce(after, before).user_id AS b FROM e")

	testbed.Must(t, err)
	testbed.SameLines(t, warnings, nil)
	testbed.Mentions(t, p.Output.Value.Schema(), "int64 a =", "int64 b =")
}

package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

const clickSchema = `{"type":"record","name":"Click","fields":[
	{"name":"user","type":["null","string"]},{"name":"cents","type":"int"},{"name":"labels","type":{"type":"map","values":"string"}},
	{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
	{"name":"items","type":{"type":"array","items":{"type":"record","name":"Item","fields":[{"name":"price","type":"double"}]}}}]}`

func TestAMistakeAboutFormatsNamesItsFix(t *testing.T) {
	avsc := "SCHEMA_FILE=" + testbed.File(t, "click.avsc", clickSchema)
	proto := "SCHEMA_FILE=" + testbed.File(t, "click.proto", `syntax = "proto3"; message Click { int32 n = 1; } message View { Click click = 1; } message Other {}`)
	const toAvro, byUser = "OUTPUT_FORMAT=avro", " FROM e GROUP BY user, SESSION('1m')"
	odd := strings.Replace(clickSchema, "price", "unit-price", 1)
	doubling := `{"type":"record","name":"R0","fields":[]}`
	for i := range 60 {
		doubling = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`, i+1, doubling, i)
	}
	for says, settings := range map[string][]string{
		"a name that is not allowed":                      {toAvro, "FORMAT=avro", "SCHEMA_FILE=" + testbed.File(t, "odd.avsc", odd), "QUERY=SELECT items FROM e"},
		"write CAST(a AS VARCHAR)":                        {toAvro, "FORMAT=avro", "SCHEMA_FILE=" + testbed.File(t, "huge.avsc", doubling), "QUERY=SELECT a FROM e"},
		"did you mean protobuf?":                          {"FORMAT=protobuff"},
		"needs SESSIONIZER_SCHEMA_REGISTRY_URL":           {"FORMAT=avro"},
		"or else SESSIONIZER_KEY_SCHEMA_FILE":             {"KEY_FORMAT=protobuf"},
		"set SESSIONIZER_FORMAT to avro":                  {avsc},
		"no field usr, so it is NULL; did you mean user?": {"FORMAT=avro", avsc, "KEY=usr"},
		"no field items[].prize":                          {"FORMAT=avro", avsc, "QUERY=SELECT i.prize FROM e, UNNEST(items) AS i"},
		"a time is no number":                             {"FORMAT=avro", avsc, "QUERY=SELECT at::BIGINT FROM e"},
		"name a field of the element too":                 {"DEDUP_BY=id", "QUERY=SELECT i FROM e, UNNEST(items) AS i"},
		"no Avro schema":                                  {"FORMAT=avro", proto},
		"click.avsc:1:1: syntax error":                    {"FORMAT=protobuf", avsc},
		"no such file":                                    {"FORMAT=avro", "SCHEMA_FILE=absent"},
		"did you mean View?":                              {"FORMAT=protobuf", proto, "SCHEMA_MESSAGE=Veiw"},
		"records are read as View":                        {"FORMAT=protobuf", proto},
		"it cannot split avro":                            {"FORMAT=avro", "FRAMING=newline"},
		"the one column value":                            {"FORMAT=raw_string", "KEY=user"},
		"no certificate":                                  {"SCHEMA_REGISTRY_CA_FILE=" + strings.TrimPrefix(avsc, "SCHEMA_FILE=")},
		"plain JSON is json":                              {"OUTPUT_FORMAT=json_schema"},
		"from 1MiB to 4GiB":                               {"UDF_MEMORY=128"},
		"SESSIONIZER_UDFS: absent.wasm":                   {"UDFS=absent.wasm"},
		"write CAST(user AS VARCHAR) AS user":             {toAvro, "QUERY=SELECT user" + byUser},
		"CAST(max(t) - min(t) AS VARCHAR) AS d":           {toAvro, "QUERY=SELECT max(t) - min(t) AS d" + byUser},
		"in array_agg(page), put a CAST around":           {toAvro, "QUERY=SELECT array_agg(page)" + byUser},
		"give it one with AS":                             {toAvro, `QUERY=SELECT count(*) AS "page views"` + byUser},
		"those of * are not known":                        {toAvro, "QUERY=SELECT * FROM e"},
		"write CAST(labels AS VARCHAR) AS labels":         {toAvro, "FORMAT=avro", avsc, "QUERY=SELECT * FROM e"},
		"an array of arrays":                              {"OUTPUT_FORMAT=protobuf", "FORMAT=avro", avsc, "QUERY=SELECT array_agg(items)" + byUser},
		"exactly one":                                     {"OUTPUT_FORMAT=raw_string"},
		"set SESSIONIZER_OUTPUT_MODE=upsert":              {"OUTPUT_FORMAT=raw_string", "ALLOWED_LATENESS=1m", "QUERY=SELECT count(*)" + byUser},
	} {
		cfg, warnings, err := load(settings...)
		if err == nil {
			err = cfg.ForTopics()
		}
		testbed.Mentions(t, fmt.Sprint(warnings, err), says)
	}
}

func TestTheOutputsSchemaFollowsTheQueryAndTheSchemaFile(t *testing.T) {
	cfg, _, err := load("OUTPUT_FORMAT=protobuf", "FORMAT=avro", "SCHEMA_FILE="+testbed.File(t, "click.avsc", "\uFEFF"+clickSchema), `QUERY=
		SELECT user, sum(cents) AS cents, avg(cents) AS mean, max(at) - min(at) AS seconds, min(at) AS began, bool_or(cents > 0) AS paid,
		array_agg(item.price) AS prices, last(item) AS item, first(labels.x)::VARCHAR AS x, rank() OVER (PARTITION BY window ORDER BY count(*)) AS place
		FROM e, UNNEST(items) AS item GROUP BY user, TUMBLE(at, '1m')`)
	testbed.Must(t, err)
	testbed.SameLines(t, strings.Split(cfg.Output.Value.Schema(), "\n"), strings.Split(`syntax = "proto3";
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
	root := filepath.Dir(testbed.File(t, "page.proto", `syntax = "proto3"; message Page { string url = 1; }`))
	path := filepath.Join(root, "v1", "click.proto")
	testbed.Must(t, os.Mkdir(filepath.Dir(path), 0o700))
	testbed.Must(t, os.WriteFile(path, []byte(`syntax = "proto3"; import "page.proto"; message Click { Page page = 1; }`), 0o600))
	cfg, _, err := load("FORMAT=protobuf", "SCHEMA_FILE="+path, "OUTPUT_FORMAT=avro", "QUERY=SELECT page.url FROM e")
	testbed.Must(t, err)
	testbed.Mentions(t, cfg.Output.Value.Schema(), `{"name":"url","type":["null","string"],"default":null}`)
}

func TestFieldsKeepTheirTypesUnderOtherNamesAndThroughChoices(t *testing.T) {
	proto := testbed.File(t, "change.proto", `syntax = "proto3"; message Row { int64 user_id = 1; } message Change { Row before = 1; Row after = 2; }`)
	cfg, warnings, err := load("FORMAT=protobuf", "SCHEMA_FILE="+proto, "OUTPUT_FORMAT=protobuf", "QUERY=SELECT after.userId AS a, coalesce(after, before).user_id AS b FROM e")
	testbed.Must(t, err)
	testbed.SameLines(t, warnings, nil)
	testbed.Mentions(t, cfg.Output.Value.Schema(), "int64 a =", "int64 b =")
}

func TestADecodedKeyIsShuffled(t *testing.T) {
	for keyFormat, want := range map[string]int{"": 0, "raw_string": 0, "avro": 1, "json": 1} {
		if cfg, _, err := load("KEY_FORMAT=" + keyFormat); err != nil || len(cfg.Shuffles(3)) != want {
			t.Errorf("KEY_FORMAT=%s gave %v, %v", keyFormat, cfg.Shuffles(3), err)
		}
	}
}

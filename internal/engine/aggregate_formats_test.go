package engine_test

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestCollectingAggregatesAreReadBackFromAvroAndProtobuf(t *testing.T) {
	const query = `QUERY=SELECT median(_time) AS middle, median(t::BIGINT) AS m, quantile_cont(t / 2, [0, 1]) AS q,
		count_if(t > 1) AS c, string_agg(k ORDER BY t DESC) AS s, mode(lower(k)) AS most, collect_set(lower(k)) AS ks,
		histogram(k)::VARCHAR AS h FROM e GROUP BY TUMBLE('1m')`
	const want = `{"middle":"1970-01-01T00:00:02Z","m":2,"q":[0.5,2],"c":2,"s":"b,b,a","most":"b","ks":["a","b"],` +
		`"h":"{\"a\":1,\"b\":2}"`
	result := newDriver(t, nil, query).feed(line("a", 1), line("b", 2), line("b", 4)).flush().results[0]

	for _, format := range []string{"avro", "protobuf"} {
		loaded, _, err := pipeline.Load(testbed.Environ("TIME=t", "OUTPUT_FORMAT="+format, query))
		testbed.Must(t, err)
		encoded, err := formattest.Encode(loaded.Output.Value, result)
		testbed.Must(t, err)

		schema := testbed.File(t, "result", loaded.Output.Value.Schema())
		reader := newDriver(t, nil, "FORMAT="+format, "SCHEMA_FILE="+schema, "TIME=middle",
			"QUERY=SELECT middle, m, q, c, s, most, ks, h FROM e")
		testbed.Mentions(t, reader.feedRecords(record.Record{Value: encoded}).flush().results[0], want)
	}
}

package engine_test

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAWholeResult(t *testing.T) {
	d := newDriver(t, nil, "KEY=k", "GAP=30s").feed(`{"k":"u7","t":"2026-01-01T00:00:00.25Z"}`).flush()
	// printf '\x00\x06\x47\x48\x46\x24\x10\x90u7' | sha256sum | cut -c 1-32
	const want = `{"k":"u7","events":1,"window":{"start":"2026-01-01T00:00:00.25Z","end":"2026-01-01T00:00:30.25Z"},` +
		`"_id":"17e2d7e3b0d82d6421916f10e445e3f1","_timestamp":"2026-01-01T00:00:30.249999Z"}`
	testbed.SameLines(t, d.results, []string{want})
}

func TestKeysCompareAsTextAndComeOutAsTheyCame(t *testing.T) {
	for _, c := range []struct {
		key    string
		events []string // their members besides the time
		want   []string // the Kafka key, and then the start of the result
	}{
		{
			key:    "a",
			events: []string{`"a":42`, `"a":"42"`},
			want:   []string{`42 {"a":42,"events":2`},
		},
		{
			key:    "a",
			events: []string{`"a":"true"`, `"a":true`},
			want:   []string{`true {"a":"true","events":2`},
		},
		{
			key:    "a",
			events: []string{`"a":100001.0`, `"a":1e2`, `"a":""`},
			want:   []string{`100001.0 {"a":100001.0,"events":1`, `1e2 {"a":1e2,"events":1`},
		},
		{
			key:    "a",
			events: []string{`"a":123456789012345678901234`},
			want:   []string{`123456789012345678901234 {"a":123456789012345678901234,"events":1`},
		},
		{
			key:    "a",
			events: []string{`"a":{"x": [1]}`, `"a":{"x":[1]}`},
			want:   []string{`{"x":[1]} {"a":{"x":[1]},"events":2`},
		},
		{
			key:    "a,b",
			events: []string{`"a":1`, `"a":"1","b":null`, `"a":1,"b":""`},
			want:   []string{`["1",null] {"a":1,"b":null,"events":2`, `["1",""] {"a":1,"b":"","events":1`},
		},
		{
			key:    "user-id, a.id, b[0].id",
			events: []string{`"user-id":"\"","a":{"id":2},"b":[{"id":3}]`},
			want:   []string{`["\"","2","3"] {"user-id":"\"","a_id":2,"b_0_id":3,"events":1`},
		},
	} {
		d := newDriver(t, seeded(1), "KEY="+c.key)
		for _, members := range c.events {
			d.feed(`{"t":0,` + members + `}`)
		}
		var got []string
		for i, result := range d.flush().results {
			start, _, _ := strings.Cut(result, `,"window"`)
			got = append(got, d.keys[i]+" "+start)
		}
		testbed.SameLines(t, got, c.want)
	}
}

func TestRecordMetadata(t *testing.T) {
	const query = `QUERY=SELECT _key, last(_topic), last(_partition), last(_offset), last(_time),
		last(header('h')), last(header('absent')), last("_key") AS field FROM e GROUP BY _key, SESSION('1m')`
	full := record.Record{
		Key:     []byte("k"),
		Value:   []byte(`{"_key":5}`),
		Time:    1e6,
		Headers: []record.Header{{Key: "h", Value: []byte("old")}, {Key: "h", Value: []byte("new")}},
	}
	d := newDriver(t, nil, "TIME=coalesce(t, _kafka_time)", query).feedRecords(record.Record{}, full).flush()
	testbed.Mentions(t, d.results[0], `{"_key":"k","last_topic":"clicks","last_partition":3,"last_offset":1,`+
		`"last_time":"1970-01-01T00:00:01Z","last_header":"new","last_header_2":null,"field":5,`)
}

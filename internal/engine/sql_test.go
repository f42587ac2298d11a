package engine_test

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// runScript reads blocks of events, each followed by lines "expression => JSON".
// The events of a block form one session. wrap makes an expression a column.
func runScript(t *testing.T, path string, wrap func(string) string) {
	script, err := os.ReadFile(path)
	testbed.Must(t, err)
	checked := 0
	for block := range strings.SplitSeq(string(script), "\n\n\n") {
		var events []string
		for text := range strings.Lines(block) {
			text = strings.TrimSpace(text)
			expression, want, isCheck := strings.Cut(text, " => ")
			switch {
			case strings.HasPrefix(text, "{"):
				events = append(events, text)
			case isCheck:
				checked++
				checkColumn(t, events, wrap(strings.TrimSpace(expression)), want)
			case text != "" && text[0] != '#':
				t.Fatalf("cannot read %q", text)
			}
		}
	}
	if checked == 0 {
		t.Fatal("the script checks nothing")
	}
}

func checkColumn(t *testing.T, events []string, expression, want string) {
	t.Helper()
	for _, random := range []*rand.Rand{nil, rand.New(rand.NewPCG(1, 0))} {
		d := newDriver(t, random, "WATERMARK_DELAY=1h", "QUERY=SELECT "+expression+" AS x FROM e GROUP BY SESSION('10s')")
		got, _, _ := strings.Cut(strings.Join(d.feed(events...).flush().results, "\n"), `,"window":`)
		got = strings.TrimPrefix(got, `{"x":`)
		if got != want || len(d.results) != 1 {
			t.Errorf("%s is %s, want %s", expression, got, want)
			return
		}
	}
}

func TestExpressions(t *testing.T) {
	runScript(t, "testdata/expressions.txt", func(expression string) string { return "first(" + expression + ")" })
}

func TestAggregates(t *testing.T) {
	runScript(t, "testdata/aggregates.txt", func(expression string) string { return expression })
}

func TestAWholeResult(t *testing.T) {
	d := newDriver(t, nil, "KEY=k", "GAP=30s").feed(`{"k":"u7","t":"2026-01-01T00:00:00.25Z"}`).flush()
	// printf '\x00\x06\x47\x48\x46\x24\x10\x90u7' | sha256sum | cut -c 1-32
	testbed.SameLines(t, d.results, []string{`{"k":"u7","events":1,"window":{"start":"2026-01-01T00:00:00.25Z","end":"2026-01-01T00:00:30.25Z"},` +
		`"_id":"17e2d7e3b0d82d6421916f10e445e3f1","_timestamp":"2026-01-01T00:00:30.249999Z"}`})
}

func TestKeysCompareAsTextAndComeOutAsTheyCame(t *testing.T) {
	for _, c := range []struct {
		key    string
		values []string
		want   []string // the Kafka key, then the start of the result
	}{
		{"a", []string{`"a":42`, `"a":"42"`}, []string{`42 {"a":42,"events":2`}},
		{"a", []string{`"a":"true"`, `"a":true`}, []string{`true {"a":"true","events":2`}},
		{"a", []string{`"a":100001.0`, `"a":1e2`, `"a":""`}, []string{`100001.0 {"a":100001.0,"events":1`, `1e2 {"a":1e2,"events":1`}},
		{"a", []string{`"a":123456789012345678901234`}, []string{`123456789012345678901234 {"a":123456789012345678901234,"events":1`}},
		{"a", []string{`"a":{"x": [1]}`, `"a":{"x":[1]}`}, []string{`{"x":[1]} {"a":{"x":[1]},"events":2`}},
		{"a,b", []string{`"a":1`, `"a":"1","b":null`, `"a":1,"b":""`}, []string{`["1",null] {"a":1,"b":null,"events":2`, `["1",""] {"a":1,"b":"","events":1`}},
		{"user-id, a.id, b[0].id", []string{`"user-id":"\"","a":{"id":2},"b":[{"id":3}]`}, []string{`["\"","2","3"] {"user-id":"\"","a_id":2,"b_0_id":3,"events":1`}},
	} {
		d := newDriver(t, rand.New(rand.NewPCG(1, 0)), "KEY="+c.key)
		for _, members := range c.values {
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
	d := newDriver(t, nil, "TIME=coalesce(t, _kafka_time)", `QUERY=SELECT _key, last(_topic), last(_partition), last(_offset), last(_time),
		last(header('h')), last(header('absent')), last("_key") AS field FROM e GROUP BY _key, SESSION('1m')`)
	headers := []record.Header{{Key: "h", Value: []byte("old")}, {Key: "h", Value: []byte("new")}}
	d.feedRecords(record.Record{}, record.Record{Key: []byte("k"), Value: []byte(`{"_key":5}`), Time: 1e6, Headers: headers}).flush()
	testbed.Mentions(t, d.results[0], `{"_key":"k","last_topic":"clicks","last_partition":3,"last_offset":1,"last_time":"1970-01-01T00:00:01Z",`+
		`"last_header":"new","last_header_2":null,"field":5,`)
}

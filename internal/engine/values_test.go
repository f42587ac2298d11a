package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// feedKeys feeds a record with each Kafka key, all at one time.
func (d *driver) feedKeys(keys ...string) *driver {
	for _, key := range keys {
		d.feedRecords(record.Record{Key: []byte(key), Value: []byte(`{"t":1}`), Time: record.NoTime})
	}
	return d
}

func TestALocalTimeThatOccursTwiceIsTheOneNearerItsRecord(t *testing.T) {
	first := time.Date(2024, 10, 27, 0, 30, 0, 0, time.UTC)
	kafkaTimes := []int64{record.NoTime, first.Add(time.Minute).UnixMicro(), first.Add(59 * time.Minute).UnixMicro()}
	for _, settings := range [][]string{
		{"TIME_ZONE=Europe/Paris"},
		{"TIME_ZONE=Europe/Paris", "TIME_FORMAT=%Y-%m-%d %H:%M"},
		{"TIME=t AT TIME ZONE z"},
		{"TIME=strptime(t, '%Y-%m-%d %H:%M', z)"},
		{"TIME=t || '[' || z || ']'"},
	} {
		d := newDriver(t, nil, with(settings, "QUERY=SELECT hour(_time) AS h FROM e")...)
		for _, kafkaTime := range kafkaTimes {
			d.feedRecords(record.Record{Value: []byte(`{"t":"2024-10-27 02:30","z":"Europe/Paris"}`), Time: kafkaTime})
		}
		if got := d.summary(); got != `{"h":0} {"h":0} {"h":1}` {
			t.Errorf("%s gave %s", settings, got)
		}
	}
}

func TestKeyFormats(t *testing.T) {
	const (
		uuid       = "123e4567-e89b-12d3-a456-426614174000"
		uuidBytes  = "\x12\x3e\x45\x67\xe8\x9b\x12\xd3\xa4\x56\x42\x66\x14\x17\x40\x00"
		uuidResult = `{"k":"` + uuid + `"} `
	)
	for _, c := range []struct {
		format string
		keys   []string
		want   string
	}{
		{"int", []string{"\x00\x00\x00\x80", "\xff\xff\xff\xff", "12345"}, `{"k":128} {"k":-1} 2:invalid_key`},
		{"long", []string{"\x00\x00\x00\x00\x00\x00\x00\xff", "\x00\x00\x00\x80"}, `{"k":255} 1:invalid_key`},
		{"uuid", []string{strings.ToUpper(uuid), uuidBytes, "x"}, uuidResult + uuidResult + "2:invalid_key"},
		{"hex", []string{"ab", "\xff"}, `{"k":"6162"} {"k":"ff"}`},
		{"raw_string", []string{"é", "\x00\x80", "\xed\xa0\x80"}, `{"k":"é"} {"k":"0080"} {"k":"eda080"}`},
		{"connect_json", []string{`{"schema":{"type":"int64"},"payload":7}`}, `{"k":7}`},
	} {
		d := newDriver(t, nil, "KEY_FORMAT="+c.format, "QUERY=SELECT _key AS k FROM e").feedKeys(c.keys...)
		if got := d.summary(); got != c.want {
			t.Errorf("%s gave %s, want %s", c.format, got, c.want)
		}
	}
}

func TestABinaryKeyIsNotTheTextThatShowsIt(t *testing.T) {
	d := newDriver(t, seeded(1)).feedKeys("\x80", "80", "\x80").flush()
	if got := d.summary(); got != `{"key":"80","events":1} {"key":"80","events":2}` {
		t.Errorf("got %s", got)
	}
	testbed.SameLines(t, d.keys, []string{"80", "\x80"})
}

func TestFunctionsOfABinaryKeyWorkOnItsBytes(t *testing.T) {
	for _, c := range []struct{ query, want string }{
		{"SELECT substring(_key, 3) AS k FROM e", `{"k":"ada"} {"k":""} {"k":"80"}`},
		{
			"SELECT left(_key, 2) || '' AS k, length(_key) AS n FROM e",
			`{"k":"0085","n":5} {"k":"0080","n":2} {"k":"00","n":4}`,
		},
		{"SELECT TRY_CAST(_key AS INT) AS n FROM e", `{"n":null} {"n":null} {"n":80}`},
		{"SELECT count(DISTINCT _key) AS n FROM e GROUP BY TUMBLE('1m')", `{"n":3}`},
		{"SELECT lower(_key) AS k FROM e GROUP BY 1, TUMBLE('1m')", `{"k":"0080"} 0:invalid_json 1:invalid_json`},
		{"SELECT _key AS k FROM e WHERE _key = '0085616461' GROUP BY 1, INSTANT()", `{"k":"0085616461"}`},
	} {
		d := newDriver(t, nil, "QUERY="+c.query).feedKeys("\x00\x85ada", "\x00\x80", "0080").flush()
		if got := d.summary(); got != c.want {
			t.Errorf("%s gave %s, want %s", c.query, got, c.want)
		}
	}
}

func TestEqualBinaryKeysAreOneDistinctValue(t *testing.T) {
	keys := []string{"\x80", "80", "\x80", strings.Repeat("\x81", 40), "\x80", strings.Repeat("\x81", 40)}
	for query, want := range map[string]string{
		"SELECT count(DISTINCT _key) AS n FROM e GROUP BY TUMBLE('1m')":                    `{"n":3}`,
		"SELECT count(DISTINCT _key) AS n FROM e GROUP BY HOP('1m', '2m')":                 `{"n":3} {"n":3}`,
		"SELECT approx_distinct(_key) AS n FROM e GROUP BY TUMBLE('1m')":                   `{"n":3}`,
		"SELECT array_length(array_agg(DISTINCT _key)) AS n FROM e GROUP BY SESSION('1m')": `{"n":3}`,
		"SELECT count(DISTINCT _key) OVER (PARTITION BY TUMBLE('1m')) AS n FROM e":         strings.Repeat(` {"n":3}`, 6)[1:],
	} {
		for seed := range 10 {
			if got := newDriver(t, seeded(uint64(seed)), "QUERY="+query).feedKeys(keys...).flush().summary(); got != want {
				t.Fatalf("with seed %d, %s gave %s, want %s", seed, query, got, want)
			}
		}
	}
}

func TestTextAmongTheNumbersOfAnExtremeGetsAWarning(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT max(p), min(page) FROM e GROUP BY TUMBLE('1m')")
	d.feed(`{"t":1,"p":5,"page":"/a"}`, `{"t":1,"p":"7"}`).feed(`{"t":1,"p":"1,200","page":"/b"}`)
	testbed.SameLines(t, d.warned, []string{`2:not_a_number max(p) "1,200"`})
}

func TestEachPlaceholderOfABatchGetsAWarning(t *testing.T) {
	d := newDriver(t, nil, "KEY=k").feed(line("null", 1), line("null", 1), line("undefined", 1))
	testbed.SameLines(t, d.warned, []string{`0:placeholder_key "null"`, `2:placeholder_key "undefined"`})
}

func TestBytesThatAreNotUTF8HarmOnlyTheirField(t *testing.T) {
	d := newDriver(t, nil, "DEDUP_BY=id", "QUERY=SELECT k, first(city) AS city FROM e GROUP BY k, SESSION('1m')")
	d.feed(
		"{\"t\":1,\"k\":1,\"city\":\"K\xf6ln\",\"\xe9\":0}",
		"{\"t\":1,\"k\":\"Ren\xe9\"}",
		"{\"t\":1,\"k\":1,\"id\":\"\xe9\"}",
	)
	if got := d.flush().summary(); got != "{\"k\":1,\"city\":\"K\uFFFDln\"} 1:invalid_json 2:invalid_json" {
		t.Errorf("got %s", got)
	}
}

func TestAUnitThatPutsEventsIn1970GetsAWarning(t *testing.T) {
	for unit, want := range map[string][]string{
		"unix_ms": {"0:wrong_epoch_unit 1767225000"},
		"unix_s":  nil,
		"auto":    nil,
	} {
		d := newDriver(t, nil, "TIME_FORMAT="+unit, "KEY=k")
		d.feedRecords(record.Record{Value: []byte(line("a", 1767225000)), Time: clock.UnixMicro()})
		testbed.SameLines(t, d.warned, want)
	}
}

// Together the rows have 1.2 GB of text, which no batch may hold.
func TestABatchWithMuchTextIsCut(t *testing.T) {
	const (
		rows   = 150
		length = "length(lpad(k, 8000000, 'padding-padding-padding-padding-'))"
		byKey  = "SELECT k, " + length + " AS n FROM e GROUP BY k, TUMBLE('1m')"
	)
	lines := manyLines(rows, func(i int) string { return line(fmt.Sprint("k", i), 1) })
	run := func(query string) string { return newDriver(t, nil, "QUERY="+query).feed(lines...).flush().summary() }

	for _, query := range []string{
		"SELECT sum(" + length + ") AS n FROM e GROUP BY TUMBLE('1h')",
		"SELECT sum(n) AS n FROM (" + byKey + " HAVING n > 0) GROUP BY TUMBLE('1h')",
	} {
		if got := run(query); got != `{"n":1200000000}` {
			t.Errorf("%s gave %s", query, got)
		}
	}
	if whole := strings.Count(run(byKey), `"n":8000000}`); whole != rows {
		t.Errorf("%d of %d results are whole", whole, rows)
	}
}

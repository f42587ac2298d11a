package main

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// columnOf returns the JSON of one member of each result, with spaces between.
func columnOf(t *testing.T, results, name string) string {
	t.Helper()
	var values []string
	for line := range strings.Lines(results) {
		var result map[string]json.RawMessage
		testbed.Must(t, json.Unmarshal([]byte(line), &result))
		values = append(values, string(result[name]))
	}
	return strings.Join(values, " ")
}

func joinFile(selected, path string) []string {
	return []string{"TIME=t", fmt.Sprintf("QUERY=SELECT %s AS x FROM e LEFT JOIN '%s' p ON p.id = e.k", selected, path)}
}

func TestReplayJoinsEachKindOfFile(t *testing.T) {
	const (
		events = `{"k":1,"t":1}` + "\n" + `{"k":"007","t":2}` + "\n" + `{"k":7,"t":3}`
		lines  = `{"id":1,"price":1.5}` + "\n\n" + `{"id":"007","price":2}`
	)
	for name, content := range map[string]string{
		"p.csv":   "id,price\n1,1.5\n007,2\n",
		"p.CSV":   "\uFEFFPrices\r\n\r\nID;Price\r\n1;1,50\r\n007;2\r\n",
		"p.txt":   "id\tprice\n1\t1.5\n007\t2\n",
		"p.jsonl": lines,
		"p":       lines,
		"p.json":  "[\n" + strings.Replace(lines, "\n", ",", 1) + "\n]",
	} {
		got := invoke(joinFile("CAST(p.price * 2 AS BIGINT)", testbed.File(t, name, content)), events, "replay")
		if x := columnOf(t, got.stdout, "x"); x != "3 4 null" {
			t.Errorf("%s gave %s and %s", name, x, got.stderr)
		}
		testbed.Mentions(t, got.stderr, name+" has 2 rows, and no match for 1 of 3 events (33.3%)")
	}

	const parquet = "../../internal/format/parquet/testdata/nested_v1.parquet"
	got := invoke(joinFile("p.items[0].tags", parquet), `{"k":3,"t":1}`, "replay")
	if x := columnOf(t, got.stdout, "x"); x != "[null]" {
		t.Errorf("Parquet gave %s and %s", x, got.stderr)
	}
}

func TestAGroupsKeyWithADecimalCommaIsStillANumber(t *testing.T) {
	const events = `{"k":1,"t":1}` + "\n" + `{"k":2,"t":2}` + "\n" + `{"k":2,"t":3}`
	query := fmt.Sprintf(`QUERY=SELECT p.price * count(*) AS x FROM e JOIN '%s' p ON p.id = e.k
		GROUP BY p.price, TUMBLE('1h') QUALIFY row_number() OVER (PARTITION BY window_start ORDER BY p.price DESC) = 1`,
		testbed.File(t, "p.csv", "id;price\n1;2,50\n2;10,25\n"))
	got := invoke([]string{"TIME=t", query}, events, "replay")
	if x := columnOf(t, got.stdout, "x"); x != "20.5" {
		t.Errorf("got %s and %s", x, got.stderr)
	}
}

func TestAWrongTableStopsReplayAndCheckBeforeAnyEvent(t *testing.T) {
	for _, test := range []struct{ name, content, says string }{
		{"p.csv", "id,prize\n1,2\n", "has no column price; did you mean prize?"},
		{"p.csv", "id,cost\n", "has no column price; it has id, cost"},
		{"p.jsonl", `{"id":1,"prize":2}`, "has no column price; did you mean prize?"},
		{"p.csv", "id,price\n1,2\n\n1,3\n", "line 2 and line 4"},
		{"p.jsonl", "{\"id\":1,\"price\":2}\n{\"id\":\"1\"}", "line 1 and line 2"},
		{"p.jsonl", "{\"id\":1,\"price\":2}\n{\"id\":", "line 2: "},
		{"p.xlsx", "PK\x03\x04\x14\x00", "save the sheet as CSV"},
		{"p.parquet", "PAR1 and no more", "damaged or cut off"},
		{"p.csv", "", "it is empty"},
	} {
		path := testbed.File(t, test.name, test.content)
		for _, command := range []string{"replay", "check"} {
			got := invoke(joinFile("p.price", path), `{"k":1,"t":1}`, command)
			if got.status != exitWrong || got.stdout != "" {
				t.Errorf("%s of %q gave %+v", command, test.content, got)
			}
			testbed.Mentions(t, got.stderr, path, test.says)
		}
	}

	path := testbed.File(t, "p.csv", "id,price\n1,2\n,3\n")
	testbed.Mentions(t, invoke(joinFile("p.price", path), "", "check").stdout, path+" has 1 row", "1 more")
	testbed.Mentions(t, invoke(joinFile("p.price", path), "", "replay", "--dead-letters", path).stderr, "overwrite")
	testbed.Mentions(t, invoke(joinFile("price", path), "", "check").stderr, "write p.price")
	testbed.Mentions(t, invoke(joinFile("geoip(e.ip)", path), "", "check").stderr, "SESSIONIZER_GEOIP_FILE must")
}

// The events are in order for several chunks, so the trial has made many lookups before it is thrown away.
func TestTheSummaryCountsEachLookupOnceAfterASort(t *testing.T) {
	var events []byte
	for i := range 4999 {
		events = fmt.Appendf(events, `{"k":%d,"t":%d}`+"\n", i%2, 1000+i)
	}
	input := testbed.File(t, "e.jsonl", `{"t":999}`+"\n"+string(events)+`{"k":1,"t":1}`)
	settings := joinFile("sum(p.price)", testbed.File(t, "p.csv", "id,price\n1,2\n"))
	settings[1] += " GROUP BY k, SESSION('1d')"

	got := invoke(settings, "", "replay", input)
	testbed.Mentions(t, got.stderr, "no match for 2500 of 5000 events (50.0%); 1 more had no key")
	testbed.Mentions(t, got.stdout, `"x":5000`)
	testbed.Mentions(t, invoke(settings, `{"t":1}`, "replay").stderr, "no event had a key")
}

func joinTopic(condition string) []string {
	return []string{"TIME=t", "QUERY=SELECT u.plan FROM e LEFT JOIN plans FOR SYSTEM_TIME AS OF e.t u ON " + condition}
}

// planEvents come before ada's first version, after her second, and after her tombstone. The last is of another user.
const planEvents = `{"k":"ada","t":"2026-03-01T09:00:00Z"}
{"k":"ada","t":"2026-03-01T11:30:00Z"}
{"k":"ada","t":"2026-03-01T12:30:00Z"}
{"k":"bo","t":"2026-03-01T13:00:00Z"}`

func TestAFileStandsInForATopic(t *testing.T) {
	const (
		history = `"free" "pro" null null`
		last    = `"pro" "pro" "pro" null`
		byKey   = "u._key = e.k"
	)
	envelopes := func(layout string) (file string) {
		for i, content := range []string{`"{\"id\":\"ada\",\"plan\":\"free\"}"`, `{"id":"ada","plan":"pro"}`, "null"} {
			file += fmt.Sprintf(layout, i, 1772359200000+i*3600000, content)
		}
		return file
	}
	kcat := envelopes(`{"topic":"plans","partition":0,"offset":%d,"ts":%d,"key":"ada","payload":%s}` + "\n")
	rpk := envelopes("{\n \"key\": \"ada\",\n \"value\": %[3]s,\n \"timestamp\": %[2]d,\n \"partition\": 0,\n" +
		" \"offset\": %[1]d\n}\n")

	for _, test := range []struct{ name, content, condition, want, warning string }{
		{"kcat", kcat, byKey, history, ""},
		{"rpk.json", rpk, "u.id = e.k", history, ""},
		{"p.csv", "_key,_kafka_time,plan\nada,2026-03-01 10:00,free\nada,2026-03-01 11:00,pro\nada,2026-03-01 12:00,\n",
			byKey, history, ""},
		{"p.jsonl", `{"_key":"ada","_kafka_time":"2026-03-01T11:00:00Z","plan":"pro"}
			{"_key":"ada","_kafka_time":"2026-03-01T12:00:00Z"}
			{"_key":"ada","_kafka_time":"2026-03-01T10:00:00Z","plan":"free"}`, byKey, history, ""},
		{"p.jsonl", `{"_key":{"id":"ada"},"plan":"pro"}`, "u._key.id = e.k", last, ""},
		{"p.jsonl", `{"key":"ada","value":{"plan":"pro"}}`, byKey, last, ""},
		{"p.jsonl", `{"key":"bob","value":null,"ts":1}{"key":"ada","value":{"plan":"pro"},"ts":2}`, byKey, last, ""},
		{"p.csv", "_KAFKA_TIME,_KEY,PLAN,__deleted\n2026-03-01 10:00,ada,free,false\n2026-03-01 11:00,ada,pro,\n" +
			"2026-03-01 12:00,ada,pro,true\n", byKey, history, ""},
		{"p.csv", "plan,key\npro,ada\n", byKey, last, ""},
		{"p.csv", "user,plan\nada,pro\n", byKey, last, "its first column"},
		{"p.csv", "plan,id\nfree,ada\npro,ada\n", "u.id = e.k", last, "a column _kafka_time would say"},
		{"p.jsonl", `{"_key":"ada","plna":"pro"}`, byKey, "null null null null", "did you mean plna"},
		{"p.jsonl", "", byKey, "null null null null", "it has no rows"},
	} {
		path := testbed.File(t, test.name, test.content)
		got := invoke(joinTopic(test.condition), planEvents, "replay", "--table", "plans="+path)
		warns := strings.Contains(got.stderr, "WARN")
		warnsRightly := strings.Contains(got.stderr, test.warning) && warns == (test.warning != "")
		if plans := columnOf(t, got.stdout, "plan"); plans != test.want || !warnsRightly {
			t.Errorf("%q gave %s, want %s and %q; it said %s", test.content, plans, test.want, test.warning, got.stderr)
		}
	}
}

func TestMistakesInStandingIn(t *testing.T) {
	file := func(content string) string { return "--table=plans=" + testbed.File(t, "p.csv", content) }
	good := file("_key,plan\nada,pro\n")
	for says, args := range map[string][]string{
		"add --table plans=FILE":              nil,
		"did you mean plans?":                 {"--table", "plan=p.csv"},
		"use NAME=FILE":                       {"--table", "p.csv"},
		"plans has a file already":            {good, good},
		"absent.csv: no such file":            {"--table", "plans=absent.csv"},
		"it has no column plan; did you mean": {file("_key,plans\nada,pro\n")},
		`line 2: its Kafka timestamp, "soon"`: {file("_key,_kafka_time,plan\nada,soon,pro\n")},
	} {
		got := invoke(joinTopic("u._key = e.k"), planEvents, append([]string{"replay"}, args...)...)
		if got.status != exitWrong || got.stdout != "" || !strings.Contains(got.stderr, says) {
			t.Errorf("%q gave %+v, want %s", args, got, says)
		}
	}
}

func TestDebeziumsDeleteEndsARowOfAParquetStandIn(t *testing.T) {
	const changes = `{"_key":"ada","at":"2026-03-01T10:00:00Z","op":"c","source":{"ts_ms":1},"plan":"free"}
		{"_key":"ada","at":"2026-03-01T11:00:00Z","op":"u","source":{"ts_ms":2},"plan":"pro"}
		{"_key":"ada","at":"2026-03-01T12:00:00Z","op":"d","source":{"ts_ms":3},"plan":"pro"}`
	path := filepath.Join(t.TempDir(), "plans.parquet")
	convert := []string{"TIME=at", `QUERY=SELECT *, at AS "_kafka_time" FROM changes`}
	written := invoke(convert, changes, "replay", "--output", path)

	got := invoke(joinTopic("u._key = e.k"), planEvents, "replay", "--table", "plans="+path)
	if plans := columnOf(t, got.stdout, "plan"); plans != `"free" "pro" null null` {
		t.Errorf("the plans are %s; the replays said %s%s", plans, written.stderr, got.stderr)
	}
}

package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// replayQuery replays a query over events whose time is t, and fails the test at another exit status.
func replayQuery(t *testing.T, status int, query string, args ...string) outcome {
	t.Helper()
	got := invoke([]string{"TIME=t"}, "", append([]string{"replay", "--query", query}, args...)...)
	if got.status != status {
		t.Fatalf("%s %v: status %d, want %d:\n%s", query, args, got.status, status, got.stderr)
	}
	return got
}

// shuffledEvents returns JSON Lines of several batches in no order, whose times all differ.
func shuffledEvents() string {
	random := rand.New(rand.NewPCG(1, 2))
	var lines strings.Builder
	for _, n := range random.Perm(2200) {
		price := fmt.Sprintf("%d.%02d", random.IntN(90), random.IntN(100))
		if n%11 == 0 {
			price = "null"
		}
		fmt.Fprintf(&lines, `{"id":%d,"u":"é,%d","t":"2024-03-01T%02d:%02d:%02d","price":%s,"shop":"a/%d",`+
			`"device":{"os":"os %d"},"items":[{"n":%d},{"n":1}]}`+"\n",
			n/2, random.IntN(40), n/120, n/2%60, n%2*30, price, n%3, random.IntN(3), n)
	}
	return lines.String()
}

func TestFilesThatDuckDBWritesGiveTheResultsOfTheirJSON(t *testing.T) {
	duckdb, err := exec.LookPath(cmp.Or(os.Getenv("TEST_DUCKDB"), "duckdb"))
	if err != nil {
		t.Skip("this needs duckdb on the PATH, or TEST_DUCKDB")
	}
	testbed.LayOut(t, map[string]string{"e.jsonl": shuffledEvents(), "mixed/_SUCCESS": ""})
	const script = `
		CREATE TABLE e AS SELECT * REPLACE (price::DECIMAL(9, 2) AS price, t::TIMESTAMP AS t) FROM 'e.jsonl';
		CREATE VIEW flat AS SELECT id, u, t, price, shop, device.os AS "device.os" FROM e;
		COPY e TO 'e.parquet';
		COPY e TO 'by_shop' (FORMAT parquet, PARTITION_BY shop, COMPRESSION zstd);
		COPY flat TO 'e.csv.gz';
		COPY flat TO 'e.tsv.zst' (DELIMITER '\t');
		COPY (SELECT * REPLACE (replace(price::TEXT, '.', ',') AS price) FROM flat) TO 'de.csv' (DELIMITER ';');
		COPY (FROM e WHERE id % 3 = 0) TO 'mixed/a.parquet';
		COPY (SELECT 1 AS extra, * FROM flat WHERE id % 3 = 1) TO 'mixed/b.csv';
		COPY (FROM e WHERE id % 3 = 2) TO 'mixed/c' (FORMAT json, PARTITION_BY shop);`
	if output, err := exec.CommandContext(t.Context(), duckdb, "-c", script).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}

	nested := []string{"e.parquet", "by_shop"}
	for query, paths := range map[string][]string{
		"SELECT u, e.shop, round(sum(price) * 100)::BIGINT AS cents, arg_max(device.os, _time) AS os " +
			"FROM e GROUP BY u, e.shop, SESSION('1h')": append(nested, "e.csv.gz", "e.tsv.zst", "de.csv", "mixed"),
		"SELECT shop, sum(item.n) AS n FROM e, UNNEST(items) AS item GROUP BY shop, TUMBLE('1h')": nested,
	} {
		want := replayQuery(t, exitDone, query, "--strict", "e.jsonl").stdout
		if strings.Count(want, "\n") < 50 {
			t.Fatalf("%s gave only:\n%s", query, want)
		}
		for _, path := range paths {
			got := replayQuery(t, exitDone, query, "--strict", path).stdout
			testbed.SameLines(t, testbed.SortedLines(got), testbed.SortedLines(want))
		}
	}
}

func TestCSVAsASpreadsheetSavesIt(t *testing.T) {
	testbed.LayOut(t, map[string]string{
		"a.CSV": "\uFEFFSales;;\r\n;;\r\nU;T;Price\r\n007;1709287260,5;1.200,50\r\n;;\r\n007;2024-03-01 10:00:00;\r\n",
		"b.csv": "t,u,price\n1709287320,caf\xe9,1\n",
	})
	got := replayQuery(t, exitDone, "SELECT u, price, price + 1 AS more FROM e", "--strict", "a.CSV", "b.csv")
	want := `{"u":"007","price":null,"more":null,"_timestamp":"2024-03-01T10:00:00Z"}
{"u":"007","price":"1.200,50","more":1201.5,"_timestamp":"2024-03-01T10:01:00.5Z"}
{"u":"café","price":"1","more":2,"_timestamp":"2024-03-01T10:02:00Z"}
`
	if got.stdout != want {
		t.Errorf("got\n%swant\n%s", got.stdout, want)
	}
	if strings.Count(got.stderr, "b.csv: line 2 is not UTF-8") != 1 {
		t.Errorf("the log is:\n%s", got.stderr)
	}
}

func TestASpreadsheetsTimeIsReadRightlyOrRefusedWithTheCause(t *testing.T) {
	for cell, says := range map[string]string{
		"45352,4167":           "count of days",
		"45352":                "count of days",
		"1,70929E+12":          "rounded it to six digits",
		"01.03.2024 10:00":     "'%d.%m.%Y %H:%M' or to '%m.%d.%Y %H:%M'",
		"3/1/24 10:00:00.5 PM": "'%d/%m/%y %I:%M:%S.%f %p' or to '%m/%d/%y %I:%M:%S.%f %p'",
		"2024-03-01":           "no time of day",
	} {
		testbed.LayOut(t, map[string]string{"e.csv": "u;t\na;" + cell + "\nb;" + cell})
		got := replayQuery(t, exitFailed, "SELECT u FROM e", "--strict", "e.csv")
		testbed.Mentions(t, got.stderr, says, "2 records were rejected as bad_time")
	}

	testbed.LayOut(t, map[string]string{
		"e.csv":    "u;t\na;0\na;99\na;45352\na;1,7092872E+09\na;2024/03/01 10:00\n",
		"days.csv": "u;t\na;45352\n",
	})
	replayQuery(t, exitDone, "SELECT u FROM e", "--strict", "e.csv")
	got := invoke([]string{"TIME=t", "TIME_FORMAT=unix_s", "QUERY=SELECT u FROM e"}, "", "replay", "days.csv")
	testbed.Mentions(t, got.stdout, "1970-01-01T12:35:52Z")
}

func TestStdinIsCSVIfAHeaderComesBeforeAnyJSON(t *testing.T) {
	const event = `{"u":"a","t":1}` + "\n"
	for _, stdin := range []string{
		"u,t\na,1",
		"Sales\r\n\r\nU;T\r\na;1\r\n" + strings.Repeat(";\r\n", 100_000),
		"\xff\xfeu\x00\t\x00t\x00\n\x00a\x00\t\x001\x00",
		"started, at last\n" + event,
		`"x","t","y"]}` + "\n" + event,
		event + "u,t\nb,2\n",
	} {
		got := invoke([]string{"TIME=t", "QUERY=SELECT u FROM e"}, stdin, "replay")
		if got.status != exitDone || got.stdout != `{"u":"a","_timestamp":"1970-01-01T00:00:01Z"}`+"\n" {
			t.Errorf("%.40q gave %+v", stdin, got)
		}
	}
}

func TestWholeRowsDuplicatesAndErasuresOfCSV(t *testing.T) {
	testbed.LayOut(t, map[string]string{"day=1/e.csv": "id,u,t,kind\n1,a,9,\n1,a,9,\n2,b,3,\n3,b,5,forget\n"})
	settings := []string{"TIME=t", "DEDUP_BY=id", "QUERY=SELECT * FROM e WHERE u = 'a'"}
	want := `{"id":"1","u":"a","t":"9","kind":null,"day":1,"_timestamp":"1970-01-01T00:00:09Z"}` + "\n"
	if got := invoke(settings, "", "replay", "."); got.stdout != want {
		t.Errorf("got %+v, want %s", got, want)
	}

	got := invoke([]string{"TIME=t", "KEY=u", "FORGET_WHEN=kind = 'forget'"}, "", "replay", ".")
	testbed.Mentions(t, got.stderr, "1 erased) gave 1 results")
	testbed.Mentions(t, got.stdout, `"u":"a"`)
}

func TestDeadLettersShowTheRowAndItsPlace(t *testing.T) {
	testbed.LayOut(t, map[string]string{
		"e.csv":   "u,t,note\na,1,\"two\nlines\"\nb,soon,x\nc,2,too,many\nd,3,\n",
		"e.jsonl": `{"u":"a","at":1,"t":1}` + "\n" + `{"u":"b","at":null,"t":2,"unread":[7]}`,
	})
	replayQuery(t, exitDone, "SELECT * FROM e", "e.jsonl", "--output", "e.parquet")

	got := replayQuery(t, exitDone, "SELECT u FROM e", "e.csv", "--dead-letters", "dead")
	testbed.Mentions(t, got.stderr, "2 bad) gave 2 results")
	testbed.Mentions(t, testbed.Content(t, "dead"), `"reason":"invalid_csv"`,
		`{"file":"e.csv","line":4},"record":"b,soon,x"}`, `{"file":"e.csv","line":5},"record":"c,2,too,many"}`)

	invoke([]string{"TIME=at", "KEY=u"}, "", "replay", "e.parquet", "--dead-letters", "dead")
	testbed.Mentions(t, testbed.Content(t, "dead"), `{"file":"e.parquet","record":2}`, `\"u\":\"b\"`, `\"unread\":`)
}

func TestStrictFailsWithTheCauseAndStillWritesTheResults(t *testing.T) {
	const sum = "SELECT u, sum(price) AS spent FROM e GROUP BY u, SESSION('10s')"
	for content, says := range map[string]string{
		"u,t,prize\na,1,1\n":           "no record has the field price (did you mean prize?)",
		"u,t,price\na,1,1\na,soon,1\n": "1 record was rejected as bad_time",
		"u,t,price\na,1,1\na,1,1,5\n":  "1 record was rejected as invalid_csv",
		"u,t,price\na,99,1\nb,1,1\n":   "1 record was rejected as late",
		"u,t,price\na,1,free\n":        `1 value counted as NULL (first in sum(price), a value is no number: "free")`,
	} {
		testbed.LayOut(t, map[string]string{"e.csv": content, "q.sql": sum})
		settings := []string{"TIME=t", "WATERMARK_DELAY=0s", "BAD_DATA=drop", "QUERY=overruled"}
		lenient := invoke(settings, "", "replay", "--query-file", "q.sql", "e.csv")
		strict := invoke(settings, "", "replay", "--query-file", "q.sql", "e.csv", "--strict", "--output", "o.jsonl")
		if lenient.status != exitDone || strict.status != exitFailed || testbed.Content(t, "o.jsonl") != lenient.stdout {
			t.Errorf("%q gave %+v and %+v", content, lenient, strict)
		}
		testbed.Mentions(t, lenient.stdout, `"u":"a"`)
		testbed.Mentions(t, strict.stderr, "--strict: "+says+"\n")
	}
}

func TestReplayOverwritesNothingThatItReadsAndLeavesNoHalfOutput(t *testing.T) {
	const events = "u,t\na,1\n"
	testbed.LayOut(t, map[string]string{"in/e.csv": events, "old.csv": events, "cut.parquet": "PAR1", "none.parquet": ""})
	for args, says := range map[string]string{
		"in --output ./in/e.csv":                   "--output would overwrite the input in/e.csv",
		"in --dead-letters in/e.csv":               "--dead-letters would overwrite the input in/e.csv",
		"in --output o.csv --dead-letters ./o.csv": "--output and --dead-letters both name o.csv",
		"in --query-file old.csv":                  "--query and --query-file are both given",
	} {
		testbed.Mentions(t, replayQuery(t, exitWrong, "SELECT u FROM e", strings.Fields(args)...).stderr, says)
	}
	for path, says := range map[string]string{"cut.parquet": "damaged or cut off", "none.parquet": "it is empty"} {
		got := replayQuery(t, exitFailed, "SELECT u FROM e", "in", path, "--output", "old.csv")
		testbed.Mentions(t, got.stderr, "cannot read "+path, says, "old.csv is not written")
	}
	if testbed.Content(t, "in/e.csv") != events || testbed.Content(t, "old.csv") != events {
		t.Error("a file has changed")
	}
}

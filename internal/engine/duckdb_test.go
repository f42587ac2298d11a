package engine_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

var duckSeeds = flag.Uint64("duckdb-seeds", 6, "data sets to compare with DuckDB, with 25 queries each")

// randomLines has NULLs and ties, and is out of order by up to so many seconds.
func randomLines(random *rand.Rand, disorder int) (lines []string) {
	m := queryMaker{Rand: random}
	now := random.IntN(2000) - 100
	for id := range 40 + random.IntN(140) {
		now += random.IntN(3) * random.IntN(2+random.IntN(2)*random.IntN(12))
		lines = append(lines, fmt.Sprintf(`{"id":%d,"t":%d,"k":%s,"g":%s,"n":%s,"x":%s,"s":%s}`, id, now-random.IntN(disorder+1),
			m.pick(`"a"`, `"a"`, `"b"`, `"c"`), m.pick(`"u"`, `"v"`, `""`, "null"), m.pick("1", "2", "3", "4", "5", "8", "-2", "null"),
			m.pick("0.25", "1.5", "2", "3.75", "-1", "10", "null"), m.pick(`"p"`, `"q"`, `"Q"`, `"long and the same a"`, `"long and the same b"`, "null")))
	}
	return lines
}

// table returns the rows that a reader of results is left with, sorted, with floats rounded.
func table(t *testing.T, results []string) (rows []string) {
	byID := map[string]string{}
	for _, result := range results {
		var row map[string]any
		var marks struct {
			ID   string                      `json:"_id"`
			Pane struct{ Replaces []string } `json:"_pane"`
		}
		testbed.Must(t, cmp.Or(json.Unmarshal([]byte(result), &row), json.Unmarshal([]byte(result), &marks)))
		for _, id := range marks.Pane.Replaces {
			delete(byID, id)
		}
		maps.DeleteFunc(row, func(name string, _ any) bool { return name[0] == '_' || name == "window" })
		for name, v := range row {
			if x, ok := v.(float64); ok && x != float64(int64(x)) {
				row[name] = float64(int64(x*1e6+0.123*min(max(x*1e9, -1), 1))) / 1e6
			}
		}
		switch text, _ := json.Marshal(row); {
		case len(row) == 0:
		case marks.ID == "":
			rows = append(rows, string(text))
		default:
			byID[marks.ID] = string(text)
		}
	}
	return slices.Sorted(slices.Values(slices.AppendSeq(rows, maps.Values(byID))))
}

func findDuckDB(t *testing.T) string {
	duckdb, err := exec.LookPath(cmp.Or(os.Getenv("TEST_DUCKDB"), "duckdb"))
	if err != nil {
		t.Skip("needs DuckDB")
	}
	return duckdb
}

// askDuckDB returns each query's rows, in JSON. The table e has the lines, read as the columns say.
func askDuckDB(t *testing.T, duckdb string, lines []string, columns string, queries []twinQuery) (answers [][]string) {
	dir := t.TempDir()
	testbed.Must(t, os.WriteFile(filepath.Join(dir, "e.json"), []byte(strings.Join(lines, "\n")), 0o600))
	script := "SET threads = 1; SET TimeZone = 'UTC'; CREATE TABLE e AS FROM read_json('e.json', columns = {" + columns + "});\n"
	for i, q := range queries {
		script += fmt.Sprintf("COPY (%s) TO '%d.json';\n", q.duck, i)
	}
	command := exec.CommandContext(t.Context(), duckdb, "-bail")
	command.Dir = dir
	command.Stdin = strings.NewReader(script)
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("DuckDB: %v\n%s", err, out)
	}
	for i := range queries {
		text, err := os.ReadFile(filepath.Join(dir, fmt.Sprint(i, ".json")))
		testbed.Must(t, err)
		answers = append(answers, slices.Collect(strings.Lines(string(text))))
	}
	return answers
}

func TestRandomQueriesGiveWhatDuckDBGives(t *testing.T) {
	const columns = "id: 'BIGINT', t: 'BIGINT', k: 'VARCHAR', g: 'VARCHAR', n: 'BIGINT', x: 'DOUBLE', s: 'VARCHAR'"
	duckdb := findDuckDB(t)
	rowsInAll := 0
	inHand := ""
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(inHand)
		}
	})
	forSeeds(t, *duckSeeds, func(t *testing.T, random *rand.Rand) {
		delay := random.IntN(10)
		lateness := random.IntN(2) * random.IntN(10)
		m := queryMaker{random, []int{86400, 86400, 2 + random.IntN(20)}[random.IntN(3)]}
		lines := randomLines(random, delay+lateness)
		queries := make([]twinQuery, 25)
		for i := range queries {
			queries[i] = m.query()
		}
		for i, answer := range askDuckDB(t, duckdb, lines, columns, queries) {
			want := table(t, answer)
			settings := []string{
				"QUERY=" + queries[i].ours, fmt.Sprintf("WATERMARK_DELAY=%ds", delay), fmt.Sprintf("ALLOWED_LATENESS=%ds", lateness), fmt.Sprintf("STATE_TTL=%ds", m.ttl),
			}
			rowsInAll = rowsInAll + len(want)
			inHand = fmt.Sprintf("%s\n\nDuckDB: %s", settings, queries[i].duck)
			whole := newDriver(t, nil, settings...).feed(lines...).flush()
			testbed.SameLines(t, table(t, whole.results), want)
			testbed.SameLines(t, whole.rejected, nil)
			if pieces := newDriver(t, random, settings...).feed(lines...).flush(); !queries[i].running {
				testbed.SameLines(t, pieces.results, whole.results)
			} else {
				testbed.SameLines(t, table(t, pieces.results), want)
			}
			if len(whole.job.Plan.Stages) > 1 {
				testbed.SameLines(t, table(t, runInTiers(t, random, lines, settings...).results), want)
			}
		}
	})
	if rowsInAll < 500*int(*duckSeeds) {
		t.Errorf("the queries gave only %d rows", rowsInAll)
	}
}

package engine_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math"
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

const queriesPerSeed = 25

// dialects is a query, or a part of one, in our SQL and in DuckDB's.
type dialects struct{ ours, duck string }

func inBoth(sql string) dialects { return dialects{ours: sql, duck: sql} }

// comparison runs queries here and in DuckDB.
type comparison struct {
	duckdb  string // the program
	rows    int    // that DuckDB has given in all
	current string // describes the query that is being compared
}

func newComparison(t *testing.T) *comparison {
	duckdb, err := exec.LookPath(cmp.Or(os.Getenv("TEST_DUCKDB"), "duckdb"))
	if err != nil {
		t.Skip("needs DuckDB")
	}
	c := &comparison{duckdb: duckdb}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.current)
		}
	})
	return c
}

// ask returns each query's rows from DuckDB, in JSON. The table e has the lines, read as the columns say.
func (c *comparison) ask(t *testing.T, lines []string, columns string, queries []string) [][]string {
	dir := t.TempDir()
	testbed.Must(t, os.WriteFile(filepath.Join(dir, "e.json"), []byte(strings.Join(lines, "\n")), 0o600))
	script := "SET threads = 1; SET TimeZone = 'UTC';\n" +
		"CREATE TABLE e AS FROM read_json('e.json', columns = {" + columns + "});\n"
	for i, query := range queries {
		script += fmt.Sprintf("COPY (%s) TO '%d.json';\n", query, i)
	}

	command := exec.CommandContext(t.Context(), c.duckdb, "-bail")
	command.Dir = dir
	command.Stdin = strings.NewReader(script)
	if out, err := command.CombinedOutput(); err != nil {
		t.Fatalf("DuckDB: %v\n%s", err, out)
	}

	var answers [][]string
	for i := range queries {
		text := testbed.Content(t, filepath.Join(dir, fmt.Sprint(i, ".json")))
		answers = append(answers, slices.Collect(strings.Lines(text)))
	}
	return answers
}

// begin notes which query is being compared, and how many rows it should give.
func (c *comparison) begin(settings []string, duckQuery string, rows int) {
	c.current = fmt.Sprintf("%s\n\nDuckDB: %s", settings, duckQuery)
	c.rows += rows
}

// checkTable checks that a query gives a table, in one task and in tiers, with no record rejected and no value lost.
// tableOf makes such a table of results.
func checkTable(
	t *testing.T, random *rand.Rand, lines, settings, want []string, tableOf func(*testing.T, []string) []string,
) {
	t.Helper()
	d := newDriver(t, random, settings...).feed(lines...).flush()
	testbed.SameLines(t, tableOf(t, d.results), want)
	testbed.SameLines(t, slices.Concat(d.rejected, d.warned), nil)
	if len(d.job.Plan.Stages) > 1 {
		testbed.SameLines(t, tableOf(t, runInTiers(t, random, lines, settings...)), want)
	}
}

func (c *comparison) checkCoverage(t *testing.T, rowsPerSeed int) {
	if c.rows < rowsPerSeed*int(*duckSeeds) {
		t.Errorf("the queries gave only %d rows", c.rows)
	}
}

// randomLines returns events with NULLs and ties, which are out of order by up to the given seconds.
func randomLines(random *rand.Rand, maxBehind int) []string {
	now := random.IntN(2000) - 100
	return manyLines(40+random.IntN(140), func(id int) string {
		now += random.IntN(3) * random.IntN(2+random.IntN(2)*random.IntN(12))
		return fmt.Sprintf(`{"id":%d,"t":%d,"k":%s,"g":%s,"n":%s,"x":%s,"s":%s}`, id, now-random.IntN(maxBehind+1),
			pick(random, `"a"`, `"a"`, `"b"`, `"c"`),
			pick(random, `"u"`, `"v"`, `""`, "null"),
			pick(random, "1", "2", "3", "4", "5", "8", "-2", "null"),
			pick(random, "0.25", "1.5", "2", "3.75", "-1", "10", "null"),
			pick(random, `"p"`, `"q"`, `"Q"`, `"long and the same a"`, `"long and the same b"`, "null"))
	})
}

// isStampMember reports whether the engine, and not SELECT, puts a member in a result.
func isStampMember(name string) bool { return strings.HasPrefix(name, "_") || name == "window" }

// roundFloat keeps six decimals. It rounds at an odd threshold, which no result of small numbers lies near.
func roundFloat(x float64) float64 {
	if x == math.Trunc(x) {
		return x
	}
	sign := min(max(x*1e9, -1), 1)
	return float64(int64(x*1e6+0.123*sign)) / 1e6
}

// roundFloats rounds a number, or the numbers in an array.
func roundFloats(member any) any {
	switch member := member.(type) {
	case float64:
		return roundFloat(member)
	case []any:
		for i, element := range member {
			member[i] = roundFloats(element)
		}
	}
	return member
}

// finalTable returns the rows that a reader of the results is left with, sorted, with floats rounded.
func finalTable(t *testing.T, results []string) []string {
	type revision struct {
		ID   string                      `json:"_id"`
		Pane struct{ Replaces []string } `json:"_pane"`
	}
	revisions := parseResults[revision](t, results)

	var rows []string
	rowsByID := map[string]string{}
	for i, row := range parseResults[map[string]any](t, results) {
		for _, id := range revisions[i].Pane.Replaces {
			delete(rowsByID, id)
		}
		for name, member := range row {
			if isStampMember(name) {
				delete(row, name)
			} else {
				row[name] = roundFloats(member)
			}
		}
		if len(row) == 0 { // a retraction
			continue
		}

		text, err := json.Marshal(row)
		testbed.Must(t, err)
		if id := revisions[i].ID; id == "" {
			rows = append(rows, string(text))
		} else {
			rowsByID[id] = string(text)
		}
	}
	return sorted(slices.AppendSeq(rows, maps.Values(rowsByID)))
}

func TestRandomQueriesGiveWhatDuckDBGives(t *testing.T) {
	const columns = "id: 'BIGINT', t: 'BIGINT', k: 'VARCHAR', g: 'VARCHAR', n: 'BIGINT', x: 'DOUBLE', s: 'VARCHAR'"
	c := newComparison(t)
	forSeeds(t, *duckSeeds, func(t *testing.T, random *rand.Rand) {
		delay := random.IntN(10)
		lateness := random.IntN(2) * random.IntN(10)
		g := queryGenerator{Rand: random, ttl: pick(random, 86400, 86400, 2+random.IntN(20))}
		lines := randomLines(random, delay+lateness)
		var queries []relation
		var duckQueries []string
		for range queriesPerSeed {
			query := g.query()
			queries = append(queries, query)
			duckQueries = append(duckQueries, query.duck)
		}

		for i, answer := range c.ask(t, lines, columns, duckQueries) {
			want := finalTable(t, answer)
			settings := []string{
				"QUERY=" + queries[i].ours,
				fmt.Sprintf("WATERMARK_DELAY=%ds", delay),
				fmt.Sprintf("ALLOWED_LATENESS=%ds", lateness),
				fmt.Sprintf("STATE_TTL=%ds", g.ttl),
			}
			c.begin(settings, queries[i].duck, len(want))

			plain := newDriver(t, nil, settings...).feed(lines...).flush()
			testbed.SameLines(t, finalTable(t, plain.results), want)
			testbed.SameLines(t, plain.rejected, nil)

			inPieces := newDriver(t, random, settings...).feed(lines...).flush()
			if queries[i].running { // only its final table is fixed
				testbed.SameLines(t, finalTable(t, inPieces.results), want)
			} else {
				testbed.SameLines(t, inPieces.byKey(), plain.byKey())
			}
			if !queries[i].running && !plain.state().FollowsHolds() { // a held key's results may overtake others
				testbed.SameLines(t, inPieces.results, plain.results)
			}

			if len(plain.job.Plan.Stages) > 1 {
				testbed.SameLines(t, finalTable(t, runInTiers(t, random, lines, settings...)), want)
			}
		}
	})
	c.checkCoverage(t, 500)
}

package engine_test

import (
	"fmt"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestLeavingOutOutrankedRowsChangesNoTopN(t *testing.T) {
	random := seeded(6)
	orders := []string{
		"n DESC, k, g", "n, k DESC, g", "k DESC, g", "n", "total DESC, other, k", "g, n DESC, k",
		"total NULLS FIRST, k", "total DESC NULLS FIRST", "n DESC, total NULLS FIRST", "total NULLS LAST",
	}
	for round := range 40 {
		// One rare key, which is seldom near the top, can settle whether the others are ordered as text or as numbers.
		rare := pick(random, "777", `"888"`, "null")
		prefix := pick(random, "", "", "p")
		lines := manyLines(500, func(i int) string {
			n := random.IntN(60)
			k := fmt.Sprintf(`"%s%d"`, prefix, n*n*n)
			if random.IntN(100) == 0 {
				k = pick(random, `"x"`, `"x"`, rare)
			}
			v := pick(random, "0.5", "1.5", "2.5", "null", `"no number"`)
			return fmt.Sprintf(`{"k":%s,"g":%d,"v":%s,"t":%d}`, k, random.IntN(1+round%2), v, 1e9+i/20)
		})
		query := fmt.Sprintf(`QUERY=SELECT k, count(*) AS n, sum(v) AS total, sum(v * 2.1) AS other,
			%s() OVER (PARTITION BY window%s ORDER BY %s) AS place FROM e GROUP BY k, g, %s QUALIFY place`,
			pick(random, "row_number", "rank", "dense_rank"), pick(random, "", ", g"),
			orders[round/2%len(orders)], pick(random, "HOP('5s', '10s')", "TUMBLE('10s')"))

		// The planner does not see that the second query bounds the rank, so that query keeps every row.
		got := newDriver(t, nil, query+" <= 3").feed(lines...).flush()
		want := newDriver(t, nil, query+" + 0 <= 3").feed(lines...).flush()
		if len(want.results) < 9 {
			t.Fatalf("%s gave only %d results", query, len(want.results))
		}
		testbed.SameLines(t, got.results, want.results)
		testbed.SameLines(t, got.warned, want.warned)
	}
}

func TestResultsAreScreenedOnlyIfNothingIsComputedBeforeTheTopN(t *testing.T) {
	const top = " QUALIFY rank() OVER (PARTITION BY window ORDER BY n DESC, k) <= 3"
	for query, want := range map[string]bool{
		"SELECT k, count(*) AS n FROM e GROUP BY k, HOP('1m', '5m')" + top:              true,
		"SELECT k, g, sum(v) AS n FROM e GROUP BY k, g, TUMBLE('1m')" + top:             true,
		"SELECT k, count(*) AS n FROM e GROUP BY k, TUMBLE('1m') HAVING n > 1" + top:    false,
		"SELECT k, count(*) AS n, 1 / sum(v) FROM e GROUP BY k, TUMBLE('1m')" + top:     false,
		"SELECT k, count(*) AS n FROM e GROUP BY k, TUMBLE('1m')" + top + " + count(*)": false,
	} {
		if got := newJob(t, "QUERY="+query).IsScreened(0); got != want {
			t.Errorf("%s: screened is %t", query, got)
		}
	}
}

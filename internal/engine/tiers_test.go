package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// runInTiers returns a job's results with a shuffle wherever the plan has an exchange. No row may be rejected.
func runInTiers(t *testing.T, random *rand.Rand, lines []string, settings ...string) []string {
	d := newTieredDriver(t, random, settings...).feed(lines...).flush()
	testbed.SameLines(t, d.rejected, nil)
	return d.results
}

func TestDroppingRowsBeforeAShuffleChangesNoTopN(t *testing.T) {
	random := seeded(4)
	for round := range 24 {
		// A rare value can settle whether the others are ordered as text or as numbers.
		rare := pick(random, `"x"`, "7", "null", `"8"`)
		prefix := []string{"", "p"}[round%2]
		groups := 1 + round%3*200
		lines := manyLines(1500, func(i int) string {
			v := fmt.Sprintf(`"%s%d"`, prefix, random.IntN(120))
			if random.IntN(300) == 0 {
				v = rare
			}
			return fmt.Sprintf(`{"k":%d,"g":%d,"v":%s,"t":%d}`, random.IntN(600), random.IntN(groups), v, 1e9+i/40)
		})
		query := fmt.Sprintf(`QUERY=SELECT k, count(*) AS n, last(v) AS w,
			%s() OVER (PARTITION BY window, g ORDER BY %s) AS place
			FROM e GROUP BY k, g, HOP('10s', '20s') QUALIFY place <= 3`,
			pick(random, "row_number", "rank", "dense_rank"), pick(random, "w", "n DESC, w DESC", "n"))

		want := newDriver(t, nil, query).feed(lines...).flush().results
		if len(want) < 12 {
			t.Fatalf("%s gave only %d results", query, len(want))
		}
		testbed.SameLines(t, sorted(runInTiers(t, random, lines, query)), sorted(want))
	}
}

func TestATopNShufflesFewOfItsRows(t *testing.T) {
	d := newTieredDriver(t, nil, `QUERY=SELECT k, sum(v) AS n FROM e GROUP BY k, TUMBLE('1h')
		QUALIFY rank() OVER (PARTITION BY window ORDER BY n DESC) <= 3`)
	for k, v := range seeded(5).Perm(2000) {
		d.produce(fmt.Sprintf(`{"k":%d,"v":%d,"t":1000000000}`, k, v))
	}
	if rows := d.flush().shuffledRows; rows < 3 || rows > 100 {
		t.Errorf("%d of 2000 rows are shuffled", rows)
	}
}

package engine_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// askClickHouse returns a query's rows in JSON. The file e.json has the lines. TEST_CHDB names the folder of the
// Python package chdb, which is ClickHouse.
func askClickHouse(t *testing.T, lines []string, query string) []string {
	folder := os.Getenv("TEST_CHDB")
	if folder == "" {
		t.Skip("needs ClickHouse")
	}
	dir := t.TempDir()
	testbed.Must(t, os.WriteFile(filepath.Join(dir, "e.json"), []byte(strings.Join(lines, "\n")), 0o600))

	var problems strings.Builder
	command := exec.CommandContext(t.Context(), "python3", "-m", "chdb", query, "JSONEachRow")
	command.Dir = dir
	command.Env = append(os.Environ(), "PYTHONPATH="+folder)
	command.Stderr = &problems
	out, err := command.Output()
	if err != nil {
		t.Fatalf("ClickHouse: %v\n%s", err, &problems)
	}
	return slices.Collect(strings.Lines(string(out)))
}

// distinctTimeLines returns events with the fields of the funnelSteps, a little out of order, and never two at once.
func distinctTimeLines(random *rand.Rand, count int) []string {
	return manyLines(count, func(i int) string {
		key := random.IntN(1 + random.IntN(8)) // some keys have few events, and so short chains
		return fmt.Sprintf(`{"t":%d,"k":%d,"g":%s,"n":%d,"x":%d,"s":%s}`, 1000+(i^3), key,
			pick(random, `"u"`, `""`, `""`), random.IntN(9), random.IntN(5), pick(random, `"p"`, `"q"`, `"r"`, `"s"`))
	})
}

func TestAFunnelsLevelIsThatOfClickHouse(t *testing.T) {
	const width = 100
	var ours, theirs string
	for _, within := range []int{0, 6, 15, 30, 60} {
		ours += fmt.Sprintf(", %s.level AS within_%d", funnelCall(within), within)
		theirs += fmt.Sprintf(", windowFunnel(%d, 'strict_once')(t, %s) AS within_%d",
			cmp.Or(within, width), strings.Join(funnelSteps, ", "), within)
	}

	random := seeded(1)
	lines := distinctTimeLines(random, 4000)
	want := finalTable(t, askClickHouse(t, lines, fmt.Sprintf(`SELECT k, toInt32(t - t %% %d) AS start %s
		FROM file('e.json', JSONEachRow, 't UInt32, k Int32, g String, n Int32, x Int32, s String')
		GROUP BY k, start`, width, theirs)))
	for level := range len(funnelSteps) + 1 {
		testbed.Mentions(t, strings.Join(want, ""), fmt.Sprintf(`"within_30":%d`, level))
	}

	query := fmt.Sprintf("QUERY=SELECT k, epoch(window_start) AS start %s FROM e GROUP BY k, TUMBLE('%ds')", ours, width)
	testbed.SameLines(t, finalTable(t, newDriver(t, random, query).feed(lines...).flush().results), want)
}

package engine_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func liveHeap() int {
	runtime.GC()
	runtime.GC() // what earlier tests have left in pools goes only now
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// No other test runs meanwhile, since this test is not parallel.
func TestBytesIsNearTheHeap(t *testing.T) {
	lines := manyLines(15_000, func(i int) string {
		return fmt.Sprintf(`{"t":%d,"k":"user-%d","few":%d,"n":%d,"p":"/some/page/%[4]d"}`, i/25, i*7%5000, i%50, i)
	})
	for _, query := range []string{
		"SELECT count(*), sum(n) FROM e GROUP BY k, SESSION('1m')",
		"SELECT first(p), max(p), last(lpad(p, 300, 'x')) FROM e GROUP BY k, SESSION('1h')",
		"SELECT array_agg(p) FROM e GROUP BY k, SESSION('1h')",
		"SELECT count(DISTINCT p) FROM e GROUP BY few, SESSION('1h')",
		"SELECT median(n) FROM e GROUP BY k, SESSION('1h')",
		"SELECT median(n) FROM e GROUP BY few, SESSION('1h')",
		"SELECT mode(p) FROM e GROUP BY k, SESSION('1h')",
		"SELECT histogram(p) FROM e GROUP BY few, SESSION('1h')",
		"SELECT string_agg(p ORDER BY n) FROM e GROUP BY k, SESSION('1h')",
		"SELECT approx_distinct(p) FROM e GROUP BY k, SESSION('1h')",
		"SELECT approx_distinct(p) FROM e GROUP BY few, SESSION('1h')",
		"SELECT approx_quantile(n, 0.5) FROM e GROUP BY k, SESSION('1h')",
		"SELECT approx_quantile(n, 0.5) FROM e GROUP BY few, TUMBLE('2m')",
		"SELECT first(p) FROM e GROUP BY k, SESSION('1h', max_events => 100)",
		"SELECT avg(n) FROM e GROUP BY k, TUMBLE('1m')",
		"SELECT sum(n) FROM e GROUP BY k, HOP('1m', '1h')",
		"SELECT sum(n) FROM e GROUP BY k",
		"SELECT lag(p) OVER w, sum(n) OVER w FROM e WINDOW w AS (PARTITION BY k ORDER BY t)",
		"SELECT count(DISTINCT p) OVER (PARTITION BY few ORDER BY t RANGE '1h' PRECEDING) FROM e",
		"SELECT p, rank() OVER (PARTITION BY few, TUMBLE('1h') ORDER BY n) FROM e",
		"SELECT n FROM e",
	} {
		settings := []string{"QUERY=" + query, "WATERMARK_DELAY=5m"}
		if !strings.Contains(query, " BY ") {
			settings = append(settings, "DEDUP_BY=n")
		}
		state := newDriver(t, nil, settings...).feed(lines...).state()
		withState := liveHeap()
		estimate := state.Bytes() // the last use of the state
		heap := withState - liveHeap()
		if estimate < heap*7/10 || estimate > heap*13/10 {
			t.Errorf("%s holds %d bytes, estimated at %d", query, heap, estimate)
		}
	}
	runtime.KeepAlive(lines)
}

func TestBytesDoesNotDriftAsWindowsComeAndGo(t *testing.T) {
	t.Parallel()
	for _, query := range []string{
		"SELECT array_agg(p), count(DISTINCT n) FROM e GROUP BY k, SESSION('5s', max_events => 70)",
		"SELECT median(n), mode(p), last(p ORDER BY n) FROM e GROUP BY k, SESSION('5s', max_events => 70)",
		"SELECT first(p) FROM e GROUP BY k, HOP('1s', '10s')",
		"SELECT approx_quantile(n, 1) OVER (PARTITION BY k, SESSION('5s') ORDER BY t) FROM e",
	} {
		d := newDriver(t, nil, "QUERY="+query, "DEDUP_BY=n", "DEDUP_WINDOW=10s")
		var sizes []int
		for round := range 6 {
			lines := manyLines(500, func(i int) string {
				return fmt.Sprintf(`{"t":%d,"k":%d,"n":%d,"p":"%0300[3]d"}`, round*1000+i/10, i%3, i)
			})
			sizes = append(sizes, d.feed(lines...).flush().state().Bytes())
		}
		if drift := sizes[5] - sizes[2]; max(drift, -drift) > sizes[2]/50 {
			t.Errorf("%s went through %v", query, sizes)
		}
	}
}

func TestTheLargestKeysStandOutAmongMany(t *testing.T) {
	t.Parallel()
	lines := slices.Concat(
		manyLines(10_000, func(i int) string { return fmt.Sprintf(`{"t":0,"s":"x","k":%d,"p":"a"}`, i) }),
		manyLines(300, func(i int) string { return fmt.Sprintf(`{"t":%d,"s":"x","k":"spread","p":"a"}`, i*100) }),
		[]string{`{"t":0,"s":"x","k":"wide","p":"` + strings.Repeat("a", 5000) + `"}`},
	)
	for query, windows := range map[string]int{
		"SELECT last(p) FROM e GROUP BY s, k, SESSION('1m')":                        300,
		"SELECT last(p) FROM e GROUP BY s, k, TUMBLE('1m')":                         300,
		"SELECT last(p) FROM e GROUP BY s, k, HOP('1m', '2m')":                      300,
		"SELECT last(p) FROM e GROUP BY s, k, SESSION('1m', max_events => 9)":       300,
		"SELECT p, rank() OVER (PARTITION BY s, k, TUMBLE('1m') ORDER BY p) FROM e": 300,
	} {
		settings := []string{"QUERY=" + query, "WATERMARK_DELAY=1d"}
		d := newDriver(t, nil, settings...).feed(lines...)
		top := d.state().LargestKeys(5)
		if len(top) != 5 {
			t.Fatalf("%s has %v", query, top)
		}
		spreadIsFirst := top[0].Key == `["x","spread"]` && top[0].Windows == windows
		wideIsSecond := top[1].Key == `["x","wide"]` && top[1].Bytes >= 5000
		if !spreadIsFirst || !wideIsSecond || top[2].Bytes > 500 {
			t.Errorf("%s has %v", query, top)
		}
		if again := d.restart(settings...).state().LargestKeys(5); !slices.Equal(again, top) {
			t.Errorf("%s has %v, and after a restore %v", query, top, again)
		}
	}
}

func TestKeysOfOneSizeAreListedByName(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT array_agg(t) FROM e GROUP BY k")
	d.feed(line("b", 1), line("c", 1), line("a", 1), line("c", 2))
	var keys []string
	for _, size := range d.state().LargestKeys(10) {
		keys = append(keys, size.Key)
	}
	testbed.SameLines(t, keys, []string{"c", "a", "b"})
}

package engine_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/engine"
)

func sampledKeys(state *engine.State, seed uint32) []string {
	return slices.Compact(slices.Sorted(state.SampleKeys(seed)))
}

func TestASampleHasTheKeysOfOpenWindows(t *testing.T) {
	const sessions = "SELECT k, count(*) AS n FROM e GROUP BY k, SESSION('10s')"
	for query, want := range map[string]string{
		sessions: "[b c]",
		"SELECT k, count(*) FROM e GROUP BY k, SESSION('10s', max_duration => '1m')": "[b c]",
		"SELECT k, count(*) FROM e GROUP BY k, TUMBLE('10s')":                        "[b c]",
		"SELECT k, count(*) FROM e GROUP BY k, HOP('5s', '10s')":                     "[b c]",
		"SELECT k, count(*) FROM e GROUP BY k, 1 + n, TUMBLE('10s')":                 `[["b","2"] ["c","2"]]`,
		"SELECT k, row_number() OVER (PARTITION BY k, SESSION('10s')) FROM e":        "[b c]",
		"SELECT k, n + 1 FROM (" + sessions + ")":                                    "[b c]",
		"SELECT k, count(*) FROM e GROUP BY k":                                       "[]",
		"SELECT k FROM e":                                                            "[]",
	} {
		d := newDriver(t, nil, "QUERY="+query, "TIME=t", "TIME_FORMAT=unix_s", "WATERMARK_DELAY=0")
		d.feed(`{"k":"a","n":1,"t":1}`, `{"k":"b","n":1,"t":61}`, `{"k":"c","n":1,"t":62}`, `{"k":"c","n":1,"t":63}`)

		keys := sampledKeys(d.state(), 5)
		if fmt.Sprint(keys) != want {
			t.Errorf("%s: the sample is %v, want %s", query, keys, want)
		}
		for _, key := range keys {
			open := d.state().OpenWindows(key)
			if len(open) == 0 || open[0].Start > 62e6 || open[0].End <= 62e6 {
				t.Errorf("%s: %s has the open windows %+v", query, key, open)
			}
		}
		if open := d.state().OpenWindows("a"); len(open) > 0 {
			t.Errorf("%s: a has the open windows %+v", query, open)
		}
	}
}

func TestASampleVisitsOnlyAPartOfALargeState(t *testing.T) {
	const keys = 5000
	d := newDriver(t, nil, "KEY=k", "TIME=t")
	var lines []string
	for k := range keys {
		lines = append(lines, fmt.Sprintf(`{"k":%d,"t":1}`, k))
	}
	d.feed(lines...)

	first := sampledKeys(d.state(), 0)
	both := slices.Concat(first, sampledKeys(d.state(), keys/2))
	slices.Sort(both)
	if found := len(slices.Compact(both)); len(first) >= keys || found != keys {
		t.Errorf("one sample has %d keys, and two have %d", len(first), found)
	}
}

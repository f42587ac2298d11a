package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAKeyOverItsLimitStopsNoOtherKeyAndLosesNothingSilently(t *testing.T) {
	const (
		pageBytes = 64 << 10
		held      = operator.MaxHeldBytes / pageBytes
	)
	stuck := fmt.Sprintf(`{"k":"bot","t":100,"p":%q}`, strings.Repeat("a", pageBytes))
	lines := append(manyLines(held+3, func(int) string { return stuck }), `{"k":"user","t":100,"p":"b"}`)

	for _, policy := range []engine.BadData{engine.Fail, engine.Drop} {
		settings := []string{
			"QUERY=SELECT k, count(p) FROM e GROUP BY k, SESSION('1m', end_when => p = 'bye')",
			"BAD_DATA=" + string(policy),
		}
		d := newDriver(t, nil, settings...)
		if policy == engine.Drop {
			d = newShuffler(t, nil, 1, 2, settings...)
		}
		d.feed(lines...).flush()

		var want []string
		for offset := held; offset < held+3; offset++ {
			want = append(want, fmt.Sprint(offset, ":too_many_held"))
		}
		testbed.SameLines(t, d.rejected, want)
		testbed.Mentions(t, fmt.Sprint(d.results), fmt.Sprintf(`"bot","count_p":%d,`, held), `"user","count_p":1,`)
		if d.counts[engine.Late] != 3 || !policy.Keeps(record.TooManyHeld) {
			t.Errorf("with BAD_DATA=%s the counts are %v, or the dead letters are dropped", policy, d.counts)
		}
	}
}

func TestADeltaOfSessionsWithRulesHasOnlyWhatChanged(t *testing.T) {
	d := newDriver(t, nil, "QUERY=SELECT k, count(*) FROM e GROUP BY k, SESSION('1d', end_when => bye)")
	d.feed(manyLines(20_000, func(i int) string { return line(fmt.Sprint("k", i%2*i), int64(i)) })...)
	whole := d.changedBytes()

	d.feed(line("k0", 7_000), line("k0", 20_000), line("k1", 20_000))
	if delta := d.changedBytes(); whole < 100_000 || delta > 300 {
		t.Errorf("the state has %d bytes, and a delta of three events has %d", whole, delta)
	}
}

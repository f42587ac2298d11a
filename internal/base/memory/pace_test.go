package memory

import "testing"

func TestHeadroomFollowsWhatMustBeScanned(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		live, scanned uint64
		percent       int
	}{
		{0, 0, 600},
		{48 * mib, mib, 100},
		{80 * mib, mib, 40},
		{128 * mib, 16 * mib, 12},
		{200 * mib, 44 * mib, 50},
		{1000 * mib, 900 * mib, 100},
		{8000 * mib, mib, 10},
	} {
		if got := headroomPercent(c.live, c.scanned); got != c.percent {
			t.Errorf("%d MiB, of which %d have pointers, may grow by %d%%, want %d%%",
				c.live/mib, c.scanned/mib, got, c.percent)
		}
	}
}

func TestTightHeadroomLetsOnlyASmallHeapDouble(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		live, scanned uint64
		percent       int
	}{
		{0, 0, 100},
		{128 * mib, 128 * mib, 100},
		{160 * mib, 160 * mib, 80},
		{1000 * mib, 900 * mib, 50},
		{192 * mib, mib, 10},
	} {
		if got := tightHeadroomPercent(c.live, c.scanned); got != c.percent {
			t.Errorf("%d MiB, of which %d have pointers, may grow by %d%%, want %d%%",
				c.live/mib, c.scanned/mib, got, c.percent)
		}
	}
}

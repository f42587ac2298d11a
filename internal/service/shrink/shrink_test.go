package shrink_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/service/shrink"
)

const mib = 1 << 20

// follow reviews a task each second of ten minutes, and does the work. held gives what the task holds at each second,
// and a compaction leaves so many bytes spare.
func follow(urgency shrink.Urgency, stuck int64, held func(second int) int64) (compactions, bases []int) {
	var tracker shrink.Tracker
	var usage shrink.Usage
	for second := range 600 {
		now := held(second)
		usage.HasHalved = now <= (max(usage.Bytes, now+stuck)-stuck)/2
		usage.Bytes = max(usage.Bytes, now+stuck)
		usage.Spare = usage.Bytes - now
		usage.Peak = max(usage.Peak, now)

		work := tracker.Review(usage, urgency, time.Unix(int64(second), 0))
		if work.Compact {
			compactions = append(compactions, second)
			usage.Bytes = now + stuck
			usage.Spare = stuck
			tracker.Compacted(usage)
		}
		if work.Rebase {
			bases = append(bases, second)
			usage.Peak = now
		}
	}
	return compactions, bases
}

func peakUntil(end int) func(int) int64 {
	return func(second int) int64 {
		if second < end {
			return 100 * mib
		}
		return mib
	}
}

func TestAPeakIsGivenBackOnceAndSoonerWhereMemoryIsShort(t *testing.T) {
	for urgency, want := range map[shrink.Urgency]int{shrink.Calm: 45, shrink.Soon: 12, shrink.Now: 10} {
		for _, stuck := range []int64{0, 10 * mib} {
			compactions, bases := follow(urgency, stuck, peakUntil(10))
			if len(compactions) == 0 || compactions[len(compactions)-1] != want || !slices.Equal(bases, []int{want}) {
				t.Errorf("urgency %d compacts at %v and rebases at %v, want %d", urgency, compactions, bases, want)
			}
		}
	}
}

func TestAPeakIsGivenBackBesideWhatOutlastsItsWindows(t *testing.T) {
	var tracker shrink.Tracker
	closed := shrink.Usage{Bytes: 120 * mib, Spare: 40 * mib, Peak: 100 * mib, HasHalved: true}
	fell := time.Unix(1, 0)
	early := tracker.Review(closed, shrink.Calm, fell)
	due := tracker.Review(closed, shrink.Calm, fell.Add(shrink.Patience))
	if early != (shrink.Work{}) || due != (shrink.Work{Compact: true, Rebase: true}) {
		t.Errorf("the work is %+v at once, and %+v later", early, due)
	}
}

func TestLoadThatIsSteadyOrComesBackIsLeftAlone(t *testing.T) {
	wave := func(depth, period float64) func(int) int64 {
		return func(second int) int64 {
			return int64(100 * mib * (1 + depth*math.Sin(2*math.Pi*float64(second)/period)))
		}
	}
	for name, held := range map[string]func(int) int64{
		"steady":              wave(0, 1),
		"a slow shallow wave": wave(0.3, 300),
		"a deep wave":         wave(0.9, 60),
		"windows of a minute": func(second int) int64 { return int64(second%60) * mib },
		"a small task":        func(second int) int64 { return int64(second/100%2) * 200 << 10 },
	} {
		if compactions, bases := follow(shrink.Calm, 0, held); len(compactions)+len(bases) > 0 {
			t.Errorf("%s compacts at %v and rebases at %v", name, compactions, bases)
		}
	}
}

func TestOnlyAPeakThatTheTaskNoLongerTakesIsADebt(t *testing.T) {
	for usage, want := range map[shrink.Usage]int64{
		{Bytes: 100 * mib, Spare: 90 * mib, Peak: 100 * mib}: 0,
		{Bytes: 10 * mib, Peak: 100 * mib}:                   90 * mib,
		{Bytes: 99 * mib, Peak: 100 * mib}:                   0, // no base would be started to clear it
	} {
		if got := usage.Debt(); got != want {
			t.Errorf("%+v has a debt of %d, want %d", usage, got, want)
		}
	}
}

func TestAnEbbIsReportedOnce(t *testing.T) {
	var ebb shrink.Ebb
	var ebbs []int
	for second := range 600 {
		if ebb.Review(peakUntil(10)(second), time.Unix(int64(second), 0)) {
			ebbs = append(ebbs, second)
		}
	}
	if !slices.Equal(ebbs, []int{45}) {
		t.Errorf("it ebbed at %v", ebbs)
	}
}

package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// addRetries gives most events an id, and sends some again, soon or much later,
// with their own time or a new one.
func (s *scenario) addRetries(random *rand.Rand) {
	s.dedupWindow = 1 + random.IntN(1<<random.IntN(8))
	var events []event
	for i, e := range s.events {
		if random.IntN(10) > 0 {
			e.ID = fmt.Sprint(i % 97)
		}
		events = append(events, e)
		if random.IntN(3) == 0 {
			retry := events[max(0, len(events)-1-random.IntN(1<<random.IntN(7)))]
			if random.IntN(2) == 0 {
				retry.Time = e.Time
			}
			events = append(events, retry)
		}
	}
	for i := range events {
		events[i].offset = i
	}
	s.events = events
}

// twins is the naive way to find duplicates.
type twins []twin

type twin struct {
	event
	until int
}

func (s scenario) repeats(seen twins, e event, expiry int) bool {
	return e.ID != "" && slices.ContainsFunc(seen, func(x twin) bool {
		return x.Key == e.Key && x.ID == e.ID && max(x.Time-e.Time, e.Time-x.Time) < s.dedupWindow && x.until > expiry
	})
}

func (s scenario) remember(seen twins, e event, expiry int) twins {
	return append(seen, twin{e, max(e.Time, expiry) + max(s.dedupWindow, s.gap)})
}

func TestWhatCountsAsADuplicate(t *testing.T) {
	for _, c := range []struct {
		by, second string
		skipped    int64
	}{
		{"id", `{"k":"a","t":100,"id":7}`, 1},
		{"id", `{"k":"a","t":159.999,"id":"7"}`, 1},
		{"id", `{"k":"a","t":160,"id":7}`, 0},
		{"id", `{"k":"a","t":41,"id":7}`, 1},
		{"id", `{"k":"b","t":100,"id":7}`, 0},
		{"missing", `{"k":"a","t":100}`, 0},
		{"unset", `{"k":"a","t":100,"unset":""}`, 0},
		{"id, event-type", `{"k":"a","t":100,"id":7,"event-type":"view"}`, 1},
		{"id, event-type", `{"k":"a","t":100,"id":7}`, 0},
		{`lower("event-type")`, `{"k":"a","t":100,"event-type":"VIEW"}`, 1},
	} {
		d := newDriver(t, nil, "KEY=k", "DEDUP_BY="+c.by, "DEDUP_WINDOW=1m").feed(`{"k":"a","t":100,"id":7,"event-type":"view","unset":""}`, c.second)
		if d.counts != (engine.Counts{engine.Applied: 2 - c.skipped, engine.Skipped: c.skipped}) {
			t.Errorf("by %s, %s gave %v", c.by, c.second, d.counts)
		}
	}
}

func TestDedupSettingsMayChange(t *testing.T) {
	const same = `{"k":"a","t":100,"id":7,"other":7}`
	d := newDriver(t, nil, "KEY=k").feed(same)
	var skipped []string
	for _, settings := range [][]string{{"DEDUP_BY=id"}, {"DEDUP_BY=id", "DEDUP_WINDOW=1s"}, {"DEDUP_BY=other"}, nil} {
		d.restart(append(settings, "KEY=k")...).feed(same)
		skipped = append(skipped, fmt.Sprint(d.counts[engine.Skipped]))
	}
	testbed.SameLines(t, skipped, []string{"0", "1", "1", "1"})
}

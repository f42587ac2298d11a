package engine_test

import (
	"fmt"
	"testing"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestWhatCountsAsADuplicate(t *testing.T) {
	const first = `{"k":"a","t":100,"id":7,"event-type":"view","unset":""}`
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
		d := newDriver(t, nil, "KEY=k", "DEDUP_BY="+c.by, "DEDUP_WINDOW=1m").feed(first, c.second)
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
		d.restart(with(settings, "KEY=k")...).feed(same)
		skipped = append(skipped, fmt.Sprint(d.counts[engine.Skipped]))
	}
	testbed.SameLines(t, skipped, []string{"0", "1", "1", "1"})
}

package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestManyRejectsAmongTheLatestAreReported(t *testing.T) {
	// A traffic is the same commit in each of so many seconds.
	type traffic struct {
		seconds, good, bad int64
		reason             record.Reason
	}
	flood := traffic{seconds: 60, good: 1, bad: 99, reason: record.InvalidJSON}
	for name, c := range map[string]struct {
		traffic []traffic
		want    string
	}{
		"a flood":             {[]traffic{{60, 9000, 0, ""}, flood}, "&{records 1100 1089 invalid_json}"},
		"a flood, then quiet": {[]traffic{flood, {3600, 0, 0, ""}}, "&{records 1100 1089 invalid_json}"},
		"a flood that ends":   {[]traffic{flood, {11, 100, 0, ""}}, "<nil>"},
		"a trickle":           {[]traffic{{60, 99, 1, record.Late}}, "<nil>"},
		"a tenth":             {[]traffic{{60, 90, 10, record.Late}}, "&{records 1100 110 late}"},
		"one after a pause":   {[]traffic{{5, 1, 0, ""}, {3600, 0, 0, ""}, {1, 0, 1, record.BadTime}}, "<nil>"},
		"two reasons":         {[]traffic{{1, 0, 2, record.NullKey}, {1, 0, 1, record.Late}}, "&{records 3 3 null_key}"},
		"results":             {[]traffic{{1, 500, 2, record.ResultMismatch}}, "&{results 2 2 result_mismatch}"},
	} {
		now := noon
		b := NewPage(Pipeline{}, time.Second, now)
		for _, each := range c.traffic {
			for range each.seconds {
				now = now.Add(time.Second)
				stats := new(CommitStats)
				for range each.bad {
					stats.Reject(record.Partition{}, 0, record.Rejection{Reason: each.reason})
				}
				counts := engine.Counts{engine.Applied: each.good, engine.Bad: each.bad}
				b.Committed(Commit{Frozen: now, Done: now, Counts: counts, Stats: stats})
			}
		}
		if got := fmt.Sprint(b.report(now).Rejecting); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestThePageExplainsEveryReason(t *testing.T) {
	script := testbed.Content(t, "page/reasons.js")
	for _, reason := range record.Reasons {
		if !strings.Contains(script, "\n  "+string(reason)+": ") {
			t.Errorf("page/reasons.js lacks %s", reason)
		}
	}
}

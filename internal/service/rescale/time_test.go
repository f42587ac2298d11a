package rescale_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// place produces an event of a key to a partition, so many milliseconds after some time, and returns its text.
func (g *group) place(partition int32, key string, millis int) string {
	event := fmt.Sprintf(`{"k":%q,"ts":%d,"unused":"text"}`, key, 1_700_000_000_000+millis)
	g.Place(&kgo.Record{Partition: partition, Value: []byte(event)})
	g.fed++
	return event
}

func TestTheClockClosesTheMovedWindowsAndLateEventsKeepTheirRecords(t *testing.T) {
	t.Parallel()
	const inner = "SELECT count(*) AS n FROM e GROUP BY k, SESSION('200ms')"
	queries := map[string]string{
		"sessions": inner,
		"tiers":    "SELECT count(*) FROM (" + inner + ") GROUP BY n, SESSION('100ms')",
	}
	for name, query := range queries {
		for _, d := range directions {
			t.Run(name+" "+d.name, func(t *testing.T) {
				t.Parallel()
				g := newGroup(testbed.Embedded(t), "SHUFFLE="+d.shuffle, "QUERY="+query, "WATERMARK_DELAY=0")
				g.place(0, "a", 1000)
				g.place(1, "b", 60_000)
				g.run().set("SHUFFLE=auto").rescale(d.partitions)

				late := []string{g.place(0, "c", 0), g.place(1, "d", 0)}
				defer g.set("IDLE_TIMEOUT=100ms").start()()
				testbed.Eventually(t, "both windows close", func() bool { return len(g.Read(g.Output)) == 2 })
				testbed.SameLines(t, slices.Sorted(slices.Values(g.Values(g.DeadLetters()))), late)
			})
		}
	}
}

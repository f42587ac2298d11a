package service_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestWithoutAShuffleTheKeysThatTwoProducersSplitAreReported(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		users := len(produceByTwoPartitioners(b))
		r := start(b, flush, "SHUFFLE=never").finish()
		split := len(sessions(b)) - users
		if got := r.metric("split_keys"); split == 0 || got != float64(split) {
			t.Errorf("%d users have two sessions, and the metric counts %v", split, got)
		}
		testbed.Mentions(t, r.log.String(), "has events in two partitions", "SESSIONIZER_SHUFFLE=auto", "key=user-",
			" and "+b.Input+"/")
	})
}

// neverPausing returns an event of a key every ten minutes, for five hours.
func neverPausing(key string) (records []*kgo.Record) {
	for i := range 31 {
		records = append(records, at(key, time.Duration(i)*10*time.Minute))
	}
	return records
}

func TestTheKeyThatHoldsTheNextStageBackIsNamedUntilItPauses(t *testing.T) {
	const query = "QUERY=SELECT count(DISTINCT visit) FROM " +
		"(SELECT session_id() OVER s AS visit, count(*) OVER s AS steps FROM e " +
		"WINDOW s AS (PARTITION BY _key, SESSION('30m'))) WHERE steps > 0 GROUP BY TUMBLE('1h')"
	for name, partitions := range map[string]int32{"direct": 1, "shuffled": 2} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbed.Embedded(t)
			b.CreateTopic(b.Input, partitions, keptForever)
			moveTime := func(to time.Duration) {
				for partition := range partitions {
					b.Place(in(partition, at("ada", to)))
				}
			}
			b.Place(neverPausing("monitor")...)
			moveTime(5 * time.Hour)
			r := start(b, forever, query, "WATERMARK_DELAY=0", "IDLE_TIMEOUT=0")

			const held = `key_hold_seconds{key="monitor",stage="1"}`
			r.awaitMetric(held, 5*60*60)
			testbed.Eventually(t, "the status page names the key", func() bool {
				_, page := r.get("/status")
				return strings.Contains(page, `The key \"monitor\" has rows in stage 1`)
			})
			if results := r.metric("results_total"); results != 0 {
				t.Errorf("%v results have come out", results)
			}

			moveTime(6 * time.Hour)
			r.awaitMetric(`key_hold_seconds{key="",stage=""}`, 0)
			r.awaitMetric(held, -1)
			testbed.Eventually(t, "results come out", func() bool { return r.metric("results_total") > 0 })
		})
	}
}

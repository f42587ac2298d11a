package service_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// distinctIDs returns how many different ids the committed results have.
func distinctIDs(b *testbed.Bed) int {
	ids := map[string]bool{}
	for _, text := range b.Values(b.Output) {
		var result struct {
			ID string `json:"_id"`
		}
		testbed.Must(b.T, json.Unmarshal([]byte(text), &result))
		ids[result.ID] = true
	}
	return len(ids)
}

// This is the manual's `run --until-end --flush` and then `run`, with every setting about time at its default.
func TestUsersWhoReturnAfterAFlushStartNewSessions(t *testing.T) {
	for _, partitions := range []int32{1, 3} {
		t.Run(fmt.Sprint(partitions, " partitions"), func(t *testing.T) {
			testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
				b.CreateTopic(b.Input, partitions, keptForever)
				records := clicks(2000)
				settings := []string{"TIME=ts", "QUERY=SELECT user_id, count(*) AS n FROM e GROUP BY user_id, SESSION('30m')"}
				b.Produce(records[:1000]...)
				start(b, flush, settings...).finish()
				flushed := len(b.Values(b.Output))

				r := start(b, forever, settings...)
				b.Produce(records[1000:]...)
				r.awaitMetric(applied, 1000)
				r.stop()
				if got := len(b.Values(b.Output)); flushed == 0 || got != flushed {
					t.Errorf("the flush gave %d sessions, and the run %d more", flushed, got-flushed)
				}
				start(b, flush, settings...).finish()

				events := 0
				for _, text := range b.Values(b.Output) {
					var session struct{ N int }
					testbed.Must(t, json.Unmarshal([]byte(text), &session))
					events += session.N
				}
				testbed.SameLines(t, b.Values(b.DeadLetters()), nil)
				if sessions := len(b.Values(b.Output)); events != len(records) || distinctIDs(b) != sessions {
					t.Errorf("%d sessions have %d events and %d ids", sessions, events, distinctIDs(b))
				}
			})
		})
	}
}

// Two replicas flush two shuffles on each of three nights. One partition is a day behind the other.
func TestANightlyFlushGivesEachNightItsOwnWindows(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		settings := with(shuffled, "IDLE_TIMEOUT=1ms", "START=2020-01-01T00:00:00Z",
			`QUERY=SELECT sum(n) AS n FROM (SELECT count(*) AS n FROM e GROUP BY _key, SESSION('1m')) GROUP BY TUMBLE('1h')`)
		b.CreateTopic(b.Input, 2, keptForever)
		var want []string
		for night := range 3 {
			for range night + 1 {
				after := time.Duration(night) * time.Second
				b.Place(in(0, at("slow", after)), in(1, at("fast", 24*time.Hour+after)))
			}
			first := start(b, flush, with(settings, "INSTANCE_ID=first")...)
			second := start(b, flush, with(settings, "INSTANCE_ID=second")...)
			first.finish()
			second.finish()
			want = append(want, slices.Repeat([]string{fmt.Sprintf(`{"n":%d}`, night+1)}, 2)...)
		}

		testbed.SameLines(t, slices.Sorted(slices.Values(rows(b))), want)
		testbed.SameLines(t, b.Values(b.DeadLetters()), nil)
		if ids := distinctIDs(b); ids != len(want) {
			t.Errorf("%d windows have %d ids", len(want), ids)
		}
	})
}

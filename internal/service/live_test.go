package service_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// liveKeys returns "key:events" for each live key of the shorthand, sorted.
func liveKeys(b *testbed.Bed, prefix string) (all []string) {
	b.T.Helper()
	for _, key := range b.Redis.Keys(b.T.Context(), prefix+"*").Val() {
		if match := shorthandResult.FindStringSubmatch(b.Redis.Get(b.T.Context(), key).Val()); match != nil {
			all = append(all, strings.TrimPrefix(key, prefix)+":"+match[2])
		}
	}
	slices.Sort(all)
	return all
}

func awaitLiveKeys(b *testbed.Bed, prefix string, want ...string) {
	b.T.Helper()
	testbed.Eventually(b.T, fmt.Sprint("the live keys are ", want), func() bool {
		return slices.Equal(liveKeys(b, prefix), want)
	})
}

func TestLiveKeysThroughTheLifeOfAGroup(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, keptForever)
		first := b.Group + ":first:"
		second := b.Group + ":second:"
		job := []string{"GAP=1m", "WATERMARK_DELAY=0", "IDLE_TIMEOUT=0", "SHUFFLE=always", "SHUFFLE_PARTITIONS=2"}
		b.Produce(at("a", 0), at("b", 0))
		start(b, untilEnd, job...).finish()

		// The prefix is set on a group that has state.
		r := start(b, forever, with(job, "LIVE_PREFIX="+first)...)
		awaitLiveKeys(b, first, "a:1", "b:1")
		b.Produce(at("a", 30*time.Second), at("c", 70*time.Second))
		awaitLiveKeys(b, first, "a:2", "c:1")
		testbed.Mentions(t, b.Redis.Get(t.Context(), first+"a").Val(),
			`"window":{"start":"2025-01-01T00:00:00`, `"_pane":{"index":0,"timing":"early","replaces":[]}`)

		b.Redis.Del(t.Context(), b.Redis.Keys(t.Context(), b.Group+":[#f]*").Val()...)
		b.Produce(at("c", 71*time.Second))
		awaitLiveKeys(b, first, "a:2", "c:2")
		r.stop()

		start(b, untilEnd, with(job, "LIVE_PREFIX="+second)...).finish()
		testbed.SameLines(t, liveKeys(b, first), nil)
		testbed.SameLines(t, liveKeys(b, second), []string{"a:2", "c:2"})

		start(b, flush, with(job, "LIVE_PREFIX="+second)...).finish()
		testbed.SameLines(t, liveKeys(b, second), nil)
		testbed.SameLines(t, sessions(b), []string{"a:2", "b:1", "c:2"})
	})
}

func TestAResetDeletesTheLiveKeysAndNothingElse(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	b.Produce(at("a", 0), at("b", 0))
	testbed.Must(t, b.FakeRedis.Set("user:profile", "the application's"))
	start(b, untilEnd, "LIVE_PREFIX=user:").finish()
	testbed.SameLines(t, liveKeys(b, "user:"), []string{"a:1", "b:1"})

	pipe, _, err := pipeline.Load(b.Environ())
	testbed.Must(t, err)
	var out strings.Builder
	testbed.Must(t, admin.Reset(t.Context(), pipe, admin.ResetOptions{Out: &out, Confirm: func() error { return nil }}))
	testbed.Mentions(t, out.String(), `2 live keys that it has written under "user:"`)
	testbed.SameLines(t, b.FakeRedis.Keys(), []string{"user:profile"})
}

func TestALookupNamesThePartitionOfAKeyThatLivesElsewhere(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, keptForever)
	var records []*kgo.Record
	for i := range 8 {
		records = append(records, at(fmt.Sprint("k", i), 0))
	}
	b.Produce(records...)
	replicas := []*replica{start(b, forever, "STATUS_SESSIONS=true"), start(b, forever, "STATUS_SESSIONS=true")}

	type home struct {
		Topic     string
		Partition int32
	}
	for _, record := range records {
		testbed.Eventually(t, "one replica holds the key, and the other says where", func() bool {
			var held, elsewhere []home
			for _, r := range replicas {
				var found struct{ Held, Elsewhere []home }
				if code, body := r.get("/status/key?key=" + string(record.Key)); code == http.StatusOK {
					testbed.Must(t, json.Unmarshal([]byte(body), &found))
				}
				held = append(held, found.Held...)
				elsewhere = append(elsewhere, found.Elsewhere...)
			}
			return len(held) == 1 && held[0].Topic == b.Shuffle() && slices.Equal(elsewhere, held)
		})
	}
}

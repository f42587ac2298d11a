package service_test

import (
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

var ownMembers = regexp.MustCompile(`,"(window|_id|_timestamp)":.*`)

// rows returns the committed results, as far as their own columns.
func rows(b *testbed.Bed) (all []string) {
	for _, result := range b.Values(b.Output) {
		all = append(all, ownMembers.ReplaceAllString(result, "}"))
	}
	return all
}

func awaitRows(b *testbed.Bed, want ...string) {
	b.T.Helper()
	testbed.Eventually(b.T, "the results are there", func() bool { return len(rows(b)) >= len(want) })
	testbed.SameLines(b.T, rows(b), slices.Sorted(slices.Values(want)))
}

func TestTheClockClosesEveryStageOnAQuietTopic(t *testing.T) {
	t.Parallel()
	for _, shuffle := range []string{"auto", "always"} {
		t.Run(shuffle, func(t *testing.T) {
			testbed.Both(t, func(_ *testing.T, b *testbed.Bed) {
				b.CreateTopic(b.Input, 4, keptForever) // some stay empty
				b.Produce(at("a", 0), at("a", time.Millisecond), at("b", 0), at("c", 0))
				start(
					b,
					forever,
					"SHUFFLE="+shuffle,
					"IDLE_TIMEOUT=1s",
					"WATERMARK_DELAY=0s",
					"ALLOWED_LATENESS=200ms",
					"QUERY=SELECT n, count(*) AS visits FROM (SELECT count(*) AS n FROM e GROUP BY _key, SESSION('500ms')) "+
						"GROUP BY n, TUMBLE('1s') "+
						"QUALIFY rank() OVER (PARTITION BY window ORDER BY visits DESC) = 1",
				).awaitReady()
				awaitRows(b, `{"n":1,"visits":2}`)
			})
		})
	}
}

func TestARunningAggregateComesOutAtEachBarrierAndOutlivesAFlush(t *testing.T) {
	testbed.Both(t, func(_ *testing.T, b *testbed.Bed) {
		const query = "QUERY=SELECT count(*) AS n FROM e"
		b.CreateTopic(b.Input, 2, keptForever)
		b.Produce(at("a", 0))
		start(b, flush, query).finish()
		testbed.SameLines(b.T, rows(b), []string{`{"n":1}`})
		r := start(b, forever, query)
		b.Produce(at("b", time.Hour))
		awaitRows(b, `{"n":1}`, `{"n":2}`)
		r.awaitMetric("running_keys", 1)
	})
}

func TestAProjectionKeepsEachRecordsKey(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		keyless := at("", time.Second)
		keyless.Key = nil
		b.CreateTopic(b.Input, 2, keptForever)
		b.Produce(at("a", 0), keyless)
		start(b, untilEnd, "QUERY=SELECT _key IS NULL AS keyless FROM e").finish()
		testbed.SameLines(t, rows(b), []string{`{"keyless":false}`, `{"keyless":true}`})
		for _, r := range b.Read(b.Output) {
			if want := regexp.MustCompile("true").Match(r.Value); (r.Key == nil) != want || !want && string(r.Key) != "a" {
				t.Errorf("%s has the key %#v", r.Value, r.Key)
			}
		}
	})
}

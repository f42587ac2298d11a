package service_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// seenOn returns an event of a device, which is anonymous if the user is empty.
func seenOn(device, user string, after time.Duration) *kgo.Record {
	event := at(device, after)
	event.Value = fmt.Appendf(nil, `{"d":%q,"u":%q}`, device, user)
	return event
}

func TestAnErasedUserLeavesTheStateAndTheMemoryOfEveryDevice(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, keptForever)
		job := []string{
			forgetWhen, "SHUFFLE_PARTITIONS=3", "WATERMARK_DELAY=1m", "IDLE_TIMEOUT=0",
			"LIVE_PREFIX=" + b.Group + "-live:",
			`QUERY=SELECT person, count(*) AS n, max(person_user) FROM STITCH(e, device => d, user => u)
				GROUP BY person, SESSION('30m')`,
		}

		// The user's first visit ends, and the laptop remembers it. The second stays open, with an event that waits.
		b.Produce(seenOn("laptop", "leaver", 0), seenOn("desk", "stayer", 0))
		b.Produce(seenOn("phone", "", 110*time.Minute), seenOn("phone", "leaver", 111*time.Minute))
		b.Produce(seenOn("tablet", "leaver", 112*time.Minute), seenOn("tablet", "stayer", 113*time.Minute))
		b.Produce(seenOn("phone", "", 119*time.Minute))
		for partition := range int32(2) {
			produceTo(b, b.Input, partition, seenOn("clock", "clock", 2*time.Hour))
		}
		start(b, untilEnd, job...).finish()
		expectStored(b, "leaver")

		r := start(b, forever, job...)
		request := at("office", 2*time.Hour)
		request.Value = []byte(`{"forget":true,"u":"leaver"}`)
		b.Produce(request)
		r.awaitMetric(erased, 1)
		testbed.Eventually(t, "the user is nowhere", func() bool { return placesOf(b, "leaver") == nil })
		r.stop()
		expectStored(b, "stayer")

		for _, device := range []string{"laptop", "phone", "tablet", "desk"} {
			b.Produce(seenOn(device, "", 121*time.Minute))
		}
		start(b, flush, job...).finish()
		expectLeaverGone(b)

		var visits []string
		for _, result := range b.Values(b.Output) {
			visit, _, _ := strings.Cut(result, `,"max`)
			visits = append(visits, strings.NewReplacer(`{"person":"`, "", `","n":`, " ").Replace(visit))
		}
		testbed.SameLines(t, visits, []string{
			"device:laptop 1", "device:phone 1", "user:clock 2",
			"user:leaver 1", // it was final before the request
			"user:stayer 1", "user:stayer 3",
		})
	})
}

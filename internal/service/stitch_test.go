package service_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

const stitchedVisits = "QUERY=SELECT person, count(*) FROM STITCH(e, device => d, user => u) " +
	"GROUP BY person, SESSION('1m')"

func TestErasureUnderStitchNeedsAShuffleOfSeveralPartitions(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, keptForever)
	job := []string{stitchedVisits, "FORGET_WHEN=type = 'forget'"}

	start(b, untilEnd, with(job, "SHUFFLE=never")...).refuses("STITCH needs a shuffle of the input")
	_, err := check(b, with(job, "SHUFFLE=never")...)
	if err == nil {
		t.Error("check takes what the service refuses")
	}
	start(b, untilEnd, job...).finish()
}

func TestThePageSaysThatResultsWaitForTheLookback(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	r := start(b, forever, stitchedVisits).awaitReady()
	testbed.Eventually(t, "the page names the lookback", func() bool {
		b.Produce(&kgo.Record{Value: []byte(`{"d":"phone"}`)})
		_, page := r.get("/status")
		return strings.Contains(page, "Results wait up to 30m longer")
	})
}

func TestAnotherQueryIsToldThatDevicesOutliveAFlush(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	b.Produce(&kgo.Record{Value: []byte(`{"d":"phone","u":"ada"}`)})
	flushing := untilEnd
	flushing.Flush = true
	start(b, flushing, stitchedVisits).finish()

	other := "QUERY=SELECT d, count(*) FROM e GROUP BY d, SESSION('1m')"
	start(b, untilEnd, other).refuses("the devices of a STITCH", "reset --from committed")
}

func TestAnotherLookbackMustBeAccepted(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, keptForever)
	login := at("", 0)
	login.Value = []byte(`{"d":"phone","u":"ada"}`)
	b.Produce(login)
	start(b, untilEnd, stitchedVisits).finish()

	changed := strings.Replace(stitchedVisits, "user => u", "user => u, lookback => '5m'", 1)
	start(b, untilEnd, changed).refuses("SESSIONIZER_ACCEPT=window")
	start(b, untilEnd, changed, "ACCEPT=window").finish()
}

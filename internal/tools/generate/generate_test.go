package generate

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var epoch = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

type event struct {
	ID   string    `json:"event_id"`
	User string    `json:"user_id"`
	Time time.Time `json:"ts"`
}

func generateLines(t *testing.T, options Options) (string, Summary) {
	t.Helper()
	var out bytes.Buffer
	summary, err := Run(t.Context(), options, Lines(&out))
	testbed.Must(t, err)
	return out.String(), summary
}

func parseEvents(t *testing.T, text string) (events []event) {
	t.Helper()
	for line := range strings.Lines(text) {
		var e event
		testbed.Must(t, json.Unmarshal([]byte(line), &e))
		events = append(events, e)
	}
	return events
}

func TestASeedAndAStartFixTheBytes(t *testing.T) {
	for _, options := range []Options{{}, {Kind: Journeys}, {Live: true, Rate: 1e5}, {Live: true, Rate: math.Inf(1)}} {
		options.Count = 500
		options.Start = &epoch
		options.Disorder = time.Second
		options.Late = 0.1
		options.LateBy = time.Hour

		first, _ := generateLines(t, options)
		again, _ := generateLines(t, options)
		options.Seed++
		other, _ := generateLines(t, options)

		if first != again || len(parseEvents(t, first)) != 500 {
			t.Errorf("%+v: one seed did not give the same 500 events twice", options)
		}
		if first == other {
			t.Errorf("%+v: another seed gave the same bytes", options)
		}
	}
}

func TestTheCounterGoesThroughItsUsers(t *testing.T) {
	text, _ := generateLines(t, Options{
		Kind:     Counter,
		Count:    3,
		Visitors: 2,
		Live:     true,
		Rate:     500,
		Start:    &epoch,
	})
	testbed.SameLines(t, testbed.SortedLines(text), []string{
		`{"counter":0,"user_id":"user-1","ts":"2025-01-01T00:00:00.000Z"}`,
		`{"counter":1,"user_id":"user-2","ts":"2025-01-01T00:00:00.002Z"}`,
		`{"counter":2,"user_id":"user-1","ts":"2025-01-01T00:00:00.004Z"}`,
	})
}

func TestWithNoStartTheLastEventIsAtTheClock(t *testing.T) {
	for _, options := range []Options{{Count: 5000}, {Count: 50, Live: true, Rate: 1000}} {
		before := time.Now().Truncate(time.Millisecond)
		text, _ := generateLines(t, options)
		events := parseEvents(t, text)
		last := events[len(events)-1].Time

		if last.Before(before) || last.After(time.Now()) {
			t.Errorf("%+v: begun at %s, the events end at %s", options, before, last)
		}
		if !slices.IsSortedFunc(events, func(a, b event) int { return a.Time.Compare(b.Time) }) {
			t.Errorf("%+v: the events are out of order", options)
		}
	}
}

func TestDisorderAndLatenessOnlyPutTimesBack(t *testing.T) {
	options := Options{Count: 10_000, Start: &epoch}
	text, _ := generateLines(t, options)
	orderly := parseEvents(t, text)

	options.Disorder = 2 * time.Second
	options.Late = 0.05
	options.LateBy = time.Hour
	text, summary := generateLines(t, options)

	var late int64
	var furthest time.Duration
	for i, e := range parseEvents(t, text) {
		back := orderly[i].Time.Sub(e.Time)
		if back >= time.Hour {
			late++
			back -= time.Hour
		}
		furthest = max(furthest, back)
		if back < 0 || back > options.Disorder || e.ID != orderly[i].ID || e.User != orderly[i].User {
			t.Fatalf("%+v became %+v", orderly[i], e)
		}
	}

	if late != summary.Late || late < 400 || late > 600 || furthest < 1900*time.Millisecond {
		t.Errorf("%d are late, the summary says %d, and the disorder is %s", late, summary.Late, furthest)
	}
}

func TestThePacerHoldsTheRateThoughSleepsOvershoot(t *testing.T) {
	for _, rate := range []float64{0.5, 7, 1000, 300_000} {
		p := pacer{rate: rate, since: epoch}
		admitted := 0.0
		for now := epoch; now.Sub(epoch) < 10*time.Second; {
			if wait := p.admit(now); wait > 0 {
				now = now.Add(wait + 300*time.Microsecond)
			} else {
				admitted++
			}
		}
		if math.Abs(admitted/(10*rate)-1) > 0.001 {
			t.Errorf("%g a second gave %g in ten", rate, admitted)
		}
	}
}

func TestThePacerMakesUpOnlyForAShortStall(t *testing.T) {
	for stall, want := range map[time.Duration]int{500 * time.Millisecond: 51, time.Minute: 1} {
		p := pacer{rate: 100, since: epoch}
		burst := 0
		for p.admit(epoch.Add(stall)) == 0 {
			burst++
		}
		if burst != want {
			t.Errorf("%d came at once after %s, want %d", burst, stall, want)
		}
	}
}

func topicOn(b *testbed.Bed, log *testbed.Buffer) Topic {
	return Topic{
		Dialer:        broker.NewDialer([]string{b.Kafka}),
		Name:          b.Input,
		Partitions:    2,
		OutageTimeout: testbed.Patience,
		Logger:        slog.New(slog.NewTextHandler(log, nil)),
	}
}

func TestATopicGetsTheSameEventsKeyedByUser(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		var log testbed.Buffer
		topic := topicOn(b, &log)
		options := Options{Count: 3000, Start: &epoch}
		sink, err := topic.Open(t.Context())
		testbed.Must(t, err)
		_, err = Run(t.Context(), options, sink)
		testbed.Must(t, err)

		text, _ := generateLines(t, options)
		testbed.SameLines(t, b.Values(b.Input), testbed.SortedLines(text))

		partitionOf := map[string]int32{}
		used := map[int32]bool{}
		for _, r := range b.Read(b.Input) {
			user := parseEvents(t, string(r.Value))[0].User
			earlier, seen := partitionOf[user]
			moved := seen && earlier != r.Partition
			if moved || user != string(r.Key) {
				t.Fatalf("%s has the key %s in partition %d", r.Value, r.Key, r.Partition)
			}
			partitionOf[user] = r.Partition
			used[r.Partition] = true
		}
		if len(used) != 2 {
			t.Errorf("the partitions are %v", used)
		}

		topic.Partitions = 5
		sink, err = topic.Open(t.Context())
		testbed.Must(t, err)
		testbed.Must(t, sink.Close())
		testbed.Mentions(t, log.String(), "created a topic", "--partitions counts only when")
	})
}

func TestAStopDeliversEveryEvent(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, nil)
		sink, err := topicOn(b, &testbed.Buffer{}).Open(t.Context())
		testbed.Must(t, err)

		ctx, stop := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer stop()
		summary, err := Run(ctx, Options{Live: true, Rate: 20_000}, sink)
		if got := len(b.Read(b.Input)); err != nil || int64(got) != summary.Events {
			t.Errorf("the topic has %d of %s: %v", got, summary, err)
		}
	})
}

func TestABrokerThatIsGoneIsAnError(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	topic := topicOn(b, &testbed.Buffer{})
	topic.OutageTimeout = 2 * time.Second
	sink, err := topic.Open(t.Context())
	testbed.Must(t, err)

	b.FakeKafka.Close()
	_, runErr := Run(t.Context(), Options{Live: true, Rate: math.Inf(1)}, sink)
	_, openErr := topic.Open(t.Context())
	for _, err := range []error{runErr, openErr} {
		if err == nil {
			t.Fatal("there was no error")
		}
		testbed.Mentions(t, err.Error(), "cannot write to topic "+b.Input+" at "+b.Kafka)
	}
}

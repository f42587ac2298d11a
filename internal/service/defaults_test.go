package service_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// The tests here set nothing that bears on time, and expect the batch answer.

const tally = 5 * time.Second

var tallyJob = []string{"TIME=t", "QUERY=SELECT u, count(*) AS n FROM e GROUP BY u, TUMBLE('5s')"}

// tallies is the batch answer of the tallyJob: the count for each user and window.
type tallies map[string]int

func tallyName(user string, start time.Time) string { return fmt.Sprint(user, " ", start.Unix()) }

// event counts an event, and returns its record. The Kafka timestamp is the event's time.
func (want tallies) event(partition int32, user string, at time.Time) *kgo.Record {
	want[tallyName(user, at.Truncate(tally))]++
	value := fmt.Appendf(nil, `{"u":%q,"t":%d}`, user, at.UnixMilli())
	return &kgo.Record{Partition: partition, Value: value, Timestamp: at}
}

// check compares the group's committed results with the batch answer.
func (want tallies) check(b *testbed.Bed) {
	b.T.Helper()
	var got, wanted []string
	for _, value := range b.Values(b.Output) {
		var result struct {
			U      string
			N      int
			Window struct{ Start time.Time }
		}
		testbed.Must(b.T, json.Unmarshal([]byte(value), &result))
		got = append(got, fmt.Sprint(tallyName(result.U, result.Window.Start), ": ", result.N))
	}
	for name := range maps.Keys(want) {
		wanted = append(wanted, fmt.Sprint(name, ": ", want[name]))
	}
	slices.Sort(got)
	slices.Sort(wanted)
	testbed.SameLines(b.T, got, wanted)
}

func awaitResults(b *testbed.Bed, least int) {
	b.T.Helper()
	testbed.Eventually(b.T, "results come out", func() bool { return len(b.Values(b.Output)) >= least })
}

func TestOneFastDeviceInABacklogMakesNobodyLate(t *testing.T) {
	testbed.Both(t, func(_ *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, nil)
		began := time.Now().Add(-time.Hour)
		want := tallies{}
		var records []*kgo.Record
		for i := range 3600 {
			at := began.Add(time.Duration(i) * time.Second)
			if i%400 == 0 {
				records = append(records, want.event(0, "fast", at.Add(50*time.Minute)))
			}
			records = append(records, want.event(0, fmt.Sprint("user-", i%3), at))
		}
		b.Place(records...)

		start(b, flush, tallyJob...).finish()
		want.check(b)
	})
}

func TestDisorderIsLearntAndKeptOverARestart(t *testing.T) {
	testbed.Both(t, func(_ *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, keptForever)
		want := tallies{}
		produce := func(from, to int) {
			var records []*kgo.Record
			for i := from; i < to; i++ {
				age := time.Duration(i/2%5) * 15 * time.Second
				records = append(records, want.event(int32(i%2), "ada", epoch.Add(time.Duration(i)*time.Second/4-age)))
			}
			b.Place(records...)
		}

		produce(0, 2000)
		r := start(b, forever, tallyJob...).awaitReady()
		awaitResults(b, 50)
		r.awaitMetric(fmt.Sprintf(`partition_idle_timeout_seconds{partition="0",topic=%q}`, b.Input), 30)
		testbed.Eventually(b.T, "the delay is about the disorder of a minute", func() bool {
			delay := r.metric(fmt.Sprintf(`partition_disorder_seconds{partition="0",topic=%q}`, b.Input))
			return delay >= 55 && delay <= 90
		})
		r.stop()
		produce(2000, 4000)
		start(b, flush, tallyJob...).finish()
		want.check(b)
	})
}

func TestKafkaTimestampsInSecondsHoldNothingBack(t *testing.T) {
	for _, delay := range []string{"", "5s"} {
		t.Run("delay "+delay, func(t *testing.T) {
			testbed.Both(t, func(_ *testing.T, b *testbed.Bed) {
				b.CreateTopic(b.Input, 1, keptForever)
				var records []*kgo.Record
				for i := range 100 {
					at := epoch.Add(time.Duration(i) * time.Second)
					records = append(records, tallies{}.event(0, "ada", at))
					records[i].Timestamp = time.UnixMilli(at.Unix())
				}
				b.Place(records...)

				start(b, untilEnd, with(tallyJob, "WATERMARK_DELAY="+delay)...).finish()
				if results := len(b.Values(b.Output)); results != 18 {
					b.T.Errorf("%d windows came out, want the 18 that end by second 94", results)
				}
			})
		})
	}
}

// pace calls step four times a second for a duration. The waiting is the scene itself.
func pace(duration time.Duration, step func(now time.Time)) {
	ticker := time.NewTicker(time.Second / 4)
	defer ticker.Stop()
	for end := time.Now().Add(duration); time.Now().Before(end); {
		step(<-ticker.C)
	}
}

// The scripts of package task have these scenes at their full length, on a model of the clock.
func TestAnOutageUpstreamChangesNoResult(t *testing.T) {
	t.Parallel()
	for name, stalled := range map[string][]int32{"all partitions": {0, 1}, "one partition": {1}} {
		t.Run(name, func(t *testing.T) {
			b := testbed.Real(t)
			t.Parallel()
			b.CreateTopic(b.Input, 2, nil)
			r := start(b, forever, tallyJob...).awaitReady()

			want := tallies{}
			var backlog []*kgo.Record
			traffic := func(stalled []int32) func(time.Time) {
				return func(now time.Time) {
					for partition := range int32(2) {
						record := want.event(partition, "ada", now)
						if slices.Contains(stalled, partition) {
							backlog = append(backlog, record)
						} else {
							b.Place(record)
						}
					}
				}
			}
			pace(55*time.Second, traffic(nil))
			pace(42*time.Second, traffic(stalled))
			b.Place(backlog...)
			pace(time.Second, traffic(nil))

			r.stop()
			start(b, flush, tallyJob...).finish()
			want.check(b)
		})
	}
}

func TestRecordsThatMoveNoTimeLeaveAPartitionIdle(t *testing.T) {
	b := testbed.Real(t)
	t.Parallel()
	b.CreateTopic(b.Input, 2, nil)
	r := start(b, forever, tallyJob...).awaitReady()

	old := time.Now().Add(-time.Hour)
	ticks := 0
	pace(45*time.Second, func(now time.Time) {
		b.Place(tallies{}.event(0, "ada", now))
		useless := []*kgo.Record{
			{Partition: 1, Key: []byte("tombstone")},
			{Partition: 1, Value: []byte("oops")},
			tallies{}.event(1, "old", old),
		}
		if ticks%20 == 0 {
			b.Place(useless[(ticks/20+2)%len(useless)])
		}
		ticks++
	})
	r.stop()
	if results := len(b.Values(b.Output)); results < 5 {
		t.Errorf("only %d windows came out", results)
	}
}

package service_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

const late = `records_total{outcome="late"}`

// shuffled is the shorthand, with a shuffle even where the input has one partition.
var shuffled = []string{"SHUFFLE=always", "WATERMARK_DELAY=0"}

func in(partition int32, r *kgo.Record) *kgo.Record {
	r.Partition = partition
	return r
}

func (r *replica) partitionMetric(name, topic string, partition int) float64 {
	r.t.Helper()
	return r.metric(fmt.Sprintf(`%s{partition="%d",topic=%q}`, name, partition, topic))
}

func (r *replica) awaitPartitionMetric(name, topic string, partition int, want float64) {
	r.t.Helper()
	testbed.Eventually(
		r.t,
		fmt.Sprint(name, " of ", partition, " is ", want),
		func() bool { return r.partitionMetric(name, topic, partition) == want },
	)
}

func secondsAt(after time.Duration) float64 { return float64(epoch.Add(after).UnixMicro()) / 1e6 }

const watermark = "watermark_timestamp_seconds"

// leaveOpen writes a record that cannot be read until its transaction commits.
func leaveOpen(b *testbed.Bed, record *kgo.Record) (commit func()) {
	upstream, err := kgo.NewClient(
		kgo.SeedBrokers(b.Kafka),
		kgo.DefaultProduceTopic(b.Input),
		kgo.TransactionalID(b.Input),
		kgo.TransactionTimeout(2*testbed.Patience),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
	)
	testbed.Must(b.T, err)
	b.T.Cleanup(upstream.Close)
	testbed.Must(b.T, upstream.BeginTransaction())
	testbed.Must(b.T, upstream.ProduceSync(b.T.Context(), record).FirstErr())
	return func() { testbed.Must(b.T, upstream.EndTransaction(b.T.Context(), kgo.TryCommit)) }
}

func TestAutoShufflesOnlyWhatNeedsIt(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		partitions int32
		setting    string
		tasks      float64
	}{{1, "KEY=user", 1}, {2, "KEY=user", 4}, {2, "KEY=", 4}, {2, "SHUFFLE=never", 2}, {1, "SHUFFLE=always", 2}} {
		b := testbed.Embedded(t)
		b.CreateTopic(b.Input, c.partitions, nil)
		if got := start(b, untilEnd, c.setting).finish().metric("tasks"); got != c.tasks {
			t.Errorf("%+v has %v tasks", c, got)
		}
	}
}

func TestShuffledStateOutlivesEachRunAndTheTopicIsTrimmed(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		second := b.Input + "2"
		b.CreateTopic(b.Input, 2, nil)
		b.CreateTopic(second, 1, nil)
		records := clicks(6000)
		for i, r := range records {
			r.Partition = int32(i % 3 % 2)
			if i%3 == 2 {
				r.Topic = second
			}
		}
		job := with(clickJob, "SHUFFLE=auto", "INPUT_TOPICS="+b.Input+","+second, "SHUFFLE_PARTITIONS=4")
		for part := range slices.Chunk(records, 3000) {
			b.Place(part...)
			if got := start(b, untilEnd, job...).finish().metric(applied); got != 3000 {
				t.Errorf("a run applied %v records, want 3000", got)
			}
		}
		want := replayed(t, records)
		if closed := len(b.Read(b.Output)); closed == 0 || closed >= len(want) {
			t.Errorf("%d of %d sessions came out before the flush", closed, len(want))
		}
		one := start(b, flush, with(job, "SHUFFLE_PARTITIONS=2")...)
		other := start(b, flush, job...)
		testbed.Mentions(t, one.finish().log.String(), "counts only when the topic is created")
		other.finish()
		testbed.SameLines(t, b.Values(b.Output), want)
		if left := strings.Join(b.Values(b.Shuffle()), ""); len(left) > 1000 {
			t.Errorf("the shuffle still holds %d bytes", len(left))
		}
	})
}

func TestAfterAShuffledFlushALateRecordIsKeptWhole(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 3, keptForever)
		b.Place(in(0, at("a", 0)), in(1, at("a", 0)), in(2, at("a", 0)))
		start(b, flush, with(shuffled, "START=2020-01-01T00:00:00Z")...).finish()
		behind := in(1, at("a", -time.Hour))
		behind.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}}
		b.Place(behind, in(2, at("a", 30*time.Minute)))
		start(b, flush, shuffled...).finish()
		testbed.SameLines(t, sessions(b), []string{"a:1", "a:3"})
		var got []string
		for _, l := range b.Read(b.DeadLetters()) {
			got = append(got, string(l.Key), string(l.Value), header(l, "trace"))
			for _, name := range []string{"reason", "topic", "partition", "offset", "timestamp"} {
				got = append(got, header(l, "sessionizer."+name))
			}
		}
		testbed.SameLines(
			t,
			got,
			[]string{"a", "{}", "7", "late", b.Input, "1", "1", strconv.FormatInt(behind.Timestamp.UnixMilli(), 10)},
		)
	})
}

// The slow partition cannot be read to its end while a transaction is open in it.
func TestASourceFarAheadWaitsAndNothingIsLate(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		const partitions, ahead = 64, 60_000 // with so many sources, each one's share is 16,384 rows
		b.CreateTopic(b.Input, partitions, keptForever)
		b.Place(in(0, at("slow", 0)))
		commit := leaveOpen(b, in(0, at("slow", time.Minute)))
		var records []*kgo.Record
		for i := range ahead {
			records = append(records, in(1, at(strconv.Itoa(i), 72*time.Hour+time.Duration(i)*time.Second)))
		}
		b.Place(records...)

		r := start(b, flush, with(shuffled, "SHUFFLE_PARTITIONS=2", "COMMIT_INTERVAL=200ms")...)
		testbed.Eventually(t, "the source is paused, with a full queue", func() bool {
			return r.partitionMetric("partition_paused", b.Input, 1) == 1 &&
				r.partitionMetric("queue_records", b.Input, 1) >= 4096 &&
				r.metric(applied) > 16_000
		})
		open := r.metric("open_windows")
		bytes := r.partitionMetric("queue_bytes", b.Input, 1)
		if open > 20_000 || bytes <= 0 || r.metric("results_total") != 0 {
			t.Errorf("%v sessions are open, and %v bytes are queued", open, bytes)
		}
		commit()
		r.finish()
		if r.metric(applied) != ahead+2 || r.metric("results_total") != ahead+1 {
			t.Errorf("%v records gave %v sessions", r.metric(applied), r.metric("results_total"))
		}
	})
}

func TestABackfillWaitsForAPartitionThatIsAboutToBeIdle(t *testing.T) {
	t.Parallel()
	const partitions, events = 64, 40_000
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, partitions, keptForever)
	var records []*kgo.Record
	for i := range events {
		records = append(records, at(strconv.Itoa(i), time.Duration(i)*time.Second))
	}
	b.Place(records...)
	r := start(b, forever, with(shuffled, "SHUFFLE_PARTITIONS=1", "IDLE_TIMEOUT=5m")...)
	testbed.Eventually(t, "the source is paused", func() bool {
		return r.partitionMetric("partition_paused", b.Input, 0) == 1 && r.metric(applied) > 16_000
	})
	r.stop()
	if r.metric(applied) > 20_000 {
		t.Errorf("%v events piled up", r.metric(applied))
	}
	start(b, forever, with(shuffled, "IDLE_TIMEOUT=100ms")...).awaitPartitionMetric("lag_records", b.Input, 0, 0)
}

func TestAnEmptyPartitionHoldsTimeBackOnlyUntilItIsIdle(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 2, keptForever)
		b.Place(in(0, at("a", 0)), in(0, at("b", time.Hour)))
		start(b, untilEnd, with(shuffled, "IDLE_TIMEOUT=0")...).finish()
		testbed.SameLines(t, sessions(b), nil)

		r := start(b, forever, with(shuffled, "IDLE_TIMEOUT=200ms")...)
		r.awaitMetric("results_total", 1)
		r.awaitPartitionMetric("partition_idle", b.Input, 1, 1)
		// What wakes it is judged against the time that the other partition has set.
		b.Place(in(1, at("a", 29*time.Minute)), in(1, at("b", 59*time.Minute)))
		r.awaitMetric(late, 1)
		r.awaitMetric(applied, 1)
		r.stop()
		start(b, flush, shuffled...).finish()
		testbed.SameLines(t, sessions(b), []string{"a:1", "b:2"})
		testbed.Mentions(t, r.log.String(), "reason=late ")
	})
}

func TestAQuietTopicClosesItsLastSessionsAndAnOutageLosesNothing(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 3, keptForever)
		b.Place(in(0, at("a", 0)), in(1, at("a", 100*time.Millisecond)), in(0, at("b", 100*time.Millisecond)))
		job := with(shuffled, "GAP=1s", "ALLOWED_LATENESS=1s", "IDLE_TIMEOUT=300ms", "OUTPUT_MODE=upsert")
		one := start(b, forever, job...)
		other := start(b, forever, job...)
		testbed.Eventually(t, "the clock has stopped one gap past the last event", func() bool {
			stopped := 0
			for partition := range 3 {
				if max(
					one.partitionMetric(watermark, b.Shuffle(), partition),
					other.partitionMetric(watermark, b.Shuffle(), partition),
				) == secondsAt(
					1100*time.Millisecond,
				) {
					stopped++
				}
			}
			return stopped == 3 && one.metric("results_total")+other.metric("results_total") == 2
		})
		b.Place(
			in(2, at("a", 200*time.Millisecond)),
			in(2, at("c", 100*time.Millisecond)),
			in(2, at("b", 200*time.Millisecond)),
		)
		testbed.Eventually(t, "the backlog is read", func() bool {
			return one.metric(applied)+other.metric(applied)+one.metric(late)+other.metric(late) == 6
		})
		one.stop()
		other.stop()
		start(b, flush, job...).finish()
		testbed.SameLines(t, compacted(b), []string{"a:3", "b:2", "c:1"})
		testbed.SameLines(t, b.Values(b.DeadLetters()), nil)
	})
}

func TestAfterAnOutagePartitionsMayComeBackOneByOne(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, keptForever)
	b.Place(in(0, at("a", 0)), in(1, at("b", 0)))
	job := with(shuffled, "GAP=100ms", "ALLOWED_LATENESS=100ms", "IDLE_TIMEOUT=4s")
	r := start(b, forever, job...)
	r.awaitMetric("results_total", 2)
	b.Place(in(0, at("a", time.Hour)))
	r.awaitPartitionMetric("partition_idle", b.Input, 1, 0)
	r.stop()
	b.Place(in(1, at("b", 50*time.Millisecond)))
	start(b, flush, job...).finish()
	testbed.SameLines(t, sessions(b), []string{"a:1", "a:1", "b:1", "b:2"})
}

func TestABrokerOutageIsNotIdlenessAfterAShuffle(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, nil)
	r := start(b, forever, with(shuffled, "GAP=1ms", "IDLE_TIMEOUT=1ms")...).awaitReady()
	outage := hideEnds(b, r)
	b.Place(in(0, at("a", 0)), in(0, at("b", time.Hour)))
	r.awaitMetric(applied, 2)
	outage.last(t)
	b.Place(in(1, at("a", 0)))
	r.awaitMetric(applied, 3)
	outage.over.Store(true)
	r.awaitMetric("results_total", 2)
	testbed.SameLines(t, sessions(b), []string{"a:2", "b:1"})
}

func TestASlowAnswerDoesNotLetAnIdleSourceJumpOverItsRecords(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, keptForever)
	r := start(b, forever, with(shuffled, "IDLE_TIMEOUT=200ms")...)
	r.awaitPartitionMetric("partition_idle", b.Input, 1, 1)
	asked := make(chan struct{})
	answer := make(chan struct{})
	var once sync.Once
	b.FakeKafka.ControlKey(
		kmsg.ListOffsets.Int16(),
		func(request kmsg.Request) (response kmsg.Response, _ error, handled bool) {
			if !isReaders(request) {
				once.Do(func() { handled = true })
			}
			if !handled {
				return nil, nil, false
			}
			empty := request.ResponseKind().(*kmsg.ListOffsetsResponse)
			empty.Topics = []kmsg.ListOffsetsResponseTopic{
				{Topic: b.Input, Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Partition: 0}, {Partition: 1}}},
			}
			close(asked)
			b.FakeKafka.SleepControl(func() { <-answer })
			return empty, nil, true
		},
	)
	<-asked
	commit := leaveOpen(b, in(1, at("a", 0)))
	b.Place(in(0, at("b", 72*time.Hour)))
	r.awaitMetric(applied, 1)
	close(answer)
	r.awaitPartitionMetric("partition_idle", b.Input, 1, 0)
	r.stop()
	commit()
	start(b, flush, shuffled...).finish()
	testbed.SameLines(t, sessions(b), []string{"a:1", "b:1"})
}

func TestAGroupKeepsItsChoiceOfShuffle(t *testing.T) {
	t.Parallel()
	for _, order := range [][2]string{{"SHUFFLE=never", "SHUFFLE=always"}, {"SHUFFLE=always", "SHUFFLE=never"}} {
		b := testbed.Embedded(t)
		b.CreateTopic(b.Input, 2, nil)
		b.Produce(at("a", 0))
		start(b, untilEnd, order[0]).finish()
		start(b, untilEnd, order[1]).refuses("another SESSIONIZER_SHUFFLE", "start afresh")
		start(b, untilEnd, order[0]).finish()
		start(b, untilEnd, "SHUFFLE=auto").finish()
	}
}

func TestAShuffleThatCannotBeTrustedIsRefused(t *testing.T) {
	t.Parallel()
	for says, damage := range map[string]func(*testbed.Bed){
		"something else wrote it": func(b *testbed.Bed) {
			b.Place(&kgo.Record{Topic: b.Shuffle(), Value: []byte("{}")})
		},
		"has been deleted. ": func(b *testbed.Bed) { deleteTopic(b, b.Shuffle()) },
		"created again": func(b *testbed.Bed) {
			deleteTopic(b, b.Shuffle())
			b.CreateTopic(b.Shuffle(), 1, nil)
		},
		"from an earlier run": func(b *testbed.Bed) {
			deleteTopic(b, b.Journal())
			deleteOffsets(b)
		},
	} {
		b := testbed.Embedded(t)
		b.CreateTopic(b.Input, 1, nil)
		b.Produce(at("a", 0))
		start(b, untilEnd, shuffled...).finish()
		damage(b)
		start(b, forever, shuffled...).refuses(says, b.Shuffle())
	}
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	start(b, forever, with(shuffled, "OUTPUT_TOPIC="+b.Shuffle())...).refuses("has two uses")
	b.CreateTopic(b.Shuffle(), 1, nil)
	start(b, forever, shuffled...).refuses(b.Shuffle(), "nothing else deletes from it")
}

package fetch_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/kafka/fetch"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAPartitionGetsOverAGapAndStopsBeforeAnOpenTransaction(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, nil)
		b.Produce(kgo.KeyStringRecord("a", "{}"))
		b.CompactTail()
		r := newReader(t, b.Kafka, b.Input, fetch.Options{}).start(0)
		r.readTo(0, 4)

		upstream, err := kgo.NewClient(kgo.SeedBrokers(b.Kafka), kgo.DefaultProduceTopic(b.Input),
			kgo.TransactionalID(b.Input), kgo.TransactionTimeout(testbed.Patience))
		testbed.Must(t, err)
		defer upstream.Close()
		testbed.Must(t, upstream.BeginTransaction())
		testbed.Must(t, upstream.ProduceSync(t.Context(), kgo.KeyStringRecord("b", "{}")).FirstErr())
		r.positions[0] = 2
		r.start(0).readTo(0, 4)
		if r.positions[0] != 4 || len(r.lines[0]) != 1 {
			t.Errorf("while a transaction is open, the reader is at offset %d with %q", r.positions[0], r.lines[0])
		}

		testbed.Must(t, upstream.EndTransaction(t.Context(), kgo.TryCommit))
		r.readTo(0, 6)
		if len(r.lines[0]) != 2 {
			t.Errorf("the records are %q", r.lines[0])
		}
	})
}

// answerFetchesWithNothing has the fake answer as a broker does whose remote storage is slow.
func answerFetchesWithNothing(b *testbed.Bed, end int64) {
	b.FakeKafka.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.FakeKafka.KeepControl()
		return answerTo(request, func(answer *kmsg.FetchResponseTopicPartition) {
			answer.HighWatermark = end
			answer.LastStableOffset = end
		}), nil, true
	})
}

// answerTo returns a response that opens no session, with an answer for each partition of a fetch.
func answerTo(request kmsg.Request, fill func(*kmsg.FetchResponseTopicPartition)) *kmsg.FetchResponse {
	response := request.ResponseKind().(*kmsg.FetchResponse)
	for _, topic := range request.(*kmsg.FetchRequest).Topics {
		answers := kmsg.FetchResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
		for _, asked := range topic.Partitions {
			answer := kmsg.NewFetchResponseTopicPartition()
			answer.Partition = asked.Partition
			fill(&answer)
			answers.Partitions = append(answers.Partitions, answer)
		}
		response.Topics = append(response.Topics, answers)
	}
	return response
}

// awaitDoubts returns once partition 0 has twice had to ask whether it is at a gap, and must not have moved.
func awaitDoubts(r *reader, asked <-chan struct{}) {
	r.t.Helper()
	for range 2 {
		testbed.Closed(r.t, "the reader asks", asked)
	}
	if taken := r.Take(nil); len(taken) > 0 {
		r.t.Errorf("the reader gave %+v", taken)
	}
}

func TestRecordsThatRemoteStorageIsSlowToGiveAreNoGap(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	answerFetchesWithNothing(b, 10)
	asked := make(chan struct{}, 100)
	b.FakeKafka.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.FakeKafka.KeepControl()
		asked <- struct{}{}
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		localStart := kmsg.ListOffsetsResponseTopicPartition{Offset: 5}
		response.Topics = []kmsg.ListOffsetsResponseTopic{{Partitions: []kmsg.ListOffsetsResponseTopicPartition{localStart}}}
		return response, nil, true
	})

	r := newReader(t, b.Kafka, b.Input, fetch.Options{})
	r.positions[0] = 4
	awaitDoubts(r.start(0), asked)
	r.positions[0] = 5
	r.start(0).readTo(0, 10)
}

func TestRecordsThatABrokerNeedsAMomentToFindAreNoGap(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	b.Produce(kgo.KeyStringRecord("a", "{}"))
	b.FakeKafka.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.FakeKafka.KeepControl()
		nothing := answerTo(request, func(answer *kmsg.FetchResponseTopicPartition) { answer.LastStableOffset = 1 })
		return nothing, nil, request.(*kmsg.FetchRequest).MaxWaitMillis < 100
	})
	r := newReader(t, b.Kafka, b.Input, fetch.Options{}).start(0)
	r.readTo(0, 1)
	if len(r.lines[0]) != 1 {
		t.Errorf("the records are %q", r.lines[0])
	}
}

func TestOtherPartitionsAreFetchedBetweenTheSearchesForGaps(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 4, nil)
	var wasAlone, wasAloneTwice atomic.Bool
	b.FakeKafka.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.FakeKafka.KeepControl()
		hasLast := false
		response := answerTo(request, func(answer *kmsg.FetchResponseTopicPartition) {
			answer.LastStableOffset = 10
			hasLast = hasLast || answer.Partition == 3
		})
		if wasAlone.Swap(!hasLast) && !hasLast {
			wasAloneTwice.Store(true)
		}
		return response, nil, true
	})
	r := newReader(t, b.Kafka, b.Input, fetch.Options{})
	r.positions[3] = 10
	r.start(3, 0, 1, 2)
	for number := range int32(3) {
		r.readTo(number, 10)
	}
	if wasAloneTwice.Load() {
		t.Error("two fetches in a row left out the partition that has no gap")
	}
}

func TestAGapThatALaterLeaderWroteIsNoTruncation(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	b.Produce(kgo.KeyStringRecord("a", "{}"))
	testbed.Must(t, b.FakeKafka.MoveTopicPartition(b.Input, 0, 0))
	b.CompactTail()
	r := newReader(t, b.Kafka, b.Input, fetch.Options{}).start(0)
	r.readTo(0, 4)

	b.FakeKafka.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), endOfEpochAt(b.Input, 1))
	testbed.Must(t, b.FakeKafka.MoveTopicPartition(b.Input, 0, 0))
	b.Produce(kgo.KeyStringRecord("b", "{}"))
	r.readTo(0, 5)
}

func TestAnOldBrokersSilenceCountsOnlyForACompactedTopic(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t, kfake.MaxVersions(kversion.V3_3_0()))
	b.CreateTopic(b.Input, 1, nil)
	answerFetchesWithNothing(b, 10)
	b.FakeKafka.ControlKey(kmsg.DescribeConfigs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
		response.Resources = []kmsg.DescribeConfigsResponseResource{{ErrorCode: kerr.TopicAuthorizationFailed.Code}}
		return response, nil, true
	})
	r := newReader(t, b.Kafka, b.Input, fetch.Options{}).start(0)
	if err := r.failure(); !errors.Is(err, fetch.ErrUnsureOfGap) || retry.IsFatal(err) {
		t.Errorf("without the right to the topic's settings, the error is %v", err)
	}

	asked := make(chan struct{}, 100)
	b.FakeKafka.ControlKey(kmsg.DescribeConfigs.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		asked <- struct{}{}
		return nil, nil, false
	})
	awaitDoubts(r.start(0), asked)

	compact := []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}
	_, err := b.Admin.AlterTopicConfigs(t.Context(), compact, b.Input)
	testbed.Must(t, err)
	r.start(0).readTo(0, 10)
}

package broker_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func assertEmptyTail(b *testbed.Bed, from, want int64) {
	b.T.Helper()
	admin, err := broker.NewAdmin(dialer(b.T, "BROKERS="+b.Kafka))
	testbed.Must(b.T, err)
	defer admin.Close()

	got, err := admin.EmptyTail(b.T.Context(), record.Partition{Topic: b.Input}, from)
	if got != want || err != nil {
		b.T.Errorf("from offset %d the partition is empty up to %d, want %d; the error is %v", from, got, want, err)
	}
}

func TestAnEmptyTailHoldsNoRecordAndEndsBeforeAnOpenTransaction(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		b.CreateTopic(b.Input, 1, nil)
		b.Produce(kgo.KeyStringRecord("a", "{}"))
		b.CompactTail()
		assertEmptyTail(b, 0, 0)
		assertEmptyTail(b, 1, 4)
		assertEmptyTail(b, 3, 4)

		upstream, err := kgo.NewClient(kgo.SeedBrokers(b.Kafka), kgo.DefaultProduceTopic(b.Input),
			kgo.TransactionalID(b.Input), kgo.TransactionTimeout(testbed.Patience))
		testbed.Must(t, err)
		defer upstream.Close()
		testbed.Must(t, upstream.BeginTransaction())
		testbed.Must(t, upstream.ProduceSync(t.Context(), kgo.KeyStringRecord("b", "{}")).FirstErr())
		assertEmptyTail(b, 1, 4)
		assertEmptyTail(b, 4, 4)

		testbed.Must(t, upstream.EndTransaction(t.Context(), kgo.TryCommit))
		testbed.Eventually(t, "the marker is written", func() bool {
			stable, err := b.Admin.ListCommittedOffsets(t.Context(), b.Input)
			return err == nil && stable[b.Input][0].Offset == 6
		})
		assertEmptyTail(b, 1, 1)
	})
}

// answerFetchesWithNothing has the fake answer as a broker does whose remote storage is slow.
func answerFetchesWithNothing(b *testbed.Bed, end int64) {
	b.FakeKafka.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.FakeKafka.KeepControl()
		answer := kmsg.NewFetchResponseTopicPartition()
		answer.HighWatermark = end
		answer.LastStableOffset = end
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{answer}}}
		return response, nil, true
	})
}

func TestRecordsThatRemoteStorageIsSlowToGiveAreNoGap(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	answerFetchesWithNothing(b, 10)
	b.FakeKafka.ControlKey(kmsg.ListOffsets.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		b.FakeKafka.KeepControl()
		response := request.ResponseKind().(*kmsg.ListOffsetsResponse)
		localStart := kmsg.ListOffsetsResponseTopicPartition{Offset: 5}
		response.Topics = []kmsg.ListOffsetsResponseTopic{{Partitions: []kmsg.ListOffsetsResponseTopicPartition{localStart}}}
		return response, nil, true
	})
	assertEmptyTail(b, 4, 4)
	assertEmptyTail(b, 5, 10)
}

func TestAnOldBrokersSilenceCountsOnlyForACompactedTopic(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t, kfake.MaxVersions(kversion.V3_3_0()))
	b.CreateTopic(b.Input, 1, nil)
	answerFetchesWithNothing(b, 10)
	assertEmptyTail(b, 4, 4)

	compact := []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact")}}
	_, err := b.Admin.AlterTopicConfigs(t.Context(), compact, b.Input)
	testbed.Must(t, err)
	assertEmptyTail(b, 4, 10)
}

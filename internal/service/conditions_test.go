package service_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// awaitCondition waits until a topic's partition holds time back for a reason, and returns the explanation.
func (r *replica) awaitCondition(topic, reason string) (explanation string) {
	r.t.Helper()
	testbed.Eventually(r.t, topic+" holds time back as "+reason, func() bool {
		got := r.status().Time
		explanation = got.Explanation
		return got.Reason == reason && got.HeldBy.Topic == topic
	})
	return explanation
}

func (r *replica) awaitEndOf(reason string) {
	r.t.Helper()
	testbed.Eventually(r.t, "the reason is no longer "+reason, func() bool { return r.status().Time.Reason != reason })
}

// openTransaction writes so many records to a topic, and returns a function that ends their transaction.
func openTransaction(b *testbed.Bed, topic string, records int) (end func(kgo.TransactionEndTry)) {
	b.T.Helper()
	producer, err := kgo.NewClient(
		kgo.SeedBrokers(b.Kafka),
		kgo.DefaultProduceTopic(topic),
		kgo.TransactionalID(b.Group+"-upstream"),
		kgo.TransactionTimeout(testbed.Patience),
	)
	testbed.Must(b.T, err)
	b.T.Cleanup(producer.Close)

	var all []*kgo.Record
	for range records {
		all = append(all, kgo.KeyStringRecord("a", "{}"))
	}
	testbed.Must(b.T, producer.BeginTransaction())
	testbed.Must(b.T, producer.ProduceSync(b.T.Context(), all...).FirstErr())
	return func(how kgo.TransactionEndTry) { testbed.Must(b.T, producer.EndTransaction(b.T.Context(), how)) }
}

func TestAnOpenTransactionUpstreamIsNamed(t *testing.T) {
	t.Parallel()
	b := testbed.Real(t)
	b.CreateTopic(b.Input, 1, keptForever)
	r := start(b, forever).awaitReady()

	end := openTransaction(b, b.Input, 3)
	testbed.Mentions(t, r.awaitCondition(b.Input, "blocked"), "has 3 offsets left", "left a transaction open")
	end(kgo.TryCommit)
	r.awaitMetric(applied, 3)
	r.awaitEndOf("blocked")
}

func TestACongestedShuffleIsNamedAndPausesTheInput(t *testing.T) {
	t.Parallel()
	b := testbed.Real(t)
	b.CreateTopic(b.Input, 1, keptForever)
	// A long fetch puts off the time at which a shuffle that cannot be read counts as blocked instead.
	r := start(b, forever, "SHUFFLE=always", "SHUFFLE_PARTITIONS=1", "KAFKA_FETCH_MAX_WAIT=10s").awaitReady()
	b.Produce(kgo.KeyStringRecord("a", "{}"))
	r.awaitMetric("open_windows", 1)
	paused := fmt.Sprintf(`partition_paused{partition="0",topic=%q}`, b.Input)

	end := openTransaction(b, b.Shuffle(), 1000)
	testbed.Mentions(t, r.awaitCondition(b.Shuffle(), "congested"), "the input is paused", "Every key waits")
	b.Produce(kgo.KeyStringRecord("b", "{}"))
	r.awaitMetric(paused, 1)

	end(kgo.TryAbort)
	r.awaitMetric("open_windows", 2)
	r.awaitEndOf("congested")
}

func TestAWaitForTheSchemaRegistryIsNamed(t *testing.T) {
	t.Parallel()
	b := testbed.Real(t)
	b.CreateTopic(b.Input, 1, keptForever)
	registry := testbed.NewRegistry(t)
	event := at("a", 0)
	event.Value = registry.Avro("s", `"int"`)(1)
	r := start(b, forever, "FORMAT=avro", registry.Setting()).awaitReady()

	registry.Status.Store(http.StatusServiceUnavailable)
	b.Produce(event)
	testbed.Mentions(t, r.awaitCondition(b.Input, "schema_registry"), "waits for the schema registry")
	registry.Status.Store(0)
	r.awaitMetric(applied, 1)
	r.awaitEndOf("schema_registry")
}

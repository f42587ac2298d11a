// Package emit writes results, dead letters, shuffle and journal records, and
// offsets to Kafka in one transaction.
//
// For each transaction call Begin, Send, SendOffsets and Commit. After any error
// call Abandon: the outcome is then whatever a stable read of the offsets says.
package emit

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// TransactionTimeout is how long the transaction of a dead replica can hold up
// its successor and readers. Only slow brokers call for a longer timeout.
const TransactionTimeout = 10 * time.Second

// GroupHeader names the header of an upserted result that holds its group. By that header a reset tells the group's
// results from others in the same topic.
const GroupHeader = "sessionizer.group"

// Options configures a Producer.
type Options struct {
	Dialer          broker.Dialer
	TransactionalID string
	TransactionsV2  bool
	Group           string

	OutputTopic     string // if empty, results are not sent
	Upsert          bool
	DeadLetterTopic string
	JournalTopic    string
	ShuffleTopics   []string
	// BatchBytes has the max.message.bytes of the topics for which it is known.
	BatchBytes map[string]int32
	Warnings   *logging.Throttle
}

// Producer is a transactional producer. One goroutine uses it at a time.
type Producer struct {
	options Options
	client  *kgo.Client // nil until Connect, and after Abandon
	// compressor belongs to the client.
	compressor *broker.Compressor
	// resultHeaders is shared by all results.
	resultHeaders []kgo.RecordHeader

	// The client is made with these, so a change needs a new client.
	timeout         time.Duration
	hasLargeRows    bool // a record of a shuffle has been too large for internalBatchBytes
	hasLargeLetters bool // a dead letter has been too large for it
	// maxTimeout is below every timeout that the brokers have refused.
	maxTimeout time.Duration

	// unknownSince says when a broker first denied knowing each topic, since the last Send that succeeded.
	unknownSince map[string]time.Time
}

// NewProducer returns a Producer that is not yet connected.
func NewProducer(options Options) *Producer {
	p := &Producer{options: options, timeout: TransactionTimeout, maxTimeout: math.MaxInt64}
	if options.Upsert {
		p.resultHeaders = []kgo.RecordHeader{{Key: GroupHeader, Value: []byte(options.Group)}}
	}
	return p
}

// Connect fences every earlier producer with this transactional id, and ends any
// transaction that such a producer left open. It does nothing if already connected.
func (p *Producer) Connect(ctx context.Context) error {
	if p.client != nil {
		return nil
	}
	internalTopics := append([]string{p.options.JournalTopic}, p.options.ShuffleTopics...)
	p.compressor = p.options.Dialer.NewCompressor()
	client, err := p.options.Dialer.For(broker.Writes).Client(
		kgo.TransactionalID(p.options.TransactionalID),
		kgo.TransactionTimeout(p.timeout),
		kgo.RequestTimeoutOverhead(p.timeout), // or else the client would send again what a throttle holds up
		kgo.MaxVersions(p.versions()),
		broker.MinVersions(p.needs()...),
		kgo.RecordPartitioner(partitioner{internal: internalTopics}),
		kgo.MaxBufferedRecords(math.MaxInt32), // a barrier is bounded in bytes
		kgo.ProducerBatchMaxBytesFn(p.fetchableBatchBytes),
		kgo.BrokerMaxWriteBytes(p.requestBytes()),
		kgo.ManualFlushing(), // so that requests are full, and no partition needs a timer
		kgo.ProducerLinger(0),
		p.compressor.Option(),
	)
	if err != nil {
		return err
	}
	if _, _, err := client.ProducerID(ctx); err != nil {
		client.Close()
		return broker.Failed("starting transactional producer "+p.options.TransactionalID, err)
	}
	p.client = client
	return nil
}

// versions holds the client and SendOffsets to the same transaction protocol.
// From v6 on, TxnOffsetCommit names topics by id.
func (p *Producer) versions() *kversion.Versions {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 4)
	if p.options.TransactionsV2 {
		versions.SetMaxKeyVersion(kmsg.TxnOffsetCommit.Int16(), 5)
	}
	return versions
}

// needs returns what the transaction protocol needs beyond what every client is held to.
func (p *Producer) needs() broker.Needs {
	if p.options.TransactionsV2 {
		return broker.ToSkipAddOffsets()
	}
	return nil
}

// partitioner puts an internal topic's record where it is told to, and any other
// record where the Java client would.
type partitioner struct{ internal []string }

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if slices.Contains(p.internal, topic) {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return kgo.StickyKeyPartitioner(nil).ForTopic(topic)
}

// Begin starts a transaction, and returns its timeout. That is the one asked for, unless the brokers allow only less.
func (p *Producer) Begin(ctx context.Context, timeout time.Duration) (granted time.Duration, err error) {
	for {
		if allowed := min(timeout, p.maxTimeout); allowed != p.timeout {
			p.Close()
			p.timeout = allowed
		}
		err := p.begin(ctx)
		if !errors.Is(err, kerr.InvalidTransactionTimeout) || p.timeout <= TransactionTimeout {
			return p.timeout, err
		}
		p.maxTimeout = max(p.timeout*2/3, TransactionTimeout)
		p.options.Warnings.Warn("the brokers' transaction.max.timeout.ms is below what their rate calls for; "+
			"going on with a shorter timeout", "timeout", p.timeout)
	}
}

func (p *Producer) begin(ctx context.Context) error {
	if err := p.Connect(ctx); err != nil {
		return err
	}
	return broker.Failed("beginning a transaction", p.client.BeginTransaction())
}

// Commit commits the transaction. The client repeats the request until it is
// answered or ctx ends.
func (p *Producer) Commit(ctx context.Context) error {
	return broker.Failed("committing a transaction", p.client.EndTransaction(ctx, kgo.TryCommit))
}

// Abandon tries to abort the transaction, and disconnects. What it cannot abort
// ends with the next Connect, or by its timeout.
func (p *Producer) Abandon() {
	if p.client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if p.client.AbortBufferedRecords(ctx) == nil {
		_ = p.client.EndTransaction(ctx, kgo.TryAbort)
	}
	p.Close()
}

// Close disconnects.
func (p *Producer) Close() {
	if p.client != nil {
		p.client.Close()
	}
	p.client = nil
}

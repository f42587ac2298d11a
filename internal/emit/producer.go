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
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/statestore"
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
	records []kgo.Record
	// resultHeaders is shared by all results.
	resultHeaders []kgo.RecordHeader

	// The client is made with these, so a change needs a new client.
	timeout      time.Duration
	hasLargeRows bool // a record of a shuffle has been too large for internalBatchBytes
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
	client, err := p.options.Dialer.For(broker.Writes).Client(
		kgo.TransactionalID(p.options.TransactionalID),
		kgo.TransactionTimeout(p.timeout),
		kgo.RequestTimeoutOverhead(p.timeout), // or else the client would send again what a throttle holds up
		kgo.MaxVersions(p.versions()),
		broker.MinVersions(p.needs()...),
		kgo.RecordPartitioner(partitioner{internal: internalTopics}),
		kgo.MaxBufferedRecords(math.MaxInt32), // a barrier is bounded in bytes
		kgo.ProducerBatchMaxBytesFn(p.fetchableBatchBytes),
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

// TaskOutput is one task's records in a transaction.
type TaskOutput struct {
	Outbox  *Outbox
	Journal []statestore.Chunk // the task's checkpoint, or a marker for it; never empty
	Pointer statestore.Pointer // to that checkpoint
}

// JournalSpan is the offsets of a TaskOutput's first and last journal records.
type JournalSpan struct{ First, Last int64 }

// Send writes the tasks' outputs and each shuffle's records, and waits until every record is acknowledged.
func (p *Producer) Send(
	ctx context.Context,
	outputs []TaskOutput,
	shuffled [][]exchange.Record,
) ([]JournalSpan, error) {
	if err := p.allowLargeRows(ctx, shuffled); err != nil {
		return nil, err
	}
	journalEnds := p.collect(outputs, p.fit(shuffled))
	var (
		pending sync.WaitGroup
		failure error // the client calls promises one at a time
	)
	promise := func(r *kgo.Record, err error) {
		if err != nil && failure == nil {
			failure = p.sendError(r, err)
		}
		pending.Done()
	}
	pending.Add(len(p.records))
	uncancelled := context.WithoutCancel(ctx) // so that the client need not watch it for each record
	for i := range p.records {
		p.client.Produce(uncancelled, &p.records[i], promise)
	}
	if err := p.client.Flush(ctx); err != nil {
		return nil, broker.Failed("writing to Kafka", err)
	}
	pending.Wait()
	if failure != nil {
		return nil, failure
	}
	clear(p.unknownSince)

	spans := make([]JournalSpan, len(outputs))
	for i, end := range journalEnds {
		first := end - len(outputs[i].Journal)
		spans[i] = JournalSpan{First: p.records[first].Offset, Last: p.records[end-1].Offset}
	}
	clear(p.records)
	return spans, nil
}

// collect fills p.records, and returns the index after each output's last journal record.
func (p *Producer) collect(outputs []TaskOutput, shuffled [][]exchange.Record) (journalEnds []int) {
	count := 0
	for _, records := range shuffled {
		count += len(records)
	}
	for _, output := range outputs {
		outbox := output.Outbox
		count += outbox.results + outbox.tombstones + len(outbox.letters) + len(output.Journal)
	}
	p.records = slices.Grow(p.records[:0], count)

	now := time.Now()
	for i, records := range shuffled {
		topic := p.options.ShuffleTopics[i]
		for _, r := range records {
			p.records = append(p.records, kgo.Record{Topic: topic, Partition: r.Partition, Value: r.Value, Timestamp: now})
		}
	}
	for _, output := range outputs {
		p.collectResults(output.Outbox, now)
		p.collectDeadLetters(output.Outbox, now)
		p.collectJournal(output, now)
		journalEnds = append(journalEnds, len(p.records))
	}
	return journalEnds
}

func (p *Producer) collectResults(outbox *Outbox, now time.Time) {
	topic := p.options.OutputTopic
	if topic == "" {
		return
	}
	for key, value := range outbox.Results() {
		result := kgo.Record{Topic: topic, Key: key, Value: value, Headers: p.resultHeaders, Timestamp: now}
		p.records = append(p.records, result)
	}
}

func (p *Producer) collectDeadLetters(outbox *Outbox, now time.Time) {
	topic := p.options.DeadLetterTopic
	for _, whole := range outbox.letters {
		letter, cut := whole.within(p.MaxRecordBytes(topic))
		if cut {
			p.options.Warnings.Warn("a dead letter was cut to fit the max.message.bytes of its topic",
				"topic", topic, "bytes", recordBytes(&whole.Record))
		}
		letter.Topic = topic
		letter.Timestamp = now
		p.records = append(p.records, letter)
	}
}

func (p *Producer) collectJournal(output TaskOutput, now time.Time) {
	for _, chunk := range output.Journal {
		p.records = append(p.records, kgo.Record{
			Topic:     p.options.JournalTopic,
			Partition: output.Pointer.JournalPartition,
			Key:       []byte(chunk.Key),
			Value:     chunk.Value,
			Timestamp: now,
		})
	}
	last := &p.records[len(p.records)-1]
	last.Headers = []kgo.RecordHeader{{Key: statestore.PointerHeader, Value: []byte(output.Pointer.String())}}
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
	p.records = nil
}

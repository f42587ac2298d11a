package emit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

const (
	brokerDefaultBatchBytes = 1 << 20
	// The client refuses a limit on batches outside these bounds.
	minBatchBytes = 512
	maxBatchBytes = 96 << 20
)

// batchBytes returns the size of the largest batch that a topic is thought to take.
func (p *Producer) batchBytes(topic string) int32 {
	limit := cmp.Or(p.options.BatchBytes[topic], brokerDefaultBatchBytes)
	return min(max(limit, minBatchBytes), maxBatchBytes)
}

// MaxRecordBytes returns the most that a record's key and value may add up to in
// a topic. With no topic there is no limit.
func (p *Producer) MaxRecordBytes(topic string) int {
	const batchOverhead = 128
	if topic == "" {
		return math.MaxInt
	}
	limit := int(p.batchBytes(topic)) - batchOverhead
	if topic == p.options.OutputTopic && p.options.Upsert {
		limit -= len(GroupHeader) + len(p.options.Group)
	}
	return limit
}

// TooLargeError means that a topic takes less than the Producer had been told.
type TooLargeError struct {
	Topic string
	cause error
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("a batch is too large for the max.message.bytes of topic %s: %v", e.Topic, e.cause)
}

// Lower sets a topic's limit to batchBytes. If that is 0, or no lower than the limit, it halves the limit.
// It reports false if the limit can go no lower. Call it only after Abandon.
func (p *Producer) Lower(topic string, batchBytes int32) bool {
	before := p.batchBytes(topic)
	if batchBytes == 0 || batchBytes >= before {
		batchBytes = before / 2
	}
	p.options.BatchBytes[topic] = batchBytes
	return p.batchBytes(topic) < before
}

// fit cuts each shuffle's records to what its topic takes.
func (p *Producer) fit(shuffled [][]exchange.Record) [][]exchange.Record {
	fitted := make([][]exchange.Record, len(shuffled))
	for i, records := range shuffled {
		fitted[i] = exchange.Fit(records, p.MaxRecordBytes(p.options.ShuffleTopics[i]))
	}
	return fitted
}

func (p *Producer) sendError(r *kgo.Record, err error) error {
	switch {
	case errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge):
		return &TooLargeError{Topic: r.Topic, cause: err}
	case errors.Is(err, kerr.UnknownTopicOrPartition) && p.staysUnknown(r.Topic):
		err = retry.Fatal(err)
	}
	return broker.Failed("writing to topic "+r.Topic, err)
}

// staysUnknown notes that a broker does not know a topic, and reports whether that has lasted for longer than a slow
// broker takes to learn of a new topic or partition.
func (p *Producer) staysUnknown(topic string) bool {
	since, known := p.unknownSince[topic]
	if known {
		return time.Since(since) > 2*broker.PropagationTimeout
	}
	if p.unknownSince == nil {
		p.unknownSince = map[string]time.Time{}
	}
	p.unknownSince[topic] = time.Now()
	return false
}

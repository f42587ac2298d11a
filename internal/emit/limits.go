package emit

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

func (p *Producer) batchBytes(topic string) int32 {
	const brokerDefault, least, most = 1 << 20, 512, 96 << 20 // the client's bounds
	return min(max(cmp.Or(p.options.BatchBytes[topic], brokerDefault), least), most)
}

// MaxRecordBytes returns the most that a record's key and value may add up to in
// a topic. With no topic there is no limit.
func (p *Producer) MaxRecordBytes(topic string) int {
	const batchOverhead = 128
	if topic == "" {
		return math.MaxInt
	}
	return int(p.batchBytes(topic)) - batchOverhead
}

// TooLargeError means that a topic takes less than the Producer had been told.
type TooLargeError struct {
	Topic string
	cause error
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("a batch is too large for the max.message.bytes of topic %s: %v", e.Topic, e.cause)
}

// Lower takes a topic's limit to be the given one, or half of what it was if that is 0 or no lower.
// It reports false if the limit can go no lower. Call it only after Abandon.
func (p *Producer) Lower(topic string, batchBytes int32) bool {
	before := p.batchBytes(topic)
	if batchBytes == 0 || batchBytes >= before {
		batchBytes = before / 2
	}
	p.options.BatchBytes[topic] = batchBytes
	return p.batchBytes(topic) < before
}

func sendError(r *kgo.Record, err error) error {
	switch {
	case errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge):
		return &TooLargeError{r.Topic, err}
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		err = retry.Fatal(err)
	}
	return broker.Failed("writing to topic "+r.Topic, err)
}

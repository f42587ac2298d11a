package testbed

import (
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// CompactTail adds three offsets to partition 0 of the input, and has the broker's cleaner remove their records.
// The partition's other records must have keys that differ, or they are removed too.
//
// A real broker leaves an empty batch in place of the records, as Kafka 4 does. The fake leaves nothing.
func (b *Bed) CompactTail() {
	b.T.Helper()
	const segmentAge = 100 * time.Millisecond
	b.configureInput("segment.ms", "100")
	b.configureInput("min.cleanable.dirty.ratio", "0")

	// A cleaner removes a record with no key at once, and a tombstone or a marker only in a later pass.
	// It spares the last segment, so a new one must follow that stays empty.
	tail := []kmsg.Record{{Value: []byte("{}")}, {Value: []byte("{}")}, {Value: []byte("{}")}}
	producer, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(b.T.Context(), b.Client)
	Must(b.T, err)
	Must(b.T, kerr.ErrorForCode(producer.ErrorCode))
	first := b.produceBatch(encodeBatch(producer.ProducerID, tail, time.Now()))
	if b.FakeKafka != nil {
		b.produceBatch(encodeBatch(-1, nil, time.Now()))
	} else {
		// A producer's retry rolls the segment before the broker sees that the batch is a duplicate.
		b.produceBatch(encodeBatch(producer.ProducerID, tail, time.Now().Add(2*segmentAge)))
	}

	b.configureInput("cleanup.policy", "compact")
	if b.FakeKafka != nil {
		b.FakeKafka.Compact()
		return
	}
	Eventually(b.T, "the cleaner has removed the tail", func() bool { return !b.hasRecordAt(first) })
}

func (b *Bed) configureInput(name, value string) {
	b.T.Helper()
	responses, err := b.Admin.AlterTopicConfigs(b.T.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, b.Input)
	Must(b.T, err)
	Must(b.T, responses[0].Err)
}

// encodeBatch returns a producer's first batch.
func encodeBatch(producerID int64, records []kmsg.Record, at time.Time) []byte {
	batch := kmsg.RecordBatch{
		Magic:                2,
		PartitionLeaderEpoch: -1,
		LastOffsetDelta:      int32(len(records) - 1),
		FirstTimestamp:       at.UnixMilli(),
		MaxTimestamp:         at.UnixMilli(),
		ProducerID:           producerID,
		NumRecords:           int32(len(records)),
	}
	for i, record := range records {
		record.OffsetDelta = int32(i)
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		batch.Records = record.AppendTo(batch.Records)
	}

	// The length and the checksum each cover all that follows them.
	const (
		lengthAt   = 8
		checksumAt = 17
	)
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded[lengthAt+4:])))
	checksum := crc32.Checksum(encoded[checksumAt+4:], crc32.MakeTable(crc32.Castagnoli))
	binary.BigEndian.PutUint32(encoded[checksumAt:], checksum)
	return encoded
}

// produceBatch writes a batch to partition 0 of the input, and returns its first offset.
func (b *Bed) produceBatch(batch []byte) int64 {
	b.T.Helper()
	input, leader := b.inputLeader()
	request := kmsg.NewPtrProduceRequest()
	request.Acks = -1
	request.Topics = []kmsg.ProduceRequestTopic{{
		Topic:      b.Input,
		TopicID:    input,
		Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch}},
	}}
	response, err := request.RequestWith(b.T.Context(), leader)
	Must(b.T, err)
	answer := response.Topics[0].Partitions[0]
	Must(b.T, kerr.ErrorForCode(answer.ErrorCode))
	return answer.BaseOffset
}

// hasRecordAt reports whether partition 0 of the input has a record at or after an offset.
func (b *Bed) hasRecordAt(offset int64) bool {
	b.T.Helper()
	input, leader := b.inputLeader()
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.FetchOffset = offset
	wanted.PartitionMaxBytes = 1 << 20
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{
		Topic:      b.Input,
		TopicID:    input,
		Partitions: []kmsg.FetchRequestTopicPartition{wanted},
	}}
	response, err := request.RequestWith(b.T.Context(), leader)
	Must(b.T, err)

	options := kgo.ProcessFetchPartitionOpts{Offset: offset}
	fetched, _ := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	Must(b.T, fetched.Err)
	return len(fetched.Records) > 0
}

// inputLeader returns the input's id, and the leader of its partition 0.
func (b *Bed) inputLeader() ([16]byte, *kgo.Broker) {
	b.T.Helper()
	topics, err := b.Admin.ListTopics(b.T.Context(), b.Input)
	Must(b.T, err)
	input := topics[b.Input]
	return input.ID, b.Client.Broker(int(input.Partitions[0].Leader))
}

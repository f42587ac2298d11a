package rig

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Partitioning says how a Producer chooses a record's partition.
type Partitioning uint8

const (
	// ByKey puts all records of a key in one partition.
	ByKey Partitioning = iota
	// RoundRobin gives the records to the partitions in turn, so that sessions need the shuffle.
	RoundRobin
)

// Producer fills a topic with lz4 batches.
type Producer struct {
	// Written, if set, is called with each record that the broker has acknowledged. The calls come one at
	// a time, and in each partition's order.
	Written func(*kgo.Record)

	client  *kgo.Client
	written batchCounter
	failure atomic.Pointer[error]
}

// NewProducer creates a topic, and returns a Producer for it.
func (s *Servers) NewProducer(
	ctx context.Context, topic string, partitioning Partitioning, more ...kgo.Opt,
) (p *Producer, err error) {
	if err := s.CreateTopic(ctx, topic); err != nil {
		return nil, err
	}

	partitioner := kgo.StickyKeyPartitioner(nil)
	if partitioning == RoundRobin {
		partitioner = kgo.RoundRobinPartitioner()
	}
	p = &Producer{}
	options := []kgo.Opt{
		kgo.SeedBrokers(s.Broker),
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(partitioner),
		kgo.WithCompressor(javaLZ4{}),
		kgo.ProducerBatchMaxBytes(128 << 10),
		kgo.MetadataMinAge(100 * time.Millisecond), // A new topic may have no leaders yet.
		kgo.WithHooks(&p.written),
	}
	p.client, err = kgo.NewClient(append(options, more...)...)
	return p, err
}

// batchCounter counts what a client has written.
type batchCounter struct{ batches, records atomic.Int64 }

// OnProduceBatchWritten implements kgo.HookProduceBatchWritten.
func (c *batchCounter) OnProduceBatchWritten(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.ProduceBatchMetrics) {
	c.batches.Add(1)
	c.records.Add(int64(batch.NumRecords))
}

// MeanBatch returns the mean number of records in the batches that have been written.
func (p *Producer) MeanBatch() float64 {
	return float64(p.written.records.Load()) / float64(max(1, p.written.batches.Load()))
}

// PartitionOf returns the partition that ByKey gives a key.
func PartitionOf(key []byte) int {
	return kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, Partitions)
}

// Send queues a record. A failure shows in Flush.
func (p *Producer) Send(ctx context.Context, record *kgo.Record) {
	p.client.Produce(ctx, record, p.done)
}

func (p *Producer) done(record *kgo.Record, err error) {
	if err != nil {
		p.failure.CompareAndSwap(nil, new(err))
	} else if p.Written != nil {
		p.Written(record)
	}
}

// Flush waits for the records that were sent, and returns the first failure.
func (p *Producer) Flush(ctx context.Context) error {
	err := p.client.Flush(ctx)
	if failure := p.failure.Load(); failure != nil {
		return *failure
	}
	return err
}

// Close drops the records that were not flushed.
func (p *Producer) Close() { p.client.Close() }

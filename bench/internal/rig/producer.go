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
	failure atomic.Pointer[error]
}

// NewProducer creates a topic, and returns a Producer for it.
func (s *Servers) NewProducer(ctx context.Context, topic string, partitioning Partitioning) (*Producer, error) {
	if err := s.CreateTopic(ctx, topic); err != nil {
		return nil, err
	}

	partitioner := kgo.StickyKeyPartitioner(nil)
	if partitioning == RoundRobin {
		partitioner = kgo.RoundRobinPartitioner()
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(s.Broker),
		kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(partitioner),
		kgo.WithCompressor(javaLZ4{}),
		kgo.ProducerBatchMaxBytes(128<<10),
		kgo.MetadataMinAge(100*time.Millisecond), // A new topic may have no leaders yet.
	)
	return &Producer{client: client}, err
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

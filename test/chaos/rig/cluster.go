//go:build linux

package rig

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Seeds returns the brokers' direct addresses, or the addresses of their taps.
func (k *Kafka) Seeds(tapped bool) (seeds []string) {
	for _, b := range k.Brokers {
		if tapped {
			seeds = append(seeds, b.tapped)
		} else {
			seeds = append(seeds, b.direct)
		}
	}
	return seeds
}

// NewClient returns a direct client, which reads what is committed and partitions manually.
func (k *Kafka) NewClient(options ...kgo.Opt) (*kgo.Client, error) {
	defaults := []kgo.Opt{
		kgo.SeedBrokers(k.Seeds(false)...),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(250 * time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 200 * time.Millisecond }),
		kgo.UnknownTopicRetries(-1),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.FetchMaxBytes(4 << 20),
	}
	return kgo.NewClient(append(defaults, options...)...)
}

// metadata returns the metadata of all topics, and never from the client's cache.
func (k *Kafka) metadata(ctx context.Context) (*kmsg.MetadataResponse, error) {
	return kmsg.NewPtrMetadataRequest().RequestWith(ctx, k.Client)
}

// AwaitGone waits until the cluster has noticed that a broker is dead.
func (k *Kafka) AwaitGone(ctx context.Context, id int32) error {
	return k.rig.Await(ctx, func(ctx context.Context) error {
		m, err := k.metadata(ctx)
		if err != nil {
			return err
		}
		for _, broker := range m.Brokers {
			if broker.NodeID == id {
				return fmt.Errorf("broker %d is still listed", id)
			}
		}
		return nil
	})
}

// AwaitInSync waits until every broker is in sync, and leads its share of the partitions.
func (k *Kafka) AwaitInSync(ctx context.Context) error {
	return Await(ctx, startPatience, func(ctx context.Context) error {
		m, err := k.metadata(ctx)
		if err != nil {
			return err
		}
		if len(m.Brokers) < len(k.Brokers) {
			return fmt.Errorf("only %d brokers are up", len(m.Brokers))
		}

		var toElect kadm.TopicsSet
		for _, topic := range m.Topics {
			for _, p := range topic.Partitions {
				if p.Leader < 0 || len(p.ISR) < len(p.Replicas) {
					return fmt.Errorf("%s/%d is in sync only on brokers %v", *topic.Topic, p.Partition, p.ISR)
				}
				if p.Leader != p.Replicas[0] {
					toElect.Add(*topic.Topic, p.Partition)
				}
			}
		}
		if len(toElect) > 0 {
			_, err := k.Admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, toElect)
			return errors.Join(errors.New("some partitions lack their preferred leaders"), err)
		}
		return nil
	})
}

// CreateTopic creates a topic with the cluster's replication.
func (k *Kafka) CreateTopic(ctx context.Context, name string, partitions int32) error {
	return k.rig.Await(ctx, func(ctx context.Context) error {
		if _, err := k.Admin.CreateTopic(ctx, partitions, -1, nil, name); !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
		return nil
	})
}

// DeleteTopics deletes all topics but Kafka's own.
func (k *Kafka) DeleteTopics(ctx context.Context) error {
	return k.rig.Await(ctx, func(ctx context.Context) error {
		m, err := k.metadata(ctx)
		if err != nil {
			return err
		}
		var names []string
		for _, topic := range m.Topics {
			if !topic.IsInternal {
				names = append(names, *topic.Topic)
			}
		}
		if len(names) == 0 {
			return nil
		}
		_, err = k.Admin.DeleteTopics(ctx, names...)
		return errors.Join(fmt.Errorf("%d topics are still listed", len(names)), err)
	})
}

// Offsets is an offset for each partition of a topic.
type Offsets map[int32]int64

// ListFunc is one of Admin's methods that list offsets.
type ListFunc func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error)

// List returns a topic's offsets. It retries until every partition answers.
func (k *Kafka) List(ctx context.Context, list ListFunc, topic string) (Offsets, error) {
	offsets := Offsets{}
	err := k.rig.Await(ctx, func(ctx context.Context) error {
		listed, err := list(ctx, topic)
		if err == nil && len(listed[topic]) == 0 {
			err = kerr.UnknownTopicOrPartition
		}
		if err := errors.Join(err, listed.Error()); err != nil {
			return fmt.Errorf("listing the offsets of %s: %w", topic, err)
		}
		listed.Each(func(o kadm.ListedOffset) { offsets[o.Partition] = o.Offset })
		return nil
	})
	return offsets, err
}

// Scan visits a topic's committed records, up to its end as it is now. So it waits for open transactions.
func (k *Kafka) Scan(ctx context.Context, topic string, visit func(*kgo.Record) error) error {
	ends, err := k.List(ctx, k.Admin.ListEndOffsets, topic)
	if err != nil {
		return err
	}
	starts, err := k.List(ctx, k.Admin.ListStartOffsets, topic)
	if err != nil {
		return err
	}
	for partition, start := range starts {
		if start >= ends[partition] {
			delete(ends, partition)
		}
	}

	client, err := k.NewClient(kgo.ConsumeTopics(topic), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	for len(ends) > 0 {
		pollCtx, cancel := context.WithTimeout(ctx, k.rig.Patience)
		fetches := client.PollFetches(pollCtx)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %s up to %v: %w", topic, ends, err)
		}
		for r := range fetches.RecordsAll() {
			if r.Offset < ends[r.Partition] && !r.Attrs.IsControl() {
				if err := visit(r); err != nil {
					return err
				}
			}
			if r.Offset+1 >= ends[r.Partition] {
				delete(ends, r.Partition)
			}
		}
	}
	return nil
}

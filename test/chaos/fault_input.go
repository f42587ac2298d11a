//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/test/chaos/rig"
)

// transaction is what the upstream producer does with some of the load's events.
type transaction struct {
	open time.Duration
	end  kgo.TransactionEndTry
}

func (b *blow) abortUpstream(ctx context.Context) error {
	return b.transact(ctx, transaction{b.between(0, time.Second), kgo.TryAbort}, transaction{0, kgo.TryCommit}, transaction{0, kgo.TryAbort})
}

func (b *blow) holdUpstreamOpen(ctx context.Context) error {
	return b.transact(ctx, transaction{pastTimeouts, b.random.IntN(2) == 0})
}

// transact has hit when the broker has acknowledged each transaction's records and its end.
// The rest of the load goes on meanwhile, so it lands behind the open one.
func (b *blow) transact(ctx context.Context, transactions ...transaction) error {
	return b.each(ctx, func(j *job, ctx context.Context) error {
		client, err := b.kafka.NewClient(kgo.TransactionalID("upstream-"+string(j.group)), kgo.TransactionTimeout(5*time.Minute), kgo.RetryTimeout(b.patience))
		if err != nil {
			return err
		}
		defer client.Close()
		err = b.rig.Await(ctx, func(ctx context.Context) error {
			_, _, err := client.ProducerID(ctx)
			return err
		})
		for i := 0; err == nil && i < len(transactions); i++ {
			err = j.transact(ctx, client, transactions[i])
		}
		if err != nil {
			return fmt.Errorf("the upstream producer: %w", err)
		}
		return nil
	})
}

func (j *job) transact(ctx context.Context, client *kgo.Client, t transaction) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	if err := j.feeder.Write(ctx, client, j.feeder.Events(200*time.Millisecond)); err != nil {
		return err
	}
	if err := rig.Sleep(ctx, t.open); err != nil {
		return err
	}
	return client.EndTransaction(ctx, t.end)
}

// writeCompacted writes half of the prelude with keys that repeat, and waits until
// no key is there twice. No later key repeats, so the input then stays as it is.
func (j *job) writeCompacted(ctx context.Context) error {
	const segment, run = time.Second, 100 // every other event of a run has the same key
	input := j.topic("input")
	stream := j.feeder.Stream
	err := j.configure(ctx, input, kadm.SetConfig,
		map[string]string{"cleanup.policy": "compact", "min.cleanable.dirty.ratio": "0", "segment.ms": fmt.Sprint(segment.Milliseconds())})
	if err != nil {
		return err
	}
	j.feeder.Stream = func(n int64) *kgo.Record {
		r := stream(n)
		if n%2 == 0 {
			r.Key = []byte("run " + strconv.FormatInt(n/run, 10))
		}
		r.Timestamp = time.Now().Add(-2 * segment) // so that the next write rolls the segment
		return r
	}
	if err := j.feeder.Write(ctx, j.producer, j.feeder.Events(prelude/2)); err != nil {
		return err
	}
	j.feeder.Stream = stream
	if err := j.feeder.Write(ctx, j.producer, j.feeder.Events(prelude/2)); err != nil {
		return err
	}
	if err := j.rig.Await(ctx, j.compacted); err != nil {
		return err
	}
	return j.configure(ctx, input, kadm.DeleteConfig, map[string]string{"min.cleanable.dirty.ratio": "", "segment.ms": "", "cleanup.policy": ""})
}

func (j *job) compacted(ctx context.Context) error {
	var (
		seen [inputPartitions]map[string]bool
		left int64
	)
	for i := range seen {
		seen[i] = map[string]bool{}
	}
	err := j.kafka.Scan(ctx, j.topic("input"), func(r *kgo.Record) error {
		if seen[r.Partition][string(r.Key)] {
			return fmt.Errorf("%s/%d is not compacted", r.Topic, r.Partition)
		}
		seen[r.Partition][string(r.Key)] = true
		left++
		return nil
	})
	if err == nil && left == j.feeder.Taken() {
		return errors.New("compaction has left no gaps")
	}
	return err
}

func (j *job) configure(ctx context.Context, topic string, op kadm.IncrementalOp, settings map[string]string) error {
	var changes []kadm.AlterConfig
	for name, value := range settings {
		changes = append(changes, kadm.AlterConfig{Op: op, Name: name, Value: &value})
	}
	return j.rig.Await(ctx, func(ctx context.Context) error {
		answers, err := j.kafka.Admin.AlterTopicConfigs(ctx, changes, topic)
		if err != nil {
			return err
		}
		return answers[0].Err
	})
}

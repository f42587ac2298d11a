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
	open time.Duration // how long the transaction stays open after its records
	end  kgo.TransactionEndTry
}

func (f *fault) abortUpstream(ctx context.Context) error {
	return f.transact(ctx,
		transaction{open: f.between(0, time.Second), end: kgo.TryAbort},
		transaction{end: kgo.TryCommit},
		transaction{end: kgo.TryAbort},
	)
}

func (f *fault) holdUpstreamOpen(ctx context.Context) error {
	commits := f.random.IntN(2) == 0
	return f.transact(ctx, transaction{open: pastTimeouts, end: kgo.TransactionEndTry(commits)})
}

// transact runs transactions on each job's input. The fault has hit once the broker has acknowledged each
// transaction's records and its end. The rest of the load goes on meanwhile, and so lands behind the open
// transaction.
func (f *fault) transact(ctx context.Context, transactions ...transaction) error {
	return f.forEachJob(ctx, func(j *job, ctx context.Context) error {
		if err := j.runUpstream(ctx, transactions); err != nil {
			return fmt.Errorf("the upstream producer: %w", err)
		}
		return nil
	})
}

func (j *job) runUpstream(ctx context.Context, transactions []transaction) error {
	client, err := j.kafka.NewClient(
		kgo.TransactionalID("upstream-"+j.name),
		kgo.TransactionTimeout(5*time.Minute),
		kgo.RetryTimeout(j.patience),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	err = j.rig.Await(ctx, func(ctx context.Context) error {
		_, _, err := client.ProducerID(ctx)
		return err
	})
	if err != nil {
		return err
	}
	for _, txn := range transactions {
		if err := j.transact(ctx, client, txn); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) transact(ctx context.Context, client *kgo.Client, txn transaction) error {
	if err := client.BeginTransaction(); err != nil {
		return err
	}
	if err := j.feeder.Write(ctx, client, j.feeder.Events(200*time.Millisecond)); err != nil {
		return err
	}
	if err := rig.Sleep(ctx, txn.open); err != nil {
		return err
	}
	return client.EndTransaction(ctx, txn.end)
}

// writeCompacted writes half of the preload with keys that repeat, and waits until
// no key is there twice. No later key repeats, so the input then stays as it is.
func (j *job) writeCompacted(ctx context.Context) error {
	const (
		segment = time.Second
		run     = 100 // Every other event of a run has the same key.
	)
	input := j.topic("input")
	compaction := map[string]string{
		"cleanup.policy":            "compact",
		"min.cleanable.dirty.ratio": "0",
		"segment.ms":                fmt.Sprint(segment.Milliseconds()),
	}
	err := j.configure(ctx, input, kadm.SetConfig, compaction)
	if err != nil {
		return err
	}

	stream := j.feeder.Stream
	j.feeder.Stream = func(n int64) *kgo.Record {
		r := stream(n)
		if n%2 == 0 {
			r.Key = []byte("run " + strconv.FormatInt(n/run, 10))
		}
		return r
	}
	if err := j.feeder.Write(ctx, j.producer, j.feeder.Events(j.preload()/2)); err != nil {
		return err
	}
	j.feeder.Stream = stream

	err = j.rig.Await(ctx, func(ctx context.Context) error {
		if err := j.rollSegments(ctx); err != nil {
			return err
		}
		return j.compacted(ctx)
	})
	if err != nil {
		return err
	}
	return j.configure(ctx, input, kadm.DeleteConfig, compaction)
}

// rollSegments writes a tombstone with a new key to each partition of the input. Compaction spares a partition's
// last segment, and only a write starts another.
func (j *job) rollSegments(ctx context.Context) error {
	key := []byte(fmt.Sprint("roll ", time.Now().UnixNano()))
	var tombstones []*kgo.Record
	for partition := range int32(inputPartitions) {
		tombstones = append(tombstones, &kgo.Record{Topic: j.topic("input"), Partition: partition, Key: key})
	}
	return j.producer.ProduceSync(ctx, tombstones...).FirstErr()
}

// compacted returns nil once no partition of the input has a key twice, and some records are gone.
func (j *job) compacted(ctx context.Context) error {
	var seen [inputPartitions]map[string]bool
	for i := range seen {
		seen[i] = map[string]bool{}
	}
	hasGaps := false
	err := j.kafka.Scan(ctx, j.topic("input"), func(r *kgo.Record) error {
		keys := seen[r.Partition]
		if keys[string(r.Key)] {
			return fmt.Errorf("%s/%d is not compacted", r.Topic, r.Partition)
		}
		hasGaps = hasGaps || r.Offset > int64(len(keys))
		keys[string(r.Key)] = true
		return nil
	})
	if err == nil && !hasGaps {
		return errors.New("compaction has left no gaps")
	}
	return err
}

// configure sets or deletes some of a topic's settings.
func (j *job) configure(ctx context.Context, topic string, op kadm.IncrementalOp, settings map[string]string) error {
	var changes []kadm.AlterConfig
	for name, value := range settings {
		if op == kadm.DeleteConfig {
			value = ""
		}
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

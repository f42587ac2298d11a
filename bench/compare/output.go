//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/bench/compare/reference"
)

// attempt is one engine's run of a job, with a group and an output topic of its own.
type attempt struct {
	job
	group, output string
	// arrived gives nil once as many results are committed as are expected.
	arrived <-chan error
	// close stops the reading, and deletes what the engine wrote.
	close func()
}

// newAttempt starts counting committed results. It calls visit with each result, so visit must be quick.
func (c *comparison) newAttempt(ctx context.Context, j job, visit func(result []byte)) (*attempt, error) {
	group := c.newName()
	output := group + "-out"
	if err := c.servers.CreateTopic(ctx, output); err != nil {
		return nil, err
	}
	client, err := c.newConsumer(output)
	if err != nil {
		return nil, err
	}

	// Closing the client ends the goroutine.
	arrived := make(chan error, 1)
	go func() { arrived <- readResults(ctx, client, j.expected.Count(), visit) }()
	return &attempt{
		job:     j,
		group:   group,
		output:  output,
		arrived: arrived,
		close: func() {
			client.Close()
			c.servers.Delete(group)
		},
	}, nil
}

// readResults reads at least n records.
func readResults(ctx context.Context, client *kgo.Client, n int, visit func(result []byte)) error {
	for n > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		n -= fetches.NumRecords()
		fetches.EachRecord(func(r *kgo.Record) { visit(r.Value) })
	}
	return nil
}

func ignore([]byte) {}

func (c *comparison) newConsumer(topic string, more ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(c.servers.Broker),
		kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(500 * time.Millisecond),
		kgo.MetadataMinAge(100 * time.Millisecond),
	}
	return kgo.NewClient(append(options, more...)...)
}

// check reads all that an engine has committed, once it has stopped.
func (c *comparison) check(ctx context.Context, a *attempt) (*reference.Check, error) {
	// A peer may leave a transaction open, so this reads only as far as the first open transaction.
	ends, err := c.servers.Admin.ListCommittedOffsets(ctx, a.output)
	if err := errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	unread := map[int32]int64{} // the end offset of each partition that has records left
	for partition, end := range ends[a.output] {
		if end.Offset > 0 {
			unread[partition] = end.Offset
		}
	}

	client, err := c.newConsumer(a.output, kgo.KeepControlRecords())
	if err != nil {
		return nil, err
	}
	defer client.Close()
	check := a.expected.NewCheck()
	for len(unread) > 0 {
		pollCtx, cancel := context.WithTimeout(ctx, 10*time.Second)
		fetches := client.PollFetches(pollCtx)
		cancel()
		err := fetches.Err()
		if errors.Is(err, context.DeadlineExceeded) {
			break // The last offsets belong to aborted records.
		}
		if err != nil {
			return nil, err
		}

		for record := range fetches.RecordsAll() {
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
			if !record.Attrs.IsControl() {
				check.Add(record.Value)
			}
		}
	}
	return check, nil
}

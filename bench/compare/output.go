//go:build linux

package main

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/bench/compare/reference"
)

// attempt is one engine's go at a job, with a group and an output topic of its own.
type attempt struct {
	job
	group, output string
	// arrived gives nil once as many results are committed as are expected.
	arrived <-chan error
	// close stops the reading, and deletes what the engine wrote.
	close func()
}

// newAttempt starts counting committed results. It shows each to a function, which must be quick.
func (c *comparison) newAttempt(ctx context.Context, j job, each func(value []byte)) (*attempt, error) {
	group := c.newName()
	arrived := make(chan error, 1)
	a := &attempt{job: j, group: group, output: group + "-out", arrived: arrived}
	if err := c.servers.CreateTopic(ctx, a.output); err != nil {
		return nil, err
	}
	client, err := c.newConsumer(a.output)
	if err != nil {
		return nil, err
	}
	a.close = func() {
		client.Close()
		c.servers.Delete(group)
	}
	go func() {
		var err error
		for left := j.expected.Count(); left > 0 && err == nil; {
			fetches := client.PollFetches(ctx)
			err = fetches.Err()
			left = left - fetches.NumRecords()
			fetches.EachRecord(func(r *kgo.Record) { each(r.Value) })
		}
		arrived <- err
	}()
	return a, nil
}

func ignore([]byte) {}

func (c *comparison) newConsumer(topic string, more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(more, kgo.SeedBrokers(c.servers.Broker), kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(500*time.Millisecond), kgo.MetadataMinAge(100*time.Millisecond))...)
}

// check reads all that an engine has committed, once it has stopped.
func (c *comparison) check(ctx context.Context, a *attempt) (*reference.Check, error) {
	// A peer may leave a transaction open, so this reads only as far as the first of those.
	ends, err := c.servers.Admin.ListCommittedOffsets(ctx, a.output)
	if err := errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	unread := map[int32]int64{}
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
		patience, cancel := context.WithTimeout(ctx, 10*time.Second)
		fetches := client.PollFetches(patience)
		cancel()
		if errors.Is(fetches.Err(), context.DeadlineExceeded) {
			break // the last offsets were of aborted records
		} else if fetches.Err() != nil {
			return nil, fetches.Err()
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

//go:build linux

package main

import (
	"context"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/input"
	"github.com/sessionizer/sessionizer/bench/compare/reference"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

// topic is a stream in Kafka.
type topic struct {
	name     string
	stream   input.Stream
	log      *reference.Log // of the whole stream, however much has been sent
	producer *rig.Producer
	records  int       // the number of records sent
	last     time.Time // the event time of the last event sent
}

func logOf(stream input.Stream) *reference.Log {
	log := reference.NewLog(stream.Count)
	for event := range stream.Events {
		log.Add(event)
	}
	return log
}

// newTopic returns an empty topic, whose producer the caller closes.
func (c *comparison) newTopic(ctx context.Context, stream input.Stream) (t *topic, err error) {
	t = &topic{name: c.newName(), stream: stream, log: logOf(stream)}
	t.producer, err = c.servers.NewProducer(ctx, t.name, stream.Partitioning)
	return t, err
}

// fill returns a topic with the whole stream, and the events that close its windows.
func (c *comparison) fill(ctx context.Context, stream input.Stream) (*topic, error) {
	t, err := c.newTopic(ctx, stream)
	if err != nil {
		return nil, err
	}
	defer t.producer.Close()
	for event := range stream.Events {
		t.send(ctx, event)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return t, t.finish(ctx)
}

func (t *topic) send(ctx context.Context, event clickstream.Event) {
	if t.stream.Partitioning == rig.RoundRobin {
		event.Key = nil
	}
	t.producer.Send(ctx, event.Record())
	t.records++
	t.last = event.Time
}

// finish sends the events that close every window.
func (t *topic) finish(ctx context.Context) error {
	for _, event := range t.stream.ClosingEvents(t.last) {
		t.send(ctx, event)
	}
	return t.producer.Flush(ctx)
}

// committed returns how many of a topic's records some groups have committed.
func (c *comparison) committed(ctx context.Context, t *topic, groups ...string) (records int) {
	for _, group := range groups {
		offsets, _ := c.servers.Admin.FetchOffsets(ctx, group) // It fails until there is a coordinator.
		for _, offset := range offsets[t.name] {
			records += int(max(0, offset.At))
		}
	}
	return records
}

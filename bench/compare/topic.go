//go:build linux

package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/bench/compare/input"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

// fiveClicksBytes is the size of a batch with room for five clicks, and not for six, before compression.
const fiveClicksBytes = 1450

// topic is a stream in Kafka.
type topic struct {
	name     string
	stream   input.Stream
	producer *rig.Producer
	encode   func(json []byte) []byte // nil if the topic holds JSON
	records  int                      // the number of records sent
	last     time.Time                // the event time of the last event sent
}

// newTopic returns an empty topic, whose producer the caller closes.
func (c *comparison) newTopic(ctx context.Context, stream input.Stream) (t *topic, err error) {
	var options []kgo.Opt
	if stream.IsInFives {
		options = append(options, kgo.ProducerBatchMaxBytes(fiveClicksBytes))
	}
	t = &topic{name: c.newName(), stream: stream}
	t.producer, err = c.servers.NewProducer(ctx, t.name, stream.Partitioning, options...)
	return t, err
}

func (t *topic) send(ctx context.Context, event clickstream.Event) {
	if t.stream.Partitioning == rig.RoundRobin {
		event.Key = nil
	}
	if t.encode != nil {
		event.Value = t.encode(event.Value)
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

//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/input"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

// backlogEvents opens the usual number of sessions, and has the first of them close.
const backlogEvents = eventsPerGap * 6 / 5

// live is the service on a topic that is filled while it runs.
type live struct {
	*attempt
	service *process
	// next returns the stream's next event.
	next func() (clickstream.Event, bool)
}

// runLive starts the service on an empty topic, and lets feed send the whole stream at its own pace. Then
// it closes the sessions, and checks the results. It calls visit with each result as it is committed.
func (c *comparison) runLive(
	ctx context.Context, stream input.Stream, settings []string, visit func(result []byte), feed func(live) error,
) error {
	defer c.servers.Delete(c.prefix)
	t, err := c.newTopic(ctx, stream)
	if err != nil {
		return err
	}
	defer t.producer.Close()
	j := job{
		workload: workload{query: sessions},
		topic:    t,
		expected: expect(sessions, stream),
		binary:   c.binary,
		settings: settings,
	}
	a, err := c.newAttempt(ctx, j, visit)
	if err != nil {
		return err
	}
	defer a.close()

	p, err := c.startService(ctx, a)
	if err != nil {
		return err
	}
	next, stop := iter.Pull(stream.Events)
	defer stop()
	feedErr := c.feedToEnd(ctx, live{attempt: a, service: p, next: next}, feed)
	stopErr := stopService(p)
	if err := cmp.Or(feedErr, stopErr); err != nil {
		return err
	}

	check, err := c.check(ctx, a)
	if err != nil {
		return err
	}
	return check.Err()
}

// feedToEnd calls feed, closes the sessions, and waits until all results are committed.
func (c *comparison) feedToEnd(ctx context.Context, l live, feed func(live) error) error {
	if err := feed(l); err != nil {
		return err
	}
	if err := l.topic.finish(ctx); err != nil {
		return err
	}
	return c.await(ctx, l.service, func() (bool, error) {
		select {
		case err := <-l.arrived:
			return true, err
		default:
			return false, nil
		}
	})
}

// sendAndWait sends the next n events at once, and waits until the service has committed them.
func (c *comparison) sendAndWait(ctx context.Context, l live, n int) error {
	for range n {
		event, _ := l.next()
		l.topic.send(ctx, event)
	}
	if err := l.topic.producer.Flush(ctx); err != nil {
		return err
	}
	return c.await(ctx, l.service, func() (bool, error) {
		return c.committed(ctx, l.topic, l.group) == l.topic.records, nil
	})
}

// sendAtRate sends the next n events, so many in each second. The function label gives each event's context.
func (l live) sendAtRate(ctx context.Context, rate, n int, label labelFunc) {
	began := time.Now()
	for i := range n {
		if ctx.Err() != nil {
			return
		}
		event, _ := l.next()
		due := began.Add(time.Duration(i) * time.Second / time.Duration(rate))
		time.Sleep(time.Until(due))
		l.topic.send(label(ctx, event), event)
	}
}

// labelFunc returns the context for the record of an event that is about to be sent.
type labelFunc func(context.Context, clickstream.Event) context.Context

func unlabelled(ctx context.Context, _ clickstream.Event) context.Context { return ctx }

// await polls until a condition holds or fails, for as long as the service runs and the limit allows.
func (c *comparison) await(ctx context.Context, p *process, holds func() (bool, error)) error {
	deadline := time.After(c.limit)
	for {
		if done, err := holds(); done || err != nil {
			return err
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-deadline:
			return p.explain(fmt.Errorf("it did not finish in %s", c.limit))
		case <-p.exited:
			return p.exitedEarly()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

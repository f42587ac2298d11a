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

// live is the service on a topic that is filled while it runs.
type live struct {
	*attempt
	service *process
	// next returns the stream's next event.
	next func() (clickstream.Event, bool)
}

// runLive starts the service on an empty topic, and lets a function send the whole
// stream at its own pace. Then it closes the sessions, and checks the results.
func (c *comparison) runLive(ctx context.Context, stream input.Stream, commit time.Duration, eachResult func([]byte), feed func(live) error) (err error) {
	defer c.servers.Delete(c.prefix)
	t, err := c.newTopic(ctx, stream)
	if err != nil {
		return err
	}
	defer t.producer.Close()
	a, err := c.newAttempt(ctx, newJob(workload{query: sessions}, t, commit), eachResult)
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
	err = feed(live{attempt: a, service: p, next: next})
	if err == nil {
		err = t.finish(ctx)
	}
	if err == nil {
		err = c.await(ctx, p, func() (bool, error) {
			select {
			case err := <-a.arrived:
				return true, err
			default:
				return false, nil
			}
		})
	}
	if err := cmp.Or(err, stopService(p)); err != nil {
		return err
	}
	check, err := c.check(ctx, a)
	if err != nil {
		return err
	}
	return check.Err()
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
	return c.await(ctx, l.service, func() (bool, error) { return c.committed(ctx, l.topic, l.group) == l.topic.records, nil })
}

// await polls until a condition holds or fails, for as long as the service runs and the limit allows.
func (c *comparison) await(ctx context.Context, p *process, holds func() (bool, error)) error {
	for deadline := time.After(c.limit); ; {
		if done, err := holds(); done || err != nil {
			return err
		}
		select {
		case <-time.After(5 * time.Millisecond):
		case <-deadline:
			return p.explain(fmt.Errorf("it did not finish in %s", c.limit))
		case <-p.exited:
			return p.gone()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

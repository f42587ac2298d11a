//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/sessionizer/sessionizer/test/chaos/rig"
	"github.com/sessionizer/sessionizer/test/chaos/tap"
)

// sighted waits until a counter has risen above was, and gives errMissed if it does not.
func sighted(ctx context.Context, counter *atomic.Int64, was int64) error {
	for deadline := time.Now().Add(20 * time.Second); counter.Load() == was; {
		if time.Now().After(deadline) {
			return errMissed
		}
		if err := rig.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

// endure keeps a fault up for d from when a counter shows that it has hit. A failure to heal outranks a miss.
func endure(ctx context.Context, counter *atomic.Int64, d time.Duration, begin, heal func() error) error {
	was := counter.Load()
	if err := begin(); err != nil {
		return err
	}
	outcome := sighted(ctx, counter, was)
	if outcome == nil {
		outcome = rig.Sleep(ctx, d)
	}
	if err := heal(); err != nil {
		return fmt.Errorf("healing: %w", err)
	}
	return outcome
}

func onLinks(links []*rig.Link, do func(*rig.Link) error) func() error {
	return func() (err error) {
		for _, l := range links {
			err = errors.Join(err, do(l))
		}
		return err
	}
}

// cut lasts a moment, or in one case of four past the timeouts.
func (b *blow) cut(ctx context.Context, seen *tap.Sightings, links ...*rig.Link) error {
	d := b.between(100*time.Millisecond, 2*time.Second)
	if b.random.IntN(4) == 0 {
		d = pastTimeouts
	}
	return endure(ctx, &seen.Severed, d, onLinks(links, func(l *rig.Link) error {
		l.Cut()
		return nil
	}), onLinks(links, (*rig.Link).Mend))
}

func (b *blow) delay(ctx context.Context, seen *tap.Sightings, links ...*rig.Link) error {
	latency := b.between(tap.SlowReply, 3*tap.SlowReply)
	return endure(ctx, &seen.Slow, 2*time.Second,
		onLinks(links, func(l *rig.Link) error { return l.Delay(latency) }), onLinks(links, func(l *rig.Link) error {
			l.Hasten(ctx)
			return nil
		}))
}

// someBrokers returns the links to one or more.
func (b *blow) someBrokers() (links []*rig.Link) {
	for _, id := range b.random.Perm(b.brokers)[b.random.IntN(b.brokers):] {
		links = append(links, b.kafka.Brokers[id].Link)
	}
	return links
}

func (b *blow) cutKafka(ctx context.Context) error {
	return b.cut(ctx, &b.kafka.Tap.Sightings, b.someBrokers()...)
}

func (b *blow) delayKafka(ctx context.Context) error {
	return b.delay(ctx, &b.kafka.Tap.Sightings, b.someBrokers()...)
}

func (b *blow) cutRedis(ctx context.Context) error {
	return b.cut(ctx, &b.redis.Tap.Sightings, b.redis.Link)
}

func (b *blow) delayRedis(ctx context.Context) error {
	return b.delay(ctx, &b.redis.Tap.Sightings, b.redis.Link)
}

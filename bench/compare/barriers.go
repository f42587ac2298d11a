//go:build linux

package main

import (
	"context"
	"log"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/input"
	"github.com/sessionizer/sessionizer/bench/compare/report"
)

// measureBarriers runs each case for long enough to pay for its bases. A base starts
// when the deltas outweigh the last base, or number 1,000.
func (c *comparison) measureBarriers(ctx context.Context) error {
	size := func(open, changed, barriers int) report.Barrier {
		return report.Barrier{Open: c.scaled(open), Changed: c.scaled(changed), Barriers: c.scaled(barriers)}
	}
	c.report.Barriers = nil
	all := &report.Barriers{
		Few:  size(10_000, 1000, 200),
		Many: size(1_000_000, 1000, 1000),
		Busy: size(1_000_000, 10_000, 300),
	}

	for _, b := range []*report.Barrier{&all.Few, &all.Many, &all.Busy} {
		if err := c.countBytes(ctx, b); err != nil {
			return err
		}
		log.Printf("barriers: %s", b)
	}
	c.report.Barriers = all
	return nil
}

// settlingBarriers is enough barriers to finish the base that opening the sessions starts.
const settlingBarriers = 10

// countBytes opens the sessions. Then, for each barrier, it changes some sessions and waits for the commit.
func (c *comparison) countBytes(ctx context.Context, b *report.Barrier) error {
	stream := input.Crowd(b.Open+(settlingBarriers+b.Barriers)*b.Changed, b.Open)
	return c.runLive(ctx, stream, commonSettings(20*time.Millisecond), ignore, func(l live) error {
		// receivedAfter returns the bytes that Redis has received in all, after some more barriers.
		receivedAfter := func(barriers int) (int64, error) {
			for range barriers {
				if err := c.sendAndWait(ctx, l, b.Changed); err != nil {
					return 0, err
				}
			}
			return c.servers.RedisCount(ctx, "Stats", "total_net_input_bytes")
		}

		if err := c.sendAndWait(ctx, l, b.Open); err != nil {
			return err
		}
		before, err := receivedAfter(settlingBarriers)
		if err != nil {
			return err
		}
		after, err := receivedAfter(b.Barriers)
		b.Bytes = (after - before) / int64(b.Barriers)
		return err
	})
}

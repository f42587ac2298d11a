//go:build linux

package main

import (
	"context"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/reference"
	"github.com/sessionizer/sessionizer/bench/compare/report"
)

// job is what one engine is to do once.
type job struct {
	workload
	topic    *topic
	expected *reference.Expected
	commit   time.Duration
}

func newJob(w workload, t *topic, commit time.Duration) job {
	return job{workload: w, topic: t, expected: reference.Expect(w.query.reference, t.log), commit: commit}
}

// measureSource fills a topic, and runs each chosen engine on each chosen workload that reads it.
func (c *comparison) measureSource(ctx context.Context, s source) error {
	defer c.servers.Delete(c.prefix)
	full := sync.OnceValues(func() (*topic, error) { return c.fill(ctx, s.stream(c.scaled(s.events))) })
	small := sync.OnceValues(func() (*topic, error) { return c.fill(ctx, s.stream(c.scaled(warmUpEvents))) })
	ours := c.engines.has(string(report.Sessionizer))
	for _, w := range s.workloads {
		peers := slices.ContainsFunc(report.Peers, func(peer report.Engine) bool { return w.takesPart(peer) && len(c.stores(peer)) > 0 })
		if !c.only.has(string(w.name)) || !ours && !peers {
			continue
		}
		log.Printf("%s: preparing", w.name)
		t, err := full()
		if err != nil {
			return err
		}
		commit := c.commit
		rounds := c.rounds
		if w.name == report.LongCommit {
			commit *= 10
		}
		if s.large() {
			rounds = 1
		}
		j := newJob(w, t, commit)
		log.Printf("%s: %d events must give %d results", w.name, t.stream.Count, j.expected.Count())
		if ours {
			if err := c.measureSessionizer(ctx, j, rounds); err != nil {
				return err
			}
		}
		if peers {
			t, err = small()
			if err != nil {
				return err
			}
			if err := c.measurePeers(ctx, newJob(w, t, commit), j); err != nil {
				return err
			}
		}
	}
	return nil
}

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

// job is a workload on a topic, with the results that it must give.
type job struct {
	workload
	topic    *topic
	expected *reference.Expected
	commit   time.Duration
}

func newJob(w workload, t *topic, commit time.Duration) job {
	return job{
		workload: w,
		topic:    t,
		expected: reference.Expect(w.query.reference, t.log),
		commit:   commit,
	}
}

// measureDataset runs each chosen engine on each chosen workload of a dataset. It fills the dataset's
// topics when a workload first needs them.
func (c *comparison) measureDataset(ctx context.Context, d dataset) error {
	defer c.servers.Delete(c.prefix)
	fullTopic := sync.OnceValues(func() (*topic, error) { return c.fill(ctx, d.stream(c.scaled(d.events))) })
	warmUpTopic := sync.OnceValues(func() (*topic, error) { return c.fill(ctx, d.stream(c.scaled(warmUpEvents))) })
	rounds := c.rounds
	if d.events > usualEvents {
		rounds = 1
	}

	for _, w := range d.workloads {
		hasEngine := c.measuresSessionizer() || c.measuresPeers(w)
		if !hasEngine || !c.only.has(string(w.name)) {
			continue
		}
		commit := c.commit
		if w.name == report.LongCommit {
			commit *= 10
		}

		log.Printf("%s: preparing", w.name)
		t, err := fullTopic()
		if err != nil {
			return err
		}
		j := newJob(w, t, commit)
		log.Printf("%s: %d events must give %d results", w.name, t.stream.Count, j.expected.Count())

		if c.measuresSessionizer() {
			if err := c.measureSessionizer(ctx, j, rounds); err != nil {
				return err
			}
		}
		if c.measuresPeers(w) {
			t, err := warmUpTopic()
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

// measuresPeers reports whether any chosen peer takes part in a workload.
func (o options) measuresPeers(w workload) bool {
	return slices.ContainsFunc(report.Peers, func(peer report.Engine) bool {
		return w.takesPart(peer) && len(o.stores(peer)) > 0
	})
}

//go:build linux

package main

import (
	"context"
	"log"
	"runtime"
	"slices"
	"syscall"

	"github.com/sessionizer/sessionizer/bench/compare/report"
)

// entrant is an engine on a job.
type entrant struct {
	key report.Key
	// run measures one round.
	run func(context.Context) (report.Run, error)
}

// measurePart fills the topics of a part's workloads, and runs the chosen engines on them.
func (c *comparison) measurePart(ctx context.Context, p part) error {
	defer c.servers.Delete(c.prefix)
	var jobs []job
	var entrants []entrant
	for _, w := range p.workloads {
		if !c.measuresSessionizer() && len(c.rivalsIn(w)) == 0 {
			continue
		}
		j, err := c.prepare(ctx, w)
		if err != nil {
			return err
		}
		ours, err := c.ownEntrants(ctx, j)
		if err != nil {
			return err
		}
		jobs = append(jobs, j)
		entrants = slices.Concat(entrants, ours, c.peerEntrants(j))
	}

	if !c.isQuick() {
		syscall.Sync() // Otherwise the first engine would share the cores with the writing of the topics to disk.
	}
	if err := c.takeTurns(ctx, entrants); err != nil {
		return err
	}
	return c.profileAll(ctx, jobs)
}

// takeTurns runs each entrant once in each round, which spreads any drift in the machine's speed over all of them.
// An entrant that does not finish a round sits out the rest.
func (c *comparison) takeTurns(ctx context.Context, entrants []entrant) error {
	for round := range c.rounds {
		for _, e := range entrants {
			if round > 0 && c.report.Summary(e.key).Outcome != report.Finished {
				continue
			}
			runtime.GC() // This process then collects no garbage of the last check while an engine runs.
			run, err := e.run(ctx)
			if ctx.Err() != nil {
				return ctx.Err()
			}

			run = withKey(e.key, run, err)
			if round == 0 {
				c.report.Forget(e.key) // Earlier rounds stay in the file until there is one to replace them.
			}
			log.Printf("round %d, %s", round+1, run)
			if err := c.record(run); err != nil {
				return err
			}
		}
	}
	return nil
}

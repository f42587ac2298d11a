//go:build linux

package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

const (
	// uniquesTarget is the most by which ten times the values may multiply an event's CPU. It allows for the caches.
	uniquesTarget = 1.5
	// uniquesPerCommit is how many events each checkpoint follows.
	uniquesPerCommit = 100
)

// runUniques measures the CPU of an event that adds a value to one large collection, with its checkpoints and bases.
func (b *bench) runUniques() error {
	for _, c := range []struct {
		aggregate string
		values    int // a tenth of the cap
	}{
		{"count(DISTINCT v)", 100_000},
		{"array_agg(v)", 10_000},
		{"array_agg(DISTINCT v)", 10_000},
	} {
		few, err := b.medianUniques(c.aggregate, c.values)
		if err != nil {
			return err
		}
		many, err := b.medianUniques(c.aggregate, 10*c.values)
		if err != nil {
			return err
		}
		ratio := float64(many) / float64(few)
		fmt.Printf("| `%s` | %d ns an event up to %d values, and %d ns up to ten times those | at most %g times | %s |\n",
			c.aggregate, few.Nanoseconds(), c.values, many.Nanoseconds(), uniquesTarget, metOrMissed(ratio <= uniquesTarget))
	}
	return nil
}

func (b *bench) medianUniques(aggregate string, values int) (time.Duration, error) {
	query := "QUERY=SELECT " + aggregate + " AS n FROM e GROUP BY site, TUMBLE('1d')"
	cfg, _, err := pipeline.Load(rig.Environ("TIME=t", query))
	if err != nil {
		return 0, err
	}
	records := make([]record.Record, values)
	for i := range records {
		text := fmt.Appendf(nil, `{"site":1,"t":1735689600,"v":"visitor-%09d"}`, i)
		records[i] = record.Record{Value: text, Offset: int64(i), Time: record.NoTime}
	}

	costs := make([]time.Duration, b.rounds)
	for i := range costs {
		costs[i] = timeUniques(&cfg.Job, records) / time.Duration(values)
	}
	slices.Sort(costs)
	return costs[len(costs)/2], nil
}

func timeUniques(job *engine.Job, records []record.Record) time.Duration {
	state := engine.NewState(job)
	worker := engine.NewWorker(job)
	chain := statestore.NewChain("bench", record.Partition{}, 0)
	cut := statestore.Cut{Identity: statestore.Identity{Plan: job.Plan.Identity()}, BaseBytes: 8 << 20}
	var sink counter

	runtime.GC()
	before := ownCPU()
	for batch := range slices.Chunk(records, uniquesPerCommit) {
		for len(batch) > 0 {
			batch = batch[worker.Process(state, record.Partition{}, batch, time.Now(), &sink).Records:]
		}
		cut.Memory = int64(state.Bytes() - state.SpareBytes())
		cut.ChangedBytes = state.ChangedBytes()
		chain.Freeze(state, cut)
	}
	return ownCPU() - before
}

package status

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
)

const detailBytes = 500

// Board holds what the page shows. It is safe for concurrent use.
type Board struct {
	pipeline       Pipeline
	started        time.Time
	commitInterval time.Duration
	lookups        lookups

	mu         sync.Mutex
	snapshot   Snapshot
	lastFrozen time.Time
	lastTook   time.Duration
	lastCommit Instant
	counts     engine.Counts
	results    int64
	throughput throughput
	rejects    map[record.Reason]reject
	sessions   sessions
	warnings   []warning
}

// NewBoard returns the Board of a replica that is starting.
func NewBoard(pipeline Pipeline, commitInterval time.Duration, now time.Time) *Board {
	return &Board{
		pipeline: pipeline, started: now, commitInterval: commitInterval, lookups: newLookups(),
		snapshot:   Snapshot{Taken: At(now), Phase: Starting, Time: Verdict{Watermark: Never}, Partitions: []Partition{}},
		lastFrozen: now, lastCommit: Never, throughput: newThroughput(commitInterval), rejects: map[record.Reason]reject{},
	}
}

// Post replaces the Snapshot, which must not be changed afterwards.
func (b *Board) Post(s Snapshot) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.snapshot = s
}

// Commit is what one barrier has committed.
type Commit struct {
	Frozen, Done time.Time
	Counts       engine.Counts
	Results      int64
	Tally        *Tally // which the Board takes over
}

// Committed adds a barrier.
func (b *Board) Committed(c Commit) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// A barrier waits for its interval, or for the one before. Any longer time had no records.
	gathered := min(c.Frozen.Sub(b.lastFrozen), max(b.commitInterval, b.lastTook))
	b.throughput.add(c.Frozen.Add(-max(gathered, time.Microsecond)), c.Frozen, c.Counts.Total(), c.Results)
	b.counts.Add(c.Counts)
	b.results, b.lastFrozen, b.lastTook, b.lastCommit = b.results+c.Results, c.Frozen, c.Done.Sub(c.Frozen), At(c.Done)
	for reason, r := range c.Tally.rejects {
		b.rejects[reason] = reject{count: b.rejects[reason].count + r.count, from: r.from, offset: r.offset, detail: clip(r.detail, detailBytes), at: b.lastCommit}
	}
	b.sessions.take(&c.Tally.sessions)
}

func (b *Board) report(now time.Time) report {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := report{
		Pipeline: b.pipeline, Now: At(now), Started: At(b.started), Snapshot: b.snapshot, LastCommit: b.lastCommit, Records: map[string]int64{},
		Results: b.results, Throughput: b.throughput.report(b.started, now), Rejects: []rejectReport{}, Warnings: append([]warning{}, b.warnings...),
	}
	for outcome, n := range b.counts {
		r.Records[engine.Outcome(outcome).String()] = n
	}
	for reason, last := range b.rejects {
		row := rejectReport{Reason: reason, Count: last.count, Last: last.at, Topic: last.from.Topic, Partition: last.from.Number, Offset: Count(last.offset), Detail: ""}
		if b.pipeline.ShowsSessions {
			row.Detail = last.detail
		}
		r.Rejects = append(r.Rejects, row)
	}
	slices.SortFunc(r.Rejects, func(a, b rejectReport) int {
		return cmp.Or(cmp.Compare(b.Last, a.Last), cmp.Compare(a.Reason, b.Reason))
	})
	if b.pipeline.ShowsSessions {
		r.Sessions = b.sessions.report()
	}
	return r
}

// Package status serves the status page, and the same data as JSON.
//
// The service's main loop writes what it knows to a Page, and requests read only
// the Page. So requests never wait for the main loop, nor the main loop for them.
// The exceptions are a Lookup of a key and a Listing of open windows, which the main loop must
// serve. Nothing from an event is shown unless Pipeline.ShowsSessions is set, except a HoldingKey.
//
// The JSON names are a public interface, which docs/operating.md describes.
package status

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
)

// maxDetailBytes bounds the detail that is kept of a rejected record.
const maxDetailBytes = 500

// Page holds what the status page shows. Its size is bounded, and it is safe for concurrent use.
type Page struct {
	pipeline       Pipeline
	started        time.Time
	commitInterval time.Duration
	questions      questions
	tables         atomic.Pointer[func() []Table] // nil until ShowTables
	followedIDs    atomic.Pointer[KeySet]         // the IDs in followed, for workers to read; nil if there are none

	mu       sync.Mutex // guards the fields below
	snapshot Snapshot
	warnings []warning // newest first
	missing  []MissingField
	followed map[KeyID]*followedKey

	// Of the last barrier:
	lastFrozen   time.Time
	lastDuration time.Duration
	lastCommit   Instant

	// Of all barriers:
	counts     engine.Counts
	results    int64
	throughput throughput
	rejects    map[record.Reason]rejectStats
	recent     recentResults

	// Of the latest barriers:
	latestRecords tallies
	latestResults tallies
}

// NewPage returns the Page of a replica that is starting.
func NewPage(pipeline Pipeline, commitInterval time.Duration, now time.Time) *Page {
	return &Page{
		pipeline:       pipeline,
		started:        now,
		commitInterval: commitInterval,
		questions:      newQuestions(),
		snapshot: Snapshot{
			Taken:      At(now),
			Phase:      Starting,
			Time:       Diagnosis{Watermark: Never},
			Throttling: Throttling{Traffic: []string{}},
			Partitions: []Partition{},
		},
		lastFrozen: now,
		lastCommit: Never,
		throughput: newThroughput(commitInterval),
		rejects:    map[record.Reason]rejectStats{},
		followed:   map[KeyID]*followedKey{},
	}
}

// SetSnapshot replaces the Snapshot. The caller must not change the Snapshot afterwards.
func (b *Page) SetSnapshot(snapshot Snapshot) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.snapshot = snapshot
}

// Commit is what one barrier has committed.
type Commit struct {
	Frozen  time.Time // when the barrier stopped taking records
	Done    time.Time // when the barrier committed
	Counts  engine.Counts
	Results int64
	Stats   *CommitStats // the Page takes it over
}

// Committed adds a barrier to the totals.
func (b *Page) Committed(c Commit) {
	b.mu.Lock()
	defer b.mu.Unlock()

	// A barrier waits for its interval, or for the barrier before. Any longer time had no records.
	gathering := min(c.Frozen.Sub(b.lastFrozen), max(b.commitInterval, b.lastDuration))
	gathering = max(gathering, time.Microsecond)
	b.throughput.add(c.Frozen.Add(-gathering), c.Frozen, c.Counts.Total(), c.Results)

	b.lastFrozen = c.Frozen
	b.lastDuration = c.Done.Sub(c.Frozen)
	b.lastCommit = At(c.Done)

	b.erase(&c.Stats.erased)
	b.counts.Add(c.Counts)
	b.results += c.Results
	for reason, added := range c.Stats.rejects {
		b.rejects[reason] = rejectStats{
			count:     b.rejects[reason].count + added.count,
			from:      added.from,
			offset:    added.offset,
			detail:    truncate(added.detail, maxDetailBytes),
			committed: b.lastCommit,
		}
	}
	b.tally(c)
	b.takeResults(c.Stats)
	b.unfollow(func(key *followedKey) bool { return c.Done.Sub(key.asked) > followFor })
}

// report returns a copy of what the Page holds. Its lists are never nil, so that JSON has [] and not null.
func (b *Page) report(now time.Time) report {
	b.mu.Lock()
	defer b.mu.Unlock()

	r := report{
		Pipeline:      b.pipeline,
		Now:           At(now),
		Started:       At(b.started),
		Snapshot:      b.snapshot,
		LastCommit:    b.lastCommit,
		Records:       map[string]int64{},
		Results:       b.results,
		Throughput:    b.throughput.report(b.started, now),
		Tables:        b.Tables(),
		Rejects:       b.reportRejects(),
		Rejecting:     b.reportRejecting(),
		MissingFields: append([]MissingField{}, b.missing...),
		Warnings:      append([]warning{}, b.warnings...),
	}
	for outcome, count := range b.counts {
		r.Records[engine.Outcome(outcome).String()] = count
	}
	if b.pipeline.ShowsSessions {
		r.Sessions = b.recent.report()
	}
	return r
}

// rejectReport is the number of rejects for one reason, and the latest of them.
type rejectReport struct {
	Reason    record.Reason `json:"reason"`
	Count     int64         `json:"count"`
	Last      Instant       `json:"last"`
	Topic     string        `json:"topic"`
	Partition int32         `json:"partition"`
	Offset    Count         `json:"offset"`
	Detail    string        `json:"detail,omitempty"` // may quote the event
}

// reportRejects lists the most recent reason first. The caller holds mu.
func (b *Page) reportRejects() []rejectReport {
	reports := []rejectReport{}
	for reason, stats := range b.rejects {
		r := rejectReport{
			Reason:    reason,
			Count:     stats.count,
			Last:      stats.committed,
			Topic:     stats.from.Topic,
			Partition: stats.from.Number,
			Offset:    Count(stats.offset),
		}
		if b.pipeline.ShowsSessions {
			r.Detail = stats.detail
		}
		reports = append(reports, r)
	}
	slices.SortFunc(reports, func(x, y rejectReport) int {
		return cmp.Or(cmp.Compare(y.Last, x.Last), cmp.Compare(x.Reason, y.Reason))
	})
	return reports
}

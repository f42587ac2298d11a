package consume

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/task"
)

const (
	// A partition is probed once its task has waited for firstProbeDelay, and then ever less often.
	firstProbeDelay = time.Second
	maxProbeDelay   = 30 * time.Second
	// probePause follows a probe that found no gap. In a backfill many partitions wait for their turn to be fetched.
	probePause   = 200 * time.Millisecond
	probeTimeout = 30 * time.Second
)

// Prober is the part of a broker.Admin that a GapFinder needs.
type Prober interface {
	EmptyTail(ctx context.Context, partition record.Partition, from int64) (int64, error)
}

// GapFinder takes tasks to the ends of partitions whose last records have been compacted away.
// One goroutine calls Run, and the owner of the tasks calls Update.
type GapFinder struct {
	prober   Prober
	warnings *logging.Throttle

	mu    sync.Mutex // guards the fields below
	waits map[record.Partition]wait
	found []task.Gap
}

// wait is a task's stay at one position.
type wait struct {
	position  int64
	since     time.Time
	nextProbe time.Time
}

// NewGapFinder returns a GapFinder that knows of no task.
func NewGapFinder(prober Prober, warnings *logging.Throttle) *GapFinder {
	return &GapFinder{prober: prober, warnings: warnings, waits: map[record.Partition]wait{}}
}

// Update moves the tasks over the gaps that have been found, and notes which tasks wait for records.
// Call it after each observation, and then call the Set's Ready.
func (f *GapFinder) Update(tasks *task.Set, now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, gap := range f.found {
		tasks.Skip(gap)
	}
	f.found = nil

	awaited := tasks.Awaited()
	maps.DeleteFunc(f.waits, func(partition record.Partition, w wait) bool {
		position, isAwaited := awaited[partition]
		return !isAwaited || position != w.position
	})
	for partition, position := range awaited {
		if _, isKnown := f.waits[partition]; !isKnown {
			f.waits[partition] = wait{position: position, since: now, nextProbe: now.Add(firstProbeDelay)}
		}
	}
}

// Run probes the partitions whose tasks wait, one at a time, until ctx ends.
func (f *GapFinder) Run(ctx context.Context) {
	for retry.Sleep(ctx, probePause) {
		for f.probeNext(ctx) {
		}
	}
}

// probeNext probes a partition if one is due, and reports whether it found a gap.
func (f *GapFinder) probeNext(ctx context.Context) bool {
	gap, isDue := f.takeDue(time.Now())
	if !isDue {
		return false
	}

	probing, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	var err error
	gap.To, err = f.prober.EmptyTail(probing, gap.Partition, gap.From)
	if err != nil && ctx.Err() == nil {
		f.warnings.Warn("cannot tell whether a partition's last offsets hold records; it is not at its end meanwhile",
			"partition", gap.Partition.String(), "error", err)
	}
	if err != nil || gap.To <= gap.From {
		return false
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	f.found = append(f.found, gap)
	return true
}

// takeDue returns the start of the gap to look for next, and puts off that partition's following probe.
func (f *GapFinder) takeDue(now time.Time) (start task.Gap, isDue bool) {
	f.mu.Lock()
	defer f.mu.Unlock()

	earliest := now
	for partition, w := range f.waits {
		if w.nextProbe.Before(earliest) {
			earliest = w.nextProbe
			start = task.Gap{Partition: partition, From: w.position}
			isDue = true
		}
	}
	if isDue {
		w := f.waits[start.Partition]
		w.nextProbe = now.Add(min(now.Sub(w.since), maxProbeDelay))
		f.waits[start.Partition] = w
	}
	return start, isDue
}

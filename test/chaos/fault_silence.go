//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sessionizer/sessionizer/test/chaos/oracle"
	"github.com/sessionizer/sessionizer/test/chaos/rig"
)

// The faults of silence keep events from one partition, or from all. They act only on the jobs that can be idle.

const (
	// leastIdleTimeout is the least that an unset IDLE_TIMEOUT comes to.
	leastIdleTimeout = 30 * time.Second
	// longSilence is how long the untuned job's replicas are left with no events.
	longSilence = leastIdleTimeout + 10*time.Second
	// longStretch is the traffic that comes before that. It is longer than the silence and a restart together.
	longStretch = longSilence + 30*time.Second
)

// silence is what a fault does to the input of the jobs that are soonIdle.
type silence struct {
	quiet   []int32 // the partitions
	sight   oracle.Sight
	begin   func(*job) (end func())
	advance time.Duration // how far the quiet partitions' watermarks must move beyond the last event
	// crash kills the named replicas once the watermarks have moved. With settle, the partitions must then be idle
	// again before the events return. Without it, the restores race with the events.
	crash  bool
	settle bool
}

func (f *fault) newSilence(crash bool) silence {
	return silence{
		advance: f.between(time.Second, oracle.Gap-time.Second),
		crash:   crash,
		settle:  f.random.IntN(2) == 0,
	}
}

// mutePartition keeps events from one partition, while the others go on.
func mutePartition(crash bool) func(*fault, context.Context) error {
	return func(f *fault, ctx context.Context) error {
		partition := f.random.Int32N(inputPartitions)
		s := f.newSilence(crash)
		s.quiet = []int32{partition}
		s.sight = quietPartition
		s.begin = func(j *job) func() { return j.feeder.Mute(partition) }
		return f.keepSilent(ctx, s)
	}
}

// pauseUpstream holds all events up, until the clock has closed sessions that the backlog belongs to.
func pauseUpstream(crash bool) func(*fault, context.Context) error {
	return func(f *fault, ctx context.Context) error {
		s := f.newSilence(crash)
		for partition := range int32(inputPartitions) {
			s.quiet = append(s.quiet, partition)
		}
		s.sight = outage
		s.begin = func(j *job) func() { return j.feeder.Pause() }
		return f.keepSilent(ctx, s)
	}
}

func (h *harness) jobsThatAre(i idleness) []*job {
	return slices.DeleteFunc(slices.Clone(h.jobs), func(j *job) bool { return j.idleness != i })
}

// keepSilent has hit once the quiet partitions of each job are idle, and their watermarks have moved on. Only
// another fault may keep that from happening. The silence then ends early, since that fault may wait for events.
func (f *fault) keepSilent(ctx context.Context, s silence) error {
	patience := f.patience
	if f.overlapped {
		patience /= 2
	}

	var missed atomic.Bool
	err := inParallel(ctx, f.jobsThatAre(soonIdle), func(ctx context.Context, j *job) error {
		err := j.keepSilent(ctx, s, patience)
		if f.overlapped && errors.Is(err, rig.ErrStalled) {
			missed.Store(true)
			return nil
		}
		return err
	})
	return outcomeOf(!missed.Load(), err)
}

func (j *job) keepSilent(ctx context.Context, s silence, patience time.Duration) error {
	end := s.begin(j)
	defer end()

	// No event so far has moved a watermark beyond the load's time.
	watermark := j.loadTime().Add(s.advance)
	if err := j.awaitIdle(ctx, patience, s.quiet, watermark); err != nil {
		return err
	}
	j.note(s.sight)
	if !s.crash {
		return nil
	}

	if err := j.crashNamed(ctx); err != nil || !s.settle {
		return err
	}
	return j.awaitIdle(ctx, patience, s.quiet, watermark)
}

func (j *job) crashNamed(ctx context.Context) error {
	return inParallel(ctx, j.replicas[:namedReplicas], crash)
}

// awaitIdle waits until some partitions of the input are idle, and have reached a watermark.
func (j *job) awaitIdle(ctx context.Context, patience time.Duration, partitions []int32, watermark time.Time) error {
	input := j.topic("input")
	return rig.Await(ctx, patience, func(ctx context.Context) error {
		pages := j.scrape(ctx)
		for _, partition := range partitions {
			hasMovedOn := func(m rig.Metrics) bool {
				isIdle := m.OfPartition(idleMetric, input, partition) == 1
				return isIdle && m.OfPartition(watermarkMetric, input, partition) >= unixSeconds(watermark)
			}
			if !slices.ContainsFunc(pages, hasMovedOn) {
				return fmt.Errorf("%s/%d is not idle with a watermark of %v", input, partition, watermark)
			}
		}
		return nil
	})
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// scrape returns the metrics of the replicas that answer soon. Another fault may have killed or frozen some.
func (j *job) scrape(ctx context.Context) (pages []rig.Metrics) {
	for _, r := range j.replicas {
		soon, cancel := context.WithTimeout(ctx, time.Second)
		metrics, err := r.Metrics(soon)
		cancel()
		if err == nil {
			pages = append(pages, metrics)
		}
	}
	return pages
}

// muteUntuned keeps events from a partition that has had only a burst of traffic. The partition must become idle,
// and follow the others, although its replica may restart meanwhile.
func (f *fault) muteUntuned(ctx context.Context) error {
	partition := f.random.Int32N(inputPartitions)
	return inParallel(ctx, f.jobsThatAre(untuned), func(ctx context.Context, j *job) error {
		unmute := j.feeder.Mute(partition)
		defer unmute()

		watermark := j.loadTime()
		if err := j.crashNamed(ctx); err != nil {
			return err
		}
		if err := j.awaitIdle(ctx, leastIdleTimeout+f.patience, []int32{partition}, watermark); err != nil {
			return err
		}
		j.note(quietPartition)
		j.steadySince = time.Now()
		return nil
	})
}

// pauseUntuned holds all events up for longer than leastIdleTimeout, but for less than the traffic has lasted. So
// no partition of the untuned job may become idle, even in a replica that has seen none of that traffic. The jobs
// that are soonIdle sit the outage out too, and their lateness must mend it although it is much shorter.
func (f *fault) pauseUntuned(ctx context.Context) error {
	jobs := f.jobsThatAre(untuned)
	for _, j := range jobs {
		if err := rig.Sleep(ctx, longStretch-time.Since(j.steadySince)); err != nil {
			return err
		}
	}
	for _, j := range slices.Concat(jobs, f.jobsThatAre(soonIdle)) {
		resume := j.feeder.Pause()
		defer resume()
	}
	return inParallel(ctx, jobs, func(ctx context.Context, j *job) error { return j.stayActive(ctx) })
}

// stayActive restarts the named replicas, and fails if a partition is idle within longSilence of their being ready.
func (j *job) stayActive(ctx context.Context) error {
	if err := j.crashNamed(ctx); err != nil {
		return err
	}
	if err := j.awaitSettled(ctx, oracle.Epoch); err != nil {
		return err
	}

	for began := time.Now(); time.Since(began) < longSilence; {
		if err := rig.Sleep(ctx, time.Second); err != nil {
			return err
		}
		for _, r := range j.replicas {
			metrics, err := r.Metrics(ctx)
			if err != nil {
				return err
			}
			if metrics.Sum(idleMetric) > 0 {
				return fmt.Errorf("%s has an idle partition %v into an outage, although the traffic began %v ago",
					r.Name, time.Since(began).Round(time.Second), time.Since(j.steadySince).Round(time.Second))
			}
		}
	}
	j.note(outage)
	return nil
}

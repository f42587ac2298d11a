package service

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

// restoration is a restore in the background. Its goroutine sets task or err.
type restoration struct {
	partition record.Partition
	cancel    context.CancelFunc
	began     time.Time
	task      *runningTask
	err       error
}

// find returns where a partition's task is, or belongs, in s.tasks.
func (s *service) find(p record.Partition) (at int, found bool) {
	return slices.BinarySearchFunc(s.tasks, p, func(t *runningTask, p record.Partition) int { return comparePartitions(t.partition, p) })
}

// reassign makes the tasks those of a new assignment. The group waits meanwhile.
func (s *service) reassign(next consume.Assignment) (err error) {
	defer next.Done()
	sameTerm := next.Term == s.assignment.Term
	leaving := func(p record.Partition) bool { return !sameTerm || !next.Partitions[p] }
	if !sameTerm {
		s.abandonBarrier()
	} else if slices.ContainsFunc(s.tasks, func(t *runningTask) bool { return leaving(t.partition) }) {
		err = s.commitAll()
	}
	s.dropTasks(leaving)
	if !maps.Equal(next.Partitions, s.assignment.Partitions) || next.Joined != s.assignment.Joined {
		s.Telemetry.Metrics.Rebalances.Inc()
		s.Logger.Info("the group has rebalanced", "partitions", len(next.Partitions), "member", next.Joined)
	}
	s.assignment = next
	if err != nil {
		return s.resumeAfter(err)
	}
	s.restoreMissing(0)
	return nil
}

// dropTasks forgets tasks and restores. No barrier in flight may have one of them.
func (s *service) dropTasks(chosen func(record.Partition) bool) {
	s.tasks = slices.DeleteFunc(s.tasks, func(t *runningTask) bool {
		if !chosen(t.partition) {
			return false
		}
		s.setReading(t, false)
		s.Telemetry.Metrics.Forget(t.partition)
		return true
	})
	if len(s.tasks) == 0 { // otherwise those that left have committed
		s.takeTally()
	}
	for p, r := range s.restoring {
		if chosen(p) {
			r.cancel()
			delete(s.restoring, p)
		}
	}
}

func (s *service) dropAllTasks() { s.dropTasks(func(record.Partition) bool { return true }) }

// restoreMissing restores, after a pause, each assigned partition with no task.
func (s *service) restoreMissing(pause time.Duration) {
	for p := range s.assignment.Partitions {
		if _, running := s.find(p); running || s.restoring[p] != nil {
			continue
		}
		ctx, cancel := context.WithCancel(context.Background())
		r := &restoration{partition: p, cancel: cancel, began: time.Now()}
		s.restoring[p] = r
		s.background.Go(func() {
			if !retry.Sleep(ctx, pause) {
				return
			}
			r.task, r.err = s.restore(ctx, p)
			select {
			case s.restored <- r:
			case <-ctx.Done():
			}
		})
	}
}

// adopt makes a finished restore a task, unless it has been dropped meanwhile.
func (s *service) adopt(r *restoration) error {
	if s.restoring[r.partition] != r {
		return nil
	}
	r.cancel()
	delete(s.restoring, r.partition)
	if r.err != nil {
		return r.err
	}
	at, _ := s.find(r.partition)
	s.tasks = slices.Insert(s.tasks, at, r.task)
	s.Telemetry.Metrics.RestoreSeconds.Observe(time.Since(r.began).Seconds())
	s.Logger.Info("task is ready", "partition", r.partition.String(), "offset", r.task.queue.Position(), "open_sessions", r.task.size().Open)
	return nil
}

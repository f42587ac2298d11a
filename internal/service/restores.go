package service

import (
	"context"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/service/resume"
)

// restore is the building of one task in the background. Its goroutine sets result or err.
type restore struct {
	partition record.Partition
	began     time.Time
	cancel    context.CancelFunc

	result resume.Restored
	err    error
}

// restoreQueue runs restores beside the main loop, at most one for each partition. Only the loop calls it.
type restoreQueue struct {
	restorer   *resume.Restorer
	background *sync.WaitGroup
	inProgress map[record.Partition]*restore
	// done delivers each restore that has ended. The receiver must call finish.
	done chan *restore
}

func newRestoreQueue(env *environment, background *sync.WaitGroup) *restoreQueue {
	return &restoreQueue{
		restorer: resume.NewRestorer(env.tasks, resume.Loader{
			Policy:   env.policy(),
			Kafka:    env.kafka,
			Store:    env.store,
			Budget:   env.budget,
			Logger:   env.logger,
			OnRefill: env.telemetry.Metrics.StateRepairs.Inc,
		}),
		background: background,
		inProgress: map[record.Partition]*restore{},
		done:       make(chan *restore),
	}
}

func (q *restoreQueue) active() bool { return len(q.inProgress) > 0 }

// activeBesides reports whether a restore is in progress for any partition but some.
func (q *restoreQueue) activeBesides(excepted func(record.Partition) bool) bool {
	for partition := range q.inProgress {
		if !excepted(partition) {
			return true
		}
	}
	return false
}

// start restores a partition's task after a pause, unless that is in progress already.
func (q *restoreQueue) start(partition record.Partition, pause time.Duration) {
	if q.inProgress[partition] != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &restore{partition: partition, began: time.Now(), cancel: cancel}
	q.inProgress[partition] = r

	q.background.Go(func() {
		if !retry.Sleep(ctx, pause) {
			return
		}
		r.result, r.err = q.restorer.Restore(ctx, partition)
		select {
		case q.done <- r:
		case <-ctx.Done():
		}
	})
}

// cancel gives up the restores of some partitions.
func (q *restoreQueue) cancel(chosen func(record.Partition) bool) {
	for partition, r := range q.inProgress {
		if chosen(partition) {
			q.finish(r)
		}
	}
}

// finish forgets a restore, and reports whether it was still wanted.
func (q *restoreQueue) finish(r *restore) (wanted bool) {
	if q.inProgress[r.partition] != r {
		return false
	}
	r.cancel()
	delete(q.inProgress, r.partition)
	return true
}

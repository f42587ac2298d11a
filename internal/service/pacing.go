package service

import (
	"context"
	"errors"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/service/pace"
)

// maxBaseBytes is the most that bases add to one barrier.
const maxBaseBytes = 8 << 20

// learnFrom tells the pacer of a barrier that is over.
func (r *replica) learnFrom(attempt pace.Attempt, outcome error) {
	if outcome == nil {
		r.pacer.Committed(time.Now(), attempt)
	} else {
		r.pacer.Failed(attempt)
	}
	r.fitSteps()
}

// fitSteps makes the workers' steps small while the brokers' rate limits the barriers.
func (r *replica) fitSteps() {
	if limit := r.pacer.Limit(); limit < min(r.env.maxBarrierBytes, 2*usualRoomBytes) {
		r.workers.fitSteps(limit)
	} else {
		r.workers.fitSteps(0)
	}
}

// baseBytes returns how much of their bases the tasks may add to the next barrier. That is a quarter of a barrier.
// While the limit has yet to grow, bases may fill the barrier, which lets the limit grow.
func (r *replica) baseBytes() int {
	limit := r.pacer.Limit()
	if r.pacer.Slow(time.Now()) {
		return limit / 4
	}
	return min(max(limit/4, limit-r.tasks.pendingBytes()), r.env.maxBarrierBytes/4, maxBaseBytes)
}

// markPending puts each task that has a part in a full barrier into that barrier. A restore can leave such a part in
// a task that has not changed, and no task works until the barrier has taken it.
func (r *replica) markPending() {
	if !r.barrierFull() {
		return
	}
	for _, t := range r.tasks.set.Tasks() {
		if t.PendingBytes() > 0 {
			t.MarkChanged()
		}
	}
}

// errNoTimeToCommit means that slow brokers did not take the last commit before a stop. That is no fault.
var errNoTimeToCommit = errors.New("the brokers were too slow for the last commit")

// commitBeforeStop is the last commit. After a signal, which ends ctx, it cannot wait for long.
func (r *replica) commitBeforeStop(ctx context.Context) error {
	if ctx.Err() == nil || r.tasks.failure() != nil {
		return r.commitAll()
	}
	began := time.Now()
	err := r.commitWithin(lastCommitTimeout)
	// The barrier in flight may have had a shorter timeout than the stop has.
	ranOutOfTime := time.Since(began) >= lastCommitTimeout || errors.Is(err, context.DeadlineExceeded)
	if err != nil && !retry.IsFatal(err) && ranOutOfTime && r.pacer.Slow(time.Now()) {
		return errNoTimeToCommit
	}
	return err
}

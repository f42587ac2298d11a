package service

import (
	"sync"

	"github.com/sessionizer/sessionizer/internal/service/live"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

func newLiveKeeper(env *environment, table *taskTable, background *sync.WaitGroup) *live.Keeper {
	return live.NewKeeper(live.Options{
		Group:           env.live,
		Tasks:           env.tasks,
		MaxBarrierBytes: env.maxBarrierBytes,
		ChainOf:         func(t *task.Task) *statestore.Chain { return table.running[t].chain },
		Background:      background,
		Warnings:        env.warnings.Throttle,
		OnRepair:        env.telemetry.Metrics.LiveRepairs.Inc,
	})
}

// pollLiveKeys lets the live keys catch up, and asks for a barrier if they need one.
func (r *replica) pollLiveKeys() {
	if r.barrier == nil && r.live.Poll(r.tasks.set.Tasks()) {
		r.commitDue = true
	}
}

// hasSettledLiveKeys reports whether the live keys would be right if the replica stopped now.
func (r *replica) hasSettledLiveKeys() bool {
	isWriting := r.barrier != nil && r.barrier.live != nil
	return !isWriting && r.live.IsSettled(r.tasks.set.Tasks())
}

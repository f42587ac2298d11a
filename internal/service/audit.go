package service

import (
	"context"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

const (
	auditInterval = 10 * time.Second
	// auditKeys is about how many keys one audit asks for, unless the audit before has found damage.
	auditKeys = 256
)

// auditor checks from time to time that Redis still has the running tasks' chains.
// The tasks take turns. A chain that Redis has lost is written again from memory, before a restore needs it.
// Under FORGET_WHEN it also deletes the checkpoints that have reached Redis after their trim.
type auditor struct {
	env        *environment
	background *sync.WaitGroup

	running    bool
	due        time.Time
	last       int                 // the index of the task that had the last turn
	foundLoss  bool                // in the last audit
	damaged    chan []auditedChain // the outcome of the audit that is running
	warnedOnce sync.Once           // a Redis user that may not ask fails each time
}

// auditedChain is a chain as it was when an audit began.
type auditedChain struct {
	partition record.Partition
	chain     *statestore.Chain // for the main loop only
	first     uint64            // the sequence number of the chain's first checkpoint
	keys      []string
}

func newAuditor(env *environment, background *sync.WaitGroup) *auditor {
	return &auditor{
		env:        env,
		background: background,
		due:        time.Now().Add(auditInterval),
		damaged:    make(chan []auditedChain, 1),
	}
}

// poll acts on an audit that has ended, and starts the next if it is due. No barrier may be in flight.
func (a *auditor) poll(table *taskTable) {
	select {
	case damaged := <-a.damaged:
		a.running = false
		a.due = time.Now().Add(auditInterval)
		if len(damaged) > 0 && !a.foundLoss {
			a.due = time.Now() // Redis has probably lost the other chains too
		}
		a.foundLoss = len(damaged) > 0
		for _, audited := range damaged {
			a.rewrite(table.find(audited.partition), audited)
		}
	default:
	}
	if a.running || time.Now().Before(a.due) {
		return
	}

	chains := a.nextChains(table.lookUp(table.set.Tasks()))
	pointers := a.pointersToSweep(table)
	a.running = true
	a.background.Go(func() {
		a.sweep(pointers)
		a.damaged <- a.findDamaged(chains)
	})
}

// pointersToSweep returns the committed pointers of the chains before which a checkpoint may have an erased key.
func (a *auditor) pointersToSweep(table *taskTable) resume.Claims {
	if a.env.pipe.Job.Plan.ForgetWhen == nil {
		return nil
	}
	pointers := resume.Claims{}
	for _, t := range table.all() {
		if pointer := t.chain.Pointer(); t.State() != nil && pointer.First > 1 {
			pointers[t.Partition()] = pointer
		}
	}
	return pointers
}

// sweep deletes what Redis has from before the chains. A replica that has lost its task may write such a checkpoint
// at any time, and a failover may undo a trim. A quiet task would never trim again. The order of the tasks is random,
// so a sweep that runs out of time leaves none out for long.
func (a *auditor) sweep(pointers resume.Claims) {
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpTimeout)
	defer cancel()
	for partition, pointer := range pointers {
		if err := a.env.store.Sweep(ctx, partition, pointer); err != nil {
			if ctx.Err() == nil {
				a.env.warnings.Warn("cannot delete old checkpoints; trying again later", "error", err)
			}
			return
		}
	}
}

// nextChains returns the chains whose turn it is.
func (a *auditor) nextChains(tasks []*runningTask) (chains []auditedChain) {
	keys := 0
	for range tasks {
		if keys >= auditKeys && !a.foundLoss {
			break
		}
		a.last = (a.last + 1) % len(tasks)
		t := tasks[a.last]
		if !t.HasCommit() || t.chain.InBase() {
			continue
		}
		audited := auditedChain{partition: t.Partition(), chain: t.chain, first: t.chain.Pointer().First}
		audited.keys = t.chain.Keys()
		keys += len(audited.keys)
		chains = append(chains, audited)
	}
	return chains
}

func (a *auditor) findDamaged(chains []auditedChain) (damaged []auditedChain) {
	ctx, cancel := context.WithTimeout(context.Background(), cleanUpTimeout)
	defer cancel()
	for _, audited := range chains {
		whole, err := a.env.store.Has(ctx, audited.keys)
		if err != nil {
			a.warnedOnce.Do(func() {
				a.env.logger.Warn("cannot check that Redis still has the checkpoints; trying again from time to time",
					"error", err)
			})
			break
		}
		if !whole {
			damaged = append(damaged, audited)
		}
	}
	return damaged
}

// rewrite starts a base, unless the task has moved on since the audit began. The keys that Redis
// lacks may then simply have been trimmed.
func (a *auditor) rewrite(t *runningTask, audited auditedChain) {
	if t == nil || t.chain != audited.chain || t.chain.Pointer().First != audited.first {
		return
	}
	t.chain.Rebase()
	t.MarkChanged()
	a.env.telemetry.Metrics.StateRepairs.Inc()
	a.env.warnings.Warn("Redis has lost checkpoints; writing them again from memory",
		"partition", audited.partition.String())
}

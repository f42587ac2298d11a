package resume

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/service/budget"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// Loader fills tasks from their chains of checkpoints. It is safe for concurrent use.
type Loader struct {
	Policy Policy
	Kafka  Cluster
	Store  *statestore.Store
	Budget budget.Budget
	Logger *slog.Logger
	// OnRefill is called after lost checkpoints have been written back to Redis.
	// If it is nil, the Loader writes nothing.
	OnRefill func()
}

// load fills a new task from the chain that a pointer names, if that fits the pipeline.
func (l *Loader) load(ctx context.Context, t *task.Task, pointer statestore.Pointer) (statestore.Loaded, error) {
	loaded, err := l.readChain(ctx, t.Partition(), pointer)
	if err != nil {
		return loaded, err
	}
	if err := l.Policy.checkFit(loaded.Identity, pointer.PipelineID); err != nil {
		return loaded, err
	}
	if err := t.Restore(loaded.Identities, slices.Values(loaded.Changes)); err != nil {
		return loaded, Stopf("its checkpoint is corrupt: %w", err)
	}
	loaded.Changes = nil // so that the next load can have their memory
	return loaded, nil
}

// readChain reads a task's chain from Redis or, if Redis lacks some of it, from the journal.
func (l *Loader) readChain(
	ctx context.Context, partition record.Partition, pointer statestore.Pointer,
) (statestore.Loaded, error) {
	loaded, redisErr := l.Store.Load(ctx, partition, pointer)
	if !isDamage(redisErr) {
		return loaded, redisErr
	}

	journal := openJournal(l.Kafka, l.Policy.Pipeline, pointer.JournalPartition)
	chunks, err := journal.readChunks(ctx, pointer.JournalFirst, pointer.JournalLast)
	if err != nil {
		return loaded, err
	}
	loaded, err = l.Store.LoadBackup(ctx, partition, pointer, chunks)
	if isDamage(err) {
		return loaded, Stopf("%w, and the journal has no copy, which takes SESSIONIZER_STATE_BACKUP. "+
			"Going on would lose open sessions. Check that SESSIONIZER_REDIS_URL is the Redis that this group used, "+
			"and that it neither evicts keys nor restarts without persistence", err)
	}
	if err != nil || l.OnRefill == nil {
		return loaded, err
	}

	if err := l.Store.Refill(ctx, loaded.Chain, chunks); err != nil {
		return loaded, err
	}
	l.Logger.Warn("Redis had lost a checkpoint, and has been refilled from the journal",
		"partition", partition.String(), "cause", redisErr)
	l.OnRefill()
	return loaded, nil
}

func isDamage(err error) bool {
	_, damaged := errors.AsType[*statestore.DamagedError](err)
	return damaged
}

// loadLimiter keeps the chains that are being loaded within the memory budget.
type loadLimiter struct {
	budget budget.Budget
	advice string // see budget.Advice
	turns  *semaphore.Weighted
}

func newLoadLimiter(b budget.Budget, advice string) loadLimiter {
	return loadLimiter{budget: b, advice: advice, turns: semaphore.NewWeighted(concurrentReads)}
}

// reserve waits for a turn to load a chain, and refuses a chain that would not fit.
// Where memory is short, chains are loaded one at a time.
func (l loadLimiter) reserve(ctx context.Context, pointer statestore.Pointer) (release func(), err error) {
	// The pointer's figure counts free slots, which a restore does not bring back. So the stored bytes bound it.
	const maxGrowth = 10
	stored := pointer.BaseBytes + pointer.DeltaBytes
	needed := stored + min(pointer.Memory, maxGrowth*stored)

	alone := l.budget.Exceeds(budget.Tight, concurrentReads*needed)
	turns := int64(1)
	if alone {
		turns = concurrentReads
	}
	if err := l.turns.Acquire(ctx, turns); err != nil {
		return nil, err
	}
	release = func() {
		if alone {
			runtime.GC() // so that the next load sees what this one has taken
		}
		l.turns.Release(turns)
	}

	if l.budget.Exceeds(budget.All, needed) && l.budget.StillExceeds(budget.All, needed) {
		release()
		return nil, retry.Fatal(fmt.Errorf("its state does not fit in memory: restoring it takes about %s, "+
			"beside the %s in use, and the limit is %s. %s",
			budget.Size(needed), budget.Size(l.budget.Used(false)), budget.Size(l.budget.Limit), l.advice))
	}
	return release, nil
}

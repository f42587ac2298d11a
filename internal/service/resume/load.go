package resume

import (
	"context"
	"errors"
	"iter"
	"log/slog"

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
	var admit func(bytes int) error
	if l.Budget.Limit > 0 && t.State() != nil {
		admit = newLoadGuard(l.Budget, pointer, budget.Advice(l.Policy.Pipeline.Job.KeepsEveryKey())).admit
		t.State().AdmitConverted = admit
	}
	fill := func(loaded statestore.Loaded, changes iter.Seq[[]byte]) error {
		if err := l.Policy.checkFit(loaded.Identity, pointer.PipelineID); err != nil {
			return err
		}
		err := t.Restore(loaded.Identities, changes)
		if _, isTooLarge := errors.AsType[*NoMemoryError](err); err == nil || isTooLarge {
			return err
		}
		return Stopf("its checkpoint is corrupt: %w", err)
	}

	loaded, err := l.readChain(ctx, t.Partition(), pointer, admit, fill)
	if err == nil {
		l.dropPeak(t)
	}
	return loaded, err
}

// readChain gives fill a task's chain, from Redis and, where Redis lacks some of it, from the journal.
// admit is as in statestore.LoadOptions.
func (l *Loader) readChain(
	ctx context.Context, partition record.Partition, pointer statestore.Pointer,
	admit func(bytes int) error, fill statestore.Fill,
) (statestore.Loaded, error) {
	journal := openJournal(l.Kafka, l.Policy.Pipeline, pointer.JournalPartition)
	options := statestore.LoadOptions{
		Journal:    journal.chunks(pointer.JournalFirst, pointer.JournalLast),
		Refill:     l.OnRefill != nil,
		AheadBytes: l.Budget.AheadBytes(),
		Admit:      admit,
	}
	loaded, err := l.Store.Load(ctx, partition, pointer, options, fill)
	if _, damaged := errors.AsType[*statestore.DamagedError](err); damaged {
		return loaded, Stopf("%w, and the journal has no copy, which takes SESSIONIZER_STATE_BACKUP. "+
			"Going on would lose open sessions. Check that SESSIONIZER_REDIS_URL is the Redis that this group used, "+
			"and that it neither evicts keys nor restarts without persistence", err)
	}
	if err == nil && loaded.Mended != nil && l.OnRefill != nil {
		l.Logger.Warn("Redis had lost a checkpoint, and has been refilled from the journal",
			"partition", partition.String(), "cause", loaded.Mended)
		l.OnRefill()
	}
	return loaded, err
}

// dropPeak gives back the memory of a peak that the chain has passed through, so that the next load can have it.
// It leaves a task that still holds much to the main loop, since results wait for the restore.
func (l *Loader) dropPeak(t *task.Task) {
	stats := t.Stats()
	held := int64(stats.StateBytes - stats.SpareBytes)
	if l.Budget.Limit > 0 && 4*held < int64(stats.StateBytes) && !l.Budget.Exceeds(budget.All, held) {
		t.Compact()
	}
}

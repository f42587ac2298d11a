package resume

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/semaphore"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// Restorer builds tasks from what their group has committed. It is safe for concurrent use.
type Restorer struct {
	config  *task.Config
	policy  Policy
	kafka   Cluster
	loader  Loader
	limiter *loadLimiter
	offsets offsetChooser
	turns   *semaphore.Weighted // at an attempt
}

// concurrentRestores keeps thousands of restores from queueing their requests before the replica's other questions.
const concurrentRestores = 32

// NewRestorer returns a Restorer of tasks that have the given configuration.
func NewRestorer(config *task.Config, loader Loader) *Restorer {
	return &Restorer{
		config:  config,
		policy:  loader.Policy,
		kafka:   loader.Kafka,
		loader:  loader,
		limiter: newLoadLimiter(loader.Budget),
		offsets: offsetChooser{policy: loader.Policy, kafka: loader.Kafka},
		turns:   semaphore.NewWeighted(concurrentRestores),
	}
}

// Restored is a task that has begun, and the chain that its next checkpoint continues.
type Restored struct {
	Task  *task.Task
	Chain *statestore.Chain
}

// Restore builds a partition's task. It fails only fatally, or when ctx ends.
func (r *Restorer) Restore(ctx context.Context, partition record.Partition) (restored Restored, err error) {
	err = r.withStableCommit(ctx, partition, func(commit broker.Commit) (err error) {
		restored, err = r.restoreAt(ctx, partition, commit)
		return err
	})
	if err != nil {
		return Restored{}, fmt.Errorf("group %s cannot resume %s: %w", r.policy.Pipeline.Group, partition, err)
	}
	return restored, nil
}

// Copy returns a task with the state of a partition's last commit, to be inspected and not run.
func (r *Restorer) Copy(ctx context.Context, partition record.Partition) (t *task.Task, err error) {
	err = r.withStableCommit(ctx, partition, func(commit broker.Commit) error {
		t = task.New(r.config, partition)
		pointer, hasRun, err := r.findPointer(ctx, partition, commit)
		if err != nil || !hasRun {
			return err
		}
		_, err = r.load(ctx, t, pointer)
		return err
	})
	return t, err
}

// withStableCommit calls use with a partition's committed offset, once no transaction holds that.
// It tries again until use succeeds or fails fatally.
func (r *Restorer) withStableCommit(
	ctx context.Context,
	partition record.Partition,
	use func(broker.Commit) error,
) error {
	committed := func() (broker.Commit, error) {
		commits, err := r.kafka.Committed(ctx, r.policy.Pipeline.Group, partition)
		return commits[partition], err
	}
	try := func() error {
		if err := r.turns.Acquire(ctx, 1); err != nil {
			return err
		}
		defer r.turns.Release(1)

		commit, err := committed()
		if err != nil {
			return err
		}
		err = use(commit)
		if !retry.IsFatal(err) {
			return err
		}
		// If the partition has moved on meanwhile, its new owner may have trimmed what was being
		// read. Only a commit that still stands is to blame.
		if again, againErr := committed(); againErr != nil || again != commit {
			return errors.Join(errors.New("the offset changed during the restore"), againErr)
		}
		return err
	}

	began := time.Now()
	return retry.Do(ctx, try, func(err error) {
		warnings := r.policy.Warnings
		if !errors.Is(err, kerr.UnstableOffsetCommit) {
			warnings.Warn("cannot restore a task yet; trying again", "partition", partition.String(), "error", err)
		} else if time.Since(began) > 3*emit.TransactionTimeout {
			warnings.Warn("a transaction holds a task's offset long past its timeout; "+
				"Kafka's `kafka-transactions.sh find-hanging` shows whether a broker has lost track of it",
				"partition", partition.String())
		}
	})
}

func (r *Restorer) restoreAt(ctx context.Context, partition record.Partition, commit broker.Commit) (Restored, error) {
	journalPartition, isTask := r.policy.Topology.JournalPartition(partition)
	if !isTask {
		return Restored{}, r.policy.outgrown(PartitionsAdded(partition.Topic))
	}
	pointer, hasRun, err := r.findPointer(ctx, partition, commit)
	if err != nil {
		return Restored{}, err
	}
	if pointer.Retired {
		if !r.policy.Topology.regained(partition) {
			return Restored{}, Stopf("the group no longer reads it, since another pipeline has started there. %s",
				OwnGroupAdvice)
		}
		hasRun = false
		commit = broker.Commit{Offset: -1}
	}

	if err := RefuseSealed(pointer.Seal); err != nil {
		return Restored{}, err
	}
	if hasRun && pointer.JournalPartition != journalPartition {
		// The task first ran after the topology was read, in a replica that had seen fewer added partitions.
		return Restored{}, r.policy.outgrown(PartitionsAdded(partition.Topic))
	}

	t := task.New(r.config, partition)
	if hasRun {
		chain, err := r.resumeTask(ctx, t, commit, pointer)
		return Restored{Task: t, Chain: chain}, err
	}
	chain := statestore.NewChain(r.policy.Pipeline.Group, partition, journalPartition)
	return Restored{Task: t, Chain: chain}, r.offsets.beginNew(ctx, t, commit)
}

// resumeTask fills a task that has run before, and begins it.
func (r *Restorer) resumeTask(
	ctx context.Context, t *task.Task, commit broker.Commit, pointer statestore.Pointer,
) (*statestore.Chain, error) {
	topology := r.policy.Topology
	loaded, err := r.load(ctx, t, pointer)
	if err != nil {
		return nil, err
	}
	start, end, err := openJournal(r.kafka, r.policy.Pipeline, pointer.JournalPartition).bounds(ctx)
	if err != nil {
		return nil, err
	}
	loaded.Chain.SetJournalRange(start, end, r.policy.Pipeline.StateBackup)

	topic := topology.Topic(t.Partition().Topic)
	newTopic := !slices.ContainsFunc(loaded.Identity.Topics, func(stored record.Topic) bool {
		return stored.Name == topic.Name && !record.Recreated(stored.ID, topic.ID)
	})
	offset, err := r.offsets.forResumed(ctx, t, commit, loaded.Offset, newTopic)
	if err != nil {
		return nil, err
	}
	if newTopic || offset != loaded.Offset {
		t.Rewind(loaded.Offset, offset)
	}
	t.Begin(offset, &pointer.Status)

	if hasOtherSessions(loaded.Identities, r.policy.Pipeline.Job.Plan) {
		loaded.Chain.Rebase() // until there is a base, each restore converts the sessions again
	}

	// What the user has accepted is committed at once, so that the setting is needed only once.
	sameOffset := TaskCommit(commit).HasStatus && offset == commit.Offset && offset == loaded.Offset
	samePipeline := loaded.Identity.Equal(topology.Identity) && pointer.PipelineID == topology.PipelineID
	if !sameOffset || !samePipeline || loaded.Chain.InBase() {
		t.MarkChanged()
	}
	return loaded.Chain, nil
}

func (r *Restorer) load(ctx context.Context, t *task.Task, pointer statestore.Pointer) (statestore.Loaded, error) {
	release, err := r.limiter.reserve(ctx, pointer)
	if err != nil {
		return statestore.Loaded{}, err
	}
	defer release()
	return r.loader.load(ctx, t, pointer)
}

// findPointer returns a task's pointer from its offset's metadata or, if that has none, from the journal.
func (r *Restorer) findPointer(
	ctx context.Context, partition record.Partition, commit broker.Commit,
) (pointer statestore.Pointer, hasRun bool, err error) {
	pointer, err = statestore.ParsePointer(commit.Metadata)
	if err == nil {
		return pointer, true, nil
	}
	if !errors.Is(err, statestore.ErrNoPointer) {
		return pointer, false, Stopf("%w", err)
	}

	number, _ := r.policy.Topology.JournalPartition(partition)
	journal := openJournal(r.kafka, r.policy.Pipeline, number)
	start, end, err := journal.bounds(ctx)
	if err != nil {
		return pointer, false, err
	}
	last, err := journal.lastEntry(ctx, start, end)
	switch {
	case err != nil:
		return pointer, false, err
	case last == nil && start == 0:
		return pointer, false, nil
	case last == nil: // records have been deleted, so the task has run
		return pointer, false, Stopf("%s, and nothing else names its state", describeOffsetChange(commit))
	case last.task != partition:
		return pointer, false, Stopf("its partition of the journal is in use for %.300q. %s",
			last.task.String(), OwnGroupAdvice)
	}
	return last.pointer, true, nil
}

package resume

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// past is what a task's last checkpoint says that needs no query to be read.
type past struct {
	offset   int64 // the next to read
	identity statestore.Identity
	topic    record.Topic // the task's own, as it was then
	remnant  engine.Remnant
}

// readPasts reads the pasts of those of the tasks that have one.
func (p *planner) readPasts(ctx context.Context, partitions []record.Partition) error {
	unread := slices.DeleteFunc(slices.Clone(partitions), func(partition record.Partition) bool {
		_, isRead := p.pasts[partition]
		return isRead || !hasCheckpoint(p.claims[partition])
	})
	slices.SortFunc(unread, record.Partition.Compare)

	var (
		readers errgroup.Group
		mu      sync.Mutex
	)
	readers.SetLimit(concurrentReads)
	for _, partition := range slices.Compact(unread) {
		readers.Go(func() error {
			read, err := p.loader.readPast(ctx, partition, p.claims[partition])
			if err != nil {
				return fmt.Errorf("group %s cannot go on from %s: %w", p.pipe.Group, partition, err)
			}
			mu.Lock()
			defer mu.Unlock()
			p.pasts[partition] = read
			return nil
		})
	}
	return readers.Wait()
}

// hasCheckpoint reports false for a task that has never run, even if it has been retired.
func hasCheckpoint(pointer statestore.Pointer) bool {
	return pointer.Last > 0 && (!pointer.Retired || !pointer.Unmirrored)
}

// CommittedOffset returns the offset that a task's state belongs to, and the task's topic as it was then.
func (l *Loader) CommittedOffset(
	ctx context.Context, partition record.Partition, pointer statestore.Pointer,
) (read record.Topic, offset int64, hasRun bool, _ error) {
	if !hasCheckpoint(pointer) {
		return record.Topic{}, 0, false, nil
	}
	last, err := l.readPast(ctx, partition, pointer)
	return last.topic, last.offset, err == nil, err
}

func (l *Loader) readPast(ctx context.Context, partition record.Partition, pointer statestore.Pointer) (past, error) {
	pointer.First = pointer.Last // only the last checkpoint is read
	var last past
	loaded, err := l.eachCheckpoint(ctx, partition, pointer, func(_ plan.Identity, checkpoint []byte) (err error) {
		last.remnant, err = engine.ReadRemnant(checkpoint, pointer.Reached().Watermark)
		return err
	})
	last.offset = loaded.Offset
	last.identity = loaded.Identity
	for _, topic := range loaded.Identity.Topics {
		if topic.Name == partition.Topic {
			last.topic = topic
		}
	}
	return last, err
}

// eachCheckpoint gives read the checkpoints of a chain of any query, oldest first.
func (l *Loader) eachCheckpoint(
	ctx context.Context, partition record.Partition, pointer statestore.Pointer,
	read func(stored plan.Identity, checkpoint []byte) error,
) (statestore.Loaded, error) {
	journal := openJournal(l.Kafka, l.Policy.Pipeline, pointer.JournalPartition)
	options := statestore.LoadOptions{Journal: journal.chunks(pointer.JournalFirst, pointer.JournalLast)}
	fill := func(loaded statestore.Loaded, changes iter.Seq[[]byte]) error {
		identities := loaded.Identities
		for checkpoint := range changes {
			if err := read(identities[0], checkpoint); err != nil {
				return Stopf("its checkpoint is corrupt: %w", err)
			}
			identities = identities[1:]
		}
		return nil
	}
	loaded, err := l.Store.Load(ctx, partition, pointer, options, fill)
	if _, damaged := errors.AsType[*statestore.DamagedError](err); damaged {
		return loaded, Stopf("%w, and the journal has no copy. "+
			"Check that SESSIONIZER_REDIS_URL is the Redis that this group used", err)
	}
	return loaded, err
}

package resume

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// A rescale seals every pointer of its group, and takes the seals off when it ends. This file keeps replicas away
// from sealed state, and reads what package rescale needs.

// Seal returns one of the tasks' seals, or nil unless a rescale has begun and not ended.
func (c Claims) Seal() *statestore.Seal {
	for _, pointer := range c {
		if pointer.Seal != nil {
			return pointer.Seal
		}
	}
	return nil
}

// RefuseSealed returns the stop for state that has a seal, and nil if there is none.
func RefuseSealed(seal *statestore.Seal) error {
	if seal == nil {
		return nil
	}
	return retry.Fatal(fmt.Errorf("a rescale of the group has begun and not ended. Nothing is lost. "+
		"Wait for it or, if it was cut short, run `sessionizer rescale --partitions %d` again. Then start the replicas",
		seal.Partitions))
}

// refuseResizedShuffle returns the stop for a shuffle that has other partitions than the state was built on.
func refuseResizedShuffle(description string, current record.Topic) error {
	return retry.Fatal(fmt.Errorf("%s. Nothing is lost. If a rescale has ended since this replica started, "+
		"start the replica again. Otherwise stop every replica, and run `sessionizer rescale --partitions %d`",
		description, current.Partitions))
}

// journalReserved returns the first partition of the journal that a new task may have.
func (c Claims) journalReserved() (reserved int32) {
	for _, pointer := range c {
		reserved = max(reserved, pointer.JournalReserved)
	}
	return reserved
}

// JournalSize returns how many partitions the journal needs. A rescale may have left some that no task has.
func (t *Topology) JournalSize() int {
	size := t.Claims.journalReserved()
	for _, number := range t.journalPartitions {
		size = max(size, number+1)
	}
	for _, partition := range t.Claims.Retired() {
		size = max(size, t.Claims[partition].JournalPartition+1)
	}
	return int(size)
}

// StoredTopics returns the topics that a task's last checkpoint names, or nil if neither Redis nor the journal has it.
func StoredTopics(
	ctx context.Context, kafka Cluster, store *statestore.Store, pipe *pipeline.Pipeline,
	claims Claims, partition record.Partition,
) ([]record.Topic, error) {
	policy := Policy{Pipeline: pipe, Topology: &Topology{Claims: claims}}
	stored, _, err := policy.storedIdentity(ctx, kafka, store, partition)
	return stored.Topics, err
}

// ReadJournalClaims returns the last pointer in each partition of the journal, whatever the offsets say. It waits for
// the transactions that are open.
func ReadJournalClaims(ctx context.Context, kafka *broker.Admin, pipe *pipeline.Pipeline) (Claims, error) {
	topic, err := kafka.Describe(ctx, pipe.JournalTopic())
	if err != nil {
		return nil, err
	}

	var (
		mutex   sync.Mutex
		readers errgroup.Group
	)
	claims := Claims{}
	readers.SetLimit(concurrentRestores)
	for number := range topic.Partitions {
		readers.Go(func() error {
			reader := openJournal(kafka, pipe, number)
			start, end, err := reader.bounds(ctx)
			if err != nil {
				return err
			}
			last, err := reader.lastEntry(ctx, start, end)
			if last != nil {
				mutex.Lock()
				defer mutex.Unlock()
				claims[last.task] = last.pointer
			}
			return err
		})
	}
	err = readers.Wait()
	return claims, err
}

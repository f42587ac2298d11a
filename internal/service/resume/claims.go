package resume

import (
	"context"
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// Claims has the last pointer of each task that the group has run, whatever the settings say now.
// The pointer says which partition of the journal is the task's own. A retired task keeps that partition, and
// counts for nothing else here.
type Claims map[record.Partition]statestore.Pointer

// Has reports whether a partition's task has run before, and is not retired.
func (c Claims) Has(partition record.Partition) bool {
	pointer, claimed := c[partition]
	return claimed && !pointer.Retired
}

// Partitions returns the partitions of the tasks, in order.
func (c Claims) Partitions() []record.Partition {
	return slices.DeleteFunc(c.all(), func(partition record.Partition) bool { return c[partition].Retired })
}

// Retired returns the partitions of the retired tasks, in order.
func (c Claims) Retired() []record.Partition { return slices.DeleteFunc(c.all(), c.Has) }

func (c Claims) all() []record.Partition {
	return slices.SortedFunc(maps.Keys(c), record.Partition.Compare)
}

// Topics returns the names of the topics that the tasks read, in order.
func (c Claims) Topics() (names []string) {
	for _, partition := range c.Partitions() {
		names = append(names, partition.Topic)
	}
	return slices.Compact(names)
}

// ShuffledStages returns the stages that a shuffle topic feeds, given the input's partitions. Under SHUFFLE=auto,
// a group that has run before goes on as it began, with or without a shuffle of its input.
func (c Claims) ShuffledStages(pipe *pipeline.Pipeline, partitions int) []int {
	if len(c.Partitions()) == 0 {
		return pipe.ShuffledStages(partitions)
	}
	return pipe.ShuffledStagesGiven(partitions, c.ShufflesInput(pipe))
}

// ShufflesInput reports whether the tasks belong to a group that shuffles its input. A group's first commits may
// come from its sources alone, so the lack of a receiver proves nothing.
func (c Claims) ShufflesInput(pipe *pipeline.Pipeline) bool {
	for partition, pointer := range c {
		isFirstReceiver := partition.Topic == pipe.ShuffleTopic(0) && IsShuffleName(pipe, partition.Topic)
		if !pointer.Retired && (isFirstReceiver || onlyRoutes(pointer.Status)) {
			return true
		}
	}
	return false
}

// onlyRoutes reports whether a status is that of a source that runs no stage. Only a source states a time, and a
// source that runs a stage states a horizon too.
func onlyRoutes(status task.Status) bool {
	return status.Time != exchange.Time{} && status.Horizon == operator.Horizon{}
}

// ReadClaims takes the claims from the group's offsets and, where offsets are gone, from the journal.
// It also returns the offsets.
func ReadClaims(ctx context.Context, kafka *broker.Admin, pipe *pipeline.Pipeline) (Claims, broker.Commits, error) {
	commits, err := kafka.AllCommitted(ctx, pipe.Group)
	if err != nil {
		return nil, nil, err
	}
	claims := Claims{}
	for partition, commit := range commits {
		if pointer, err := statestore.ParsePointer(commit.Metadata); err == nil {
			claims[partition] = pointer
		}
	}
	return claims, commits, claims.addFromJournal(ctx, kafka, pipe)
}

// addFromJournal adds the task of each journal partition that no claim accounts for.
func (c Claims) addFromJournal(ctx context.Context, kafka *broker.Admin, pipe *pipeline.Pipeline) error {
	topic, err := kafka.Describe(ctx, pipe.JournalTopic())
	if errors.Is(err, broker.ErrNoTopic) {
		return nil
	}
	if err != nil {
		return err
	}
	taken := map[int32]bool{}
	for _, pointer := range c {
		taken[pointer.JournalPartition] = true
	}
	if len(taken) == int(topic.Partitions) {
		return nil
	}

	// An open transaction is not waited for. It may belong to the process that this one is about to fence.
	starts, startErr := kafka.StartOffsets(ctx, topic.Name)
	ends, endErr := kafka.StableOffsets(ctx, topic.Name)
	if err := errors.Join(startErr, endErr); err != nil {
		return err
	}

	entries := make([]*journalEntry, topic.Partitions)
	var readers errgroup.Group
	readers.SetLimit(concurrentReads)
	for _, partition := range topic.AllPartitions() {
		if taken[partition.Number] {
			continue
		}
		readers.Go(func() (err error) {
			reader := journal{kafka: kafka, group: pipe.Group, partition: partition}
			entries[partition.Number], err = reader.lastEntry(ctx, starts[partition], ends[partition])
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return err
	}

	for _, entry := range entries {
		if entry == nil {
			continue
		}
		if _, claimed := c[entry.task]; !claimed {
			c[entry.task] = entry.pointer
		}
	}
	return nil
}

// TaskCommit returns what a committed offset says of its task.
func TaskCommit(commit broker.Commit) task.Commit {
	pointer, err := statestore.ParsePointer(commit.Metadata)
	return task.Commit{
		Offset:           commit.Offset,
		HasStatus:        err == nil,
		IsOfFirstRelease: err == nil && pointer.PipelineID.IsOfFirstRelease(),
		Status:           pointer.Status,
	}
}

package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// claim shows that a task has run before, and which journal partition is its own.
type claim struct {
	task    record.Partition
	journal int32
	pointer statestore.Pointer // zero if only a journal record without one is left
}

// claims has one for each task that the group has run, whatever the settings say now.
type claims map[record.Partition]claim

func (c claims) tasks() []record.Partition {
	return slices.SortedFunc(maps.Keys(c), comparePartitions)
}

func (c claims) topics() (names []string) {
	for _, p := range c.tasks() {
		names = append(names, p.Topic)
	}
	return slices.Compact(names)
}

// readClaims takes them from the group's offsets and, where those are gone, from the journal.
func (s *setup) readClaims(ctx context.Context) (claims, broker.Commits, error) {
	commits, err := s.admin.AllCommitted(ctx, s.cfg.Group)
	if err != nil {
		return nil, nil, err
	}
	all := claims{}
	taken := map[int32]bool{}
	for p, commit := range commits {
		if pointer, err := statestore.ParsePointer(commit.Metadata); err == nil {
			all[p] = claim{task: p, journal: pointer.JournalPartition, pointer: pointer}
			taken[pointer.JournalPartition] = true
		}
	}
	journal, err := s.admin.Describe(ctx, s.cfg.JournalTopic())
	if errors.Is(err, broker.ErrNoTopic) {
		return all, commits, nil
	} else if err != nil || len(taken) == int(journal.Partitions) {
		return all, commits, err
	}
	// An open transaction is not waited for: it may be that of the process which this one is about to fence.
	starts, startErr := s.admin.StartOffsets(ctx, journal.Name)
	ends, endErr := s.admin.StableOffsets(ctx, journal.Name)
	if err := errors.Join(startErr, endErr); err != nil {
		return nil, nil, err
	}
	found := make([]*claim, journal.Partitions)
	var readers errgroup.Group
	readers.SetLimit(concurrentLoads)
	for number := range journal.Partitions {
		if p := s.journalPartition(number); !taken[number] {
			readers.Go(func() (err error) {
				found[number], err = s.lastClaim(ctx, p, starts[p], ends[p])
				return err
			})
		}
	}
	err = readers.Wait()
	for _, c := range found {
		if c != nil {
			if _, known := all[c.task]; !known {
				all[c.task] = *c
			}
		}
	}
	return all, commits, err
}

// lastClaim returns that of the last committed record among some offsets of a journal partition, or nil.
func (s *setup) lastClaim(ctx context.Context, journal record.Partition, start, end int64) (last *claim, err error) {
	var foreign error
	for step := int64(4); last == nil && err == nil && end > start; end, step = end-step, 4*step {
		err = s.kafka.ReadCommitted(ctx, journal, max(start, end-step), end, func(r broker.Record) {
			task, ok := statestore.TaskOf(string(r.Key))
			if !ok || !strings.HasPrefix(string(r.Key), statestore.KeyPrefix(s.cfg.Group)) {
				foreign = retry.Fatal(fmt.Errorf("topic %s has records that this service did not write, so it cannot be the group's journal; "+
					"set another SESSIONIZER_GROUP", journal.Topic))
			}
			last = &claim{task: task, journal: journal.Number}
			for _, h := range r.Headers {
				if pointer, err := statestore.ParsePointer(string(h.Value)); h.Key == statestore.PointerHeader && err == nil {
					last.pointer = pointer
					last.pointer.JournalLast = r.Offset
				}
			}
		})
	}
	return last, cmp.Or(err, foreign)
}

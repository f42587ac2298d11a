package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/broker"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/retry"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// concurrentLoads bounds the memory that encoded checkpoints take.
const concurrentLoads = 4

// restore builds a partition's task from what is committed. It writes nothing,
// and fails only fatally or when ctx ends.
func (s *setup) restore(ctx context.Context, p format.Partition) (t *task, err error) {
	err = retry.Do(ctx, func() error {
		commit, err := s.committed(ctx, p)
		if err != nil {
			return err
		}
		if t, err = s.restoreAt(ctx, p, commit); !retry.IsFatal(err) {
			return err
		}
		// If the partition has moved on meanwhile, its new owner may have trimmed
		// what was being read. Only a commit that still stands is to blame.
		if again, againErr := s.committed(ctx, p); againErr != nil || again != commit {
			return errors.Join(errors.New("the offset changed during the restore"), againErr)
		}
		return err
	}, func(err error) {
		if !errors.Is(err, kerr.UnstableOffsetCommit) { // which ends with its transaction
			s.warnings.Warn("cannot restore a task yet; trying again", "partition", p.String(), "error", err)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("group %s cannot resume %s: %w", s.cfg.Group, p, err)
	}
	return t, nil
}

func (s *setup) committed(ctx context.Context, p format.Partition) (broker.Commit, error) {
	commits, err := s.admin.Committed(ctx, s.cfg.Group, p)
	return commits[p], err
}

func (s *setup) restoreAt(ctx context.Context, p format.Partition, commit broker.Commit) (*task, error) {
	number := slices.Index(s.layout.tasks, p)
	if number < 0 {
		return nil, stop("partitions were added to topic %s, and the state belongs to the former ones", p.Topic)
	}
	t := s.newTask(p, number)
	pointer, err := statestore.ParsePointer(commit.Metadata)
	if errors.Is(err, statestore.ErrNoPointer) {
		return s.firstStart(ctx, t, commit.Offset)
	} else if err != nil {
		return nil, stop("%w", err)
	}
	s.loading <- struct{}{}
	defer func() { <-s.loading }()
	loaded, err := s.load(ctx, p, pointer, true)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(inputChange(loaded.Identity.Topics, s.identity.Topics), queryChange(loaded.Identity.Fingerprint, s.identity.Fingerprint)); err != nil {
		return nil, err
	}
	if loaded.Offset != commit.Offset {
		return nil, stop("its offset was moved to %d, but its state is that of offset %d", commit.Offset, loaded.Offset)
	}
	if err := t.restore(loaded.Changes); err != nil {
		return nil, stop("its checkpoint is corrupt: %w", err)
	}
	return t.begin(commit.Offset, loaded.Chain), s.checkInRange(ctx, p, commit.Offset)
}

func queryChange(was, is []string) error {
	var changes []string
	list := func(verb string, lines, others []string) {
		for _, line := range lines {
			if !slices.Contains(others, line) {
				changes = append(changes, verb+" "+line)
			}
		}
	}
	list("the state has", was, is)
	list("the query has", is, was)
	if len(changes) == 0 {
		return nil
	}
	return stop("the query no longer fits the stored state: %s. Go back to the earlier query to keep the state", strings.Join(changes, "; "))
}

func (s *setup) checkInRange(ctx context.Context, p format.Partition, offset int64) error {
	start, end, err := s.admin.Bounds(ctx, p)
	if err == nil && (offset < start || offset > end) {
		return stop("its offset, %d, is out of the partition's range, %d to %d, so records that it needs are gone", offset, start, end)
	}
	return err
}

// firstStart begins a task with no state. offset is negative, unless something
// else has given the group an offset.
func (s *setup) firstStart(ctx context.Context, t *task, offset int64) (*task, error) {
	p, journal := t.partition, format.Partition{Topic: s.cfg.JournalTopic(), Number: int32(t.number)}
	ranBefore, err := s.admin.HasCommittedRecord(ctx, journal)
	switch {
	case err != nil:
	case ranBefore && offset < 0:
		err = stop("the journal shows that it has run before, but it has no offset: the offsets expired or were deleted, or the topic was created again")
	case ranBefore:
		err = stop("its offset was reset to %d by something else, and no longer names its state", offset)
	case t.role == receiver: // sources may have sent rows already, whatever its offset and START say
		offset, err = 0, s.checkInRange(ctx, p, 0)
	case offset < 0:
		offset, err = s.startOffset(ctx, p)
	default:
		err = s.checkInRange(ctx, p, offset)
	}
	if err != nil {
		return nil, err
	}
	return t.begin(offset, statestore.NewChain(s.cfg.Group, p, journal.Number)), nil
}

func (s *setup) startOffset(ctx context.Context, p format.Partition) (int64, error) {
	if at := s.cfg.Start.At; !at.IsZero() {
		offsets, err := s.admin.OffsetsAt(ctx, at, p.Topic)
		if err != nil {
			return 0, err
		}
		return offsets.Of(p)
	}
	start, end, err := s.admin.Bounds(ctx, p)
	if s.cfg.Start.Latest {
		return end, err
	}
	return start, err
}

package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// restore builds a partition's task from what is committed. It commits nothing,
// and fails only fatally or when ctx ends.
func (s *setup) restore(ctx context.Context, p record.Partition) (t *runningTask, err error) {
	err = s.withCommit(ctx, p, func(commit broker.Commit) (err error) {
		t, err = s.restoreAt(ctx, p, commit)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("group %s cannot resume %s: %w", s.cfg.Group, p, err)
	}
	return t, nil
}

// withCommit calls use with a partition's stable offset, until it succeeds or fails fatally.
func (s *setup) withCommit(ctx context.Context, p record.Partition, use func(broker.Commit) error) error {
	committed := func() (broker.Commit, error) {
		commits, err := s.kafka.Committed(ctx, s.cfg.Group, p)
		return commits[p], err
	}
	began := time.Now()
	return retry.Do(ctx, func() error {
		commit, err := committed()
		if err != nil {
			return err
		}
		err = use(commit)
		if !retry.IsFatal(err) {
			return err
		}
		// If the partition has moved on meanwhile, its new owner may have trimmed
		// what was being read. Only a commit that still stands is to blame.
		if again, againErr := committed(); againErr != nil || again != commit {
			return errors.Join(errors.New("the offset changed during the restore"), againErr)
		}
		return err
	}, func(err error) {
		if !errors.Is(err, kerr.UnstableOffsetCommit) {
			s.warnings.Warn("cannot restore a task yet; trying again", "partition", p.String(), "error", err)
		} else if time.Since(began) > 3*emit.TransactionTimeout {
			s.warnings.Warn("a transaction holds a task's offset long past its timeout; Kafka's `kafka-transactions.sh find-hanging` shows whether a broker has lost track of it",
				"partition", p.String())
		}
	})
}

func (s *setup) restoreAt(ctx context.Context, p record.Partition, commit broker.Commit) (*runningTask, error) {
	number := slices.Index(s.layout.tasks, p)
	if number < 0 {
		return nil, refuse(config.AddedPartitions, partitionsAdded, p.Topic)
	}
	t := s.newTask(p, number)
	pointer, named, err := s.findPointer(ctx, p, commit)
	if err != nil {
		return nil, err
	} else if pointer.Last == 0 {
		return s.firstStart(ctx, t, commit.Offset)
	}
	loaded, err := s.open(ctx, t, pointer, true)
	if err != nil {
		return nil, err
	}
	start, end, err := s.kafka.Bounds(ctx, s.journalPartition(pointer.JournalPartition))
	if err != nil {
		return nil, err
	}
	loaded.Chain.JournalHolds(start, end, s.cfg.StateBackup)
	recreated := !slices.ContainsFunc(loaded.Identity.Topics, func(was record.Topic) bool { return was.Name == p.Topic && was.ID == s.layout.topic(p.Topic).ID })
	offset := loaded.Offset
	switch {
	case recreated: // which the user has accepted
		offset, _, err = s.kafka.Bounds(ctx, p)
	case !named || commit.Offset != offset:
		err = s.accept(config.ChangedOffsets, "%s, and its state is that of offset %d", offsetChange(commit, named), offset)
		if t.role != receiver {
			offset = max(offset, commit.Offset)
		}
	}
	if err == nil {
		offset, err = s.inRange(ctx, t, offset)
	}
	if err != nil {
		return nil, err
	}
	if recreated || offset != loaded.Offset {
		t.rewind(loaded.Offset, offset)
	}
	t.begin(offset, loaded.Chain)
	// What has been accepted is committed at once, so that the setting is needed only once.
	t.changed = t.changed || !named || offset != commit.Offset || offset != loaded.Offset ||
		!loaded.Identity.Equal(s.identity) || pointer.PipelineID != s.purpose
	return t, nil
}

func offsetChange(commit broker.Commit, named bool) string {
	switch {
	case named:
		return fmt.Sprintf("its offset was moved to %d", commit.Offset)
	case commit.Offset >= 0:
		return fmt.Sprintf("its offset was reset to %d by something else", commit.Offset)
	}
	return "the journal shows that it has run before, but its offset has expired or was deleted"
}

// findPointer returns a task's, or zero if it has never run. named is false if only the journal has it.
func (s *setup) findPointer(ctx context.Context, p record.Partition, commit broker.Commit) (pointer statestore.Pointer, named bool, err error) {
	pointer, err = statestore.ParsePointer(commit.Metadata)
	if err == nil {
		return pointer, true, nil
	} else if !errors.Is(err, statestore.ErrNoPointer) {
		return pointer, false, stop("%w", err)
	}
	journal := s.journalPartition(s.layout.journal[p])
	start, end, err := s.kafka.Bounds(ctx, journal)
	if err != nil {
		return pointer, false, err
	}
	switch last, err := s.lastClaim(ctx, journal, start, end); {
	case err != nil || last == nil && start == 0:
		return pointer, false, err
	case last != nil && last.task != p:
		return pointer, false, stop("its partition of the journal is in use for %.300q. %s", last.task.String(), ownGroup)
	case last == nil || last.pointer.Last == 0:
		return pointer, false, stop("%s, and nothing else names its state", offsetChange(commit, false))
	default:
		return last.pointer, false, nil
	}
}

// open fills a new task's state from a chain, if that fits the pipeline.
func (s *setup) open(ctx context.Context, t *runningTask, pointer statestore.Pointer, refill bool) (statestore.Loaded, error) {
	release, err := s.reserve(ctx, pointer)
	if err != nil {
		return statestore.Loaded{}, err
	}
	defer release()
	loaded, err := s.load(ctx, t.partition, pointer, refill)
	if err == nil {
		err = s.fits(loaded.Identity, pointer.PipelineID)
	}
	if err != nil {
		return loaded, err
	}
	err = t.restore(loaded)
	if err != nil {
		err = stop("its checkpoint is corrupt: %w", err)
	}
	loaded.Changes = nil
	return loaded, err
}

// inRange returns the offset, or the nearest that exists if the user accepts the loss.
func (s *setup) inRange(ctx context.Context, t *runningTask, offset int64) (int64, error) {
	start, end, err := s.kafka.Bounds(ctx, t.partition)
	if err != nil || offset >= start && offset <= end {
		return offset, err
	}
	const gone = "its offset, %d, is out of the partition's range, %d to %d, so records that it needs are gone"
	if t.role == receiver {
		return 0, stop(gone, offset, start, end)
	}
	return min(max(offset, start), end), s.accept(config.LostRecords, gone, offset, start, end)
}

// firstStart begins a task with no state. offset is negative, unless something
// else has given the group an offset.
func (s *setup) firstStart(ctx context.Context, t *runningTask, offset int64) (_ *runningTask, err error) {
	added := len(s.claims) > 0 && s.cfg.Accepts(config.AddedPartitions)
	switch {
	case t.role == receiver: // sources may have sent rows already, whatever its offset and START say
		offset, err = s.inRange(ctx, t, 0)
	case offset >= 0:
		offset, err = s.inRange(ctx, t, offset)
	case added:
		offset, _, err = s.kafka.Bounds(ctx, t.partition)
	default:
		offset, err = s.startOffset(ctx, t.partition, s.cfg.Start)
	}
	if err == nil && t.role == source && added {
		err = s.catchUp(ctx, t)
	}
	if err != nil {
		return nil, err
	}
	return t.begin(offset, statestore.NewChain(s.cfg.Group, t.partition, s.layout.journal[t.partition])), nil
}

// catchUp raises an added source to the receivers' watermark, which stands still until they hear
// from it. Only then does a row that they will find late carry its record.
func (s *setup) catchUp(ctx context.Context, t *runningTask) error {
	commits, err := s.kafka.LastCommitted(ctx, s.cfg.Group, s.layout.tier(1)...)
	var reached int64
	for _, p := range s.layout.tier(1) {
		reached = max(reached, standingOf(commits[p]).Watermark, s.claims[p].pointer.Watermark)
	}
	if reached == 0 { // their pointers may not say, but they are no further than the slowest source
		for _, p := range s.layout.inputs {
			if c, ran := s.claims[p]; ran {
				reached = min(cmp.Or(reached, math.MaxInt64), c.pointer.Time.Watermark)
			}
		}
	}
	if reached != 0 {
		t.clock.Raise(exchange.Time{Watermark: reached, EventWatermark: reached})
	}
	return err
}

func (s *setup) startOffset(ctx context.Context, p record.Partition, from config.Start) (int64, error) {
	if !from.At.IsZero() {
		offsets, err := s.admin.OffsetsAt(ctx, from.At, p.Topic)
		if err != nil {
			return 0, err
		}
		return offsets.Of(p)
	}
	start, end, err := s.kafka.Bounds(ctx, p)
	if from.Latest {
		return end, err
	}
	return start, err
}

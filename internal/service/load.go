package service

import (
	"context"
	"errors"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

func (s *setup) journalPartition(number int32) record.Partition {
	return record.Partition{Topic: s.cfg.JournalTopic(), Number: number}
}

func isDamage(err error) bool {
	_, damaged := errors.AsType[*statestore.DamagedError](err)
	return damaged
}

// load reads a task's chain from Redis or, if that is short, from the journal.
func (s *setup) load(ctx context.Context, p record.Partition, pointer statestore.Pointer, refill bool) (statestore.Loaded, error) {
	loaded, damage := s.store.Load(ctx, p, pointer)
	if !isDamage(damage) {
		return loaded, damage
	}
	backup, err := s.readBackup(ctx, pointer)
	if err == nil {
		loaded, err = s.store.LoadBackup(ctx, p, pointer, backup)
	}
	if isDamage(err) {
		return loaded, stop("%w, and the journal has no copy, which takes SESSIONIZER_STATE_BACKUP. Going on would lose open sessions. "+
			"Check that SESSIONIZER_REDIS_URL is the Redis that this group used, and that it neither evicts keys nor restarts without persistence", err)
	}
	if err != nil || !refill {
		return loaded, err
	}
	if err := s.store.Refill(ctx, loaded.Chain, backup); err != nil {
		return loaded, err
	}
	s.Logger.Warn("Redis had lost a checkpoint, and has been refilled from the journal", "partition", p.String(), "cause", damage)
	s.Telemetry.Metrics.Refills.Inc()
	return loaded, nil
}

// readBackup returns what the journal still has of a chain.
func (s *setup) readBackup(ctx context.Context, pointer statestore.Pointer) (statestore.Backup, error) {
	journal := s.journalPartition(pointer.JournalPartition)
	backup := statestore.Backup{}
	start, end, err := s.kafka.Bounds(ctx, journal)
	if err != nil {
		return nil, err
	}
	return backup, s.kafka.ReadCommitted(ctx, journal, max(start, pointer.JournalFirst), min(end, pointer.JournalLast+1),
		func(r broker.Record) { backup[string(r.Key)] = r.Value })
}

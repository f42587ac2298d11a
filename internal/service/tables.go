package service

import (
	"context"
	"slices"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/pipeline/tableset"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/service/status"
)

// A replica loads its tables before it joins the group, and keeps them for as long as the process runs. So no load
// holds up a rebalance, and the other replicas read its partitions meanwhile.

// newTables returns the tables of the servers' pipeline, with nothing loaded. The caller must Close them.
func newTables(servers *admin.Servers, options Options) (*tableset.Set, error) {
	return tableset.New(servers.Pipeline, tableset.Options{
		Dialer:   servers.Dialer,
		Admin:    servers.Kafka,
		Memory:   options.Memory,
		Logger:   options.Logger,
		Warnings: servers.Warnings,
		Progress: func(ctx context.Context) (tableset.Progress, error) { return readProgress(ctx, servers) },
	})
}

// loadTables returns once every table is whole.
func (s *starter) loadTables(ctx context.Context) error {
	if err := s.tables.LoadFiles(ctx); err != nil || !s.tables.HasTopics() {
		return err
	}

	// The likeliest mistakes are reported before a load that may be long.
	checking, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if err := awaitSuccess(checking, s.servers, s.reachBrokers); err != nil {
		return err
	}
	if _, err := s.findInputAndRedis(checking); err != nil {
		return err
	}
	return s.tables.LoadTopics(ctx, s.timeout)
}

// readProgress returns how far the group's tasks have committed. Wherever a task runs next, it goes on from there.
func readProgress(ctx context.Context, servers *admin.Servers) (tableset.Progress, error) {
	pipe := servers.Pipeline
	commits, err := servers.Kafka.AllCommitted(ctx, pipe.Group)
	progress := tableset.Progress{}
	for partition, offset := range commits {
		if !slices.Contains(pipe.InputTopics, partition.Topic) && !resume.IsShuffleName(pipe, partition.Topic) {
			continue // the group no longer reads that topic
		}
		commit := resume.TaskCommit(offset)
		position := tableset.Position{Offset: offset.Offset, Watermark: operator.NoWatermark, Held: commit.Open}
		if commit.HasStatus && commit.Watermark != 0 {
			position.Watermark = commit.Watermark
		}
		progress[partition] = position
	}
	return progress, err
}

// describeTables returns the tables as the status page and the metrics show them.
func describeTables(tables *tableset.Set) (all []status.Table) {
	for _, t := range tables.Status() {
		described := status.Table{
			Name:       t.Name,
			Source:     "topic",
			Loaded:     t.IsLoaded,
			Rows:       t.Rows,
			Bytes:      t.Bytes,
			Changed:    status.Never,
			Lookups:    t.Lookups,
			Misses:     t.Misses,
			NullKeys:   t.NullKeys,
			BadRecords: t.BadRecords,
			Problem:    t.Problem,
		}
		if t.IsFile {
			described.Source = "file"
		}
		if !t.Changed.IsZero() {
			described.Changed = status.At(t.Changed)
		}
		all = append(all, described)
	}
	return all
}

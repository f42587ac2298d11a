package service

import (
	"context"

	"github.com/sessionizer/sessionizer/internal/pipeline/tableset"
	"github.com/sessionizer/sessionizer/internal/service/status"
)

// A replica loads its tables before it joins the group, and keeps them for as long as the process runs. So no load
// holds up a rebalance, and the other replicas read its partitions meanwhile.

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
